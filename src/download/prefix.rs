//! Merges downloaded packages into one prefix that CMake can use.

use std::path::PathBuf;

use super::earlier::adopt_unpacked;
use super::select::{Group, Purpose};
use super::unpack::unpack;
use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::list::distinct;
use crate::base::owned::OwnedFolder;

/// Returns the folders to put on `CMAKE_PREFIX_PATH`.
pub fn unpack_all(
    cx: &Context,
    groups: &[Group],
    folder: &mut OwnedFolder,
) -> Result<Vec<PathBuf>> {
    let scratch = folder.scratch()?;
    let mut parts = Vec::new();
    let mut cmake_roots = Vec::new();

    for group in groups {
        let prefix = group.purpose.prefix();
        adopt_unpacked(folder, prefix);

        for file in &group.files {
            let aside = scratch.join(parts.len().to_string());
            fs_err::create_dir(&aside)?;

            let unpacked = unpack(cx, file, &aside, folder.root(), prefix)?;
            parts.push(unpacked.part);
            if group.purpose == Purpose::Target {
                cmake_roots.extend(unpacked.cmake_roots);
            }
        }
    }

    folder.update(&parts)?;
    Ok(distinct(cmake_roots))
}
