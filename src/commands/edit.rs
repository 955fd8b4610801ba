//! What `pin`, `bump` and `ci` report, as the commands that edit a user's project.

use std::path::PathBuf;

use crate::scaffold::files::{Change, Edit};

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
