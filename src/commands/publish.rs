//! `publish`: finished output folders as one release.

use super::cut::Outcome;
use super::options::Options;
use super::release::connect;
use crate::base::disk;
use crate::base::error::{Result, Within};
use crate::base::owned::{self};
use crate::model::manifest::Manifest;
use crate::publish::verify;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

pub fn publish(options: &Options, folders: &[PathBuf]) -> Result<Outcome> {
    // No build may replace a file between its check and its upload. The order keeps two runs from waiting for each other.
    let in_order: BTreeSet<PathBuf> = folders
        .iter()
        .map(|folder| disk::absolute(folder))
        .collect();
    let _turns: Vec<_> = in_order
        .iter()
        .map(|folder| owned::take_turn(options.report, folder))
        .collect();

    let (mut merged, mut paths) = (None::<Manifest>, BTreeMap::new());
    for folder in folders {
        let manifest = Manifest::load(folder)?;
        verify::files(folder, &manifest, options.threads)?;
        paths.extend(
            manifest
                .files
                .iter()
                .map(|file| (file.file.clone(), folder.join(&file.file))),
        );
        merged = Some(match merged {
            Some(merged) => merged.merge(manifest).within(format!(
                "{} and {}",
                folders[0].display(),
                folder.display()
            ))?,
            None => manifest,
        });
    }
    let mut manifest = merged.ok_or_else(|| problem!("no folder is named").usage())?;
    manifest.release.repository = options
        .choices
        .repository
        .clone()
        .or(manifest.release.repository);
    connect(options, &manifest, options.allow)?.publish(options, paths, manifest, None)
}
