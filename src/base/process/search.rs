//! Finds a program on PATH.

use std::path::{Path, PathBuf};

use super::variables::variable;
use crate::base::disk;

const EXTENSIONS: &[&str] = if cfg!(windows) {
    &[".exe", ".bat", ".cmd"]
} else {
    &[""]
};

pub fn find(program: &str) -> Option<PathBuf> {
    find_in(program, &variable("PATH")?)
}

/// `path` is a list of folders, as PATH holds them.
pub fn find_in(program: &str, path: &str) -> Option<PathBuf> {
    for folder in std::env::split_paths(path) {
        for extension in EXTENSIONS {
            let file = folder.join(format!("{program}{extension}"));
            if is_program(&file) {
                return Some(file);
            }
        }
    }
    None
}

pub(super) fn find_bash() -> Option<PathBuf> {
    // On Windows, the first bash on PATH may be the launcher of WSL.
    bash_of_git_for_windows().or_else(|| find("bash"))
}

fn bash_of_git_for_windows() -> Option<PathBuf> {
    let git = find("git")?;
    let installation = git.parent()?.parent()?;

    let bash = installation.join("bin/bash.exe");
    bash.is_file().then_some(bash)
}

fn is_program(file: &Path) -> bool {
    let Ok(metadata) = file.metadata() else {
        return false;
    };

    metadata.is_file() && (cfg!(windows) || disk::is_executable(&metadata))
}
