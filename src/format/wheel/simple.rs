//! A PEP 503 index with hashes.

use std::collections::BTreeMap;

use serde_json::json;

use crate::base::digest::Sha256;
use crate::base::owned::{Entries, Part, Wanted};
use crate::base::text::fill;
use crate::model::name::normal_name;

const ROOT_TITLE: &str = "Simple index";

#[derive(serde::Serialize)]
pub struct Link {
    pub file: String,
    pub href: String,
    pub sha256: Sha256,
    pub requires_python: Option<String>,
}

/// Makes `folder` the index of exactly these wheels.
pub fn part(folder: &str, links: impl Iterator<Item = Link>) -> Part {
    let mut projects: BTreeMap<String, Vec<Link>> = BTreeMap::new();
    for link in links {
        projects
            .entry(normal_name(link.file.split('-').next().unwrap_or("")))
            .or_default()
            .push(link);
    }

    let mut entries = Entries::new();
    for (name, links) in &projects {
        entries.insert(
            format!("{folder}/{name}/index.html"),
            Wanted::bytes(page(name, &[], links)),
        );
    }
    let names: Vec<&str> = projects.keys().map(String::as_str).collect();
    entries.insert(
        format!("{folder}/index.html"),
        Wanted::bytes(page(ROOT_TITLE, &names, &[])),
    );
    Part::replacing(folder, entries)
}

fn page(title: &str, projects: &[&str], links: &[Link]) -> String {
    fill(
        include_str!("../../../templates/simple.html"),
        json!({ "title": title, "projects": projects, "links": links }),
    )
}

/// Whether a page is, byte for byte, what we write for its links. The root's page has no project.
pub fn is_our_page(text: &str, project: Option<&str>) -> bool {
    let plain = |text: &str| html_escape::decode_html_entities(text).into_owned();
    let links = regex!(
        r#"(?m)^<a href="([^"]*)#sha256=(\w+)"(?: data-requires-python="([^"]*)")?>([^<]*)</a>"#
    );
    let links = links.captures_iter(text).filter_map(|found| {
        Some(Link {
            file: plain(&found[4]),
            href: plain(&found[1]),
            sha256: found[2].parse().ok()?,
            requires_python: found.get(3).map(|range| plain(range.as_str())),
        })
    });
    let projects = regex!(r#"(?m)^<a href="([a-z0-9-]+)/">"#).captures_iter(text);
    let projects: Vec<&str> = projects
        .filter_map(|found| Some(found.get(1)?.as_str()))
        .collect();

    text == page(
        project.unwrap_or(ROOT_TITLE),
        &projects,
        &links.collect::<Vec<_>>(),
    )
}
