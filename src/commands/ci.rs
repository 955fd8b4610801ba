//! `ci`: writes the GitHub Actions workflow.

use super::edit::Edited;
use super::options::Options;
use crate::base::error::Result;
use crate::recipe::Recipe;
use crate::scaffold::{ci, files};

/// With `check`, it only fails if the files are not what it would write.
pub fn ci(options: &Options, check: bool) -> Result<Edited> {
    let recipe = Recipe::load(&options.recipe)?;
    let edit = ci::generate(&recipe)?;

    if check {
        ci::check_up_to_date(&edit.files)?;
    } else {
        ci::check_replaceable(&edit.files, &options.policy())?;
        files::write_all(&edit.files, &options.policy())?;
    }
    Ok(edit.into())
}
