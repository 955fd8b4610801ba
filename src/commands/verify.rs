//! `verify`: checks a release's files, hashes, indexes and pins.

use super::options::Options;
use crate::base::disk;
use crate::base::error::Result;
use crate::base::secret::Redacted;
use crate::publish::github::ReleaseName;
use crate::publish::verify;

pub struct Verified {
    pub source: String,
    pub versions: Vec<String>,
    pub files: usize,
}

/// `source` is a published release, or else an output folder.
pub fn verify(options: &Options, source: &Redacted) -> Result<Verified> {
    let source = source.public();

    let manifests = match ReleaseName::parse(source) {
        Some(release) => release.verify(options.report)?,
        None => {
            let folder = disk::absolute(source.as_ref());
            vec![verify::folder(&folder, options.threads)?]
        }
    };

    let versions = manifests.iter().map(|manifest| &manifest.release.version);
    Ok(Verified {
        source: source.into(),
        versions: versions.cloned().collect(),
        files: manifests.iter().map(|manifest| manifest.files.len()).sum(),
    })
}
