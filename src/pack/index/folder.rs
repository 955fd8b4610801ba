//! The output folder's own indexes. They list every package in the folder, of this release or an earlier one.

use crate::format::output_folder::{PACKAGES, has_our_index};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{channel, recognise};
use crate::base::cache::{Area, key};
use crate::base::context::Context;
use crate::base::digest::Sha256;
use crate::base::disk;
use crate::base::error::Result;
use crate::base::owned::{Entries, OwnedFolder, Part, Policy, Wanted};
use crate::base::text::url_segment;
use crate::base::tree::path;
use crate::format::conda::repodata;
use crate::format::metadata;
use crate::format::wheel::simple::{self, Link};
use crate::model::format::Format;
use crate::model::manifest::{self, FILE_NAME, Manifest, SUMS_NAME};

/// In a labelled target's folder, the file that says which label its indexes offer.
pub const LABEL_FILE: &str = "label";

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
    let (extras, requires_python, record) =
        if Format::of_file(&disk::file_name(path)) == Some(Format::Wheel) {
            let (fields, extras) = metadata::of_wheel(path)?;
            (extras, fields.get("Requires-Python"), None)
        } else {
            let info = metadata::of_conda(path)?;
            (
                info.extras,
                None,
                Some(repodata::record_of_file(info.index, path)?),
            )
        };
    let listed = Listed {
        sha256,
        label: extras.label,
        shared: extras.shared,
        requires_python,
        record,
    };
    cx.cache.remember(Area::Facts, key, &listed)?;
    Ok(listed)
}

/// Takes a folder for writing, with all that earlier runs wrote there.
pub fn take<'a>(cx: &'a Context<'a>, folder: &Path, policy: Policy) -> Result<OwnedFolder<'a>> {
    let mut folder = OwnedFolder::take(cx, folder, policy)?;
    recognise::adopt_all(&mut folder);
    Ok(folder)
}

/// The folders that hold indexes, from the output folder, and the label of each.
pub fn homes(out: &Path, manifest: &Manifest) -> BTreeMap<String, Option<String>> {
    let mut homes = BTreeMap::from([(String::new(), None)]);
    for home in disk::children(out)
        .iter()
        .filter(|child| has_our_index(child))
    {
        if let Ok(label) = std::fs::read_to_string(home.join(LABEL_FILE)) {
            homes.insert(disk::file_name(home), Some(label.trim().to_string()));
        }
    }
    for (name, machine) in manifest
        .release
        .machines
        .iter()
        .filter(|(_, machine)| machine.label.is_some())
    {
        homes.insert(name.clone(), machine.label.clone());
    }
    homes
}

/// Until there is a new manifest, the folder is no finished release.
pub fn without_manifest() -> Part {
    Part::file(FILE_NAME, Wanted::Vacant)
}

pub fn write_manifest(folder: &mut OwnedFolder, manifest: &Manifest) -> Result<()> {
    folder.update(&[Part::file(
        FILE_NAME,
        Wanted::bytes(crate::base::text::json(manifest)),
    )])
}

