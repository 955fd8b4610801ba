//! Stored content, found by the hash of what made it. Runs can share it, and what is damaged is made again.

mod clean;
mod hashes;
mod trees;

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::digest::Sha256;
use crate::base::disk::{self, Scratch};
use crate::base::error::{Result, Within};
use crate::base::process::variable;
use crate::base::tree::Tree;

pub use clean::WORK_DIGITS;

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
        serde_json::to_string(&self)
            .unwrap_or_default()
            .replace('"', "")
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Lasting,
    /// `--no-cache`: a scratch folder stands in for the cache.
    Off,
    /// `--dry-run`: the cache is read, and what is new goes to a scratch folder.
    ReadOnly,
}

pub struct Cache {
    pub root: PathBuf,
    /// The folder that stands in for this run.
    passing: Option<Scratch>,
    /// The lasting cache of a dry run, which is looked in first.
    earlier: Option<Box<Cache>>,
    /// Held shared by every run, so that none is cleaned from under. `None` where nothing may be written.
    in_use: Option<std::fs::File>,
}

/// A key for stored content. A new release of this program may make other bytes, so it is part of each.
pub fn key(value: &impl Serialize) -> Sha256 {
    Sha256::of_value(&(env!("CARGO_PKG_VERSION"), value))
}

pub fn default_root() -> PathBuf {
    let user = variable("XDG_CACHE_HOME")
        .or_else(|| variable("LOCALAPPDATA"))
        .map(PathBuf::from);
    let user = user
        .or_else(|| Some(std::env::home_dir()?.join(".cache")))
        .unwrap_or_else(std::env::temp_dir);
    disk::absolute(
        &variable("L4TRELEASE_CACHE").map_or_else(|| user.join("l4trelease"), PathBuf::from),
    )
}

fn lock_file(path: &Path) -> Result<std::fs::File> {
    // A folder can be locked as well as a file.
    if disk::is_plain_folder(path) {
        return Ok(fs_err::File::open(path)?.into_parts().0);
    }
    make_way_for_file(path)?;
    Ok(fs_err::OpenOptions::new()
        .create(true)
        .write(true)
        .open(path)?
        .into_parts()
        .0)
}

/// Clears whatever has taken the place of one of the cache's files: a folder, a link or a pipe.
pub fn make_way_for_file(path: &Path) -> Result<()> {
    // Another run may write the file at any moment, so it is looked at only once.
    if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        disk::remove(path)?;
    }
    disk::create_parent(path).map(drop)
}

/// The JSON of a stored value, if it matches its own hash.
fn read_sealed(path: &Path) -> Option<String> {
    if !disk::is_plain_file(path) {
        return None;
    }
    let stored = std::fs::read_to_string(path).ok()?;
    let (hash, json) = stored.split_once('\n')?;
    (Sha256::of(json).to_string() == hash).then(|| json.into())
}

impl Cache {
    pub fn open(mode: Mode) -> Result<Self> {
        let passing = (mode != Mode::Lasting).then(Scratch::new).transpose()?;
        let root = passing
            .as_deref()
            .map_or_else(default_root, Path::to_path_buf);
        let in_use = lock_file(&root.join("in-use.lock")).map_err(|problem| {
            problem
                .help("set L4TRELEASE_CACHE to a folder that you can write to, or pass --no-cache")
        })?;
        in_use.lock_shared().within(root.display())?;

        let earlier = (mode == Mode::ReadOnly).then(|| Box::new(Self::peek()));
        Ok(Self {
            root,
            passing,
            earlier,
            in_use: Some(in_use),
        })
    }

    /// The lasting cache, to which nothing is then written.
    pub fn peek() -> Self {
        Self {
            root: default_root(),
            passing: None,
            earlier: None,
            in_use: None,
        }
    }

    /// The caches to look in for an entry.
    pub fn layers(&self) -> impl Iterator<Item = &Cache> {
        self.earlier.as_deref().into_iter().chain([self])
    }

    pub fn is_lasting(&self) -> bool {
        self.passing.is_none()
    }

    pub fn folder(&self, area: Area) -> PathBuf {
        let usual = self.root.join(area.name());
        // A file of that name may be the user's, so it stays and we go round it.
        let is_taken = usual.symlink_metadata().is_ok() && !usual.is_dir();
        if is_taken {
            usual.with_extension("l4trelease")
        } else {
            usual
        }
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
        let json = read_sealed(&self.path(area, key).with_extension("json"));
        match json {
            Some(json) => serde_json::from_str(&json).ok(),
            None => self.earlier.as_ref()?.recall(area, key),
        }
    }

    pub fn remember(&self, area: Area, key: Sha256, value: &impl Serialize) -> Result<()> {
        if self.in_use.is_none() {
            return Ok(());
        }
        let path = self.path(area, key).with_extension("json");
        let json = serde_json::to_string(value)?;
        make_way_for_file(&path)?;
        disk::write(&path, format!("{}\n{json}", Sha256::of(&json)))
    }

    /// A folder that `fill` makes once, such as an installed tool. It is made again if any file in it has changed.
    pub fn installed(
        &self,
        key: Sha256,
        fill: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let _lock = self.lock(key)?;
        let folder = self.path(Area::Tools, key);
        let digest = || {
            let tree = Tree::scan(&folder, &|path, _, _| path.ends_with("__pycache__"))?;
            self.hash_folder(&folder, &tree)?;
            tree.digest()
        };

        let known: Option<Sha256> = self.recall(Area::Tools, key);
        if known.is_none() || !disk::is_plain_folder(&folder) || digest().ok() != known {
            self.discard(key)?;
            disk::create_parent(&folder)?;
            fill(&folder)?;
            self.remember(Area::Tools, key, &digest()?)?;
        }
        Ok(folder)
    }

    /// Removes an installed folder, so that it is made again.
    pub fn discard(&self, key: Sha256) -> Result<()> {
        disk::remove(&self.path(Area::Tools, key))
    }

    pub fn size(&self, area: Area) -> u64 {
        fn size(path: &Path) -> u64 {
            match path.symlink_metadata() {
                Ok(found) if found.is_dir() => {
                    disk::children(path).iter().map(|child| size(child)).sum()
                }
                found => found.map_or(0, |found| found.len()),
            }
        }
        disk::children(&self.folder(area))
            .iter()
            .map(|entry| size(entry))
            .sum()
    }
}
