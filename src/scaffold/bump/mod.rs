//! Raises the version in the recipe, and in the other files that state it.

mod next;
mod version_files;

use self::next::Bump;
use super::files::{Change, Edit, NewFile};
use crate::base::error::{Result, Within};
use crate::base::text;
use crate::base::timestamp::Timestamp;
use crate::recipe::Recipe;
use crate::recipe::edit::Editor;

/// The recipe's `version`, as in `v1.4.2+{{ commit }}`. A bump changes only the middle.
#[derive(Debug, PartialEq)]
struct WrittenVersion<'a> {
    leading_v: &'a str,
    literal: &'a str,
    template: &'a str,
}

impl<'a> WrittenVersion<'a> {
    fn split(written: &'a str) -> Self {
        let template_start = match regex!(r"[.+_-]?\{[{%]").find(written) {
            Some(template) => template.start(),
            None => written.len(),
        };
        let (before, template) = written.split_at(template_start);
        let literal = before.trim_start_matches(['v', 'V']);

        Self {
            leading_v: &before[..before.len() - literal.len()],
            literal,
            template,
        }
    }

    fn with_literal(&self, literal: &str) -> String {
        format!("{}{literal}{}", self.leading_v, self.template)
    }
}

pub fn edit(recipe: &Recipe, bump: &Bump, today: Timestamp) -> Result<Edit> {
    let old: String = recipe.root.near("release").near("version").read()?;
    let written = WrittenVersion::split(&old);
    let next = bump.apply(written.literal, today)?;
    let new = written.with_literal(&next);

    let mut editor = Editor::open(&recipe.file)?;
    editor.set_version(&new);

    let mut files = vec![NewFile::new(recipe.file.clone(), editor.bytes())];
    for name in &recipe.release.version_files {
        files.push(bump_file(recipe, name, written.literal, &next)?);
    }

    let change = Change {
        name: "version".into(),
        old: Some(old),
        new,
    };
    Ok(Edit {
        changes: vec![change],
        files,
    })
}

/// One of the `version-files`, in the encoding and with the line ends that it has.
fn bump_file(recipe: &Recipe, name: &str, old: &str, new: &str) -> Result<NewFile> {
    let path = recipe.path(name);
    let (text, encoding) = text::decode(&fs_err::read(&path)?).within(name)?;

    let bumped = version_files::replace_version(name, &text, old, new).within(name)?;
    Ok(NewFile::new(path, encoding.encode(&bumped)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leading_v_and_a_template_outlast_a_bump() {
        let written = WrittenVersion::split("v1.4.{{ date }}+{{ commit }}");

        assert_eq!(written.literal, "1.4");
        assert_eq!(written.with_literal("1.5"), "v1.5.{{ date }}+{{ commit }}");
    }
}
