//! The `pip download` line that fetches the same wheels as we do.

use std::path::Path;

use super::request::Request;
use crate::base::context::Context;
use crate::base::disk;
use crate::base::error::Result;
use crate::base::secret::Redacted;
use crate::base::text::shell_line;
use crate::model::name::name_in;
use crate::model::target::Target;
use crate::service::catalog::{Catalog, release_of};
use crate::service::github::{Web, labelled_tag};
use crate::service::pip;

/// A source of `--from`, as pip can read it.
enum PipSource {
    Index(Redacted),
    FindLinks(String),
}

pub fn pip_line(cx: &Context, request: &Request, target: &Target, out: &Path) -> Result<String> {
    let mut words = Vec::from(["pip", "download", "--dest"].map(String::from));
    words.push(disk::text(out));

    if !request.from.is_empty() {
        words.extend(source_flags(cx, request, target)?);
    }
    if request.no_deps {
        words.push("--no-deps".into());
    }
    if request.prereleases {
        words.push("--pre".into());
    }
    words.extend(pip::target_flags(target, &request.python_for(target)?));
    words.extend(request.specs.iter().cloned());

    Ok(shell_line(words))
}

/// The flags that put our sources in the place of pip's own index. They show no login.
fn source_flags(cx: &Context, request: &Request, target: &Target) -> Result<Vec<String>> {
    let project = request
        .specs
        .first()
        .map(|spec| name_in(spec))
        .unwrap_or_default();

    let mut flags = Vec::new();
    let mut indexes = Vec::new();
    for source in &request.from {
        match pip_source(cx, source, &project, target)? {
            PipSource::Index(index) => indexes.push(index),
            PipSource::FindLinks(place) => flags.extend(["-f".into(), place]),
        }
    }

    flags.push(match indexes.pop() {
        Some(index) => format!("--index-url={index}"),
        None => "--no-index".into(),
    });
    flags.extend(pip::shown_index_flags(&indexes));
    Ok(flags)
}

fn pip_source(
    cx: &Context,
    source: &Redacted,
    project: &str,
    target: &Target,
) -> Result<PipSource> {
    if let Some((repository, tag)) = release_of(source.public()) {
        let tag = labelled_tag(target.label.as_ref(), tag);
        let assets_page = Web::from_env(repository.parse()?)?.address("expanded_assets", &tag);
        return Ok(PipSource::FindLinks(assets_page.into()));
    }

    match Catalog::open(cx, source, target)?.index_for(project, target)? {
        Some(index) => Ok(PipSource::Index(Redacted::address(&index.to_string()))),
        None => Ok(PipSource::FindLinks(source.to_string())),
    }
}
