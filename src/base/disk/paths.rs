//! The spellings of a path.

use std::path::{MAIN_SEPARATOR, Path, PathBuf};

/// The real path if it exists, else the absolute one.
pub fn absolute(path: &Path) -> PathBuf {
    dunce::canonicalize(path)
        .or_else(|_| std::path::absolute(path))
        .unwrap_or_else(|_| path.into())
}

pub fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// A path as CMake and shells on every system read it.
pub fn slashed(path: &Path) -> String {
    path.to_string_lossy().replace(MAIN_SEPARATOR, "/")
}

pub fn file_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}
