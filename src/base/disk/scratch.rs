//! Scratch folders, which do not outlive the run.

use std::ops::Deref;
use std::path::{Path, PathBuf};

use super::entries::remove;
use super::mode::set_mode;
use super::partial;
use super::paths::absolute;
use crate::base::cleanup;
use crate::base::error::Result;

/// A folder that goes when it is dropped, or when the run is interrupted or killed.
pub struct Scratch(PathBuf);

impl Scratch {
    /// A folder among the system's temporary files.
    pub fn new() -> Result<Self> {
        let scratch = Self::with_random_name("l4trelease-", &std::env::temp_dir())?;

        // Other programs' logs and settings pass through it, logins and all.
        set_mode(&scratch, 0o700)?;
        Ok(scratch)
    }

    pub fn inside(parent: &Path) -> Result<Self> {
        Self::with_random_name(partial::PREFIX, parent)
    }

    /// Whatever is at this path goes first.
    pub fn at(path: &Path) -> Result<Self> {
        remove(path)?;
        fs_err::create_dir_all(path)?;

        Ok(Self::register(absolute(path)))
    }

    fn with_random_name(prefix: &str, parent: &Path) -> Result<Self> {
        fs_err::create_dir_all(parent)?;
        let folder = tempfile::Builder::new()
            .prefix(prefix)
            .tempdir_in(absolute(parent))?;

        Ok(Self::register(folder.keep()))
    }

    fn register(path: PathBuf) -> Self {
        cleanup::add_folder(&path);
        Self(path)
    }

    /// Leaves the folder for the user to look at.
    pub fn keep(self) -> PathBuf {
        let path = self.0.clone();
        cleanup::forget_folder(&path);
        std::mem::forget(self);
        path
    }
}

impl Deref for Scratch {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = remove(&self.0);
        cleanup::forget_folder(&self.0);
    }
}
