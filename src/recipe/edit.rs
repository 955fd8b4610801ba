//! Changes values in a recipe and keeps all else: comments, order, line ends and encoding.

use std::path::Path;

use toml_edit::{DocumentMut, Item, Value};

use crate::base::error::Result;
use crate::base::text::{self, Encoding};

pub struct Editor {
    document: DocumentMut,
    encoding: Encoding,
}

impl Editor {
    pub fn open(file: &Path) -> Result<Self> {
        let (text, encoding) = text::decode(&fs_err::read(file)?)?;
        Ok(Self {
            document: text
                .parse()
                .map_err(|error| problem!("{}: {error}", file.display()))?,
            encoding,
        })
    }

    pub fn set_version(&mut self, version: &str) {
        set(&mut self.document["release"], "version", version);
    }

    pub fn set_pin(&mut self, name: &str, version: &str) {
        let pins = &mut self.document["pins"];
        if pins[name].is_str() {
            set(pins, name, version)
        } else {
            set(&mut pins[name], "pin", version)
        }
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.encoding.encode(&self.document.to_string())
    }
}

fn set(table: &mut Item, key: &str, text: &str) {
    let mut value = Value::from(text);
    match table.get(key).and_then(Item::as_value) {
        Some(old) => *value.decor_mut() = old.decor().clone(),
        // The space before an inline table's closing brace belongs to its last value.
        None => table
            .as_inline_table_mut()
            .into_iter()
            .flat_map(|table| table.iter_mut().last())
            .for_each(|(_, last)| {
                value
                    .decor_mut()
                    .set_suffix(last.decor().suffix().cloned().unwrap_or_default());
                last.decor_mut().set_suffix("");
            }),
    }
    table[key] = Item::Value(value);
}
