//! Knows a folder that `build` or `cut` wrote to.

use std::path::Path;

use crate::format::wheel::simple;
use crate::model::manifest::{self, Manifest};

/// The part of a folder's record that holds the packages that were built into it.
pub const PACKAGES: &str = "packages";

/// No index of ours is larger.
const LARGEST_INDEX: u64 = 256 << 20;

/// Reads a file that may be an index of ours. `None` for what cannot be one, such as a link.
pub fn read(file: &Path) -> Option<Vec<u8>> {
    let found = file.symlink_metadata().ok()?;
    if !found.is_file() || found.len() > LARGEST_INDEX {
        return None;
    }
    std::fs::read(file).ok()
}

pub fn read_text(file: &Path) -> Option<String> {
    String::from_utf8(read(file)?).ok()
}

/// Whether a folder's `simple/` is an index of ours.
pub fn has_our_index(folder: &Path) -> bool {
    let root_page = read_text(&folder.join("simple/index.html"));
    root_page.is_some_and(|page| simple::is_our_page(&page, None))
}

pub fn is_output_folder(folder: &Path) -> bool {
    folder.join(manifest::FILE_NAME).is_file()
        && folder.join(manifest::SUMS_NAME).is_file()
        && Manifest::load(folder).is_ok()
}
