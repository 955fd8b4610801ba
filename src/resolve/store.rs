//! Downloaded files, kept by their hash and checked before use.

use std::path::{Path, PathBuf};

use crate::cache::{Area, key};
use crate::context::Context;
use crate::digest::Sha256;
use crate::disk;
use crate::error::Result;
use crate::lock::Locked;
use crate::net::{self, Address};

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
        Locked { file: self.name.clone(), sha256: self.sha256, spec: self.spec.clone() }
    }

    pub fn asked_as(self, spec: String) -> Self {
        Self { spec, ..self }
    }

    pub fn tree(&self, cx: &Context) -> Result<crate::tree::Tree> {
        cx.cache.unpacked_file(&self.path, &self.name)
    }
}

fn place(cx: &Context, name: &str, sha256: Sha256) -> Result<Fetched> {
    if ["", ".", ".."].contains(&name) || name.contains(['/', '\\', '\0']) {
        bail!("`{name}` is no plain file name");
    }
    Ok(Fetched {
        name: name.into(),
        path: cx.cache.path(Area::Downloads, sha256).join(name),
        sha256,
        spec: String::new(),
    })
}

pub fn cached(cx: &Context, name: &str, sha256: Sha256) -> Option<Fetched> {
    place(cx, name, sha256).ok().filter(|file| cx.cache.sha256(&file.path).is_ok_and(|found| found == sha256))
}

pub fn find(cx: &Context, locked: &Locked) -> Option<Fetched> {
    Some(cached(cx, &locked.file, locked.sha256)?.asked_as(locked.spec.clone()))
}

fn keep(cx: &Context, from: &Path, name: &str, sha256: Sha256) -> Result<Fetched> {
    let file = place(cx, name, sha256)?;
    disk::create_parent(&file.path)?;
    fs_err::rename(from, &file.path)?;
    cx.cache.vouch(&file.path, sha256)?;
    Ok(file)
}

/// Takes in a file that another program has fetched into the cache's scratch space.
pub fn adopt(cx: &Context, from: &Path, name: &str) -> Result<Fetched> {
    let sha256 = Sha256::of_file(from)?;
    cached(cx, name, sha256).map_or_else(|| keep(cx, from, name, sha256), Ok)
}

pub fn fetch(cx: &Context, address: &Address, name: &str, wanted: Option<Sha256>) -> Result<Fetched> {
    let wrong = |found: Sha256| {
        let wanted = wanted.filter(|wanted| *wanted != found)?;
        let problem = problem!("{name} has the wrong hash")
            .detail(format!("wanted {wanted}\nfound  {found}\nfrom   {}", net::shown(&address.url)));
        Some(problem.help("the file is damaged or has been replaced; use the new hash only if you know why"))
    };
    if let Some(path) = address.local_path() {
        let sha256 = cx.cache.sha256(&path)?;
        return wrong(sha256).map_or(Ok(Fetched { path, ..place(cx, name, sha256)? }), Err);
    }
    let key = key(&("download", wanted.map_or(address.url.to_string(), |hash| hash.to_string())));
    let _lock = cx.cache.lock(key)?;
    if let Some(file) = wanted.and_then(|wanted| cached(cx, name, wanted)) {
        return Ok(file);
    }
    let partial = cx.cache.path(Area::Downloads, key).with_extension("part");
    disk::create_parent(&partial)?;
    // What an earlier run left is worth resuming only if a hash can prove the result.
    if wanted.is_none() {
        disk::remove(&partial)?;
    }
    let mut resumed = partial.exists();
    loop {
        let found = address.download(&partial, name, cx.report)?;
        let Some(problem) = wrong(found) else { return keep(cx, &partial, name, found) };
        disk::remove(&partial)?;
        if !std::mem::take(&mut resumed) {
            return Err(problem);
        }
    }
}
