//! What a tree holds at a path: a file or a symlink.

use std::sync::Arc;

use super::blob::Blob;
use super::path;
use crate::base::error::Result;

#[derive(Clone)]
pub enum Entry {
    File(File),
    /// A symlink, with its target as written.
    Link(String),
}

#[derive(Clone)]
pub struct File {
    pub blob: Arc<Blob>,
    pub executable: bool,
    pub handling: Handling,
}

/// What later steps may do with a file.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Handling {
    #[default]
    Normal,
    /// Audited, and never edited.
    Frozen,
    /// Plain data, whatever it looks like.
    Opaque,
}

impl File {
    pub fn new(blob: Arc<Blob>, executable: bool) -> Self {
        Self {
            blob,
            executable,
            handling: Handling::Normal,
        }
    }

    pub fn plain(blob: Arc<Blob>) -> Self {
        Self::new(blob, false)
    }

    pub fn executable(blob: Arc<Blob>) -> Self {
        Self::new(blob, true)
    }

    pub fn of_bytes(bytes: impl Into<Vec<u8>>) -> Self {
        Self::plain(Blob::of_bytes(bytes))
    }
}

impl Entry {
    pub fn file(&self) -> Option<&File> {
        match self {
            Entry::File(file) => Some(file),
            Entry::Link(_) => None,
        }
    }

    /// Whether both are links with one target, or files with the same bytes.
    pub(super) fn has_same_content(&self, other: &Entry) -> Result<bool> {
        match (self, other) {
            (Entry::Link(ours), Entry::Link(theirs)) => Ok(ours == theirs),
            // Files of different sizes need not be read.
            (Entry::File(ours), Entry::File(theirs)) if ours.blob.size == theirs.blob.size => {
                Ok(ours.blob.identity()? == theirs.blob.identity()?)
            }
            _ => Ok(false),
        }
    }
}

/// A link at one path of a tree to another.
pub fn link(at: &str, to: &str) -> Entry {
    let target = path::relative(path::parent(at), to);
    if target.is_empty() {
        Entry::Link(".".into())
    } else {
        Entry::Link(target)
    }
}
