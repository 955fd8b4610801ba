//! A conda channel in a folder, whose packages are hard links.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;

use crate::base::error::Result;
use crate::base::owned::{Entries, Part, Wanted};
use crate::format::conda::repodata::{self, FILE_NAMES, Repodata};

pub struct Package {
    pub name: String,
    /// Where its bytes are now.
    pub path: PathBuf,
    pub record: Value,
}

/// Makes `folder` a channel of exactly these packages. `noarch`, and the subdirs of `also`, exist even if empty.
pub fn part(
    folder: &str,
    packages: impl IntoIterator<Item = Package>,
    also: &[String],
) -> Result<Part> {
    let always = also.iter().cloned().chain(["noarch".into()]);
    let mut subdirs: BTreeMap<String, Repodata> =
        always.map(|name| (name, Repodata::default())).collect();
    let mut entries = Entries::new();

    for Package { name, path, record } in packages {
        let subdir = record["subdir"]
            .as_str()
            .filter(|name| regex!(r"^[\w-]+$").is_match(name))
            .unwrap_or("noarch");
        let sha256 = repodata::sha256_in(&record)
            .ok_or_else(|| problem!("the record of {name} has no hash"))?;
        entries.insert(
            format!("{folder}/{subdir}/{name}"),
            Wanted::HardLink(path, sha256),
        );
        subdirs
            .entry(subdir.into())
            .or_default()
            .records
            .insert(name, record);
    }

    for (subdir, listed) in subdirs {
        for name in FILE_NAMES {
            entries.insert(
                format!("{folder}/{subdir}/{name}"),
                Wanted::Bytes(listed.bytes(&subdir, name)?),
            );
        }
    }
    Ok(Part::replacing(folder, entries))
}
