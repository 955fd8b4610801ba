//! The lock as its file holds it. Every name in these types is part of the format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::entry::{Locked, Resolved, Sources};
use crate::base::digest::Sha256;
use crate::base::error::Result;
use crate::base::stored::parse_versioned;
use crate::base::text;

const FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct StoredLock {
    format_version: u32,
    sources: BTreeMap<String, StoredSource>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum StoredSource {
    Commit(String),
    Files(Vec<StoredFile>),
}

#[derive(Serialize, Deserialize)]
struct StoredFile {
    file: String,
    sha256: Sha256,
    spec: String,
}

pub(super) fn parse(bytes: &[u8]) -> Result<Sources> {
    let stored: StoredLock = parse_versioned(bytes, FORMAT_VERSION)?;

    let sources = stored.sources.into_iter();
    Ok(sources
        .map(|(request, source)| (request, source.into()))
        .collect())
}

pub(super) fn to_json(sources: &Sources) -> String {
    let sources = sources
        .iter()
        .map(|(request, resolved)| (request.clone(), resolved.into()));

    text::json(&StoredLock {
        format_version: FORMAT_VERSION,
        sources: sources.collect(),
    })
}

/// Whether a file is a lock, if only a damaged one, as after a merge.
pub(super) fn looks_like_a_lock(bytes: &[u8]) -> bool {
    let Ok((text, _)) = text::decode(bytes) else {
        return false;
    };

    bytes.is_empty() || (text.contains("\"format_version\"") && text.contains("\"sources\""))
}

impl From<StoredSource> for Resolved {
    fn from(source: StoredSource) -> Self {
        match source {
            StoredSource::Commit(id) => Self::Commit(id),
            StoredSource::Files(files) => {
                Self::Files(files.into_iter().map(Locked::from).collect())
            }
        }
    }
}

impl From<&Resolved> for StoredSource {
    fn from(resolved: &Resolved) -> Self {
        match resolved {
            Resolved::Commit(id) => Self::Commit(id.clone()),
            Resolved::Files(files) => Self::Files(files.iter().map(StoredFile::from).collect()),
        }
    }
}

impl From<StoredFile> for Locked {
    fn from(stored: StoredFile) -> Self {
        Self {
            file: stored.file,
            sha256: stored.sha256,
            spec: stored.spec,
        }
    }
}

impl From<&Locked> for StoredFile {
    fn from(locked: &Locked) -> Self {
        Self {
            file: locked.file.clone(),
            sha256: locked.sha256,
            spec: locked.spec.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT_1: &str = r#"{
  "format_version": 1,
  "sources": {
    "a": {
      "commit": "0123"
    },
    "b": {
      "files": [
        {
          "file": "b-1.0.tar.gz",
          "sha256": "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
          "spec": "b==1.0"
        }
      ]
    }
  }
}
"#;

    #[test]
    fn a_lock_is_written_back_byte_for_byte() {
        let sources = parse(FORMAT_1.as_bytes()).unwrap();

        assert_eq!(sources["a"], Resolved::Commit("0123".into()));
        assert_eq!(to_json(&sources), FORMAT_1);
    }

    #[test]
    fn a_lock_with_a_merge_conflict_is_still_known_as_one() {
        let conflicted = format!("<<<<<<< ours\n{FORMAT_1}");

        assert!(looks_like_a_lock(conflicted.as_bytes()));
        assert!(!looks_like_a_lock(b"my notes"));
    }
}
