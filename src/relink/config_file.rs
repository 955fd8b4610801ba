//! A CMake or pkg-config file, as the code that rewrites it sees it.

pub(super) struct ConfigFile<'a> {
    pub path: &'a str,
    /// Its path before the recipe's `move`, from which its relative paths start.
    pub old_path: &'a str,
    pub content: String,
}

/// The prefix that a file was written for.
#[derive(Debug, PartialEq)]
pub(super) struct DeclaredPrefix {
    pub absolute: String,
    /// The folder of the tree that it stands for.
    pub folder: String,
}
