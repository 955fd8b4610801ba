//! Answers a request for files from the lock and the cache, and asks a registry only for the rest.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use crate::base::cache::Area;
use crate::base::context::Context;
use crate::base::digest::Sha256;
use crate::base::error::{Problem, Result};
use crate::base::secret::Redacted;
use crate::model::lock::{Lock, Locked, Resolved};
use crate::service::store::{self, Fetched};

pub struct Request<'a> {
    /// Its key in the lock.
    pub name: String,
    /// As the recipe writes them.
    pub specs: &'a [String],
    pub earlier_answer: EarlierAnswer,
}

/// What an earlier answer is good for where no lock has one, and its key in the cache.
#[derive(Clone, Copy)]
pub enum EarlierAnswer {
    Forgotten,
    /// The registry is asked first, so that a warm cache and a cold one agree.
    Fallback(Sha256),
    /// The request means the same for ever.
    Final(Sha256),
}

/// What a registry is asked for.
pub struct Query<'a> {
    pub specs: &'a [String],
    /// The specs come from the lock, which lists every dependency already.
    pub is_locked: bool,
}

/// The address behind each request whose name in the lock leaves the address out.
#[derive(Default)]
pub struct Origins(Mutex<BTreeMap<String, String>>);

impl Origins {
    /// Fails if the request has been made of another address, whose files it would be given.
    pub fn claim(&self, request: &str, address: &Redacted) -> Result<()> {
        let address = address.public().trim_end_matches('/');

        let mut origins = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let first = origins.entry(request.into()).or_insert(address.into());
        if first == address {
            return Ok(());
        }

        Err(
            problem!("two sources would share the lock's entry `{request}`")
                .detail(format!("one is at {first}\nthe other is at {address}"))
                .help(
                    "give both one address, or make their lists differ, as with apt's NAME=VERSION",
                ),
        )
    }
}

/// The files of a request, which are then recorded in the lock.
pub fn resolve(
    cx: &Context,
    lock: &Lock,
    request: &Request,
    fetch: impl FnOnce(Query) -> Result<Vec<Fetched>>,
) -> Result<Vec<Fetched>> {
    let files = match lock.get(&request.name)? {
        Some(Resolved::Files(locked)) => locked_files(cx, &locked, fetch)?,
        Some(Resolved::Commit(_)) => return Err(damaged_entry(lock, &request.name)),
        None => unlocked_files(cx, lock, request, fetch)?,
    };

    let entries: Vec<Locked> = files.iter().map(Fetched::locked).collect();
    if let EarlierAnswer::Fallback(key) | EarlierAnswer::Final(key) = request.earlier_answer {
        cx.cache.remember(Area::Facts, key, &entries)?;
    }
    lock.record(&request.name, Resolved::Files(entries));
    Ok(files)
}

/// Resolving such a request afresh would take other files than the user thinks are locked.
pub fn damaged_entry(lock: &Lock, request: &str) -> Problem {
    problem!("the lock's entry for `{request}` is damaged")
        .detail(lock.file.display().to_string())
        .help("restore the lock, or run `l4trelease lock`")
}

fn locked_files(
    cx: &Context,
    locked: &[Locked],
    fetch: impl FnOnce(Query) -> Result<Vec<Fetched>>,
) -> Result<Vec<Fetched>> {
    if let Some(files) = all_from_cache(cx, locked) {
        return Ok(files);
    }

    let specs: Vec<String> = locked.iter().map(|entry| entry.spec.clone()).collect();
    let fetched = fetch(Query {
        specs: &specs,
        is_locked: true,
    })?;

    locked.iter().map(|entry| pick(entry, &fetched)).collect()
}

fn unlocked_files(
    cx: &Context,
    lock: &Lock,
    request: &Request,
    fetch: impl FnOnce(Query) -> Result<Vec<Fetched>>,
) -> Result<Vec<Fetched>> {
    if lock.is_loaded() {
        cx.report.warn(&lock.drift(&request.name));
    }
    if let EarlierAnswer::Final(key) = request.earlier_answer
        && let Some(files) = recall(cx, key)
    {
        return Ok(files);
    }

    cx.report.step(&format!("resolving {}", request.name));
    let answer = fetch(Query {
        specs: request.specs,
        is_locked: false,
    });

    match request.earlier_answer {
        EarlierAnswer::Fallback(key) => answer.or_else(|failure| recall(cx, key).ok_or(failure)),
        _ => answer,
    }
}

fn recall(cx: &Context, key: Sha256) -> Option<Vec<Fetched>> {
    let entries: Vec<Locked> = cx.cache.recall(Area::Facts, key)?;

    all_from_cache(cx, &entries)
}

fn all_from_cache(cx: &Context, entries: &[Locked]) -> Option<Vec<Fetched>> {
    entries.iter().map(|entry| store::find(cx, entry)).collect()
}

/// The fetched file that has an entry's hash.
fn pick(entry: &Locked, fetched: &[Fetched]) -> Result<Fetched> {
    if let Some(file) = fetched.iter().find(|file| file.sha256 == entry.sha256) {
        return Ok(file.clone());
    }

    let Locked { file, sha256, .. } = entry;
    let describe = |found: &Fetched| format!("found {} with {}", found.name, found.sha256);
    Err(
        problem!("{file} is no longer what the lock says: its hash was {sha256}")
            .details(fetched.iter().map(describe))
            .help("find out why; if the change is expected, run `l4trelease lock`"),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wheel(content: &str) -> Fetched {
        Fetched {
            name: "a-1.0-py3-none-any.whl".into(),
            path: content.into(),
            sha256: Sha256::of(content),
            spec: "a==1.0".into(),
        }
    }

    #[test]
    fn a_locked_file_is_known_by_its_hash_and_not_by_its_name() {
        let entry = wheel("locked").locked();

        let picked = pick(&entry, &[wheel("namesake"), wheel("locked")]).unwrap();

        assert_eq!(picked.sha256, entry.sha256);
        assert!(pick(&entry, &[wheel("namesake")]).is_err());
    }
}
