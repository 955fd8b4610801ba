//! A folder's record of the files that we wrote there. These types are its stored form.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::base::digest::Sha256;
use crate::base::disk;
use crate::base::error::{Kind, Problem, Result};
use crate::base::stored::parse_versioned;
use crate::base::tree::path;

pub const RECORD_NAME: &str = ".l4trelease-files.json";
/// A folder with an index keeps its record there, so that its top holds only what is released.
const RECORD_IN_INDEX: &str = "simple/.l4trelease-files.json";
const LOCATIONS: [&str; 2] = [RECORD_NAME, RECORD_IN_INDEX];
const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Content {
    #[serde(rename = "sha256")]
    File(Sha256),
    #[serde(rename = "link")]
    Link(String),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Claim {
    pub content: Content,
    /// Two packages may hold one file. It stays for as long as one of them does.
    pub parts: BTreeSet<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Record {
    format_version: u32,
    pub files: BTreeMap<String, Claim>,
    /// What an unfinished update was about to replace or remove.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub superseded: BTreeMap<String, BTreeSet<Content>>,
}

/// What to do about a file that has the record's name and cannot be read as one.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum IfUnreadable {
    Fail,
    Ignore,
}

impl Record {
    /// Reads both locations, since a run may have been killed while it moved the record.
    pub fn load(root: &Path, if_unreadable: IfUnreadable) -> Result<Self> {
        let mut record = Self::default();

        for location in LOCATIONS {
            let file = root.join(location);
            if !file.exists() {
                continue;
            }

            match Self::read(&file) {
                Ok(found) => {
                    record.files.extend(found.files);
                    record.superseded.extend(found.superseded);
                }
                Err(_) if if_unreadable == IfUnreadable::Ignore && file.is_file() => {}
                Err(problem) => return Err(unreadable(&file, problem)),
            }
        }
        Ok(record)
    }

    fn read(file: &Path) -> Result<Self> {
        if !disk::is_plain_file(file) {
            bail!("it is no plain file");
        }
        let record: Self = parse_versioned(&fs_err::read(file)?, FORMAT_VERSION)?;

        for name in record.files.keys().chain(record.superseded.keys()) {
            if !is_path_inside(name) {
                bail!("it names {name}, which is no path in the folder");
            }
        }
        Ok(record)
    }

    /// Where it is stored, from the folder.
    pub fn location(&self) -> &'static str {
        if self.files.contains_key("simple/index.html") {
            RECORD_IN_INDEX
        } else {
            RECORD_NAME
        }
    }

    pub fn save(&mut self, root: &Path) -> Result<()> {
        self.format_version = FORMAT_VERSION;
        let json = serde_json::to_string(self)? + "\n";

        let location = self.location();
        let file = root.join(location);
        let is_current = std::fs::read(&file).is_ok_and(|stored| stored == json.as_bytes());
        if !is_current {
            disk::write(&file, json)?;
        }

        for other in LOCATIONS {
            if other != location {
                disk::remove(&root.join(other))?;
            }
        }
        Ok(())
    }

    /// Whether we wrote this content at this path.
    pub fn vouches_for(&self, path: &str, content: &Content) -> bool {
        let claim = self.files.get(path);
        if claim.is_some_and(|claim| claim.content == *content) {
            return true;
        }

        let superseded = self.superseded.get(path);
        superseded.is_some_and(|earlier| earlier.contains(content))
    }

    pub fn claim(&mut self, part: &str, path: &str, content: Content) {
        let claim = self.files.entry(path.into()).or_insert_with(|| Claim {
            content: content.clone(),
            parts: BTreeSet::new(),
        });
        claim.parts.insert(part.into());

        if claim.content != content {
            let earlier = std::mem::replace(&mut claim.content, content);
            let superseded = self.superseded.entry(path.into()).or_default();
            superseded.insert(earlier);
        }
    }

    /// Gives up all that a part holds.
    pub fn release(&mut self, part: &str) {
        let unclaimed = self.files.extract_if(.., |_, claim| {
            claim.parts.remove(part);
            claim.parts.is_empty()
        });

        for (path, claim) in unclaimed {
            let superseded = self.superseded.entry(path).or_default();
            superseded.insert(claim.content);
        }
    }

    /// Ends an update. What another update left half done is still remembered, unless this one has
    /// been there.
    pub fn settle(&mut self, is_done: impl Fn(&str) -> bool) {
        self.superseded
            .retain(|path, _| self.files.contains_key(path) && !is_done(path));
    }
}

/// Whether a name is a path below the folder, in its one spelling.
fn is_path_inside(name: &str) -> bool {
    !name.is_empty() && path::resolve("", name).as_deref() == Some(name)
}

fn unreadable(file: &Path, why: Problem) -> Problem {
    if why.kind == Kind::NewerFormat {
        return why.within(file.display());
    }

    problem!("{} is no record of ours: {}", file.display(), why.message)
        .help("move it away, or pass --overwrite to replace it")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn link(target: &str) -> Content {
        Content::Link(target.into())
    }

    #[test]
    fn old_and_new_content_are_both_ours_until_the_update_ends() {
        let mut record = Record::default();
        record.claim("foo", "a", link("old"));
        record.claim("foo", "a", link("new"));

        assert!(record.vouches_for("a", &link("old")));
        assert!(record.vouches_for("a", &link("new")));

        record.settle(|_| true);
        assert!(!record.vouches_for("a", &link("old")));
    }

    #[test]
    fn a_file_stays_while_any_part_holds_it() {
        let mut record = Record::default();
        record.claim("foo", "a", link("x"));
        record.claim("bar", "a", link("x"));

        record.release("foo");
        assert!(record.files.contains_key("a"));

        record.release("bar");
        assert!(record.files.is_empty());
        assert!(record.vouches_for("a", &link("x")));
    }

    #[test]
    fn a_record_names_only_paths_in_its_folder() {
        assert!(is_path_inside("lib/a.so"));
        for name in ["", "../a", "/a", "a/../b", "./a"] {
            assert!(!is_path_inside(name), "{name}");
        }
    }
}
