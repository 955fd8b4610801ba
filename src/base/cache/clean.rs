//! Empties the cache of what we can show that we wrote. L4TRELEASE_CACHE may name a folder that
//! holds other things.
//!
//! A stored value starts with its own hash, and a download lies in a folder named by its hash.
//! Every other entry was made under a lock, whose empty file has the entry's key in its name.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Cache;
use super::area::{Area, KEY_DIGITS, WORK_DIGITS};
use super::values::is_stored_value;
use crate::base::digest::Sha256;
use crate::base::disk;
use crate::base::error::Result;

impl Cache {
    /// Returns what it has left, since that may be the user's.
    pub fn clean(&self) -> Result<Vec<PathBuf>> {
        self.lock_out_other_runs()?;

        // All is listed before anything goes, since one entry is the evidence for another.
        let mut ours = self.our_entries();

        // The locks go last, so that an interrupted clean can be finished.
        ours.sort_by_key(|path| path.extension().is_some_and(|ending| ending == "lock"));
        for path in &ours {
            disk::remove(path)?;
        }
        self.remove_emptied_download_folders(&ours);

        let areas = Area::ALL.into_iter();
        Ok(areas.flat_map(|area| self.entries(area)).collect())
    }

    fn lock_out_other_runs(&self) -> Result<()> {
        let Some(in_use) = &self.in_use else {
            return Ok(());
        };

        in_use.unlock()?;
        if in_use.try_lock().is_err() {
            bail!(
                "another run is using the cache at {}", self.root.display();
                "clean it when that run has ended"
            );
        }
        Ok(())
    }

    fn entries(&self, area: Area) -> Vec<PathBuf> {
        disk::children(&self.folder(area))
    }

    fn our_entries(&self) -> Vec<PathBuf> {
        let locked = self.locked_keys();

        let mut ours = Vec::new();
        for area in Area::ALL {
            for entry in self.entries(area) {
                let name = disk::file_name(&entry);
                if matches!(area, Area::Downloads) && is_key(&name) {
                    ours.extend(self.downloads_in(&entry, &name));
                } else if is_ours(area, &entry, &locked) {
                    ours.push(entry);
                }
            }
        }
        ours
    }

    /// The key of each lock, both in full and as short as a work folder has it.
    fn locked_keys(&self) -> BTreeSet<String> {
        let mut keys = BTreeSet::new();
        for entry in self.entries(Area::Facts) {
            if let Some(key) = disk::file_name(&entry).strip_suffix(".lock")
                && is_key(key)
                && is_empty_file(&entry)
            {
                keys.insert(key.to_string());
                keys.insert(key[..WORK_DIGITS].to_string());
            }
        }
        keys
    }

    /// The files in a folder that have, or once had, the hash that the folder is named by.
    fn downloads_in(&self, folder: &Path, key: &str) -> Vec<PathBuf> {
        if !disk::is_plain_folder(folder) {
            return Vec::new();
        }

        let has_the_hash = |file: &Path| {
            let recorded = self.last_seen_sha256(file);
            let hash = recorded.or_else(|| Sha256::of_file(file).ok());
            hash.is_some_and(|hash| hash.short(KEY_DIGITS) == key)
        };
        let mut files = disk::children(folder);
        files.retain(|file| disk::is_plain_file(file) && has_the_hash(file));
        files
    }

    fn remove_emptied_download_folders(&self, removed: &[PathBuf]) {
        let downloads = self.folder(Area::Downloads);

        for folder in removed.iter().filter_map(|path| path.parent()) {
            if folder.parent() == Some(&downloads) {
                // This fails for a folder that still holds something, which is right.
                let _ = std::fs::remove_dir(folder);
            }
        }
    }
}

/// Whether we wrote an entry other than a folder of downloads.
fn is_ours(area: Area, entry: &Path, locked: &BTreeSet<String>) -> bool {
    let name = disk::file_name(entry);
    if disk::is_partial(&name) {
        return true;
    }
    if matches!(area, Area::Work) {
        return name.len() == WORK_DIGITS && locked.contains(&name);
    }

    let (key, ending) = name.split_once('.').unwrap_or((&name, ""));
    if !is_key(key) {
        return false;
    }
    match (area, ending) {
        (Area::Downloads, "part") | (Area::Facts, "lock") => locked.contains(key),
        (Area::Downloads, _) | (Area::Facts, "") => false,
        (_, "" | "json") => locked.contains(key) || is_stored_value(&entry.with_extension("json")),
        _ => false,
    }
}

fn is_key(name: &str) -> bool {
    let is_digit = |digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f');
    name.len() == KEY_DIGITS && name.bytes().all(is_digit)
}

fn is_empty_file(path: &Path) -> bool {
    path.symlink_metadata()
        .is_ok_and(|found| found.is_file() && found.len() == 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn put(path: PathBuf, content: &str) -> PathBuf {
        disk::write(&path, content).unwrap();
        path
    }

    #[test]
    fn what_only_looks_like_an_entry_stays() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::open_at(root.path().into()).unwrap();
        let download = cache.path(Area::Downloads, Sha256::of("archive"));
        let locked = Sha256::of("locked");

        drop(cache.lock(locked).unwrap());
        put(cache.path(Area::Builds, locked), "a stored tree");
        put(download.join("a.tar"), "archive");
        cache.remember(Area::Facts, Sha256::of("a"), &1).unwrap();
        let foreign = [
            put(download.join("notes.txt"), "the user's"),
            put(cache.path(Area::Builds, Sha256::of("b")), "never locked"),
            put(cache.folder(Area::Work).join("0123456789"), "never locked"),
        ];

        let left = cache.clean().unwrap();

        assert_eq!(
            left,
            [&download, &foreign[1], &foreign[2]].map(Clone::clone)
        );
        assert_eq!(disk::children(&download), foreign[..1]);
    }

    #[test]
    fn a_cache_that_another_run_uses_is_not_cleaned() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::open_at(root.path().into()).unwrap();
        let _other_run = Cache::open_at(root.path().into()).unwrap();

        let problem = cache.clean().unwrap_err();

        assert!(
            problem
                .message
                .starts_with("another run is using the cache")
        );
    }
}
