//! `bump`: raises the version.

use super::edit::{Change, Edited, write};
use super::options::Options;
use crate::base::error::{Result, Within};
use crate::base::text;
use crate::base::timestamp::Timestamp;
use crate::recipe::edit::Editor;
use crate::scaffold::bump;

pub fn bump(options: &Options, how: &str) -> Result<Edited> {
    let (recipe, _turn) = options.recipe_to_edit()?;
    let written: String = recipe.root.near("release").near("version").read()?;
    let (literal, template) = bump::literal_part(&written);
    let old = literal.trim_start_matches(['v', 'V']);
    let new = bump::next(literal, how, Timestamp::now())?;
    let whole = format!("{}{new}{template}", &literal[..literal.len() - old.len()]);
    let mut editor = Editor::open(&recipe.file)?;
    editor.set_version(&whole);
    let mut files = vec![(recipe.file.clone(), editor.bytes())];
    for name in &recipe.release.version_files {
        let (text, encoding) = text::decode(&fs_err::read(recipe.path(name))?).within(name)?;
        files.push((
            recipe.path(name),
            encoding.encode(&bump::in_file(name, &text, old, &new).within(name)?),
        ));
    }
    write(options, &files)?;
    Ok(Edited {
        changes: vec![Change {
            name: "version".into(),
            old: Some(written),
            new: whole,
        }],
        files: files.into_iter().map(|file| file.0).collect(),
    })
}
