//! The hash of a sysroot's files, so that a changed header or library there causes a new build.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::base::cache::Cache;
use crate::base::digest::Sha256;
use crate::base::error::{Result, Within};
use crate::base::tree::Tree;

/// A sysroot is often a copy of a board's whole file system. No compiler looks in these parts.
const NOT_FOR_COMPILERS: &[&str] = &[
    "boot",
    "dev",
    "home",
    "media",
    "mnt",
    "proc",
    "root",
    "run",
    "sys",
    "tmp",
    "var",
    "usr/share/doc",
    "usr/share/locale",
    "usr/share/man",
];

/// Each sysroot is listed once in a run, and only its changed files are read.
pub(super) fn digest(cache: &Cache, sysroot: &Path) -> Result<Sha256> {
    static KNOWN: Mutex<BTreeMap<PathBuf, Sha256>> = Mutex::new(BTreeMap::new());

    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(digest) = known.get(sysroot) {
        return Ok(*digest);
    }

    let digest = hash_files(cache, sysroot).within("the sysroot")?;
    known.insert(sysroot.into(), digest);
    Ok(digest)
}

fn hash_files(cache: &Cache, sysroot: &Path) -> Result<Sha256> {
    // A build that compiles nothing can do without it, and any other fails with the compiler's
    // own message.
    if !sysroot.is_dir() {
        return Tree::default().digest();
    }

    let skip = |path: &Path, name: &str, _| NOT_FOR_COMPILERS.contains(&name) || !is_readable(path);
    let files = Tree::scan(sysroot, &skip)?;
    cache.hash_folder(sysroot, &files)?;
    files.digest()
}

/// What we cannot read, such as a device or a file of root's, the compiler cannot read either.
fn is_readable(path: &Path) -> bool {
    let (Some(_), Ok(metadata)) = (path.to_str(), path.symlink_metadata()) else {
        return false;
    };

    if metadata.is_dir() {
        std::fs::read_dir(path).is_ok()
    } else if metadata.is_file() {
        std::fs::File::open(path).is_ok()
    } else {
        metadata.is_symlink()
    }
}
