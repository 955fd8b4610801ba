//! `l4trelease.lock`: what each source resolved to. It holds names, hashes and commits, and no registry's address.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use crate::base::digest::Sha256;
use crate::base::error::{Problem, Result, Within};
use crate::base::secret::Redacted;

const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Locked {
    pub file: String,
    pub sha256: Sha256,
    /// What to ask the registry for, to get this file again.
    pub spec: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Resolved {
    Commit(String),
    Files(Vec<Locked>),
}

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    format_version: u32,
    sources: BTreeMap<String, Resolved>,
}

pub struct Lock {
    pub file: PathBuf,
    stored: Option<BTreeMap<String, Resolved>>,
    /// A source that the lock lacks is an error.
    strict: bool,
    used: Mutex<BTreeMap<String, Resolved>>,
}

/// A stored request may hold an address with its token, which ours no longer do.
fn without_secrets(sources: BTreeMap<String, Resolved>) -> BTreeMap<String, Resolved> {
    sources
        .into_iter()
        .map(|(request, resolved)| (public(&request), resolved))
        .collect()
}

/// A request as the lock spells it.
fn public(request: &str) -> String {
    let words = Redacted::text(request).to_string();
    let word = |word: &str| match word.split_once('?') {
        // The name of NVIDIA's index stands without the rest of its address.
        Some((name, _)) if !word.contains("://") => name.to_string(),
        _ if word.contains("://") => Redacted::address(word).to_string(),
        _ => word.to_string(),
    };
    words.split(' ').map(word).collect::<Vec<_>>().join(" ")
}

impl Lock {
    pub fn beside(recipe: &Path) -> PathBuf {
        recipe.with_extension("lock")
    }

    /// A lock that knows nothing yet.
    pub fn empty(file: PathBuf) -> Self {
        Self {
            file,
            stored: None,
            strict: false,
            used: Mutex::default(),
        }
    }

    pub fn load(file: PathBuf, strict: bool) -> Result<Self> {
        let read = || {
            crate::base::stored::parse_versioned::<Stored>(&fs_err::read(&file)?, FORMAT_VERSION)
                .within(file.display())
        };
        let stored = file
            .exists()
            .then(read)
            .transpose()?
            .map(|stored| without_secrets(stored.sources));
        if strict && stored.is_none() {
            bail!("--locked needs {}", file.display(); "write it with `l4trelease lock`");
        }
        Ok(Self {
            stored,
            strict,
            ..Self::empty(file)
        })
    }

    /// Whether a file is a lock, if only a damaged one, as after a merge.
    pub fn is_ours(bytes: &[u8]) -> bool {
        let text = crate::base::text::decode(bytes)
            .map(|(text, _)| text)
            .unwrap_or_default();
        bytes.is_empty() || (text.contains("\"format_version\"") && text.contains("\"sources\""))
    }

    pub fn is_loaded(&self) -> bool {
        self.stored.is_some()
    }

    /// What a request resolved to earlier, in the lock or in this run.
    pub fn get(&self, request: &str) -> Result<Option<Resolved>> {
        let request = &public(request);
        let used = self
            .used
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .get(request)
            .cloned();
        let found = used.or_else(|| self.stored.as_ref()?.get(request).cloned());
        if found.is_none() && self.strict {
            return Err(self.drift(request));
        }
        Ok(found)
    }

    pub fn drift(&self, request: &str) -> Problem {
        problem!("the lock does not have `{request}`")
            .detail(self.file.display().to_string())
            .help("run `l4trelease lock`")
    }

    pub fn record(&self, request: &str, resolved: Resolved) {
        self.used
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(public(request), resolved);
    }

    /// Writes what this run used, and returns it. The entries of `keep` that it did not use stay.
    pub fn save(&self, keep: &Lock, dry_run: bool) -> Result<BTreeMap<String, Resolved>> {
        let mut sources = keep.stored.clone().unwrap_or_default();
        sources.extend(
            self.used
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .clone(),
        );
        let stored = Stored {
            format_version: FORMAT_VERSION,
            sources,
        };
        if !dry_run {
            crate::base::disk::write(&self.file, crate::base::text::json(&stored))?;
        }
        Ok(stored.sources)
    }
}
