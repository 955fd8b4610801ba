//! The libraries of a prefix that are loaded, each after those that it needs.

use std::collections::{HashMap, HashSet};

use crate::base::tree::Tree;
use crate::base::tree::path::{self, Pattern};
use crate::format::binary::{self, Binary, Kind};
use crate::model::libraries;
use crate::model::staged::is_library_folder;
use crate::model::tag::Abi;

#[derive(Clone, Copy)]
struct Library<'a> {
    path: &'a str,
    binary: &'a Binary,
}

/// `load` is the recipe's choice. Without one, it is all that are directly in a library folder.
pub fn libraries(prefix: &Tree, load: Option<&[Pattern]>) -> Vec<String> {
    let loadable: Vec<Library> = binary::all(prefix)
        .map(|(path, binary)| Library { path, binary })
        .filter(Library::is_loadable)
        .collect();

    let mut chosen = match load {
        Some(patterns) => matching(&loadable, patterns),
        None => in_library_folders(&loadable),
    };
    // Of several copies, the one that is named by its soname is loaded.
    chosen.sort_by_key(|library| !library.is_named_by_soname());

    let mut order = LoadOrder::new(&loadable);
    for library in chosen {
        order.add(library);
    }

    order.paths
}

impl Library<'_> {
    fn is_loadable(&self) -> bool {
        let is_module = self.binary.python_module || Abi::of_module(self.path).is_some();

        self.binary.kind == Kind::Library
            && !is_module
            && !libraries::is_driver(path::name(self.path))
    }

    fn is_named_by_soname(&self) -> bool {
        self.binary.soname.as_deref().map(path::name) == Some(path::name(self.path))
    }
}

fn matching<'a>(libraries: &[Library<'a>], patterns: &[Pattern]) -> Vec<Library<'a>> {
    let matches = |name: &str| patterns.iter().any(|pattern| pattern.matches(name));

    let all = libraries.iter().copied();
    all.filter(|library| matches(library.path) || matches(path::name(library.path)))
        .collect()
}

/// Those in the prefix's own library folders. Where it has none, those in any folder named `lib`.
fn in_library_folders<'a>(libraries: &[Library<'a>]) -> Vec<Library<'a>> {
    let in_folders = |is_wanted: fn(&str) -> bool| -> Vec<Library> {
        let all = libraries.iter().copied();
        all.filter(|library| is_wanted(path::parent(library.path)))
            .collect()
    };

    let usual = in_folders(is_library_folder);
    if usual.is_empty() {
        in_folders(|folder| matches!(path::name(folder), "lib" | "lib64"))
    } else {
        usual
    }
}

struct LoadOrder<'a> {
    /// By file name in lower case, since Windows and macOS ignore case.
    by_name: HashMap<String, Library<'a>>,
    /// Copies of one library share its soname, and only one of them is loaded.
    seen_sonames: HashSet<&'a str>,
    paths: Vec<String>,
}

impl<'a> LoadOrder<'a> {
    fn new(loadable: &[Library<'a>]) -> Self {
        let mut by_name = HashMap::new();
        for &library in loadable {
            by_name.entry(lookup_name(library.path)).or_insert(library);
        }

        Self {
            by_name,
            seen_sonames: HashSet::new(),
            paths: Vec::new(),
        }
    }

    fn add(&mut self, library: Library<'a>) {
        let soname = library.binary.soname.as_deref().unwrap_or(library.path);
        if !self.seen_sonames.insert(soname) {
            return;
        }

        for needed in &library.binary.needed {
            if let Some(&dependency) = self.by_name.get(&lookup_name(needed)) {
                self.add(dependency);
            }
        }
        self.paths.push(library.path.into());
    }
}

fn lookup_name(library: &str) -> String {
    path::name(library).to_ascii_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn binary(soname: &str, needed: &[&str]) -> Binary {
        Binary {
            soname: Some(soname.into()),
            needed: needed.iter().map(ToString::to_string).collect(),
            ..Binary::default()
        }
    }

    #[test]
    fn a_library_follows_those_that_it_needs_and_is_loaded_once() {
        let top = binary("liba.so.1", &["libb.so", "libc.so.6"]);
        let below = binary("libb.so", &["liba.so.1"]);
        let all = [
            ("lib/liba.so.1", &top),
            ("lib/liba.so", &top),
            ("lib/libb.so", &below),
        ]
        .map(|(path, binary)| Library { path, binary });

        let mut order = LoadOrder::new(&all);
        for library in all {
            order.add(library);
        }

        assert_eq!(order.paths, ["lib/libb.so", "lib/liba.so.1"]);
    }
}
