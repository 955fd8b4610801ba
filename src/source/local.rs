//! `path` sources.

use std::path::{Path, PathBuf};

use crate::context::Context;
use crate::error::Result;
use crate::tree::Tree;
use crate::tree::path::Pattern;
use crate::{disk, manifest};

/// The files that a path names, where its last part may have wildcards.
pub fn expand(path: &Path) -> Result<Vec<PathBuf>> {
    if path.exists() {
        return Ok(vec![disk::absolute(path)]);
    }
    let pattern = Pattern::new(&disk::file_name(path))?;
    let mut found = disk::children(path.parent().unwrap_or(path));
    found.retain(|child| pattern.is_glob() && pattern.matches(&disk::file_name(child)));
    if found.is_empty() {
        bail!("the source {} is not there", path.display(); "paths are relative to the recipe");
    }
    Ok(found.iter().map(|path| disk::absolute(path)).collect())
}

/// Version control, secrets, caches and earlier output are never picked up by accident.
pub fn scan(cx: &Context, folder: &Path, avoid: &[PathBuf], ignore: &[Pattern]) -> Result<Tree> {
    let is_output =
        |folder: &Path| [manifest::FILE_NAME, manifest::SUMS_NAME].iter().all(|name| folder.join(name).is_file());
    let skip = |path: &Path, inside: &str, is_folder: bool| {
        let name = crate::tree::path::name(inside);
        matches!(name, ".git" | ".hg" | ".svn" | ".env" | ".DS_Store" | "__pycache__")
            || name.starts_with(".env.")
            || name.starts_with(disk::PARTIAL)
            || avoid.iter().any(|avoided| avoided == path)
            || ignore.iter().any(|pattern| pattern.matches(inside))
            || (is_folder && (path.join("CACHEDIR.TAG").is_file() || is_output(path)))
    };
    if avoid.iter().any(|avoided| avoided == folder) {
        bail!("the source {} is the output folder or the cache", folder.display(); "name another with --out");
    }
    let tree = Tree::scan(folder, &skip)?;
    cx.cache.hash_folder(folder, &tree)?;
    Ok(tree)
}
