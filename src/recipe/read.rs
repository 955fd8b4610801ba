//! Turns nodes into the recipe's types, with errors that point at the line.
//!
//! It is lenient where the meaning is plain: one value stands for a list of one, a whole number for its text,
//! `true` for an empty table, and a bare string for the first key of the types in `SHORTHAND`.

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{Deserializer, Error, Expected, IntoDeserializer, Unexpected, Visitor};

use super::node::{Node, Value};
use crate::base::error::{Problem, Result};
use crate::base::list::suggest;

pub const SHORTHAND: [&str; 5] = [
    "Source",
    "Dependency",
    "BuildDependency",
    "Toolchain",
    "Pin",
];

impl Error for Problem {
    fn custom<T: std::fmt::Display>(message: T) -> Self {
        Problem::new(message.to_string())
    }

    fn unknown_variant(value: &str, known: &'static [&'static str]) -> Self {
        problem!("unknown value `{value}`").help(suggest(value, known.iter().copied()))
    }

    fn missing_field(key: &'static str) -> Self {
        problem!("the key `{key}` is missing").help(format!("add {key} = \"...\""))
    }

    fn invalid_type(found: Unexpected, wanted: &dyn Expected) -> Self {
        let wanted = match wanted.to_string().as_str() {
            "a string" => "text in quotes",
            "a boolean" => "true or false, without quotes",
            "u32" | "u64" => "a whole number, without quotes",
            _ => "a table, such as { key = \"value\" }",
        };
        let found = found
            .to_string()
            .replace("sequence", "a list")
            .replace("map", "a table");
        problem!("this key cannot be {found}").help(format!("it takes {wanted}"))
    }
}

impl Node {
    pub fn read<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(self)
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
        match &self.value {
            Value::Text(text) => visitor.visit_str(text),
            Value::Integer(number) => visitor.visit_i64(*number),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::List(items) => visitor.visit_seq(SeqDeserializer::new(items.iter())),
            Value::Table(entries) => visitor.visit_map(MapDeserializer::new(
                entries.iter().map(|(k, v)| (k.as_str(), v)),
            )),
            Value::Unquoted(written) => Err(problem!(
                "{written} has no quotes, so TOML reads it as a number or a date"
            )
            .detail("as numbers, 1.10 and 1.1 are the same")
            .help(format!("write \"{written}\""))),
        }
        .map_err(self.blame())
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
        match self.value {
            Value::List(_) => self.deserialize_any(visitor),
            _ => visitor
                .visit_seq(SeqDeserializer::new(std::iter::once(self)))
                .map_err(self.blame()),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.value {
            Value::Bool(true) => {
                visitor.visit_map(MapDeserializer::new(std::iter::empty::<(&str, &Node)>()))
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
        let unknown = self
            .entries()
            .iter()
            .filter(|(key, _)| !keys.contains(&key.as_str()));
        Problem::all(unknown.map(|(key, node)| {
            problem!("unknown key `{key}`")
                .help(suggest(key, keys.iter().copied()))
                .at(node.place())
        }))?;
        match self.value {
            Value::Text(_) if SHORTHAND.contains(&name) => {
                visitor.visit_map(MapDeserializer::new(std::iter::once((keys[0], self))))
            }
            Value::List(_) => Err(Problem::invalid_type(Unexpected::Seq, &visitor)),
            _ => self.deserialize_any(visitor),
        }
        .map_err(self.blame())
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        visitor
            .visit_enum(self.read::<String>()?.into_deserializer())
            .map_err(self.blame())
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str bytes byte_buf unit unit_struct newtype_struct tuple
        tuple_struct identifier ignored_any
    }
}
