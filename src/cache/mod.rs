//! Stored content, found by the hash of what made it. Runs can share it, and what is damaged is made again.

mod hashes;
mod trees;

use std::path::{Path, PathBuf};

use serde::{Serialize, de::DeserializeOwned};

use crate::digest::Sha256;
use crate::disk::{self, Scratch};
use crate::error::{Result, Within};
use crate::process::variable;

/// The folders of a cache. Nothing else in it is ours to measure or to remove.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Area {
    Downloads,
    Sources,
    Builds,
    Edits,
    Payloads,
    Facts,
    Tools,
    Work,
}

impl Area {
    pub const ALL: [Area; 8] = [
        Area::Downloads,
        Area::Sources,
        Area::Builds,
        Area::Edits,
        Area::Payloads,
        Area::Facts,
        Area::Tools,
        Area::Work,
    ];

    pub fn name(self) -> String {
        serde_json::to_string(&self).unwrap_or_default().replace('"', "")
    }
}

pub struct Cache {
    pub root: PathBuf,
    /// With `--no-cache`, the folder that stands in for this run.
    passing: Option<Scratch>,
    /// Held shared by every run, so that none is cleaned from under.
    in_use: std::fs::File,
}

/// A key for stored content. A new release of this program may make other bytes, so it is part of each.
pub fn key(value: &impl Serialize) -> Sha256 {
    Sha256::of_value(&(env!("CARGO_PKG_VERSION"), value))
}

pub fn default_root() -> PathBuf {
    let user = variable("XDG_CACHE_HOME").or_else(|| variable("LOCALAPPDATA")).map(PathBuf::from);
    let user = user.or_else(|| Some(std::env::home_dir()?.join(".cache"))).unwrap_or_else(std::env::temp_dir);
    disk::absolute(&variable("L4TRELEASE_CACHE").map_or_else(|| user.join("l4trelease"), PathBuf::from))
}

fn lock_file(path: &Path) -> Result<std::fs::File> {
    disk::create_parent(path)?;
    Ok(fs_err::OpenOptions::new().create(true).write(true).open(path)?.into_parts().0)
}

impl Cache {
    pub fn open(lasting: bool) -> Result<Self> {
        let passing = (!lasting).then(Scratch::new).transpose()?;
        let root = passing.as_deref().map_or_else(default_root, Path::to_path_buf);
        let in_use = lock_file(&root.join("in-use.lock")).map_err(|problem| {
            problem.help("set L4TRELEASE_CACHE to a folder that you can write to, or pass --no-cache")
        })?;
        in_use.lock_shared().within(root.display())?;
        Ok(Self { root, passing, in_use })
    }

    pub fn is_lasting(&self) -> bool {
        self.passing.is_none()
    }

    pub fn folder(&self, area: Area) -> PathBuf {
        self.root.join(area.name())
    }

    pub fn path(&self, area: Area, key: Sha256) -> PathBuf {
        self.folder(area).join(key.short(32))
    }

    pub fn scratch(&self) -> Result<Scratch> {
        Scratch::inside(&self.folder(Area::Work))
    }

    /// Waits until no other run is making this entry.
    pub fn lock(&self, key: Sha256) -> Result<std::fs::File> {
        let file = lock_file(&self.path(Area::Facts, key).with_extension("lock"))?;
        file.lock().within(self.root.display())?;
        Ok(file)
    }

    /// A stored value. One that does not match its own hash counts as absent.
    pub fn recall<T: DeserializeOwned>(&self, area: Area, key: Sha256) -> Option<T> {
        let stored = std::fs::read_to_string(self.path(area, key).with_extension("json")).ok()?;
        let (hash, json) = stored.split_once('\n')?;
        serde_json::from_str(json).ok().filter(|_| Sha256::of(json).to_string() == hash)
    }

    pub fn remember(&self, area: Area, key: Sha256, value: &impl Serialize) -> Result<()> {
        let json = serde_json::to_string(value)?;
        disk::write(&self.path(area, key).with_extension("json"), format!("{}\n{json}", Sha256::of(&json)))
    }

    /// A folder that `fill` makes once, such as an installed tool. `proof` is a file that a sound one holds.
    pub fn installed(&self, key: Sha256, proof: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let (folder, _lock) = (self.path(Area::Tools, key), self.lock(key)?);
        let hash = || self.sha256(&folder.join(proof));
        if !hash().is_ok_and(|hash| self.recall(Area::Tools, key) == Some(hash)) {
            disk::remove(&folder)?;
            disk::create_parent(&folder)?;
            fill(&folder)?;
            self.remember(Area::Tools, key, &hash()?)?;
        }
        Ok(folder)
    }

    pub fn size(&self, area: Area) -> u64 {
        fn size(path: &Path) -> u64 {
            match path.symlink_metadata() {
                Ok(found) if found.is_dir() => disk::children(path).iter().map(|child| size(child)).sum(),
                found => found.map_or(0, |found| found.len()),
            }
        }
        size(&self.folder(area))
    }

    pub fn clean(&self) -> Result<()> {
        self.in_use.unlock()?;
        if self.in_use.try_lock().is_err() {
            bail!("another run is using the cache at {}", self.root.display(); "clean it when that run has ended");
        }
        // L4TRELEASE_CACHE may name a folder that holds other things too.
        let ours = |path: &PathBuf| {
            regex!(r"^([0-9a-f]{10,32}(\.\w+)?|\.l4trelease-partial-.*)$").is_match(&disk::file_name(path))
        };
        let entries = Area::ALL.into_iter().flat_map(|area| disk::children(&self.folder(area)));
        entries.filter(ours).try_for_each(|entry| disk::remove(&entry))
    }
}
