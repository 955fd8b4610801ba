//! The conda channel on rolling releases, one for each subdir. Its repodata is derived from the assets that are there.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::shelf::{Shelf, check_room};
use super::{Job, Parcel, Upload, labels};
use crate::base::error::Result;
use crate::format::conda::repodata::{self, FILE_NAMES, Repodata};
use crate::format::metadata;
use crate::model::format::Format;
use crate::model::manifest::Manifest;
use crate::service::github::{Asset, channel_tag};

struct Subdir<'a> {
    name: String,
    tag: String,
    shelf: Option<Shelf<'a>>,
    records: BTreeMap<String, Value>,
    missing: Vec<Upload>,
}

pub(super) struct Channel<'a> {
    job: &'a Job<'a>,
    commit: Option<&'a str>,
    subdirs: Vec<Subdir<'a>>,
}

/// The label and subdir of each channel release that a manifest has a part in. Clients need `noarch`, even empty.
pub(super) fn subdirs(manifest: &Manifest) -> Vec<(Option<&str>, &str)> {
    let of_label = |label| {
        let own: BTreeSet<&str> = manifest
            .under(label)
            .filter(|file| file.format.is_conda() && manifest.release.channel)
            .map(|file| file.platform.as_str())
            .collect();
        crate::base::list::distinct((!own.is_empty()).then_some("noarch").into_iter().chain(own))
            .into_iter()
            .map(move |subdir| (label, subdir))
    };
    labels(manifest).flat_map(of_label).collect()
}

pub(super) fn published(shelf: &Shelf) -> Result<Repodata> {
    let mut all = Repodata::default();
    for bytes in FILE_NAMES
        .iter()
        .map(|name| shelf.read(name))
        .collect::<Result<Vec<_>>>()?
        .concat()
    {
        // A broken index is made again from the packages.
        let listed = Repodata::parse(&bytes).unwrap_or_default();
        all.records.extend(listed.records);
        all.removed.extend(listed.removed);
    }
    Ok(all)
}

impl<'a> Channel<'a> {
    pub fn survey(job: &'a Job, parcel: &'a Parcel) -> Result<Self> {
        let mut all = Vec::new();
        for (label, name) in subdirs(&parcel.manifest) {
            let files = parcel
                .manifest
                .under(label)
                .filter(|file| file.format.is_conda() && file.platform == name);
            let (tag, uploads): (_, Vec<Upload>) = (
                channel_tag(label, name),
                files.clone().map(|file| parcel.upload(file)).collect(),
            );
            let shelf = Shelf::published(job, &tag)?;
            let missing = match &shelf {
                Some(shelf) => {
                    let listed = if shelf.assets.iter().all(|asset| asset.sha256().is_some()) {
                        Repodata::default()
                    } else {
                        published(shelf)?
                    };
                    shelf.missing(&uploads, |name| {
                        repodata::sha256_in(listed.records.get(name)?)
                    })?
                }
                None => check_room(&tag, 0, uploads.len()).map(|()| uploads)?,
            };
            all.push(Subdir {
                name: name.into(),
                tag,
                shelf,
                records: files
                    .filter_map(|file| Some((file.file.clone(), file.record.clone()?)))
                    .collect(),
                missing,
            });
        }
        Ok(Self {
            job,
            commit: parcel.manifest.release.commit.as_deref(),
            subdirs: all,
        })
    }

    pub fn steps(&self) -> Vec<String> {
        let of = |Subdir {
                      tag,
                      shelf,
                      missing,
                      ..
                  }: &Subdir| {
            let uploads = missing
                .iter()
                .map(|upload| format!("upload {} to {tag}", upload.name));
            let index = (shelf.is_none() || !missing.is_empty())
                .then(|| format!("write the repodata of {tag}"));
            shelf
                .is_none()
                .then(|| format!("create {tag}"))
                .into_iter()
                .chain(uploads)
                .chain(index)
                .collect::<Vec<_>>()
        };
        self.subdirs.iter().flat_map(of).collect()
    }

    pub fn publish(&mut self) -> Result<()> {
        for Subdir {
            tag,
            shelf,
            missing,
            ..
        } in &mut self.subdirs
        {
            if shelf.is_none() {
                let made = Shelf::create_rolling(
                    self.job,
                    tag,
                    "One subdir of this repository's conda channel.",
                    true,
                    self.commit,
                )?;
                *missing = made.missing(missing, |_| None)?;
                *shelf = Some(made);
            }
            shelf
                .iter_mut()
                .try_for_each(|shelf| shelf.reveal(missing, &shelf.stage(missing)?))?;
        }
        for subdir in &mut self.subdirs {
            subdir.shelf.iter_mut().try_for_each(|shelf| {
                reindex(
                    self.job,
                    shelf,
                    &subdir.name,
                    &subdir.records,
                    &BTreeSet::new(),
                )
            })?;
        }
        Ok(())
    }
}

/// Makes the repodata list the release's packages, but for those that are `doomed` by this job or another.
pub(super) fn reindex(
    job: &Job,
    shelf: &mut Shelf,
    subdir: &str,
    own: &BTreeMap<String, Value>,
    doomed: &BTreeSet<&str>,
) -> Result<()> {
    let known = std::cell::RefCell::new(own.clone());
    let make = |shelf: &Shelf| -> Result<Repodata> {
        let packages: Vec<&Asset> = shelf
            .assets
            .iter()
            .filter(|asset| {
                asset.is_whole() && Format::of_file(&asset.name).is_some_and(Format::is_conda)
            })
            .collect();
        let earlier = if packages.iter().all(|asset| own.contains_key(&asset.name)) {
            Repodata::default()
        } else {
            published(shelf)?
        };
        let mut new = Repodata::default();
        for asset in packages {
            if doomed.contains(asset.name.as_str())
                || (earlier.removed.contains(&asset.name) && !own.contains_key(&asset.name))
            {
                new.removed.push(asset.name.clone());
                continue;
            }
            let is_true = |record: &&Value| {
                record["size"] == asset.size
                    && asset
                        .sha256()
                        .is_none_or(|hash| repodata::sha256_in(record) == Some(hash))
            };
            let listed = known
                .borrow()
                .get(&asset.name)
                .into_iter()
                .chain(earlier.records.get(&asset.name))
                .find(is_true)
                .cloned();
            let record = listed.map_or_else(|| record_of(job, shelf, asset), Ok)?;
            known
                .borrow_mut()
                .insert(asset.name.clone(), record.clone());
            new.records.insert(asset.name.clone(), record);
        }
        new.removed.sort();
        Ok(new)
    };
    for name in FILE_NAMES {
        shelf.update_index(name, |shelf| make(shelf)?.bytes(subdir, name))?;
    }
    shelf.sweep()
}

/// Another job has uploaded this package, and has not listed it yet.
fn record_of(job: &Job, shelf: &Shelf, asset: &Asset) -> Result<Value> {
    let copy = job.scratch.join("package");
    crate::base::disk::remove(&copy)?;
    job.github
        .address(&shelf.release, asset)
        .download(&copy, &asset.name, job.report)?;
    repodata::record_of_file(metadata::of_conda(&copy)?.index, &copy)
}
