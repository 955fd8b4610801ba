//! Where the loader would find a library, among packages that are installed together.

use std::collections::HashMap;

use super::{Binary, Kind};
use crate::base::tree::{Tree, path};
use crate::model::platform::Os;

/// An installed package. The paths of all trees start at the same folder.
#[derive(Clone)]
pub struct Installed {
    pub name: String,
    pub tree: Tree,
    /// The folder that holds its prefix, where it is one of ours.
    pub root: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Found<'a> {
    pub package: &'a Installed,
    pub path: &'a str,
}

pub struct LibraryProviders<'a> {
    pub packages: Vec<&'a Installed>,
    by_name: HashMap<String, Vec<Found<'a>>>,
}

/// What follows `$ORIGIN`, or its like on macOS, in an entry of a search path.
pub fn from_origin(entry: &str) -> Option<&str> {
    let start =
        regex!(r"^(\$ORIGIN|\$\{ORIGIN\}|@loader_path|@executable_path)(/|$)").find(entry)?;
    Some(&entry[start.end()..])
}

/// An entry of a search path that leads from a binary to a folder.
pub fn origin_entry(binary: &str, folder: &str) -> String {
    path::join("$ORIGIN", &path::relative(path::parent(binary), folder))
}

impl<'a> LibraryProviders<'a> {
    /// The first package is the one whose binaries are looked at.
    pub fn new(packages: impl IntoIterator<Item = &'a Installed>) -> Self {
        let packages: Vec<&Installed> = packages.into_iter().collect();
        let mut by_name: HashMap<String, Vec<Found>> = HashMap::new();
        for &package in &packages {
            // A stub is only for linking against.
            for (name, _) in
                super::libraries(&package.tree).filter(|(name, _)| !super::is_in_stubs(name))
            {
                by_name
                    .entry(path::name(name).to_lowercase())
                    .or_default()
                    .push(Found {
                        package,
                        path: name,
                    });
            }
        }
        Self { packages, by_name }
    }

    /// The library of this name that is nearest to a binary: in its own package if that has one.
    pub fn nearest(&self, from: &str, binary: &Binary, needed: &str) -> Option<Found<'a>> {
        let ignores_case = binary
            .platforms
            .iter()
            .any(|platform| platform.os != Os::Linux);
        let named = self
            .by_name
            .get(&path::name(needed).to_lowercase())?
            .iter()
            .filter(|found| ignores_case || path::name(found.path) == path::name(needed));
        let distance = |found: &Found| {
            path::relative(path::parent(from), found.path)
                .matches('/')
                .count()
        };
        named
            .min_by_key(|found| {
                (
                    !std::ptr::eq(found.package, self.packages[0]),
                    distance(found),
                )
            })
            .copied()
    }

    /// Whether a search path leads to the library. The first file of that name decides, as it does for the loader.
    pub fn reaches(&self, from: &str, search: &[String], needed: &str) -> bool {
        let folders = search
            .iter()
            .filter_map(|entry| path::resolve(path::parent(from), from_origin(entry)?));
        let direct = from_origin(needed).and_then(|rest| path::resolve(path::parent(from), rest));
        let mut paths = direct
            .into_iter()
            .chain(folders.map(|folder| path::join(&folder, needed.trim_start_matches("@rpath/"))));
        let first = paths.find_map(|path| {
            self.packages
                .iter()
                .find_map(|package| package.tree.reach(&path))
        });
        first
            .and_then(|file| super::of(needed, file))
            .is_some_and(|found| found.kind == Kind::Library)
    }
}
