//! What `pin`, `bump`, `ci` and `lock` share, as the commands that edit a user's project.

use std::path::{Path, PathBuf};

use super::options::Options;
use crate::base::error::Result;
use crate::scaffold::files::{self, Change, Edit};

pub struct Edited {
    pub changes: Vec<Change>,
    pub files: Vec<PathBuf>,
}

impl From<Edit> for Edited {
    fn from(edit: Edit) -> Self {
        Self {
            changes: edit.changes,
            files: edit.files.into_iter().map(|file| file.path).collect(),
        }
    }
}

/// Fails if a file that we generate is there, and is not ours.
pub(super) fn check_replaceable(
    options: &Options,
    path: &Path,
    is_ours: impl Fn(&[u8]) -> bool,
) -> Result<()> {
    files::check_replaceable(path, &options.policy(), is_ours)
}
