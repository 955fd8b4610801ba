//! Shapes what sources and builds give into the prefix that a package holds.

pub mod cuda;
pub mod licenses;
pub mod python;
pub mod select;
pub mod source;

use std::collections::BTreeSet;

use crate::base::error::Result;
use crate::base::tree::path::{self, Pattern};
use crate::base::tree::{Entry, Handling, Tree};
use crate::format::binary::{self, Kind};
use crate::model::libraries;
use crate::model::staged::is_library_folder;
use crate::plan::Node;

/// Marks the files that are only data, and those whose bytes must stay as they are.
pub fn mark(tree: &mut Tree, node: &Node) -> Result<()> {
    let foreign = Pattern::all(&node.keys.foreign)?;
    crate::plan::patterns::check_used(
        &foreign,
        tree.keys().map(String::as_str),
        node.at.near("foreign"),
    )?;
    let all_frozen = !node.relocates() || node.is_toolkit();
    for (name, entry) in tree.iter_mut() {
        let Entry::File(file) = entry else { continue };
        if foreign.iter().any(|pattern| pattern.matches(name)) {
            file.handling = Handling::Opaque;
        } else if all_frozen
            || (!binary::is_source_text(name) && libraries::is_toolkit(path::name(name)))
        {
            file.handling = Handling::Frozen;
        }
    }
    Ok(())
}

/// Does what `make install` and ldconfig would: programs can be run, and a library is found by its soname.
pub fn complete(tree: &mut Tree) {
    let (mut programs, mut links) = (BTreeSet::new(), Vec::new());
    for (name, binary) in binary::all(tree) {
        programs.extend((binary.kind == Kind::Program).then(|| name.to_string()));
        let soname = binary.name.as_deref().filter(|soname| {
            binary.is_elf_library() && !soname.contains('/') && !libraries::is_driver(soname)
        });
        if let Some(soname) = soname.filter(|_| is_library_folder(path::parent(name))) {
            links.push((
                path::join(path::parent(name), soname),
                Entry::Link(path::name(name).into()),
            ));
        }
    }
    for (name, entry) in tree.iter_mut() {
        if let Entry::File(file) = entry {
            file.executable |= programs.contains(name);
        }
    }
    for (name, link) in links {
        tree.entry(name).or_insert(link);
    }
}
