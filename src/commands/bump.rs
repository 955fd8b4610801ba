//! `bump`: raises the version.

use super::edit::Edited;
use super::options::Options;
use crate::base::error::Result;
use crate::base::timestamp::Timestamp;
use crate::scaffold::{bump, files};

pub fn bump(options: &Options, to: &str) -> Result<Edited> {
    let (recipe, _folder_lock) = options.recipe_to_edit()?;

    let edit = bump::edit(&recipe, &to.parse()?, Timestamp::now())?;
    files::write_all(&edit.files, &options.policy())?;
    Ok(edit.into())
}
