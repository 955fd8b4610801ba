//! Where a package's bytes are.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::base::tree::{Tree, path};
use crate::format::binary::{self, Binary, Kind};

/// Names and their bytes, the largest first.
pub type Sizes = Vec<(String, u64)>;

pub fn largest_files(tree: &Tree, count: usize) -> Sizes {
    let mut sizes = ranked(tree.files().map(|(name, file)| (name, file.blob.size)));
    sizes.truncate(count);

    sizes
}

pub fn by_kind(tree: &Tree) -> Sizes {
    let mut totals: BTreeMap<&str, u64> = BTreeMap::new();

    for (name, file) in tree.files() {
        let binary = binary::of(name, file);
        let gpu_bytes = binary.map_or(0, gpu_bytes);

        *totals.entry("GPU code").or_default() += gpu_bytes;
        *totals.entry(kind_of(name, binary)).or_default() +=
            file.blob.size.saturating_sub(gpu_bytes);
    }

    ranked(totals)
}

fn gpu_bytes(binary: &Binary) -> u64 {
    let entries = binary.gpu.iter().flat_map(|container| &container.entries);
    entries.map(|entry| entry.size).sum()
}

fn kind_of(name: &str, binary: Option<&Binary>) -> &'static str {
    let is_header = || path::ancestors(name).any(|folder| path::name(folder) == "include");

    match binary.map(|binary| binary.kind) {
        Some(Kind::Library) => "shared libraries",
        Some(Kind::Program) => "programs",
        Some(Kind::StaticLibrary | Kind::Object) => "static libraries and objects",
        None if is_header() => "headers",
        None => "other files",
    }
}

fn ranked<'a>(sizes: impl IntoIterator<Item = (&'a str, u64)>) -> Sizes {
    let mut sizes: Sizes = sizes
        .into_iter()
        .filter(|(_, size)| *size > 0)
        .map(|(name, size)| (name.into(), size))
        .collect();
    sizes.sort_by_key(|(_, size)| Reverse(*size));

    sizes
}
