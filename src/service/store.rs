//! Downloaded files, kept by their hash and checked before use.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use crate::base::cache::{Area, Cache, key, make_way_for_file};
use crate::base::context::Context;
use crate::base::digest::{Checksum, Sha256};
use crate::base::disk;
use crate::base::error::{Kind, Result};
use crate::base::net::Address;
use crate::base::tree::Tree;
use crate::model::lock::Locked;

/// A file on this machine whose hash is known.
#[derive(Clone)]
pub struct Fetched {
    pub name: String,
    pub path: PathBuf,
    pub sha256: Sha256,
    /// What to ask for to get the same file again.
    pub spec: String,
}

impl Fetched {
    fn new(name: &str, path: PathBuf, sha256: Sha256) -> Result<Self> {
        // Names come from servers and from locks, and become part of a path.
        if ["", ".", ".."].contains(&name) || name.contains(['/', '\\', '\0']) {
            bail!("`{name}` is no plain file name");
        }

        Ok(Self {
            name: name.into(),
            path,
            sha256,
            spec: String::new(),
        })
    }

    /// The file as a cache keeps it, whether or not it is there.
    fn in_cache(cache: &Cache, name: &str, sha256: Sha256) -> Result<Self> {
        Self::new(name, cache.path(Area::Downloads, sha256).join(name), sha256)
    }

    /// Its entry in the lock.
    pub fn locked(&self) -> Locked {
        Locked {
            file: self.name.clone(),
            sha256: self.sha256,
            spec: self.spec.clone(),
        }
    }

    pub fn asked_as(self, spec: String) -> Self {
        Self { spec, ..self }
    }

    /// What it holds, as an archive.
    pub fn tree(&self, cx: &Context) -> Result<Tree> {
        cx.cache.unpacked_file(&self.path, &self.name)
    }
}

/// The cached file of this name and hash. A damaged one counts as absent, and is fetched again.
pub fn cached(cx: &Context, name: &str, sha256: Sha256) -> Option<Fetched> {
    let is_intact = |file: &Fetched| {
        disk::is_plain_file(&file.path)
            && cx
                .cache
                .sha256(&file.path)
                .is_ok_and(|found| found == sha256)
    };

    cx.cache
        .layers()
        .filter_map(|cache| Fetched::in_cache(cache, name, sha256).ok())
        .find(is_intact)
}

/// Like [`cached`], for any kind of hash.
pub fn cached_by_checksum(cx: &Context, name: &str, checksum: &Checksum) -> Option<Fetched> {
    let sha256 = match checksum {
        Checksum::Sha256(sha256) => *sha256,
        other => cx.cache.recall(Area::Facts, alias_key(other))?,
    };

    cached(cx, name, sha256)
}

/// The cached file that an entry of the lock names.
pub fn find(cx: &Context, locked: &Locked) -> Option<Fetched> {
    let file = cached(cx, &locked.file, locked.sha256)?;

    Some(file.asked_as(locked.spec.clone()))
}

/// Files are kept by their SHA-256, so another kind of hash needs a note of which file had it.
fn alias_key(checksum: &Checksum) -> Sha256 {
    key(&("checksum", checksum))
}

/// Fails unless a file has the listed hash.
pub fn check(cx: &Context, file: &Fetched, wanted: &Checksum, from: &dyn Display) -> Result<()> {
    let found = wanted.same_kind_for_file(&file.path, file.sha256)?;
    if found != *wanted {
        return Err(problem!("{} has the wrong hash", file.name)
            .detail(format!("wanted {wanted}\nfound  {found}\nfrom   {from}"))
            .help("the file is damaged or has been replaced; use the new hash only if you know why")
            .of_kind(Kind::Damaged));
    }

    match wanted {
        Checksum::Sha256(_) => Ok(()),
        other => cx
            .cache
            .remember(Area::Facts, alias_key(other), &file.sha256),
    }
}

/// Takes in a file that another program has fetched into the cache's scratch space.
pub fn adopt(cx: &Context, from: &Path, name: &str) -> Result<Fetched> {
    let sha256 = Sha256::of_file(from)?;

    match cached(cx, name, sha256) {
        Some(file) => Ok(file),
        None => move_into_cache(cx, from, name, sha256),
    }
}

fn move_into_cache(cx: &Context, from: &Path, name: &str, sha256: Sha256) -> Result<Fetched> {
    let file = Fetched::in_cache(&cx.cache, name, sha256)?;

    let folder = cx.cache.path(Area::Downloads, sha256);
    if folder.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
        disk::remove(&folder)?;
    }
    make_way_for_file(&file.path)?;

    fs_err::rename(from, &file.path)?;
    cx.cache.record_sha256(&file.path, sha256)?;
    Ok(file)
}

/// The file at an address. One of this machine is used where it lies.
pub fn fetch(
    cx: &Context,
    address: &Address,
    name: &str,
    wanted: Option<Checksum>,
) -> Result<Fetched> {
    let request = Download {
        cx,
        address,
        name,
        wanted,
    };

    match address.local_path() {
        Some(path) => request.checked(&path, cx.cache.sha256(&path)?),
        None => request.through_cache(),
    }
}

struct Download<'a> {
    cx: &'a Context<'a>,
    address: &'a Address,
    name: &'a str,
    wanted: Option<Checksum>,
}

impl Download<'_> {
    fn through_cache(&self) -> Result<Fetched> {
        let cache = &self.cx.cache;
        let key = self.cache_key();
        let _lock = cache.lock(key)?;

        if let Some(wanted) = &self.wanted
            && let Some(file) = cached_by_checksum(self.cx, self.name, wanted)
        {
            return Ok(file);
        }

        let partial = cache.path(Area::Downloads, key).with_extension("part");
        let sha256 = self.download(&partial)?;
        move_into_cache(self.cx, &partial, self.name, sha256)
    }

    fn cache_key(&self) -> Sha256 {
        match &self.wanted {
            Some(checksum) => key(&("download", checksum)),
            None => key(&("download", self.address.identity())),
        }
    }

    /// Goes on from what an earlier run has left, and starts afresh if that spoils the result.
    fn download(&self, partial: &Path) -> Result<Sha256> {
        make_way_for_file(partial)?;
        // Resuming is worth it only if a hash can prove the result.
        if self.wanted.is_none() {
            disk::remove(partial)?;
        }

        let is_resumed = partial.exists();
        match self.download_once(partial) {
            Err(problem) if is_resumed && problem.kind == Kind::Damaged => {
                self.download_once(partial)
            }
            result => result,
        }
    }

    /// A transfer that breaks off leaves its part. A file that fails its check is removed.
    fn download_once(&self, partial: &Path) -> Result<Sha256> {
        let sha256 = self.address.download(partial, self.name, self.cx.report)?;

        if let Err(problem) = self.checked(partial, sha256) {
            disk::remove(partial)?;
            return Err(problem);
        }
        Ok(sha256)
    }

    fn checked(&self, path: &Path, sha256: Sha256) -> Result<Fetched> {
        let file = Fetched::new(self.name, path.into(), sha256)?;

        if let Some(wanted) = &self.wanted {
            check(self.cx, &file, wanted, self.address)?;
        }
        Ok(file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_lead_out_of_its_folder() {
        let is_taken = |name| Fetched::new(name, PathBuf::new(), Sha256::of("")).is_ok();

        assert!(is_taken("libfoo_1%3a2.0_arm64.deb"));
        for name in ["", "..", "../a.deb", "a\\b.deb"] {
            assert!(!is_taken(name), "{name}");
        }
    }
}
