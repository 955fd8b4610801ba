//! `pin`: sets the versions that the packages share.

use super::edit::Edited;
use super::options::Options;
use crate::base::error::Result;
use crate::base::secret::Redacted;
use crate::scaffold::{files, pin};

pub fn pin(options: &Options, specs: &[String], from: &[Redacted]) -> Result<Edited> {
    let (recipe, _folder_lock) = options.recipe_to_edit()?;
    let cx = options.context()?;

    let requests = pin::requests(&recipe, specs)?;
    let target = pin::target(&recipe, &options.choices.targets, &options.choices.host)?;
    let changes = pin::resolve(&cx, &recipe, &requests, &target, from)?;

    let edit = pin::edit(&recipe, changes)?;
    files::write_all(&edit.files, &options.policy())?;
    Ok(edit.into())
}
