//! A PEP 503 index with hashes.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::json;

use crate::digest::Sha256;
use crate::disk;
use crate::error::Result;
use crate::platform::normal_name;
use crate::text::fill;

#[derive(serde::Serialize)]
pub struct Link {
    pub file: String,
    pub href: String,
    pub sha256: Sha256,
    pub requires_python: Option<String>,
}

/// Makes a folder the index of exactly these wheels.
pub fn write(folder: &Path, links: impl Iterator<Item = Link>) -> Result<()> {
    let mut projects: BTreeMap<String, Vec<Link>> = BTreeMap::new();
    links.for_each(|link| {
        projects.entry(normal_name(link.file.split('-').next().unwrap_or(""))).or_default().push(link)
    });
    let page = include_str!("../../templates/simple.html");
    for (name, links) in &projects {
        disk::write(
            &folder.join(name).join("index.html"),
            fill(page, json!({ "title": name, "links": links, "projects": [] })),
        )?;
    }
    disk::write(
        &folder.join("index.html"),
        fill(page, json!({ "title": "Simple index", "links": [], "projects": projects.keys().collect::<Vec<_>>() })),
    )?;
    for stale in disk::children(folder)
        .into_iter()
        .filter(|child| child.is_dir() && !projects.contains_key(&disk::file_name(child)))
    {
        disk::remove(&stale.join("index.html"))?;
        // Anything else in it is the user's, and keeps the folder.
        let _ = std::fs::remove_dir(stale);
    }
    Ok(())
}
