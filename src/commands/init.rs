//! `init`: writes a first recipe.

use std::path::{Path, PathBuf};

use super::options::Options;
use crate::base::error::Result;
use crate::base::{disk, owned};
use crate::recipe::{FILE_NAME, Recipe};
use crate::scaffold::files::{self, NewFile};
use crate::scaffold::init;

pub struct NewRecipe {
    pub recipe: PathBuf,
    /// What the folder was taken for.
    pub found: &'static str,
    pub text: String,
}

pub fn init(options: &Options, folder: &Path) -> Result<NewRecipe> {
    init::check_folder(folder)?;
    let _folder_lock = owned::lock_folder(options.report, folder);

    let recipe = Recipe::locate(folder);
    init::check_absent(&recipe, &options.policy())?;

    let draft = init::draft(&options.context()?, &disk::absolute(folder))?;
    let text = draft.render();
    let file = NewFile::new(folder.join(FILE_NAME), text.clone());
    files::write_all(&[file], &options.policy())?;

    Ok(NewRecipe {
        recipe,
        found: draft.found,
        text,
    })
}
