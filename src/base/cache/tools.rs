//! Folders in the cache that other programs run from, such as an installed tool.

use std::path::{Path, PathBuf};

use super::{Area, Cache};
use crate::base::digest::Sha256;
use crate::base::disk;
use crate::base::error::Result;
use crate::base::tree::Tree;

impl Cache {
    /// A folder that `fill` makes once. It is made again if any file in it has changed.
    pub fn installed(
        &self,
        key: Sha256,
        fill: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let _lock = self.lock(key)?;
        let folder = self.path(Area::Tools, key);
        if self.is_as_installed(key, &folder) {
            return Ok(folder);
        }

        self.discard(key)?;
        disk::create_parent(&folder)?;
        fill(&folder)?;

        self.remember(Area::Tools, key, &self.folder_digest(&folder)?)?;
        Ok(folder)
    }

    /// Removes an installed folder, so that it is made again.
    pub fn discard(&self, key: Sha256) -> Result<()> {
        disk::remove(&self.path(Area::Tools, key))
    }

    fn is_as_installed(&self, key: Sha256, folder: &Path) -> bool {
        let Some(installed) = self.recall(Area::Tools, key) else {
            return false;
        };
        disk::is_plain_folder(folder) && self.folder_digest(folder) == Ok(installed)
    }

    fn folder_digest(&self, folder: &Path) -> Result<Sha256> {
        // Python adds bytecode to a tool whenever it runs.
        let tree = Tree::scan(folder, &|path, _, _| path.ends_with("__pycache__"))?;
        self.hash_folder(folder, &tree)?;
        tree.digest()
    }
}
