//! Checks a folder or a published release: files, hashes, indexes, and siblings' pins.

use std::collections::BTreeMap;
use std::path::Path;

use super::shelf::Shelf;
use super::{Job, channel, index_names, labels};
use crate::base::digest::Sha256;
use crate::base::error::{Problem, Result};
use crate::base::net::Address;
use crate::base::report::Report;
use crate::base::{disk, parallel};
use crate::format::conda::repodata::{self, FILE_NAMES, Repodata};
use crate::model::manifest::{Artifact, Manifest, SUMS_NAME};
use crate::model::name::{name_in, normal_name};
use crate::model::requirement::{Requirement, match_spec};
use crate::service::catalog::{self, manifests_of};
use crate::service::github::{GitHub, channel_tag, labelled_tag};

/// Whether an installer that takes `file` could take `other` for one of its dependencies.
pub(super) fn meets(file: &Artifact, depend: &str, other: &Artifact) -> bool {
    let is_beside = file.shared
        || other.shared
        || other
            .targets
            .iter()
            .any(|target| file.targets.contains(target));
    let fits = match &other.record {
        Some(record) => match_spec(depend).is_ok_and(|(_, spec)| {
            crate::model::requirement::admits(&spec, &other.version, record["build"].as_str())
        }),
        None => depend.parse::<Requirement>().is_ok_and(|wanted| {
            other
                .version
                .parse()
                .is_ok_and(|version| wanted.versions.contains(&version))
        }),
    };
    is_beside && fits && file.format.is_conda() == other.format.is_conda()
}

fn pins(manifests: &[Manifest]) -> Vec<Problem> {
    let mut problems = Vec::new();
    let all = || manifests.iter().flat_map(|manifest| &manifest.files);
    for file in all() {
        for depend in file.depends.iter().filter(|depend| {
            file.siblings
                .iter()
                .any(|sibling| name_in(sibling) == name_in(depend))
        }) {
            let is_met = |target: &String| {
                all().any(|other| {
                    name_in(&other.name) == name_in(depend)
                        && meets(
                            &Artifact {
                                targets: vec![target.clone()],
                                ..file.clone()
                            },
                            depend,
                            other,
                        )
                })
            };
            problems.extend(
                file.targets
                    .iter()
                    .filter(|target| !is_met(target))
                    .map(|target| {
                        problem!(
                            "{} needs {depend}, and nothing here meets that for {target}",
                            file.file
                        )
                    }),
            );
        }
    }
    problems
}

/// Compares what an index lists with the files that it must list, and with those that exist.
fn agree<'a>(
    index: &str,
    listed: &BTreeMap<String, Option<Sha256>>,
    wanted: impl Iterator<Item = &'a Artifact>,
    exists: impl Fn(&str, Option<Sha256>) -> bool,
) -> Vec<Problem> {
    let lacking = wanted
        .filter(|file| listed.get(&file.file) != Some(&Some(file.sha256)))
        .map(|file| problem!("{index} does not list {} with its hash", file.file));
    let lost = listed
        .iter()
        .filter(|(name, hash)| !exists(name, **hash))
        .map(|(name, _)| problem!("{index} lists {name}, which is missing or has other bytes"));
    lacking.chain(lost).collect()
}

fn of_sums(bytes: &[u8]) -> BTreeMap<String, Option<Sha256>> {
    String::from_utf8_lossy(bytes)
        .lines()
        .filter_map(|line| line.split_once("  "))
        .map(|(hash, name)| (name.into(), hash.parse().ok()))
        .collect()
}

fn of_repodata(bytes: &[u8]) -> BTreeMap<String, Option<Sha256>> {
    Repodata::parse(bytes)
        .unwrap_or_default()
        .records
        .iter()
        .map(|(name, record)| (name.clone(), repodata::sha256_in(record)))
        .collect()
}

/// Reads every file of a folder's manifest, and names those that are not what it says.
pub fn files(folder: &Path, manifest: &Manifest, threads: usize) -> Result<()> {
    let checked = parallel::map(threads, &manifest.files, |file| {
        Ok(match Sha256::of_file(&folder.join(&file.file)) {
            Ok(found) if found == file.sha256 => None,
            Ok(_) => Some(problem!(
                "{} does not have the hash that its manifest gives",
                folder.join(&file.file).display()
            )),
            Err(_) => Some(problem!("{} is missing", folder.join(&file.file).display())),
        })
    })?;
    Problem::all(
        checked
            .into_iter()
            .flatten()
            .map(|problem| problem.help("copy the folder again, or build it again")),
    )
}

