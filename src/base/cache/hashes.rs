//! Remembers files' hashes by inode, size, mtime and ctime, so that an unchanged file is read once.

use std::collections::BTreeMap;
use std::path::Path;

use rayon::prelude::*;

use super::{Area, Cache, key};
use crate::base::digest::Sha256;
use crate::base::disk::{self, Stamp};
use crate::base::error::Result;
use crate::base::tree::Tree;

impl Cache {
    fn hash_key(path: &Path) -> Sha256 {
        key(&("hash", disk::text(&disk::absolute(path))))
    }

    pub fn known_sha256(&self, path: &Path) -> Option<Sha256> {
        let (stamp, sha256): (Stamp, Sha256) = self.recall(Area::Facts, Self::hash_key(path))?;
        (Stamp::of_file(path).ok()? == stamp).then_some(sha256)
    }

    /// The hash that a file had when we last saw it, whatever has become of it since.
    pub(super) fn vouched_sha256(&self, path: &Path) -> Option<Sha256> {
        self.recall(Area::Facts, Self::hash_key(path))
            .map(|(_, sha256): (Stamp, Sha256)| sha256)
    }

    pub fn sha256(&self, path: &Path) -> Result<Sha256> {
        if let Some(known) = self.known_sha256(path) {
            return Ok(known);
        }
        let before = Stamp::of_file(path)?;
        let settled = !before.is_fresh();
        let sha256 = Sha256::of_file(path)?;
        if Stamp::of_file(path)? != before {
            bail!("{} changed while it was read", path.display(); "let whatever writes it finish, and run again");
        }
        if settled {
            self.vouch(path, sha256)?;
        }
        Ok(sha256)
    }

    /// Records the hash of a file that we have just written or checked.
    pub fn vouch(&self, path: &Path, sha256: Sha256) -> Result<()> {
        self.remember(
            Area::Facts,
            Self::hash_key(path),
            &(Stamp::of_file(path)?, sha256),
        )
    }

    /// Teaches the files of a scanned folder their hashes, and reads only those that have changed.
    pub fn hash_folder(&self, root: &Path, tree: &Tree) -> Result<()> {
        if !self.is_lasting() {
            return Ok(());
        }
        type Known = BTreeMap<String, (Stamp, Sha256)>;
        let key = key(&("folder", disk::text(&disk::absolute(root))));
        let old: Known = self.recall(Area::Facts, key).unwrap_or_default();
        let files: Vec<_> = tree
            .files()
            .filter_map(|(name, file)| Some((name, &file.blob, file.blob.whole_file()?.1)))
            .collect();
        let hashed = files.into_par_iter().map(|(name, blob, stamp)| {
            old.get(name)
                .filter(|known| known.0 == stamp)
                .inspect(|known| blob.learn_sha256(known.1));
            let settled = !stamp.is_fresh();
            Ok(Some((name.to_string(), (stamp, blob.sha256()?))).filter(|_| settled))
        });
        let new: Known = hashed
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .collect();
        if new == old {
            Ok(())
        } else {
            self.remember(Area::Facts, key, &new)
        }
    }
}
