//! Knows a folder that `build` or `cut` wrote to.

use std::path::Path;

use crate::format::wheel::simple;
use crate::model::manifest::{FILE_NAME, Manifest, SUMS_NAME};

/// The part of a folder's record that holds the packages that were built into it.
pub const PACKAGES: &str = "packages";

/// No index of ours is larger.
const LARGEST: u64 = 256 << 20;

pub fn read(file: &Path) -> Option<Vec<u8>> {
    let is_plain = file
        .symlink_metadata()
        .is_ok_and(|found| found.is_file() && found.len() <= LARGEST);
    if is_plain {
        std::fs::read(file).ok()
    } else {
        None
    }
}

pub fn read_text(file: &Path) -> Option<String> {
    String::from_utf8(read(file)?).ok()
}

/// Whether a folder's `simple/` is an index of ours.
pub fn has_our_index(home: &Path) -> bool {
    read_text(&home.join("simple/index.html")).is_some_and(|page| simple::is_our_page(&page, None))
}

/// Whether a folder is one that `build` or `cut` wrote to.
pub fn is_output_folder(folder: &Path) -> bool {
    folder.join(FILE_NAME).is_file()
        && folder.join(SUMS_NAME).is_file()
        && Manifest::load(folder).is_ok()
}
