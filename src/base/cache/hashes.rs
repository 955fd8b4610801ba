//! Remembers files' hashes by inode, size, mtime and ctime, so that an unchanged file is read once.
//!
//! The hash of a file whose stamp is still fresh is not kept: one more write could leave that
//! stamp as it is.

use std::collections::BTreeMap;
use std::path::Path;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Area, Cache, key};
use crate::base::digest::Sha256;
use crate::base::disk::{self, Stamp};
use crate::base::error::Result;
use crate::base::tree::{Blob, Tree, changed_while_read};

/// A file's hash, which holds for as long as the file keeps its stamp. It is stored as a pair.
#[derive(PartialEq, Serialize, Deserialize)]
struct StampedHash(Stamp, Sha256);

/// By each file's path in the folder.
type FolderHashes = BTreeMap<String, StampedHash>;

impl Cache {
    /// A file's hash, which is read from the file only if that has changed.
    pub fn sha256(&self, path: &Path) -> Result<Sha256> {
        if let Some(known) = self.known_sha256(path) {
            return Ok(known);
        }

        let stamp = Stamp::of_file(path)?;
        let was_fresh = stamp.is_fresh();
        let sha256 = Sha256::of_file(path)?;
        if Stamp::of_file(path)? != stamp {
            return Err(changed_while_read(path));
        }

        if !was_fresh {
            self.record_sha256(path, sha256)?;
        }
        Ok(sha256)
    }

    /// A file's hash, if it is on record and the file has not changed since.
    pub fn known_sha256(&self, path: &Path) -> Option<Sha256> {
        let StampedHash(stamp, sha256) = self.recall(Area::Facts, file_key(path))?;
        if Stamp::of_file(path).ok()? != stamp {
            return None;
        }
        Some(sha256)
    }

    /// The hash that a file had when we last saw it, whatever has become of it since.
    pub(super) fn last_seen_sha256(&self, path: &Path) -> Option<Sha256> {
        let StampedHash(_, sha256) = self.recall(Area::Facts, file_key(path))?;
        Some(sha256)
    }

    /// Records the hash of a file that we have just written or checked.
    pub fn record_sha256(&self, path: &Path, sha256: Sha256) -> Result<()> {
        let record = StampedHash(Stamp::of_file(path)?, sha256);
        self.remember(Area::Facts, file_key(path), &record)
    }

    /// Teaches the files of a scanned folder their hashes, and reads only those that have changed.
    pub fn hash_folder(&self, root: &Path, tree: &Tree) -> Result<()> {
        if !self.is_lasting() {
            return Ok(());
        }

        let key = folder_key(root);
        let before: FolderHashes = self.recall(Area::Facts, key).unwrap_or_default();

        let files: Vec<_> = tree.files().collect();
        let records = files.into_par_iter().map(|(name, file)| {
            let record = hash_file(&file.blob, before.get(name))?;
            Ok(record.map(|record| (name.to_string(), record)))
        });
        let records = records.collect::<Result<Vec<_>>>()?;
        let after: FolderHashes = records.into_iter().flatten().collect();

        if after != before {
            self.remember(Area::Facts, key, &after)?;
        }
        Ok(())
    }
}

/// Makes sure that a file on disk knows its hash, and returns what is worth keeping of that.
fn hash_file(blob: &Blob, earlier: Option<&StampedHash>) -> Result<Option<StampedHash>> {
    let Some((_, stamp)) = blob.file_on_disk() else {
        return Ok(None);
    };
    if let Some(&StampedHash(earlier_stamp, sha256)) = earlier
        && earlier_stamp == stamp
    {
        blob.learn_sha256(sha256);
    }

    let was_fresh = stamp.is_fresh();
    let sha256 = blob.sha256()?;
    if was_fresh {
        return Ok(None);
    }
    Ok(Some(StampedHash(stamp, sha256)))
}

fn file_key(path: &Path) -> Sha256 {
    key(&("hash", disk::text(&disk::absolute(path))))
}

fn folder_key(root: &Path) -> Sha256 {
    key(&("folder", disk::text(&disk::absolute(root))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recorded_hash_holds_until_the_file_changes() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::open_at(root.path().into()).unwrap();
        let file = root.path().join("file");
        let recorded = Sha256::of("not read from the file");

        std::fs::write(&file, "one").unwrap();
        cache.record_sha256(&file, recorded).unwrap();
        assert_eq!(cache.sha256(&file).unwrap(), recorded);

        std::fs::write(&file, "another").unwrap();
        assert_eq!(cache.last_seen_sha256(&file), Some(recorded));
        assert_eq!(cache.sha256(&file).unwrap(), Sha256::of("another"));
    }
}
