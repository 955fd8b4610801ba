//! `path` sources.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::base::context::Context;
use crate::base::disk;
use crate::base::error::Result;
use crate::base::list::some_of;
use crate::base::owned::{self, Content, RECORD_NAME};
use crate::base::tree::Tree;
use crate::base::tree::path::Pattern;
use crate::format::output_folder;
use crate::model::format::Format;
use crate::model::manifest::{FILE_NAME, SUMS_NAME};

/// What no source picks up.
pub struct Avoided {
    pub out: PathBuf,
    /// The cache, the recipe and its lock.
    pub others: Vec<PathBuf>,
}

/// The files that a path names, where its last part may have wildcards.
pub fn expand(cx: &Context, path: &Path, avoided: &Avoided) -> Result<Vec<PathBuf>> {
    if path.exists() {
        return Ok(vec![disk::absolute(path)]);
    }
    let pattern = Pattern::new(&disk::file_name(path))?;
    let folder = path.parent().unwrap_or(path);
    let mut found = if folder.is_dir() && pattern.is_glob() {
        disk::list(folder)?
    } else {
        Vec::new()
    };
    found.retain(|child| {
        pattern.matches(&disk::file_name(child)) && disk::file_name(child) != RECORD_NAME
    });
    if found.is_empty() {
        bail!("the source {} is not there", path.display(); "paths are relative to the recipe");
    }
    let found = found.iter().map(|path| disk::absolute(path)).collect();
    Ok(if disk::absolute(folder) == avoided.out {
        without_earlier_output(cx, found, &avoided.out)
    } else {
        found
    })
}

/// `dist/*.whl` means another tool's wheels, and not what the last run made of them, unless there is nothing else.
fn without_earlier_output(cx: &Context, found: Vec<PathBuf>, out: &Path) -> Vec<PathBuf> {
    let built = owned::listed(out, output_folder::PACKAGES);
    let is_built = |file: &PathBuf| {
        built.iter().any(|(path, content)| {
            path == file
                && cx
                    .cache
                    .sha256(file)
                    .is_ok_and(|hash| *content == Content::File(hash))
        })
    };
    let (ours, others): (Vec<PathBuf>, Vec<PathBuf>) = found.into_iter().partition(is_built);
    if others.is_empty() {
        return ours;
    }
    if !ours.is_empty() {
        let names = some_of(ours.iter().map(|path| disk::file_name(path)), 5);
        cx.report.step(&format!(
            "a source's wildcard passes over {names}, which an earlier run built"
        ));
    }
    others
}

enum Skip {
    /// It is never part of a package, or the recipe says so.
    Surely,
    /// For this reason, which may not be what the user wants.
    OnAGuess(&'static str),
}

fn reason_to_skip(path: &Path, is_folder: bool, avoided: &Avoided) -> Option<Skip> {
    let name = path.file_name()?.to_str()?;
    let is_litter = matches!(
        name,
        ".git" | ".hg" | ".svn" | ".DS_Store" | "__pycache__" | RECORD_NAME
    );
    if is_litter || disk::is_partial(name) || avoided.others.iter().any(|other| other == path) {
        Some(Skip::Surely)
    } else if path == avoided.out {
        let is_ours = disk::children(path).iter().all(|child| is_output(child));
        Some(if is_ours {
            Skip::Surely
        } else {
            Skip::OnAGuess("it is the output folder, and holds other files too")
        })
    } else if name == ".env" || name.starts_with(".env.") {
        Some(Skip::OnAGuess("it may hold secrets"))
    } else if is_folder && path.join("CACHEDIR.TAG").is_file() {
        Some(Skip::OnAGuess("it holds a CACHEDIR.TAG"))
    } else if is_folder && output_folder::is_output_folder(path) {
        Some(Skip::OnAGuess("it is an earlier run's output folder"))
    } else {
        None
    }
}

/// Whether something at the top of the output folder is of a kind that we write there.
fn is_output(path: &Path) -> bool {
    let name = disk::file_name(path);
    [FILE_NAME, SUMS_NAME, RECORD_NAME, "simple", "channel"].contains(&name.as_str())
        || disk::is_partial(&name)
        || Format::of_file(&name).is_some()
        || output_folder::has_our_index(path)
}

/// Version control, secrets, caches and earlier output are never picked up by accident.
pub fn scan(cx: &Context, folder: &Path, avoided: &Avoided, ignore: &[Pattern]) -> Result<Tree> {
    if folder == avoided.out || avoided.others.iter().any(|other| other == folder) {
        bail!("the source {} is the output folder or the cache", folder.display(); "name another with --out");
    }

    let guesses = Mutex::new(Vec::new());
    let skip = |path: &Path, inside: &str, is_folder: bool| {
        if ignore.iter().any(|pattern| pattern.matches(inside)) {
            return true;
        }
        let reason = reason_to_skip(path, is_folder, avoided);
        if let Some(Skip::OnAGuess(why)) = reason {
            guesses
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push(format!("{inside}: {why}"));
        }
        reason.is_some()
    };
    let tree = Tree::scan(folder, &skip)?;

    let mut guesses = guesses.into_inner().unwrap_or_else(PoisonError::into_inner);
    if !guesses.is_empty() {
        guesses.sort();
        let help = "to take one, name it as a source of its own, with `into`; to confirm, list it under `ignore`";
        cx.report.warn(
            &problem!("these are left out of the source {}", folder.display())
                .details(guesses)
                .help(help),
        );
    }
    cx.cache.hash_folder(folder, &tree)?;
    Ok(tree)
}