/// Moves the manifest's packages in from `paths`, and writes the indexes.
pub fn move_in(
    cx: &Context,
    folder: &mut OwnedFolder,
    manifest: &Manifest,
    paths: &BTreeMap<String, PathBuf>,
) -> Result<()> {
    let out = folder.root().to_path_buf();
    let all = list_packages(cx, &out, manifest)?;
    warn_of_rivals(cx, &out, manifest, &all);
    let path_of = |name: &String| paths.get(name).cloned().unwrap_or_else(|| out.join(name));

    let packages: Entries = manifest
        .files
        .iter()
        .map(|file| {
            (
                file.file.clone(),
                Wanted::Staged(path_of(&file.file), file.sha256),
            )
        })
        .collect();
    let mut parts = vec![without_manifest(), Part::adding(PACKAGES, packages)];

    for (home, label) in homes(&out, manifest) {
        let offered = || {
            all.iter()
                .filter(|(_, listed)| listed.shared || listed.label == label)
        };
        let up = if label.is_some() { "../../.." } else { "../.." };
        let wheels =
            offered()
                .filter(|(_, listed)| listed.record.is_none())
                .map(|(file, listed)| Link {
                    file: file.clone(),
                    href: format!("{up}/{}", url_segment(file)),
                    sha256: listed.sha256,
                    requires_python: listed.requires_python.clone(),
                });
        let conda_packages = offered().filter_map(|(file, listed)| {
            Some(channel::Package {
                name: file.clone(),
                path: path_of(file),
                record: listed.record.clone()?,
            })
        });

        parts.push(simple::part(&path::join(&home, "simple"), wheels));
        parts.push(channel::part(
            &path::join(&home, "channel"),
            conda_packages,
            &[],
        )?);
        if let Some(label) = &label {
            parts.push(Part::file(
                &path::join(&home, LABEL_FILE),
                Wanted::bytes(format!("{label}\n")),
            ));
        }
    }

    let sums = manifest::sums(
        all.iter()
            .map(|(file, listed)| (file.as_str(), listed.sha256)),
    );
    parts.push(Part::file(SUMS_NAME, Wanted::bytes(sums)));
    folder.update(&parts)?;

    // A hard link changes a file's ctime, so the hashes are noted only now.
    let mut earlier = all.iter().filter(|(file, _)| !paths.contains_key(*file));
    earlier.try_for_each(|(file, listed)| cx.cache.vouch(&out.join(file), listed.sha256))
}

/// pip picks among the wheels of one version by their tags, so it may pass over the one that was tested.
fn warn_of_rivals(cx: &Context, out: &Path, manifest: &Manifest, all: &BTreeMap<String, Listed>) {
    let release_of = |file: &str| {
        file.split('-')
            .take(2)
            .collect::<Vec<_>>()
            .join("-")
            .to_lowercase()
    };
    let own = manifest
        .files
        .iter()
        .filter(|file| file.format == Format::Wheel);
    let releases: Vec<String> = own.map(|file| release_of(&file.file)).collect();

    let is_other = |name: &&String| !manifest.files.iter().any(|file| file.file == **name);
    let rivals = all
        .keys()
        .filter(is_other)
        .filter(|name| name.ends_with(".whl") && releases.contains(&release_of(name)));
    for rival in rivals.filter(|name| !metadata::is_made_by_us(&out.join(name))) {
        let problem = problem!("pip may take {rival} from this folder's index in place of ours");
        cx.report
            .warn(&problem.help("move it out of the output folder, or name another with --out"));
    }
}

/// A hard link changes a file's ctime, and the tests make more of them. So the hashes are noted again after those.
pub fn note_hashes(cx: &Context, out: &Path, manifest: &Manifest) -> Result<()> {
    manifest
        .files
        .iter()
        .try_for_each(|file| cx.cache.vouch(&out.join(&file.file), file.sha256))
}

/// The manifest's packages, and the others that lie in the folder.
fn list_packages(
    cx: &Context,
    out: &Path,
    manifest: &Manifest,
) -> Result<BTreeMap<String, Listed>> {
    let mut all = BTreeMap::new();
    for file in &manifest.files {
        let listed = Listed {
            sha256: file.sha256,
            label: file.label.clone(),
            shared: file.shared,
            requires_python: file.requires_python.clone(),
            record: file.record.clone(),
        };
        all.insert(file.file.clone(), listed);
    }

    for path in disk::list(out)? {
        let name = disk::file_name(&path);
        if Format::of_file(&name).is_none() || !path.is_file() || all.contains_key(&name) {
            continue;
        }
        match read(cx, &path) {
            Ok(listed) => drop(all.insert(name, listed)),
            Err(why) => cx
                .report
                .step(&format!("left out of the indexes: {}", why.message)),
        }
    }
    Ok(all)
}
