//! What an update asks for: the wanted content of paths, in parts that belong together.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::record::Content;
use crate::base::digest::Sha256;

/// What is to be at a path.
#[derive(Clone)]
pub enum Wanted {
    Bytes(Vec<u8>),
    /// A file in the folder's scratch space, or one that is in its place already.
    Staged(PathBuf, Sha256),
    /// Another name for a file. If the update copies that file into the folder, it is for the copy.
    HardLink(PathBuf, Sha256),
    Copy(PathBuf, Sha256),
    Symlink(String),
    /// Nothing yet: the path is kept free for a file that comes later.
    Vacant,
}

impl Wanted {
    pub fn bytes(content: impl Into<Vec<u8>>) -> Self {
        Wanted::Bytes(content.into())
    }

    pub(super) fn content(&self) -> Option<Content> {
        match self {
            Wanted::Bytes(bytes) => Some(Content::File(Sha256::of(bytes))),
            Wanted::Staged(_, hash) | Wanted::HardLink(_, hash) | Wanted::Copy(_, hash) => {
                Some(Content::File(*hash))
            }
            Wanted::Symlink(target) => Some(Content::Link(target.clone())),
            Wanted::Vacant => None,
        }
    }
}

/// By path from the folder.
pub type Entries = BTreeMap<String, Wanted>;

/// Files that belong together, such as one index or one unpacked package.
pub struct Part {
    pub(super) name: String,
    pub(super) entries: Entries,
    /// What the part held before, and holds no more, is removed.
    pub(super) replaces: bool,
}

impl Part {
    pub fn replacing(name: impl Into<String>, entries: Entries) -> Self {
        Self {
            name: name.into(),
            entries,
            replaces: true,
        }
    }

    pub fn adding(name: impl Into<String>, entries: Entries) -> Self {
        Self {
            name: name.into(),
            entries,
            replaces: false,
        }
    }

    /// A part that is one file, and is named like it.
    pub fn file(name: &str, wanted: Wanted) -> Self {
        Self::replacing(name, Entries::from([(name.into(), wanted)]))
    }
}

/// The entries of all the parts, in order.
pub(super) fn all_entries(parts: &[Part]) -> impl Iterator<Item = (&str, &Wanted)> {
    let entries = parts.iter().flat_map(|part| &part.entries);
    entries.map(|(name, wanted)| (name.as_str(), wanted))
}
