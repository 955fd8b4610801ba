//! Gives an ELF file a relative RPATH or RUNPATH that reaches the libraries that it needs.

use std::sync::Arc;

use super::relinker::{BinaryFile, Install, Relinker};
use super::tools::patchelf;
use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::list::distinct;
use crate::base::tree::{Blob, path};
use crate::format::binary::Binary;
use crate::format::binary::loader::{FoundLibrary, from_origin, origin_entry};

pub struct Elf;

/// The arguments of one run of patchelf.
type Run = Vec<String>;

impl Relinker for Elf {
    fn handles(&self, binary: &Binary) -> bool {
        binary.dynamic.is_some()
    }

    fn relink(&self, cx: &Context, file: &BinaryFile, install: &Install) -> Result<Arc<Blob>> {
        let mut blob = Arc::clone(file.blob);
        let mut runs = renames_of_needed_paths(file, install);

        let rpath = wanted_rpath(file, install).join(":");
        if let Some(dynamic) = &file.binary.dynamic
            && rpath != file.binary.rpath.join(":")
        {
            // An RPATH that fits in the place of the old one needs no copy of the file.
            match dynamic.set_rpath(&rpath) {
                Some(edits) => blob = blob.edited(edits),
                None if rpath.is_empty() => runs.extend(remove_rpath()),
                None if dynamic.inherited => {
                    runs.push(run(["--force-rpath", "--set-rpath", &rpath]))
                }
                None => runs.push(run(["--set-rpath", &rpath])),
            }
        }

        if runs.is_empty() {
            return Ok(blob);
        }
        patchelf(cx, &blob, &runs)
    }
}

fn run<const N: usize>(arguments: [&str; N]) -> Run {
    arguments.map(String::from).into()
}

/// Setting it first makes patchelf overwrite the old text, which removing alone would keep.
fn remove_rpath() -> [Run; 2] {
    [run(["--set-rpath", ""]), run(["--remove-rpath"])]
}

/// A library that was linked by its path, for want of a soname, is needed by that path.
fn renames_of_needed_paths(file: &BinaryFile, install: &Install) -> Vec<Run> {
    let is_fixed_path = |needed: &&String| needed.contains('/') && from_origin(needed).is_none();
    let is_installed = |needed: &&String| nearest(file, install, needed).is_some();

    let needed = file.binary.needed.iter();
    needed
        .filter(is_fixed_path)
        .filter(is_installed)
        .map(|needed| run(["--replace-needed", needed, path::name(needed)]))
        .collect()
}

fn nearest<'a>(file: &BinaryFile, install: &Install<'a>, needed: &str) -> Option<FoundLibrary<'a>> {
    install.providers.nearest(file.name, file.binary, needed)
}

fn wanted_rpath(file: &BinaryFile, install: &Install) -> Vec<String> {
    let old_entries = file.binary.rpath.iter();
    let mut rpath = distinct(old_entries.filter_map(|entry| keep_entry(entry, file.name, install)));
    let mut for_merged_prefix = Vec::new();

    for needed in &file.binary.needed {
        let Some(found) = nearest(file, install, needed) else {
            continue;
        };
        let library = path::name(needed);

        if !install.providers.reaches(file.name, &rpath, library) {
            let entry = origin_entry(file.name, path::parent(found.path));
            rpath.retain(|known| *known != entry);
            rpath.push(entry);

            // A linker script of the same name in an earlier folder would stop the loader.
            if !install.providers.reaches(file.name, &rpath, library) {
                rpath.rotate_right(1);
            }
        }

        for_merged_prefix.extend(entry_in_merged_prefix(file.name, found, install));
    }

    let folder_of = |entry: &String| path::resolve(path::parent(file.name), from_origin(entry)?);
    for_merged_prefix.retain(|entry| {
        rpath
            .iter()
            .all(|known| folder_of(known) != folder_of(entry))
    });

    distinct(rpath.into_iter().chain(for_merged_prefix))
}

/// What becomes of an entry of the old RPATH. `None` for a leftover of the build.
fn keep_entry(entry: &str, binary: &str, install: &Install) -> Option<String> {
    // A relative entry may name a folder of a package that we cannot see, so it stays unless it
    // leaves the install.
    if let Some(relative) = from_origin(entry) {
        path::resolve(path::parent(binary), relative)?;
        return Some(entry.into());
    }

    let folder = (install.place_of)(entry)?;
    let own_tree = &install.providers.packages[0].tree;

    own_tree
        .is_folder(&folder)
        .then(|| origin_entry(binary, &folder))
}

/// `download --unpack` merges our wheels into one prefix, where the way to a sibling is another.
fn entry_in_merged_prefix(
    binary: &str,
    library: FoundLibrary,
    install: &Install,
) -> Option<String> {
    let own = install.providers.packages[0];
    if std::ptr::eq(own, library.package) {
        return None;
    }

    let binary = path::below(binary, own.root.as_ref()?)?;
    let library = path::below(library.path, library.package.root.as_ref()?)?;

    Some(origin_entry(binary, path::parent(library)))
}
