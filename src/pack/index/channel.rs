//! A conda channel in a folder, whose packages are hard links.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;

use crate::base::error::Result;
use crate::base::owned::{Entries, Part, Wanted};
use crate::format::conda::repodata::{self, FILE_NAMES, Repodata};

const NOARCH: &str = "noarch";

pub struct Package {
    pub name: String,
    /// The file to link to.
    pub path: PathBuf,
    pub record: Value,
}

/// Makes `folder` a channel of exactly these packages.
///
/// `noarch` and the `required_subdirs` exist even if they are empty.
pub fn part(
    folder: &str,
    packages: impl IntoIterator<Item = Package>,
    required_subdirs: &[String],
) -> Result<Part> {
    let mut subdirs = BTreeMap::from([(NOARCH.to_string(), Repodata::default())]);
    for subdir in required_subdirs {
        subdirs.insert(subdir.clone(), Repodata::default());
    }

    let mut entries = Entries::new();
    for Package { name, path, record } in packages {
        let Some(sha256) = repodata::sha256_in(&record) else {
            bail!("the record of {name} has no hash");
        };
        let subdir = subdir_of(&record);

        let link = Wanted::HardLink(path, sha256);
        entries.insert(format!("{folder}/{subdir}/{name}"), link);

        let repodata = subdirs.entry(subdir.into()).or_default();
        repodata.records.insert(name, record);
    }

    for (subdir, repodata) in subdirs {
        for name in FILE_NAMES {
            let content = Wanted::Bytes(repodata.bytes(&subdir, name)?);
            entries.insert(format!("{folder}/{subdir}/{name}"), content);
        }
    }
    Ok(Part::replacing(folder, entries))
}

/// The subdir becomes a folder, so a record cannot name a path with it.
fn subdir_of(record: &Value) -> &str {
    match record["subdir"].as_str() {
        Some(subdir) if regex!(r"^[\w-]+$").is_match(subdir) => subdir,
        _ => NOARCH,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_record_without_a_plain_subdir_goes_to_noarch() {
        assert_eq!(subdir_of(&json!({ "subdir": "linux-64" })), "linux-64");
        assert_eq!(subdir_of(&json!({ "subdir": "../x" })), "noarch");
        assert_eq!(subdir_of(&json!({})), "noarch");
    }
}
