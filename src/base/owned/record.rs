//! A folder's record of the files that we wrote there.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::base::digest::Sha256;
use crate::base::disk;
use crate::base::error::{Kind, Result};
use crate::base::stored::parse_versioned;
use crate::base::tree::path;

pub const RECORD_NAME: &str = ".l4trelease-files.json";
/// A folder with an index keeps its record there, so that its top holds only what is released.
const IN_INDEX: &str = "simple/.l4trelease-files.json";
const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Content {
    #[serde(rename = "sha256")]
    File(Sha256),
    #[serde(rename = "link")]
    Link(String),
}

#[derive(Serialize, Deserialize)]
pub struct Claim {
    pub content: Content,
    /// Two packages may hold one file. It stays for as long as one of them does.
    pub parts: BTreeSet<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    format_version: u32,
    pub files: BTreeMap<String, Claim>,
    /// What an unfinished update was about to replace or remove.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub superseded: BTreeMap<String, BTreeSet<Content>>,
}

impl Record {
    pub fn load(root: &Path, overwrite: bool) -> Result<Self> {
        let mut record = Self::default();
        for file in [RECORD_NAME, IN_INDEX]
            .map(|name| root.join(name))
            .iter()
            .filter(|file| file.exists())
        {
            match Self::read(file) {
                Ok(found) => {
                    record.files.extend(found.files);
                    record.superseded.extend(found.superseded);
                }
                Err(_) if overwrite && file.is_file() => {}
                Err(problem) if problem.kind == Kind::NewerFormat => {
                    return Err(problem.within(file.display()));
                }
                Err(problem) => {
                    bail!("{} is no record of ours: {}", file.display(), problem.message;
                    "move it away, or pass --overwrite to replace it")
                }
            }
        }
        Ok(record)
    }

    fn read(file: &Path) -> Result<Self> {
        if !disk::is_plain_file(file) {
            bail!("it is no plain file");
        }
        let record: Self = parse_versioned(&fs_err::read(file)?, FORMAT_VERSION)?;

        let is_clean =
            |name: &String| !name.is_empty() && path::resolve("", name).as_ref() == Some(name);
        match record
            .files
            .keys()
            .chain(record.superseded.keys())
            .find(|name| !is_clean(name))
        {
            Some(name) => bail!("it names {name}, which is no path in the folder"),
            None => Ok(record),
        }
    }

    /// From the folder.
    pub fn place(&self) -> &'static str {
        if self.files.contains_key("simple/index.html") {
            IN_INDEX
        } else {
            RECORD_NAME
        }
    }

    pub fn save(&mut self, root: &Path) -> Result<()> {
        self.format_version = FORMAT_VERSION;
        let file = root.join(self.place());
        let json = serde_json::to_string(self)? + "\n";
        if std::fs::read(&file).ok().as_deref() != Some(json.as_bytes()) {
            disk::write(&file, json)?;
        }

        let other = if self.place() == IN_INDEX {
            RECORD_NAME
        } else {
            IN_INDEX
        };
        disk::remove(&root.join(other))
    }

    pub fn vouches_for(&self, path: &str, content: &Content) -> bool {
        self.files
            .get(path)
            .is_some_and(|claim| claim.content == *content)
            || self
                .superseded
                .get(path)
                .is_some_and(|earlier| earlier.contains(content))
    }

    pub fn claim(&mut self, part: &str, path: &str, content: Content) {
        let claim = self.files.entry(path.into()).or_insert(Claim {
            content: content.clone(),
            parts: BTreeSet::new(),
        });
        claim.parts.insert(part.into());

        let earlier = std::mem::replace(&mut claim.content, content);
        if earlier != claim.content {
            self.superseded
                .entry(path.into())
                .or_default()
                .insert(earlier);
        }
    }

    /// Gives up all that a part holds.
    pub fn release(&mut self, part: &str) {
        self.files.retain(|path, claim| {
            claim.parts.remove(part);
            if claim.parts.is_empty() {
                self.superseded
                    .entry(path.clone())
                    .or_default()
                    .insert(claim.content.clone());
            }
            !claim.parts.is_empty()
        });
    }

    /// Ends an update. What another update left half done is still remembered, unless this one has been there.
    pub fn settle(&mut self, is_done: impl Fn(&str) -> bool) {
        self.superseded
            .retain(|path, _| self.files.contains_key(path) && !is_done(path));
    }
}
