//! A recipe as it is written: TOML values that remember their line.

use std::sync::Arc;

use toml_edit::{Item, Value as Toml};

use crate::base::error::{Place, Problem, Result};

#[derive(Debug)]
struct File {
    name: String,
    text: String,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub value: Value,
    file: Arc<File>,
    offset: usize,
}

#[derive(Clone, Debug)]
pub enum Value {
    Text(String),
    Integer(i64),
    Bool(bool),
    /// A number with a dot, or a date, as it was written. No key takes one.
    Unquoted(String),
    List(Vec<Node>),
    Table(Vec<(String, Node)>),
}

impl Node {
    pub fn parse(name: &str, text: &str) -> Result<Node> {
        let file = Arc::new(File {
            name: name.into(),
            text: text.into(),
        });
        let root = Node {
            value: Value::Table(Vec::new()),
            file,
            offset: 0,
        };
        let document = toml_edit::Document::parse(text).map_err(|error| {
            let place = root.child(error.span(), Value::Bool(false)).place();
            let help = if place.text.contains(['“', '”', '‘', '’']) {
                "replace the curly quotes with straight ones"
            } else if place.text.contains('\u{a0}') {
                "replace the non-breaking space with a plain one"
            } else if place.text.contains('\\') {
                "in \"double quotes\" a backslash starts an escape; write paths with /, or in 'single quotes'"
            } else if regex!(r#"= *[^"'\[{ ]"#).is_match(&place.text) {
                "put text and versions in quotes: key = \"value\""
            } else {
                "a recipe is TOML: [tables], and key = \"value\""
            };
            problem!("the recipe is not valid TOML: {}", error.message()).help(help).at(place)
        })?;
        Ok(root.item(document.as_item(), None))
    }

    fn child(&self, span: Option<std::ops::Range<usize>>, value: Value) -> Node {
        Node {
            value,
            file: self.file.clone(),
            offset: span.map_or(self.offset, |span| span.start),
        }
    }

    fn item(&self, item: &Item, key: Option<std::ops::Range<usize>>) -> Node {
        match item {
            Item::Value(value) => self.toml(value, key),
            Item::ArrayOfTables(tables) => self.child(
                key,
                Value::List(
                    tables
                        .iter()
                        .map(|table| self.table(table, table.span()))
                        .collect(),
                ),
            ),
            Item::Table(table) => self.table(table, key),
            Item::None => self.child(key, Value::Table(Vec::new())),
        }
    }

    fn table(
        &self,
        table: &dyn toml_edit::TableLike,
        span: Option<std::ops::Range<usize>>,
    ) -> Node {
        let entries = table.iter().map(|(name, item)| {
            (
                name.into(),
                self.item(item, table.key(name).and_then(|key| key.span())),
            )
        });
        self.child(span, Value::Table(entries.collect()))
    }

    fn toml(&self, toml: &Toml, key: Option<std::ops::Range<usize>>) -> Node {
        let span = key.or(toml.span());
        let value = match toml {
            Toml::String(text) => Value::Text(text.value().clone()),
            Toml::Integer(number) => Value::Integer(*number.value()),
            Toml::Boolean(flag) => Value::Bool(*flag.value()),
            Toml::Array(items) => {
                Value::List(items.iter().map(|item| self.toml(item, None)).collect())
            }
            Toml::InlineTable(table) => return self.table(table, span),
            _ => Value::Unquoted(
                toml.span()
                    .and_then(|span| self.file.text.get(span))
                    .unwrap_or("")
                    .into(),
            ),
        };
        self.child(span, value)
    }

    pub fn place(&self) -> Place {
        let text = &self.file.text;
        let before = &text[..text.floor_char_boundary(self.offset)];
        let start = before.rfind('\n').map_or(0, |newline| newline + 1);
        Place {
            file: self.file.name.clone(),
            line: before.matches('\n').count() + 1,
            column: before[start..].chars().count() + 1,
            text: crate::base::secret::scrub(text[start..].lines().next().unwrap_or("")),
        }
    }

    pub fn entries(&self) -> &[(String, Node)] {
        match &self.value {
            Value::Table(entries) => entries,
            _ => &[],
        }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entries()
            .iter()
            .find(|(name, _)| name == key)
            .map(|(_, node)| node)
    }

    /// The value of a key, or else this table: the nearest thing to point at.
    pub fn near(&self, key: &str) -> &Node {
        self.get(key).unwrap_or(self)
    }

    /// The items of a list, where a single value counts as a list.
    pub fn items(&self) -> &[Node] {
        match &self.value {
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn nth(&self, index: usize) -> &Node {
        self.items().get(index).unwrap_or(self)
    }

    /// Whether any text in it holds this.
    pub fn mentions(&self, part: &str) -> bool {
        self.has_text(&|text| text.contains(part))
    }

    /// Whether any text in it passes the test.
    pub fn has_text(&self, test: &dyn Fn(&str) -> bool) -> bool {
        match &self.value {
            Value::Text(text) => test(text),
            Value::List(items) => items.iter().any(|item| item.has_text(test)),
            _ => self.entries().iter().any(|(_, node)| node.has_text(test)),
        }
    }

    /// Blames this value for a problem.
    pub fn blame(&self) -> impl Fn(Problem) -> Problem + use<'_> {
        move |problem| problem.at(self.place())
    }

    pub fn remove(&mut self, key: &str) -> Option<Node> {
        let Value::Table(entries) = &mut self.value else {
            return None;
        };
        entries
            .iter()
            .position(|(name, _)| name == key)
            .map(|index| entries.remove(index).1)
    }

    /// Tables merge key by key. Anything else is replaced, and so is a `source`, whose keys belong together.
    pub fn overlay(&mut self, over: &Node) {
        let (Value::Table(entries), Value::Table(changes)) = (&mut self.value, &over.value) else {
            return *self = over.clone();
        };
        for (key, change) in changes {
            match entries.iter_mut().find(|(name, _)| name == key) {
                Some((_, old)) if key == "source" => *old = change.clone(),
                Some((_, old)) => old.overlay(change),
                None => entries.push((key.clone(), change.clone())),
            }
        }
    }

    /// Passes every text, and every key, through `render`.
    pub fn rendered(&self, render: &dyn Fn(&str) -> Result<String>) -> Result<Node> {
        let value = match &self.value {
            Value::Text(text) => {
                Value::Text(render(text).map_err(|problem| problem.near(self.place()))?)
            }
            Value::List(items) => Value::List(
                items
                    .iter()
                    .map(|item| item.rendered(render))
                    .collect::<Result<_>>()?,
            ),
            Value::Table(entries) => {
                let entry = |(key, node): &(String, Node)| {
                    Ok((render(key).map_err(node.blame())?, node.rendered(render)?))
                };
                Value::Table(entries.iter().map(entry).collect::<Result<_>>()?)
            }
            other => other.clone(),
        };
        Ok(self.child(None, value))
    }
}
