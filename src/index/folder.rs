//! The output folder's own indexes. They list every package in the folder, of this release or an earlier one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::simple::{self, Link};
use crate::cache::{Area, key};
use crate::context::Context;
use crate::digest::Sha256;
use crate::error::Result;
use crate::manifest::{Manifest, SUMS_NAME};
use crate::platform::Format;
use crate::resolve::metadata;
use crate::text::url_segment;
use crate::{disk, repodata};

/// In a labelled target's folder, the file that says which label its indexes offer.
const LABEL_FILE: &str = "label";

#[derive(serde::Serialize, serde::Deserialize)]
struct Listed {
    sha256: Sha256,
    label: Option<String>,
    shared: bool,
    requires_python: Option<String>,
    record: Option<Value>,
}

fn read(cx: &Context, path: &Path) -> Result<Listed> {
    let sha256 = cx.cache.sha256(path)?;
    let key = key(&("listed", sha256));
    if let Some(known) = cx.cache.recall(Area::Facts, key) {
        return Ok(known);
    }
    let (extras, requires_python, record) = if Format::of_file(&disk::file_name(path)) == Some(Format::Wheel) {
        let (fields, extras) = metadata::of_wheel(path)?;
        (extras, fields.get("Requires-Python"), None)
    } else {
        let info = metadata::of_conda(path)?;
        (info.extras, None, Some(repodata::record_of_file(info.index, path)?))
    };
    let listed = Listed { sha256, label: extras.label, shared: extras.shared, requires_python, record };
    cx.cache.remember(Area::Facts, key, &listed)?;
    Ok(listed)
}

/// The folders that hold indexes, and the label of each.
pub fn homes(out: &Path, manifest: &Manifest) -> BTreeMap<PathBuf, Option<String>> {
    let earlier = disk::children(out)
        .into_iter()
        .filter(|folder| folder.join("simple").is_dir())
        .filter_map(|folder| Some((std::fs::read_to_string(folder.join(LABEL_FILE)).ok()?, folder)));
    let current =
        manifest.release.machines.iter().filter_map(|(name, machine)| Some((machine.label.clone()?, out.join(name))));
    earlier
        .chain(current)
        .map(|(label, folder)| (folder, Some(label.trim().to_string())))
        .chain([(out.into(), None)])
        .collect()
}

pub fn write(cx: &Context, out: &Path, manifest: &Manifest) -> Result<()> {
    let mut all: BTreeMap<String, Listed> = BTreeMap::new();
    for file in &manifest.files {
        all.insert(
            file.file.clone(),
            Listed {
                sha256: file.sha256,
                label: file.label.clone(),
                shared: file.shared,
                requires_python: file.requires_python.clone(),
                record: file.record.clone(),
            },
        );
    }
    for path in disk::children(out)
        .into_iter()
        .filter(|path| path.is_file() && Format::of_file(&disk::file_name(path)).is_some())
    {
        if let std::collections::btree_map::Entry::Vacant(slot) = all.entry(disk::file_name(&path)) {
            match read(cx, &path) {
                Ok(listed) => drop(slot.insert(listed)),
                Err(why) => cx.report.step(&format!("left out of the indexes: {}", why.message)),
            }
        }
    }
    for (home, label) in homes(out, manifest) {
        let offered = || all.iter().filter(|(_, listed)| listed.shared || listed.label == label);
        let up = if label.is_some() { "../../.." } else { "../.." };
        let wheels = offered().filter(|(_, listed)| listed.record.is_none());
        let link = |(file, listed): (&String, &Listed)| Link {
            file: file.clone(),
            href: format!("{up}/{}", url_segment(file)),
            sha256: listed.sha256,
            requires_python: listed.requires_python.clone(),
        };
        simple::write(&home.join("simple"), wheels.map(link))?;
        repodata::write_channel(
            &home.join("channel"),
            offered().filter_map(|(file, listed)| Some((out.join(file), listed.record.clone()?))),
            &[],
        )?;
        label.iter().try_for_each(|label| disk::write(&home.join(LABEL_FILE), format!("{label}\n")))?;
    }
    disk::write(
        &out.join(SUMS_NAME),
        crate::manifest::sums(all.iter().map(|(file, listed)| (file.as_str(), listed.sha256))),
    )?;
    // A hard link changes a file's ctime, so the hashes are noted only now.
    all.iter().try_for_each(|(file, listed)| cx.cache.vouch(&out.join(file), listed.sha256))
}