/// `homes` are the folders that hold indexes, with their labels.
pub fn folder(
    folder: &Path,
    manifest: &Manifest,
    homes: &BTreeMap<String, Option<String>>,
    threads: usize,
) -> Result<()> {
    let mut problems: Vec<Problem> = files(folder, manifest, threads)
        .err()
        .into_iter()
        .chain(pins(std::slice::from_ref(manifest)))
        .collect();
    let read = |path: &Path| std::fs::read(path).unwrap_or_default();
    let hashes = std::cell::RefCell::new(Vec::<(disk::Stamp, Option<Sha256>)>::new());
    // Hard links to one file are read once.
    let is_at = |path: &Path, hash: Option<Sha256>| {
        let Ok(stamp) = disk::Stamp::of_file(path) else {
            return false;
        };
        let known = hashes
            .borrow()
            .iter()
            .find(|known| known.0 == stamp)
            .map(|known| known.1);
        let found = known.unwrap_or_else(|| Sha256::of_file(path).ok());
        hashes.borrow_mut().push((stamp, found));
        found == hash
    };
    problems.extend(agree(
        SUMS_NAME,
        &of_sums(&read(&folder.join(SUMS_NAME))),
        manifest.files.iter(),
        |name, hash| is_at(&folder.join(name), hash),
    ));
    for (home, label) in homes {
        let home = folder.join(home);
        let offered = manifest.under(label.as_deref());
        let projects = offered
            .clone()
            .filter(|file| !file.format.is_conda())
            .map(|file| normal_name(&file.name));
        for project in crate::base::list::distinct(projects) {
            let page = home.join("simple").join(&project).join("index.html");
            let links = Address::of_path(&page)?
                .page()?
                .map(|page| catalog::links(&page))
                .transpose()?
                .unwrap_or_default();
            let exists = |name: &str, hash| {
                links.iter().any(|link| {
                    link.file == name
                        && link
                            .address
                            .local_path()
                            .is_some_and(|path| is_at(&path, hash))
                })
            };
            let wanted = offered
                .clone()
                .filter(|file| !file.format.is_conda() && normal_name(&file.name) == project);
            problems.extend(agree(
                &disk::text(&page),
                &links
                    .iter()
                    .map(|link| (link.file.clone(), link.sha256))
                    .collect(),
                wanted,
                exists,
            ));
        }
        for subdir in crate::base::list::distinct(
            offered
                .clone()
                .filter(|file| file.format.is_conda())
                .map(|file| &file.platform),
        ) {
            let place = home.join("channel").join(subdir);
            for index in FILE_NAMES.map(|name| place.join(name)) {
                problems.extend(agree(
                    &disk::text(&index),
                    &of_repodata(&read(&index)),
                    offered.clone().filter(|file| file.platform == *subdir),
                    |name, hash| is_at(&place.join(name), hash),
                ));
            }
        }
    }
    Problem::all(problems)
}

/// Returns the manifests that it checked.
pub fn release(github: &GitHub, report: &dyn Report, tag: &str) -> Result<Vec<Manifest>> {
    let job = Job::new(github, report, &"verify")?;
    let Some(main) = Shelf::published(&job, tag)? else {
        bail!("{} has no published release `{tag}`", github.web.repository;
            "check the tag; a private repository needs GITHUB_TOKEN")
    };
    let manifests: Vec<Manifest> = manifests_of(github, &main.release, &main.assets)?
        .into_iter()
        .map(|(_, manifest)| manifest)
        .collect();
    if manifests.is_empty() {
        bail!("{tag} holds no manifest of l4trelease"; "name the plain tag, without a label");
    }
    let mut problems = pins(&manifests);
    let mut shelves = BTreeMap::from([(tag.to_string(), Some(main))]);
    for manifest in &manifests {
        let versions = labels(manifest).map(|label| (labelled_tag(label, tag), label, None));
        for (tag, label, subdir) in versions.chain(
            channel::subdirs(manifest)
                .into_iter()
                .map(|(label, subdir)| (channel_tag(label, subdir), label, Some(subdir))),
        ) {
            if !shelves.contains_key(&tag) {
                shelves.insert(tag.clone(), Shelf::published(&job, &tag)?);
            }
            let Some(shelf) = &shelves[&tag] else {
                problems.push(problem!("the release {tag} is missing"));
                continue;
            };
            let wanted = manifest
                .under(label)
                .filter(|file| subdir.is_none_or(|subdir| file.platform == subdir));
            for file in wanted.clone() {
                match shelf.named(&file.file).next() {
                    Some(asset) if shelf.holds(asset, file.sha256, file.size)? => {}
                    Some(_) => problems.push(problem!(
                        "{} under {tag} does not have the hash that the manifest gives",
                        file.file
                    )),
                    None => problems.push(problem!("{} is missing from {tag}", file.file)),
                }
            }
            let exists = |name: &str, hash| {
                shelf
                    .named(name)
                    .any(|asset| asset.sha256().is_none_or(|own| Some(own) == hash))
            };
            for index in if subdir.is_some() {
                FILE_NAMES.map(String::from).to_vec()
            } else {
                vec![index_names(&manifest.release).1]
            } {
                let bytes = shelf
                    .named(&index)
                    .next()
                    .map(|_| shelf.read(&index))
                    .transpose()?
                    .and_then(|mut all| all.pop())
                    .unwrap_or_default();
                problems.extend(
                    (subdir.is_some() && bytes.is_empty())
                        .then(|| problem!("{index} is missing from {tag}")),
                );
                problems.extend(agree(
                    &format!("{index} of {tag}"),
                    &if subdir.is_some() {
                        of_repodata(&bytes)
                    } else {
                        of_sums(&bytes)
                    },
                    wanted.clone(),
                    exists,
                ));
            }
        }
    }
    Problem::all(problems).map(|()| manifests)
}
