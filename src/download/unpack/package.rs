//! Turns a package of either format into a part of the output folder.

use std::path::{Path, PathBuf};

use super::{conda, wheel};
use crate::base::context::Context;
use crate::base::error::{Result, Within};
use crate::base::owned::{Entries, Part, Wanted};
use crate::base::tree::{Tree, path};
use crate::model::format::Format;
use crate::model::name::{name_in, normal_name};
use crate::service::store::Fetched;

/// A package's files, ready to be renamed into place.
pub struct Unpacked {
    pub part: Part,
    /// The folders to put on `CMAKE_PREFIX_PATH`.
    pub cmake_roots: Vec<PathBuf>,
}

/// One version of a package takes the place of another, in either format.
pub fn part_name(prefix: &str, package: &str) -> String {
    format!("unpacked {}", path::join(prefix, &normal_name(package)))
}

/// Unpacks into the empty folder `scratch`. `prefix` is the prefix's path from `folder`.
pub fn unpack(
    cx: &Context,
    file: &Fetched,
    scratch: &Path,
    folder: &Path,
    prefix: &str,
) -> Result<Unpacked> {
    let prefix_folder = below(folder, prefix);
    let contents = match Format::of_file(&file.name) {
        Some(Format::Wheel) => wheel::unpack(file, scratch),
        Some(Format::Conda | Format::TarBz2) | None => {
            conda::unpack(cx, file, scratch, &prefix_folder)
        }
    };
    let contents = contents.within(&file.name)?;

    let mut entries = Entries::new();
    for (name, staged) in contents.files {
        entries.insert(path::join(prefix, &name), staged);
    }
    add_links(&mut entries, &contents.links, prefix).within(&file.name)?;

    let cmake_roots = contents.cmake_roots.iter();
    Ok(Unpacked {
        part: Part::replacing(part_name(prefix, &name_in(&file.spec)), entries),
        cmake_roots: cmake_roots
            .map(|root| below(&prefix_folder, root))
            .collect(),
    })
}

fn add_links(entries: &mut Entries, links: &Tree, prefix: &str) -> Result<()> {
    for (name, target) in links.links() {
        let Some(destination) = links.follow(name) else {
            bail!("the link {name} -> {target} leaves the package")
        };

        let link = match entries.get(&path::join(prefix, &destination)) {
            // Making a symlink on Windows takes a privilege that most users lack.
            Some(Wanted::Staged(original, sha256)) if cfg!(windows) => {
                Wanted::HardLink(original.clone(), *sha256)
            }
            _ => Wanted::Symlink(target.into()),
        };
        entries.insert(path::join(prefix, name), link);
    }
    Ok(())
}

/// Joining the empty path would add a slash to what we print.
fn below(folder: &Path, inside: &str) -> PathBuf {
    if inside.is_empty() {
        folder.to_path_buf()
    } else {
        folder.join(inside)
    }
}
