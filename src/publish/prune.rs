//! Removes whole versions from a rolling tag: indexes first, then files.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::shelf::Shelf;
use super::{Job, all_manifests, channel, index_names, labels};
use crate::base::error::Result;
use crate::base::list::distinct;
use crate::base::report::Report;
use crate::model::manifest::{Artifact, Manifest};
use crate::model::name::name_in;
use crate::service::catalog::manifests_of;
use crate::service::github::{Asset, GitHub, channel_tag, labelled_tag};

/// A manifest takes this ending once its version is doomed, so that it names no missing file and a rerun finds it.
const DOOMED: &str = ".pruning";

#[derive(Serialize)]
pub struct Pruned {
    pub tag: String,
    pub removed: Vec<String>,
    pub kept: Vec<String>,
    /// Old versions that stay, because a kept package pins one of theirs.
    pub pinned: Vec<String>,
}

/// Whether a kept package needs something that only this version has.
fn is_pinned(candidate: &Manifest, kept: &[&Manifest]) -> bool {
    let files = || kept.iter().flat_map(|manifest| &manifest.files);
    files().any(|file| {
        let is_met = |depend: &String, other: &Artifact| {
            name_in(depend) == name_in(&other.name) && super::verify::meets(file, depend, other)
        };
        file.depends.iter().any(|depend| {
            candidate.files.iter().any(|other| is_met(depend, other))
                && !files().any(|other| is_met(depend, other))
        })
    })
}

pub fn prune(
    github: &GitHub,
    report: &dyn Report,
    tag: &str,
    keep: usize,
    dry_run: bool,
) -> Result<Pruned> {
    let job = Job::new(github, report, &("prune", tag))?;
    let Some(main) = Shelf::published(&job, tag)? else {
        bail!("{} has no release `{tag}`", github.web.repository; "name the rolling tag with --tag")
    };
    let mut versions = manifests_of(github, &main.release, &main.assets)?;
    if versions
        .iter()
        .any(|(_, manifest)| !manifest.release.rolling)
    {
        bail!("{tag} is no rolling tag"; "name one with --tag, or pass --nightly");
    }
    versions.sort_by_key(|(_, manifest)| {
        std::cmp::Reverse(manifest.release.version.parse::<pep440_rs::Version>().ok())
    });
    let mut doomed = versions.split_off(keep.min(versions.len()));
    let elsewhere: Vec<Manifest> = all_manifests(github)?
        .into_iter()
        .filter(|manifest| manifest.release.tag != tag)
        .collect();
    let names = |list: &[(Asset, Manifest)]| {
        list.iter()
            .map(|(_, manifest)| manifest.release.version.clone())
            .collect::<Vec<_>>()
    };
    let newest = versions.len();
    while let Some(index) = doomed.iter().position(|(_, old)| {
        is_pinned(
            old,
            &versions
                .iter()
                .map(|version| &version.1)
                .chain(&elsewhere)
                .collect::<Vec<_>>(),
        )
    }) {
        versions.push(doomed.remove(index));
    }
    for asset in main
        .assets
        .iter()
        .filter(|asset| asset.name.ends_with(DOOMED))
    {
        doomed.push((
            asset.clone(),
            Manifest::parse(&github.address(&main.release, asset).required_page()?.body)?,
        ));
    }
    doomed.reverse();
    let pruned = Pruned {
        tag: tag.into(),
        removed: names(&doomed),
        kept: names(&versions),
        pinned: names(&versions[newest..]),
    };
    if dry_run {
        return Ok(pruned);
    }

    // A package with a version of its own can belong to several versions, and the channel serves other tags too.
    let kept_here: BTreeSet<&str> = versions
        .iter()
        .flat_map(|(_, manifest)| &manifest.files)
        .map(|file| file.file.as_str())
        .collect();
    let files: BTreeSet<&str> = doomed
        .iter()
        .flat_map(|(_, manifest)| &manifest.files)
        .map(|file| file.file.as_str())
        .filter(|name| !kept_here.contains(name))
        .collect();
    let from_channel: BTreeSet<&str> = files
        .iter()
        .copied()
        .filter(|name| {
            !elsewhere
                .iter()
                .any(|manifest| manifest.hashes().contains_key(name))
        })
        .collect();
    for (asset, _) in doomed
        .iter()
        .filter(|(asset, _)| !asset.name.ends_with(DOOMED))
    {
        github.rename(&main.release, asset, &format!("{}{DOOMED}", asset.name))?;
    }
    let delete = |shelf: &Shelf, names: &BTreeSet<&str>| {
        shelf
            .assets
            .iter()
            .filter(|asset| names.contains(asset.name.as_str()))
            .try_for_each(|asset| github.delete_asset(&shelf.release, asset))
    };
    for (label, subdir) in distinct(
        doomed
            .iter()
            .flat_map(|(_, manifest)| channel::subdirs(manifest)),
    ) {
        let Some(mut shelf) = Shelf::published(&job, &channel_tag(label, subdir))? else {
            continue;
        };
        channel::reindex(&job, &mut shelf, subdir, &BTreeMap::new(), &from_channel)?;
        delete(&shelf, &from_channel)?;
        shelf.refresh()?;
        channel::reindex(&job, &mut shelf, subdir, &BTreeMap::new(), &from_channel)?;
    }
    let sums: Vec<String> = doomed
        .iter()
        .filter(|(_, manifest)| !pruned.kept.contains(&manifest.release.version))
        .map(|(_, manifest)| index_names(&manifest.release).1)
        .collect();
    for label in distinct(doomed.iter().flat_map(|(_, manifest)| labels(manifest))) {
        let Some(shelf) = Shelf::published(&job, &labelled_tag(label, tag))? else {
            continue;
        };
        delete(&shelf, &sums.iter().map(String::as_str).collect())?;
        delete(&shelf, &files)?;
    }
    doomed
        .iter()
        .try_for_each(|(asset, _)| github.delete_asset(&main.release, asset))?;
    Ok(pruned)
}
