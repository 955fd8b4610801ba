//! Publishes a release so that it is whole or absent, and so that the same command resumes after any failure.
//!
//! No state is kept outside the server. A job is known by the hash of its files: its draft carries that id, and so
//! does the name of everything that it has half done in a public release.

mod channel;
pub mod checks;
pub mod prune;
mod shelf;
pub mod verify;
mod version;

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::base::digest::Sha256;
use crate::base::disk::Scratch;
use crate::base::error::Result;
use crate::base::report::Report;
use crate::model::manifest::{Artifact, FILE_NAME, Manifest, Release, SUMS_NAME};
use crate::service::catalog::manifests_of;
use crate::service::github::GitHub;

pub struct Job<'a> {
    github: &'a GitHub<'a>,
    report: &'a dyn Report,
    id: String,
    scratch: Scratch,
}

impl<'a> Job<'a> {
    fn new(
        github: &'a GitHub,
        report: &'a dyn Report,
        identity: &impl serde::Serialize,
    ) -> Result<Self> {
        Ok(Self {
            github,
            report,
            id: Sha256::of_value(identity).short(8),
            scratch: Scratch::new()?,
        })
    }
}

#[derive(Clone)]
struct Upload {
    name: String,
    path: PathBuf,
    sha256: Sha256,
    size: u64,
}

/// Merged output folders.
pub struct Parcel {
    pub manifest: Manifest,
    pub paths: BTreeMap<String, PathBuf>,
    pub notes: String,
    /// It may add to a version that is already public.
    pub is_part: bool,
}

impl Parcel {
    fn upload(&self, file: &Artifact) -> Upload {
        Upload {
            name: file.file.clone(),
            path: self.paths[&file.file].clone(),
            sha256: file.sha256,
            size: file.size,
        }
    }
}

/// The names of a version's manifest and checksums. A rolling tag has a pair for each version.
fn index_names(release: &Release) -> (String, String) {
    match release.rolling {
        true => (
            format!("manifest-{}.json", release.version),
            format!("{SUMS_NAME}-{}", release.version),
        ),
        false => (FILE_NAME.into(), SUMS_NAME.into()),
    }
}

/// The labels of a release, with the plain tag last, since it holds the manifest.
fn labels(manifest: &Manifest) -> impl Iterator<Item = Option<&str>> {
    manifest.labels().into_iter().map(Some).chain([None])
}

/// Checks everything against the server, and then publishes, unless `dry_run`. Returns the steps that it takes.
pub fn publish(
    github: &GitHub,
    report: &dyn Report,
    parcel: &Parcel,
    dry_run: bool,
) -> Result<Vec<String>> {
    let job = Job::new(
        github,
        report,
        &(&parcel.manifest.release.tag, parcel.manifest.hashes()),
    )?;
    let (mut version, mut channel) = (
        version::Version::survey(&job, parcel)?,
        channel::Channel::survey(&job, parcel)?,
    );
    let steps = [version.steps(), channel.steps()].concat();
    if !dry_run {
        version.publish()?;
        channel.publish()?;
    }
    Ok(steps)
}

/// The manifest of every version that a repository has published.
pub fn all_manifests(github: &GitHub) -> Result<Vec<Manifest>> {
    let mut all = Vec::new();
    for release in github
        .releases()?
        .iter()
        .filter(|release| !release.draft && !regex!("(^|-)conda/").is_match(&release.tag_name))
    {
        // A release's own list of assets may be cut short when it is long.
        let assets = if release.assets.len() < 30 {
            release.assets.clone()
        } else {
            github.assets(release)?
        };
        all.extend(
            manifests_of(github, release, &assets)?
                .into_iter()
                .map(|(_, manifest)| manifest),
        );
    }
    Ok(all)
}
