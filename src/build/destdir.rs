//! Keeps an install step from writing outside the work folder.
//!
//! The install runs with a `DESTDIR` in which the work folder's path is a symlink to the work
//! folder. So what goes to the prefix arrives there, even from a script that ignores `DESTDIR`, and
//! anything else is caught.

use std::path::PathBuf;

use super::folders::Folders;
use crate::base::disk;
use crate::base::error::{Problem, Result};
use crate::base::list::some_of;
use crate::base::text::shell_word;
use crate::base::tree::Tree;

pub(super) const HELP: &str = "make the destinations relative with the project's own variables or \
                               a patch, and leave CMAKE_INSTALL_PREFIX alone";

fn destdir(folders: &Folders) -> PathBuf {
    folders.work.join("elsewhere")
}

/// Makes the `DESTDIR`, and returns the install command with that variable set.
pub(super) fn confine(install_command: &str, folders: &Folders) -> Result<String> {
    // Windows has no DESTDIR.
    let Ok(work_below_root) = folders.work.strip_prefix("/") else {
        return Ok(install_command.into());
    };

    let destdir = destdir(folders);
    let link = destdir.join(work_below_root);
    disk::create_parent(&link)?;
    disk::symlink(&disk::text(&folders.work), &link)?;

    let destdir = shell_word(&disk::text(&destdir));
    Ok(format!("DESTDIR={destdir} {install_command}"))
}

/// The absolute paths outside the work folder that the build would have installed to.
pub(super) fn strays(folders: &Folders) -> Result<Vec<String>> {
    let destdir = destdir(folders);
    if !destdir.is_dir() {
        return Ok(Vec::new());
    }

    let caught = Tree::scan(&destdir, &|_, _, _| false)?;
    let our_link = disk::slashed(&folders.work);
    let paths = caught.keys().map(|name| format!("/{name}"));
    Ok(paths.filter(|path| *path != our_link).collect())
}

pub(super) fn warning(strays: &[String]) -> Option<Problem> {
    if strays.is_empty() {
        return None;
    }

    let strays = some_of(strays, 5);
    let problem = problem!("its build installs {strays} outside the prefix")
        .detail("those files were neither written there nor packed")
        .help(HELP);
    Some(problem)
}
