//! Parses a recipe's TOML into nodes, with advice on the mistakes that people make in it.

use std::ops::Range;
use std::sync::Arc;

use toml_edit::{Document, Item, Key, TableLike, TomlError, Value as Toml};

use super::node::{Node, SourceFile, Value};
use crate::base::error::{Problem, Result};

/// Where something is written. What TOML only implies, such as a parent table, has no span.
type Span = Option<Range<usize>>;

/// `name` is what errors call the file.
pub(super) fn toml(name: &str, text: &str) -> Result<Node> {
    let file = Arc::new(SourceFile {
        name: name.into(),
        text: text.into(),
    });

    let document = Document::parse(text).map_err(|error| syntax_error(&file, &error))?;
    Ok(Converter { file }.item(document.as_item(), None))
}

fn syntax_error(file: &SourceFile, error: &TomlError) -> Problem {
    let place = file.place(start_of(error.span()));

    problem!("the recipe is not valid TOML: {}", error.message())
        .help(advice_on(&place.text))
        .at(place)
}

fn advice_on(line: &str) -> &'static str {
    if line.contains(['“', '”', '‘', '’']) {
        "replace the curly quotes with straight ones"
    } else if line.contains('\u{a0}') {
        "replace the non-breaking space with a plain one"
    } else if line.contains('\\') {
        "in \"double quotes\" a backslash starts an escape; \
         write paths with /, or in 'single quotes'"
    } else if regex!(r#"= *[^"'\[{ ]"#).is_match(line) {
        "put text and versions in quotes: key = \"value\""
    } else {
        "a recipe is TOML: [tables], and key = \"value\""
    }
}

fn start_of(span: Span) -> usize {
    span.unwrap_or_default().start
}

/// Turns the items of toml_edit into the nodes of one file.
struct Converter {
    file: Arc<SourceFile>,
}

impl Converter {
    fn item(&self, item: &Item, key: Span) -> Node {
        match item {
            Item::Value(value) => self.value(value, key),
            Item::Table(table) => self.table(table, key),
            Item::ArrayOfTables(tables) => {
                let tables = tables.iter().map(|table| self.table(table, table.span()));
                self.node(Value::List(tables.collect()), key)
            }
            Item::None => self.node(Value::Table(Vec::new()), key),
        }
    }

    fn table(&self, table: &dyn TableLike, span: Span) -> Node {
        let mut entries = Vec::new();
        for (name, item) in table.iter() {
            let key = table.key(name).and_then(Key::span);
            entries.push((name.into(), self.item(item, key)));
        }

        self.node(Value::Table(entries), span)
    }

    fn value(&self, toml: &Toml, key: Span) -> Node {
        let span = key.or(toml.span());

        let value = match toml {
            Toml::String(text) => Value::Text(text.value().clone()),
            Toml::Integer(number) => Value::Integer(*number.value()),
            Toml::Boolean(flag) => Value::Bool(*flag.value()),
            Toml::Float(_) | Toml::Datetime(_) => Value::Unquoted(self.as_written(toml).into()),
            Toml::Array(items) => {
                let items = items.iter().map(|item| self.value(item, None));
                Value::List(items.collect())
            }
            Toml::InlineTable(table) => return self.table(table, span),
        };
        self.node(value, span)
    }

    fn as_written(&self, toml: &Toml) -> &str {
        let span = toml.span().unwrap_or_default();
        self.file.text.get(span).unwrap_or("")
    }

    fn node(&self, value: Value, span: Span) -> Node {
        Node::new(value, &self.file, start_of(span))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_placed_at_its_key_and_an_item_at_itself() {
        let root = toml("r.toml", "[a]\n  b = ['é', 'y']\n").unwrap();
        let list = root.near("a").near("b");
        let line_and_column = |node: &Node| (node.place().line, node.place().column);

        assert_eq!(line_and_column(list), (2, 3));
        assert_eq!(line_and_column(list.nth(1)), (2, 13));
    }

    #[test]
    fn a_syntax_error_comes_with_advice_on_its_line() {
        for (written, advice) in [
            ("a = “b”", "curly quotes"),
            (r#"a = "C:\libs""#, "backslash"),
            ("a = 1.2.3", "in quotes"),
            ("[a", "a recipe is TOML"),
        ] {
            let problem = toml("r.toml", written).unwrap_err();

            assert!(problem.to_string().contains(advice), "{problem}");
        }
    }
}
