//! Changes values in a recipe and keeps all else: comments, order, line ends and encoding.

use std::path::Path;

use toml_edit::{DocumentMut, InlineTable, Item, Value};

use crate::base::error::Result;
use crate::base::text::{self, Encoding};

pub struct Editor {
    document: DocumentMut,
    encoding: Encoding,
}

impl Editor {
    pub fn open(file: &Path) -> Result<Self> {
        let (text, encoding) = text::decode(&fs_err::read(file)?)?;
        let document = text
            .parse()
            .map_err(|error| problem!("{}: {error}", file.display()))?;

        Ok(Self { document, encoding })
    }

    pub fn set_version(&mut self, version: &str) {
        set(&mut self.document["release"], "version", version);
    }

    /// A pin is a bare string, or a table with the key `pin`.
    pub fn set_pin(&mut self, name: &str, version: &str) {
        let pins = &mut self.document["pins"];

        if pins[name].is_str() {
            set(pins, name, version);
        } else {
            set(&mut pins[name], "pin", version);
        }
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.encoding.encode(&self.document.to_string())
    }
}

/// Sets a key to a text, and keeps the spaces and the comment around it.
fn set(table: &mut Item, key: &str, text: &str) {
    let mut value = Value::from(text);

    if let Some(old) = table.get(key).and_then(Item::as_value) {
        *value.decor_mut() = old.decor().clone();
    } else if let Some(inline) = table.as_inline_table_mut() {
        move_closing_space(inline, &mut value);
    }

    table[key] = Item::Value(value);
}

/// The space before an inline table's closing brace belongs to its last value.
fn move_closing_space(table: &mut InlineTable, new_last: &mut Value) {
    let Some((_, last)) = table.iter_mut().last() else {
        return;
    };

    let space = last.decor().suffix().cloned().unwrap_or_default();
    new_last.decor_mut().set_suffix(space);
    last.decor_mut().set_suffix("");
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(saved: &str, edit: impl FnOnce(&mut Editor)) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, saved).unwrap();

        let mut editor = Editor::open(file.path()).unwrap();
        edit(&mut editor);
        String::from_utf8(editor.bytes()).unwrap()
    }

    #[test]
    fn a_new_version_keeps_the_mark_the_line_ends_and_the_comment() {
        let saved = "\u{feff}[release]\r\nversion  = \"1.0\"  # ours\r\n";

        let bumped = edited(saved, |editor| editor.set_version("2.0"));

        assert_eq!(bumped, saved.replace("1.0", "2.0"));
    }

    #[test]
    fn a_pin_is_set_in_the_form_that_it_is_written_in() {
        let saved = "[pins]\na = \"1\"\nb = { track = \">=1\" }\n";

        let pinned = edited(saved, |editor| {
            editor.set_pin("a", "2");
            editor.set_pin("b", "3");
        });

        assert_eq!(
            pinned,
            "[pins]\na = \"2\"\nb = { track = \">=1\", pin = \"3\" }\n"
        );
    }
}
