//! Unpacks a conda package, with the real prefix in the text files that have a placeholder.

use std::io::BufReader;
use std::path::Path;

use rayon::prelude::*;
use serde_json::Value;

use super::contents::{Aside, Contents};
use crate::base::context::Context;
use crate::base::disk;
use crate::base::error::{Result, Within};
use crate::base::list::some_of;
use crate::base::owned::Wanted;
use crate::base::tree::{Blob, Tree};
use crate::service::store::Fetched;

const PATHS_FILE: &str = "info/paths.json";

/// A file that names the prefix that its package was built in.
struct Placeholder {
    file: String,
    prefix: String,
    is_binary: bool,
}

pub fn unpack(cx: &Context, file: &Fetched, scratch: &Path, prefix: &Path) -> Result<Contents> {
    let mut tree = file.tree(cx)?;

    let unreplaced = replace_placeholders(&mut tree, prefix)?;
    if !unreplaced.is_empty() {
        let names = some_of(unreplaced, 3);
        let package = &file.name;
        cx.report.step(&format!(
            "{package}: only conda itself puts the real prefix into {names}"
        ));
    }

    tree.retain(|name, _| !name.starts_with("info/"));
    let files = write_aside(&tree, scratch)?;
    // A package for Windows has its native files in `Library/`.
    let cmake_root = if tree.is_folder("Library") {
        "Library"
    } else {
        ""
    };

    tree.retain(|_, entry| entry.file().is_none());
    Ok(Contents {
        files,
        links: tree,
        cmake_roots: vec![cmake_root.into()],
    })
}

/// Returns the files that keep their placeholder, which are the binaries.
fn replace_placeholders(tree: &mut Tree, prefix: &Path) -> Result<Vec<String>> {
    let prefix = disk::slashed(prefix);

    let mut unreplaced = Vec::new();
    for placeholder in placeholders(tree)? {
        match tree.text(&placeholder.file)? {
            Some(text) if !placeholder.is_binary => {
                let replaced = text.replace(&placeholder.prefix, &prefix);
                tree.replace(&placeholder.file, Blob::of_bytes(replaced));
            }
            _ => unreplaced.push(placeholder.file),
        }
    }
    Ok(unreplaced)
}

fn placeholders(tree: &Tree) -> Result<Vec<Placeholder>> {
    let Some(file) = tree.file(PATHS_FILE) else {
        return Ok(Vec::new());
    };
    let json: Value =
        serde_json::from_reader(BufReader::new(file.blob.open()?)).within(PATHS_FILE)?;

    let placeholder = |entry: &Value| {
        Some(Placeholder {
            prefix: entry["prefix_placeholder"].as_str()?.into(),
            file: entry["_path"].as_str()?.into(),
            is_binary: entry["file_mode"] == "binary",
        })
    };
    let entries = json["paths"].as_array().into_iter().flatten();
    Ok(entries.filter_map(placeholder).collect())
}

fn write_aside(tree: &Tree, scratch: &Path) -> Result<Vec<(String, Wanted)>> {
    let files: Vec<_> = tree.files().collect();

    files
        .into_par_iter()
        .enumerate()
        .map(|(number, (name, content))| {
            let aside = Aside {
                path: scratch.join(number.to_string()),
                executable: content.executable,
            };
            let staged = aside.write(|file| {
                content.blob.copy_to(file)?;
                content.blob.sha256()
            })?;
            Ok((name.to_string(), staged))
        })
        .collect()
}
