//! `init`: writes a first recipe.

use super::edit::write;
use super::options::Options;
use crate::base::disk;
use crate::base::error::Result;
use crate::recipe::{FILE_NAME, Recipe};
use crate::scaffold::init;
use serde::Serialize;
use std::path::{Path, PathBuf};

#[derive(Serialize)]
pub struct Started {
    pub recipe: PathBuf,
    pub found: &'static str,
    pub text: String,
}

pub fn init(options: &Options, folder: &Path) -> Result<Started> {
    let recipe = Recipe::locate(folder);
    if !folder.is_dir() {
        return Err(problem!("{} is no folder", folder.display())
            .help("name the folder that holds your project or your files")
            .usage());
    }
    let _turn = crate::base::owned::take_turn(options.report, folder);
    if recipe.symlink_metadata().is_ok() && !options.overwrite {
        bail!("{} is there already", recipe.display(); "edit it, or pass --overwrite to start again");
    }
    let guess = init::guess(&options.context()?, &disk::absolute(folder))?;
    write(options, &[(folder.join(FILE_NAME), guess.recipe().into())])?;
    Ok(Started {
        recipe,
        found: guess.found,
        text: guess.recipe(),
    })
}
