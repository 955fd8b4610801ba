//! A static site for a repository's releases: simple indexes with hashes, and a front page.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::json;

use super::install::{self, Home};
use super::simple::{self, Link};
use crate::disk;
use crate::error::{Result, distinct};
use crate::github::{Web, labelled_tag};
use crate::manifest::Manifest;
use crate::text::fill;

pub fn write(folder: &Path, web: &Web, private: bool, mut manifests: Vec<Manifest>) -> Result<()> {
    manifests.sort_by_key(|manifest| std::cmp::Reverse(manifest.release.version.parse::<pep440_rs::Version>().ok()));
    let earlier = disk::children(folder)
        .into_iter()
        .filter(|child| child.join("simple/index.html").is_file())
        .map(|child| disk::file_name(&child));
    let labels = distinct(manifests.iter().flat_map(Manifest::labels).map(String::from));
    for label in distinct(labels.iter().cloned().chain(earlier)).iter().map(|label| Some(label.as_str())).chain([None])
    {
        let mut links = BTreeMap::new();
        for manifest in manifests.iter().rev() {
            // A shared package is under the labels that its own release had, and always under the plain tag.
            let tag = labelled_tag(label.filter(|label| manifest.labels().contains(label)), &manifest.release.tag);
            for file in manifest.under(label).filter(|file| !file.format.is_conda()) {
                links.insert(
                    &file.file,
                    Link {
                        file: file.file.clone(),
                        href: web.download(&tag, &file.file).into(),
                        sha256: file.sha256,
                        requires_python: file.requires_python.clone(),
                    },
                );
            }
        }
        simple::write(&folder.join(label.unwrap_or("")).join("simple"), links.into_values())?;
    }
    let mut releases = Vec::new();
    for manifest in &manifests {
        let files = manifest.files.iter().map(|file| {
            let href =
                web.download(&labelled_tag(file.label.as_deref(), &manifest.release.tag), &file.file).to_string();
            json!({
                "file": file.file,
                "href": href,
                "summary": file.summary.as_deref().unwrap_or(""),
                "targets": file.targets.join(", "),
                "gpus": file.gpus.join(", "),
                "size": crate::report::bytes(file.size),
            })
        });
        let installs = install::commands(manifest, Home::Release { web, private }, "conda")?;
        releases.push(json!({
            "version": manifest.release.version,
            "prerelease": manifest.release.prerelease,
            "files": files.collect::<Vec<_>>(),
            "installs": installs,
        }));
    }
    disk::write(&folder.join(".nojekyll"), "")?;
    disk::write(
        &folder.join("index.html"),
        fill(
            include_str!("../../templates/site.html"),
            json!({ "title": web.repository.to_string(), "labels": labels, "releases": releases }),
        ),
    )
}
