//! Values in the cache. Each is a file of two lines: the hash of its JSON, then the JSON.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Area, Cache, make_way_for_file};
use crate::base::digest::Sha256;
use crate::base::disk;
use crate::base::error::Result;
use crate::base::tree::Blob;

/// The line of the hash, and the first character of the JSON.
const RECOGNISABLE_BYTES: u64 = 64 + 1 + 1;

impl Cache {
    /// A stored value. One that does not match its own hash counts as absent.
    pub fn recall<T: DeserializeOwned>(&self, area: Area, key: Sha256) -> Option<T> {
        match read_verified_json(&self.value_path(area, key)) {
            Some(json) => serde_json::from_str(&json).ok(),
            None => self.read_only_layer.as_ref()?.recall(area, key),
        }
    }

    /// Stores a value, unless this cache is only to be read.
    pub fn remember(&self, area: Area, key: Sha256, value: &impl Serialize) -> Result<()> {
        if self.in_use.is_none() {
            return Ok(());
        }

        let json = serde_json::to_string(value)?;
        let path = self.value_path(area, key);
        make_way_for_file(&path)?;
        disk::write(&path, format!("{}\n{json}", Sha256::of(&json)))
    }

    fn value_path(&self, area: Area, key: Sha256) -> PathBuf {
        self.path(area, key).with_extension("json")
    }
}

fn read_verified_json(path: &Path) -> Option<String> {
    if !disk::is_plain_file(path) {
        return None;
    }

    let stored = std::fs::read_to_string(path).ok()?;
    let (hash, json) = stored.split_once('\n')?;
    if Sha256::of(json).to_string() != hash {
        return None;
    }
    Some(json.into())
}

/// Whether a file starts as our values do, with a line for its hash. A damaged one is still ours.
pub(super) fn is_stored_value(path: &Path) -> bool {
    if !disk::is_plain_file(path) {
        return false;
    }
    let Ok(head) = Blob::of_file(path).and_then(|file| file.head(RECOGNISABLE_BYTES)) else {
        return false;
    };

    regex!(r#"^[0-9a-f]{64}\n[\[{"\d]"#).is_match(&String::from_utf8_lossy(&head))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_value_counts_as_absent_and_is_still_ours() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::open_at(root.path().into()).unwrap();
        let key = Sha256::of("key");
        let path = cache.value_path(Area::Facts, key);

        cache.remember(Area::Facts, key, &7).unwrap();
        assert_eq!(cache.recall(Area::Facts, key), Some(7));

        let stored = std::fs::read_to_string(&path).unwrap();
        assert_eq!(stored, format!("{}\n7", Sha256::of("7")));

        std::fs::write(&path, stored + "0").unwrap();
        assert_eq!(cache.recall::<u32>(Area::Facts, key), None);
        assert!(is_stored_value(&path));
    }
}
