//! Empties the cache of what we can show that we wrote. L4TRELEASE_CACHE may name a folder that holds other things.
//!
//! A stored value starts with its own hash, and a download lies in a folder named by its hash. Every other entry was
//! made under a lock, whose empty file has the entry's key in its name.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{Area, Cache};
use crate::base::digest::Sha256;
use crate::base::disk;
use crate::base::error::Result;
use crate::base::tree::Blob;

/// A work folder is named by this many digits of its key.
pub const WORK_DIGITS: usize = 10;

impl Cache {
    /// Returns what it has left, since that may be the user's.
    pub fn clean(&self) -> Result<Vec<PathBuf>> {
        if let Some(in_use) = &self.in_use {
            in_use.unlock()?;
            if in_use.try_lock().is_err() {
                bail!("another run is using the cache at {}", self.root.display(); "clean it when that run has ended");
            }
        }

        // All is judged before anything goes, since one entry is the evidence for another.
        let locked = self.locked_keys();
        let mut ours = Vec::new();
        for area in Area::ALL {
            let entries = disk::children(&self.folder(area)).into_iter();
            ours.extend(entries.flat_map(|entry| self.ours_in(area, entry, &locked)));
        }

        // The locks go last, so that an interrupted clean can be finished.
        ours.sort_by_key(|path| path.extension().is_some_and(|ending| ending == "lock"));
        for path in &ours {
            disk::remove(path)?;
        }
        let downloads = self.folder(Area::Downloads);
        for folder in ours
            .iter()
            .filter_map(|path| path.parent())
            .filter(|folder| folder.parent() == Some(&downloads))
        {
            let _ = std::fs::remove_dir(folder);
        }
        Ok(Area::ALL
            .into_iter()
            .flat_map(|area| disk::children(&self.folder(area)))
            .collect())
    }

    fn locked_keys(&self) -> BTreeSet<String> {
        let locks = disk::children(&self.folder(Area::Facts))
            .into_iter()
            .filter(|path| is_empty_file(path));
        let keys = locks
            .filter_map(|path| Some(disk::file_name(&path).strip_suffix(".lock")?.to_string()));
        keys.filter(|key| is_key(key))
            .flat_map(|key| [key[..WORK_DIGITS].to_string(), key])
            .collect()
    }

    /// The entry, or the files in it, as far as they are ours.
    fn ours_in(&self, area: Area, entry: PathBuf, locked: &BTreeSet<String>) -> Vec<PathBuf> {
        let name = disk::file_name(&entry);
        let (key, ending) = name.split_once('.').unwrap_or((&name, ""));

        let is_ours = match (area, ending) {
            _ if disk::is_partial(&name) => true,
            (Area::Work, _) => name.len() == WORK_DIGITS && locked.contains(&name),
            _ if !is_key(key) => false,
            (Area::Downloads, "") => return self.downloads_in(&entry, key),
            (Area::Downloads, "part") | (Area::Facts, "lock") => locked.contains(key),
            (Area::Downloads, _) | (Area::Facts, "") => false,
            (_, "" | "json") => {
                locked.contains(key) || is_stored_value(&entry.with_extension("json"))
            }
            _ => false,
        };
        if is_ours { vec![entry] } else { Vec::new() }
    }

    fn downloads_in(&self, folder: &Path, key: &str) -> Vec<PathBuf> {
        let is_download = |file: &PathBuf| {
            let hash = || {
                self.vouched_sha256(file)
                    .or_else(|| Sha256::of_file(file).ok())
            };
            disk::is_plain_file(file) && hash().is_some_and(|hash| hash.short(key.len()) == key)
        };
        if disk::is_plain_folder(folder) {
            disk::children(folder)
                .into_iter()
                .filter(is_download)
                .collect()
        } else {
            Vec::new()
        }
    }
}

fn is_key(name: &str) -> bool {
    name.len() == 32
        && name
            .bytes()
            .all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
}

/// Whether it starts as our values do, with a line for its hash. A damaged one is still ours.
fn is_stored_value(path: &Path) -> bool {
    let head = || Blob::of_file(path)?.head(66);
    let has_seal = |head: Vec<u8>| {
        regex!(r#"^[0-9a-f]{64}\n[\[{"\d]"#).is_match(&String::from_utf8_lossy(&head))
    };
    disk::is_plain_file(path) && head().is_ok_and(has_seal)
}

fn is_empty_file(path: &Path) -> bool {
    path.symlink_metadata()
        .is_ok_and(|found| found.is_file() && found.len() == 0)
}
