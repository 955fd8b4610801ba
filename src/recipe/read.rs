//! Turns nodes into the recipe's types, with errors that point at the line.
//!
//! It is lenient where the meaning is plain: one value stands for a list of one, a whole number for
//! its text, `true` for an empty table, and a bare string for the first key of the types in
//! `SHORTHAND`.

use std::{fmt, iter};

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{
    DeserializeOwned, Deserializer, Error, Expected, IntoDeserializer, Unexpected, Visitor,
};

use super::node::{Node, Value};
use crate::base::error::{Problem, Result};
use crate::base::list::suggest;

/// The tables that can be written as a bare string.
pub(super) const SHORTHAND: [&str; 5] = [
    "Source",
    "Dependency",
    "BuildDependency",
    "Toolchain",
    "Pin",
];

impl Node {
    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(self)
    }
}

/// Serde's complaints, in a recipe's words.
impl Error for Problem {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Problem::new(message.to_string())
    }

    fn unknown_variant(value: &str, known: &'static [&'static str]) -> Self {
        problem!("unknown value `{value}`").help(suggest(value, known.iter().copied()))
    }

    fn missing_field(key: &'static str) -> Self {
        problem!("the key `{key}` is missing").help(format!("add {key} = \"...\""))
    }

    fn invalid_type(found: Unexpected, wanted: &dyn Expected) -> Self {
        let found = match found {
            Unexpected::Seq => "a list".into(),
            Unexpected::Map => "a table".into(),
            other => other.to_string(),
        };

        // Serde describes the wanted type only as text.
        let wanted = match wanted.to_string().as_str() {
            "a string" => "text in quotes",
            "a boolean" => "true or false, without quotes",
            "u32" | "u64" => "a whole number, without quotes",
            _ => "a table, such as { key = \"value\" }",
        };

        problem!("this key cannot be {found}").help(format!("it takes {wanted}"))
    }
}

impl<'de> IntoDeserializer<'de, Problem> for &Node {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for &Node {
    type Error = Problem;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let visited = match &self.value {
            Value::Text(text) => visitor.visit_str(text),
            Value::Integer(number) => visitor.visit_i64(*number),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::Unquoted(written) => Err(lacks_quotes(written)),
            Value::List(items) => visitor.visit_seq(SeqDeserializer::new(items.iter())),
            Value::Table(entries) => {
                let entries = entries.iter().map(|(key, node)| (key.as_str(), node));
                visitor.visit_map(MapDeserializer::new(entries))
            }
        };

        visited.map_err(self.blame())
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_some(self).map_err(self.blame())
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.value {
            Value::Integer(number) => visitor.visit_string(number.to_string()),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let items = SeqDeserializer::new(self.items().iter());
        visitor.visit_seq(items).map_err(self.blame())
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.value {
            Value::Bool(true) => {
                let no_entries = iter::empty::<(&str, &Node)>();
                visitor.visit_map(MapDeserializer::new(no_entries))
            }
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        refuse_unknown_keys(self, keys)?;

        let visited = match self.value {
            Value::Text(_) if SHORTHAND.contains(&name) => {
                let first_key = iter::once((keys[0], self));
                visitor.visit_map(MapDeserializer::new(first_key))
            }
            // Serde would take a list's items for the fields, in their order.
            Value::List(_) => Err(Problem::invalid_type(Unexpected::Seq, &visitor)),
            _ => self.deserialize_any(visitor),
        };

        visited.map_err(self.blame())
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &str,
        _variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let variant = self.read::<String>()?.into_deserializer();
        visitor.visit_enum(variant).map_err(self.blame())
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str bytes byte_buf unit unit_struct
        newtype_struct tuple tuple_struct identifier ignored_any
    }
}

/// Names every unknown key at its own line, where serde would stop at the first.
fn refuse_unknown_keys(table: &Node, known: &[&str]) -> Result<()> {
    let mut problems = Vec::new();
    for (key, node) in table.entries() {
        if !known.contains(&key.as_str()) {
            let help = suggest(key, known.iter().copied());
            problems.push(problem!("unknown key `{key}`").help(help).at(node.place()));
        }
    }

    Problem::all(problems)
}

fn lacks_quotes(written: &str) -> Problem {
    problem!("{written} has no quotes, so TOML reads it as a number or a date")
        .detail("as numbers, 1.10 and 1.1 are the same")
        .help(format!("write \"{written}\""))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recipe::keys::Package;
    use crate::recipe::parse;

    fn package(written: &str) -> Result<Package> {
        parse::toml("r.toml", written)?.read()
    }

    fn refusals(written: &str) -> Vec<String> {
        let problems = package(written).unwrap_err().flatten();
        problems.iter().map(|one| one.message.clone()).collect()
    }

    #[test]
    fn short_forms_are_read_as_what_they_stand_for() {
        let keys = package("version = 2\nsource = 'stage'\nbuild.cmake = true").unwrap();

        assert_eq!(keys.version.as_deref(), Some("2"));
        assert_eq!(keys.source[0].path.as_deref(), Some("stage"));
        assert!(keys.build.unwrap().cmake.unwrap().is_empty());
    }

    #[test]
    fn every_unknown_key_is_named() {
        assert_eq!(
            refusals("licence = 'MIT'\nfile = 'a'"),
            ["unknown key `licence`", "unknown key `file`"]
        );
    }

    #[test]
    fn a_value_of_the_wrong_type_is_quoted_as_it_is_written() {
        assert_eq!(refusals("strip = []"), ["this key cannot be a list"]);
        assert_eq!(
            refusals("strip = 'map'"),
            ["this key cannot be string \"map\""]
        );
        assert!(refusals("version = 1.10")[0].starts_with("1.10 has no quotes"));
    }
}
