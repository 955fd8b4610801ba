//! `ci`: writes the GitHub Actions workflow.

use super::edit::{Edited, check_replaceable, write};
use super::options::Options;
use crate::base::error::Result;
use crate::base::{disk, text};
use crate::recipe::Recipe;
use crate::scaffold::ci;
use std::path::{Path, PathBuf};

pub fn ci(options: &Options, check: bool) -> Result<Edited> {
    let files = ci::files(&Recipe::load(&options.recipe)?)?;
    let read = |path: &Path| {
        std::fs::read(path)
            .ok()
            .and_then(|bytes| text::decode(&bytes).ok())
            .map(|decoded| decoded.0)
    };
    let stale: Vec<&PathBuf> = files
        .iter()
        .filter(|(path, text)| read(path).as_ref() != Some(text))
        .map(|file| &file.0)
        .collect();
    if check && !stale.is_empty() {
        return Err(problem!("the generated workflow does not match the recipe")
            .details(stale.iter().map(|path| disk::text(path)))
            .help("run `l4trelease ci`, and commit the result"));
    }
    let has_mark =
        |bytes: &[u8]| text::decode(bytes).is_ok_and(|(text, _)| text.contains(ci::MARK));
    stale
        .iter()
        .try_for_each(|path| check_replaceable(options, path, has_mark))?;
    if !check {
        write(
            options,
            &files
                .iter()
                .map(|(path, text)| (path.clone(), text.clone().into()))
                .collect::<Vec<_>>(),
        )?;
    }
    Ok(Edited {
        changes: Vec::new(),
        files: files.into_iter().map(|file| file.0).collect(),
    })
}
