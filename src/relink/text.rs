//! Makes the text files of a prefix work wherever it is installed.
//!
//! CMake files, pkg-config files and scripts learn to find the prefix themselves. Any other file
//! gets a placeholder, which only conda can replace.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::config_file::{ConfigFile, DeclaredPrefix};
use super::prefix_paths::PrefixPaths;
use super::{cmake, pkgconfig, script};
use crate::base::error::Result;
use crate::base::tree::{Blob, File, Tree, path};
use crate::model::staged::{OldPrefix, PLACEHOLDER, Placeholder, StagedPackage};

/// Where scripts and settings are.
const SCRIPT_FOLDERS: [&str; 4] = ["bin/", "sbin/", "libexec/", "etc/"];

struct Rewritten {
    path: String,
    content: String,
}

/// Rewrites the text files of a prefix, after its `move`s. `old_paths` has the earlier path of each
/// file that moved.
pub fn anchor(staged: &mut StagedPackage, old_paths: &BTreeMap<String, String>) -> Result<()> {
    let configs = read_configs(&staged.tree, old_paths)?;
    for DeclaredPrefix { absolute, folder } in configs.iter().filter_map(declared_prefix) {
        if staged.origin.place(&absolute, &staged.tree).is_none() {
            staged.origin.shared.push(OldPrefix {
                path: absolute,
                folder,
            });
        }
    }

    let mut rewritten = rewrite_configs(staged, &configs)?;
    rewritten.extend(rewrite_other_files(staged)?);

    for Rewritten { path, content } in rewritten {
        if content.contains(PLACEHOLDER) {
            staged
                .placeholders
                .insert(path.clone(), Placeholder::in_text());
        }
        staged.tree.replace(&path, Blob::of_bytes(content));
    }
    Ok(())
}

fn is_pkgconfig(path: &str) -> bool {
    path.ends_with(".pc")
}

fn is_config(path: &str) -> bool {
    is_pkgconfig(path) || path.ends_with(".cmake")
}

fn read_configs<'a>(
    tree: &'a Tree,
    old_paths: &'a BTreeMap<String, String>,
) -> Result<Vec<ConfigFile<'a>>> {
    let read = |(path, file): (&'a str, &File)| {
        let content = file.blob.text()?;
        Ok(content.map(|content| ConfigFile {
            path,
            old_path: old_paths.get(path).map_or(path, String::as_str),
            content,
        }))
    };

    let files: Vec<_> = tree.files().filter(|(path, _)| is_config(path)).collect();
    let configs = files.into_par_iter().map(read);
    configs.filter_map(Result::transpose).collect()
}

fn declared_prefix(config: &ConfigFile) -> Option<DeclaredPrefix> {
    pkgconfig::declared_prefix(config).or_else(|| cmake::declared_prefix(config))
}

fn rewrite_configs(staged: &StagedPackage, configs: &[ConfigFile]) -> Result<Vec<Rewritten>> {
    let paths = PrefixPaths::under_any_prefix(&staged.origin, &staged.tree)?;
    let folder_variables = cmake::FolderVariables::of(configs);

    let rewrite = |config: &ConfigFile| {
        let content = if is_pkgconfig(config.path) {
            pkgconfig::rewrite(config, &paths)
        } else {
            cmake::rewrite(config, &folder_variables, &paths)
        };
        if content == config.content {
            return None;
        }
        let path = config.path.into();
        Some(Rewritten { path, content })
    };
    Ok(configs.par_iter().filter_map(rewrite).collect())
}

/// A file that holds the placeholder already is returned too, so that conda learns of it.
fn rewrite_other_files(staged: &StagedPackage) -> Result<Vec<Rewritten>> {
    let paths = PrefixPaths::outside_the_system(&staged.origin, &staged.tree)?;

    // Any file may name a prefix that is gone. Otherwise only scripts and settings are worth
    // reading.
    let has_gone_prefix = staged.build.is_some() || !staged.origin.gone.is_empty();
    let is_worth_reading = |path: &str| {
        has_gone_prefix || SCRIPT_FOLDERS.iter().any(|folder| path.starts_with(folder))
    };
    let files: Vec<_> = staged
        .tree
        .files()
        .filter(|(path, _)| !is_config(path) && is_worth_reading(path))
        .collect();

    files
        .into_par_iter()
        .map(|(path, file)| rewrite_other_file(path, file, &paths))
        .filter_map(Result::transpose)
        .collect()
}

fn rewrite_other_file(path: &str, file: &File, paths: &PrefixPaths) -> Result<Option<Rewritten>> {
    let Some(original) = file.blob.text()? else {
        return Ok(None);
    };

    let as_script = script::rewrite(path, &original, paths);
    let content = paths.replace(&as_script, |inside| path::join(PLACEHOLDER, inside));
    if content == original && !content.contains(PLACEHOLDER) {
        return Ok(None);
    }

    Ok(Some(Rewritten {
        path: path.into(),
        content: content.into_owned(),
    }))
}
