//! `verify`: checks a release's files, hashes, indexes and pins.

use super::options::Options;
use crate::base::disk;
use crate::base::error::Result;
use crate::base::secret::Redacted;
use crate::model::manifest::Manifest;
use crate::pack::index;
use crate::publish::verify;
use crate::service::catalog::release_of;
use crate::service::github::GitHub;
use serde::Serialize;

#[derive(Serialize)]
pub struct Verified {
    pub source: String,
    pub versions: Vec<String>,
    pub files: usize,
}

pub fn verify(options: &Options, source: &Redacted) -> Result<Verified> {
    let source = source.public();
    // The address of a release's page says the same as OWNER/REPO@TAG.
    let page = regex!(r"^https?://.*/([\w.-]+/[\w.-]+)/releases/(?:tag|expanded_assets)/(.+)$")
        .replace(source, "$1@$2");
    let manifests = match release_of(&page) {
        Some((repository, tag)) => verify::release(
            &GitHub::new(repository.parse()?, options.report)?,
            options.report,
            tag,
        )?,
        None => {
            let folder = disk::absolute(source.as_ref());
            let manifest = Manifest::load(&folder)?;
            verify::folder(
                &folder,
                &manifest,
                &index::folder::homes(&folder, &manifest),
                options.threads,
            )?;
            vec![manifest]
        }
    };
    Ok(Verified {
        source: source.into(),
        versions: manifests
            .iter()
            .map(|manifest| manifest.release.version.clone())
            .collect(),
        files: manifests.iter().map(|manifest| manifest.files.len()).sum(),
    })
}
