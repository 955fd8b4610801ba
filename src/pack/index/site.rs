//! A static site for a repository's releases: simple indexes with hashes, and a front page.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::json;

use super::install::{self, Home};
use crate::base::disk;
use crate::base::error::Result;
use crate::base::list::distinct;
use crate::base::owned::{Part, Wanted};
use crate::base::text::fill;
use crate::base::tree::path;
use crate::format::wheel::simple::{self, Link};
use crate::model::manifest::Manifest;
use crate::service::github::{Web, labelled_tag};

pub const FRONT_PAGE: &str = "index.html";
const TEMPLATE: &str = include_str!("../../../templates/site.html");

/// The site, for a folder that may hold an earlier one.
pub fn parts(
    folder: &Path,
    web: &Web,
    private: bool,
    mut manifests: Vec<Manifest>,
) -> Result<Vec<Part>> {
    manifests.sort_by_key(|manifest| {
        std::cmp::Reverse(manifest.release.version.parse::<pep440_rs::Version>().ok())
    });
    let earlier = disk::children(folder)
        .into_iter()
        .filter(|child| {
            crate::format::output_folder::has_our_index(child)
                && !child.join(super::folder::LABEL_FILE).exists()
        })
        .map(|child| disk::file_name(&child));
    let labels = distinct(
        manifests
            .iter()
            .flat_map(Manifest::labels)
            .map(String::from),
    );
    let mut parts = Vec::new();
    for label in distinct(labels.iter().cloned().chain(earlier))
        .iter()
        .map(|label| Some(label.as_str()))
        .chain([None])
    {
        let mut links = BTreeMap::new();
        for manifest in manifests.iter().rev() {
            // A shared package is under the labels that its own release had, and always under the plain tag.
            let tag = labelled_tag(
                label.filter(|label| manifest.labels().contains(label)),
                &manifest.release.tag,
            );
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
        parts.push(simple::part(
            &path::join(label.unwrap_or(""), "simple"),
            links.into_values(),
        ));
    }
    let mut releases = Vec::new();
    for manifest in &manifests {
        let files = manifest.files.iter().map(|file| {
            let href = web
                .download(
                    &labelled_tag(file.label.as_deref(), &manifest.release.tag),
                    &file.file,
                )
                .to_string();
            json!({
                "file": file.file,
                "href": href,
                "summary": file.summary.as_deref().unwrap_or(""),
                "targets": file.targets.join(", "),
                "gpus": file.gpus.join(", "),
                "size": crate::base::report::bytes(file.size),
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

    let page = fill(
        TEMPLATE,
        json!({ "title": web.repository.to_string(), "labels": labels, "releases": releases }),
    );
    parts.push(Part::file(FRONT_PAGE, Wanted::bytes(page)));
    // Any content keeps Jekyll away, so the user's own will do.
    if !folder.join(".nojekyll").exists() {
        parts.push(Part::file(".nojekyll", Wanted::bytes("")));
    }
    Ok(parts)
}

/// Whether a page has the head that we write, and after it no line that we would not.
pub fn is_our_front_page(text: &str) -> bool {
    let head = |page: &str| {
        let (head, _) = page.split_once("<body>\n")?;
        Some(regex!("<title>.*</title>").replace(head, "").into_owned())
    };
    let body = regex!(
        r#"(?x) <body>\n <h1>[^<]*</h1>\n <p>Indexes\ for\ .*</p>\n
        (?: <p>Nothing\ is\ published\ yet\.</p>\n
          | (?: <details(?:\ open)?>\n <summary>[^<]*</summary>\n
                (?: <h3>Install\ on\ [^<]*</h3>\n | <pre>[^<]*</pre>\n )*
                <table>\n (?: <tr>.*</tr>\n )* </table>\n </details>\n )+ )
        </body>\n </html>\n \z"#
    );
    head(text) == head(&TEMPLATE.replace("\r\n", "\n")) && body.is_match(text)
}
