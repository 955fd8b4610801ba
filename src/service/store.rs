//! Downloaded files, kept by their hash and checked before use.

use std::path::{Path, PathBuf};

use crate::base::cache::{Area, Cache, key, make_way_for_file};
use crate::base::context::Context;
use crate::base::digest::{Checksum, Sha256};
use crate::base::disk;
use crate::base::error::{Kind, Result};
use crate::base::net::Address;
use crate::model::lock::Locked;

#[derive(Clone)]
pub struct Fetched {
    pub name: String,
    pub path: PathBuf,
    pub sha256: Sha256,
    /// What to ask for to get the same file again.
    pub spec: String,
}

impl Fetched {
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

    pub fn tree(&self, cx: &Context) -> Result<crate::base::tree::Tree> {
        cx.cache.unpacked_file(&self.path, &self.name)
    }
}

fn place(cache: &Cache, name: &str, sha256: Sha256) -> Result<Fetched> {
    if ["", ".", ".."].contains(&name) || name.contains(['/', '\\', '\0']) {
        bail!("`{name}` is no plain file name");
    }
    Ok(Fetched {
        name: name.into(),
        path: cache.path(Area::Downloads, sha256).join(name),
        sha256,
        spec: String::new(),
    })
}

pub fn cached(cx: &Context, name: &str, sha256: Sha256) -> Option<Fetched> {
    let is_sound = |file: &Fetched| {
        disk::is_plain_file(&file.path) && cx.cache.sha256(&file.path).ok() == Some(sha256)
    };
    cx.cache
        .layers()
        .filter_map(|cache| place(cache, name, sha256).ok())
        .find(is_sound)
}

/// Files are kept by their SHA-256, so another kind of hash needs a note of which file had it.
fn alias(checksum: &Checksum) -> Sha256 {
    key(&("checksum", checksum))
}

pub fn cached_by(cx: &Context, name: &str, checksum: &Checksum) -> Option<Fetched> {
    match checksum {
        Checksum::Sha256(sha256) => cached(cx, name, *sha256),
        other => cached(cx, name, cx.cache.recall(Area::Facts, alias(other))?),
    }
}

/// Fails unless a file has the listed hash.
pub fn check(
    cx: &Context,
    file: &Fetched,
    wanted: &Checksum,
    from: &dyn std::fmt::Display,
) -> Result<()> {
    let found = wanted.like_it_for(&file.path, file.sha256)?;
    if found != *wanted {
        return Err(problem!("{} has the wrong hash", file.name)
            .detail(format!("wanted {wanted}\nfound  {found}\nfrom   {from}"))
            .help("the file is damaged or has been replaced; use the new hash only if you know why")
            .of_kind(Kind::WrongHash));
    }
    match wanted {
        Checksum::Sha256(_) => Ok(()),
        other => cx.cache.remember(Area::Facts, alias(other), &file.sha256),
    }
}

pub fn find(cx: &Context, locked: &Locked) -> Option<Fetched> {
    Some(cached(cx, &locked.file, locked.sha256)?.asked_as(locked.spec.clone()))
}

fn keep(cx: &Context, from: &Path, name: &str, sha256: Sha256) -> Result<Fetched> {
    let file = place(&cx.cache, name, sha256)?;
    let folder = cx.cache.path(Area::Downloads, sha256);
    if folder.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
        disk::remove(&folder)?;
    }
    make_way_for_file(&file.path)?;
    fs_err::rename(from, &file.path)?;
    cx.cache.vouch(&file.path, sha256)?;
    Ok(file)
}

/// Takes in a file that another program has fetched into the cache's scratch space.
pub fn adopt(cx: &Context, from: &Path, name: &str) -> Result<Fetched> {
    let sha256 = Sha256::of_file(from)?;
    cached(cx, name, sha256).map_or_else(|| keep(cx, from, name, sha256), Ok)
}

pub fn fetch(
    cx: &Context,
    address: &Address,
    name: &str,
    wanted: Option<Checksum>,
) -> Result<Fetched> {
    let checked = |path: PathBuf, sha256| {
        let file = Fetched {
            path,
            ..place(&cx.cache, name, sha256)?
        };
        wanted
            .iter()
            .try_for_each(|wanted| check(cx, &file, wanted, address))?;
        Ok(file)
    };
    if let Some(path) = address.local_path() {
        let sha256 = cx.cache.sha256(&path)?;
        return checked(path, sha256);
    }

    let key = key(&(
        "download",
        wanted
            .clone()
            .unwrap_or(Checksum::Sha256(address.identity())),
    ));
    let _lock = cx.cache.lock(key)?;
    if let Some(file) = wanted
        .as_ref()
        .and_then(|wanted| cached_by(cx, name, wanted))
    {
        return Ok(file);
    }

    let partial = cx.cache.path(Area::Downloads, key).with_extension("part");
    make_way_for_file(&partial)?;
    // What an earlier run left is worth resuming only if a hash can prove the result.
    if wanted.is_none() {
        disk::remove(&partial)?;
    }
    let mut is_resumed = partial.exists();
    loop {
        let sha256 = address.download(&partial, name, cx.report)?;
        let Err(problem) = checked(partial.clone(), sha256) else {
            return keep(cx, &partial, name, sha256);
        };
        disk::remove(&partial)?;
        if !std::mem::take(&mut is_resumed) {
            return Err(problem);
        }
    }
}
