//! Which libraries to bundle, and where on this machine they are.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use crate::base::error::Result;
use crate::base::list::{distinct, list};
use crate::base::process;
use crate::base::tree::path::{self, Pattern};
use crate::base::tree::{Blob, File, Handling, Tree};
use crate::format::binary::loader::from_origin;
use crate::format::binary::{self, Binary};
use crate::model::libraries;
use crate::model::platform::Os;
use crate::plan::PackageSpec;
use crate::recipe::Recipe;

pub struct Supplies<'a> {
    /// The prefixes that the package was built against.
    pub built_with: Vec<Tree>,
    /// The prefixes of the siblings that it depends on, whose libraries need no copy.
    pub siblings: Vec<&'a Tree>,
}

/// A library that may have to be copied in.
struct Wanted {
    soname: String,
    reason: Reason,
}

enum Reason {
    /// The recipe gives its path.
    Path(File),
    /// The recipe gives its name.
    Name,
    /// A wildcard matches it, or a copied library needs it. It is passed over if the user's machine
    /// or a sibling supplies it.
    Implied,
}

/// The files to copy in, by soname.
pub fn libraries_to_copy(
    tree: &Tree,
    spec: &PackageSpec,
    recipe: &Recipe,
    supplies: &Supplies,
) -> Result<BTreeMap<String, File>> {
    let held = library_names([tree]);
    let held_by_siblings = library_names(supplies.siblings.iter().copied());
    let is_supplied = |soname: &str| {
        libraries::is_system(Os::Linux, soname)
            || libraries::is_driver(soname)
            || held_by_siblings.contains(soname)
            || spec
                .linking
                .external
                .iter()
                .any(|pattern| pattern.matches(soname))
    };

    let mut finder = Finder::new(tree, spec, supplies);
    let mut queue = wanted_by_recipe(tree, spec, recipe)?;
    let mut copies = BTreeMap::new();

    while let Some(Wanted { soname, reason }) = queue.pop_back() {
        match reason {
            Reason::Implied if is_supplied(&soname) => continue,
            _ if libraries::is_driver(&soname) => bail!(
                "{soname} is part of the GPU driver, which must match the user's machine";
                "list it under `external`"
            ),
            _ if copies.contains_key(&soname) || held.contains(soname.as_str()) => continue,
            _ => {}
        }

        let mut file = finder.find(&soname, reason)?;
        if let Some(binary) = binary::of(&soname, &file) {
            finder.rpath_folders.extend(rpath_folders(&file, binary));
            for needed in binary.needed.iter().rev() {
                queue.push_front(Wanted::implied(needed));
            }
        }

        file.handling = if libraries::is_toolkit(&soname) || !spec.linking.relocate {
            Handling::Frozen
        } else {
            Handling::Normal
        };
        copies.insert(soname, file);
    }

    Ok(copies)
}

impl Wanted {
    fn implied(soname: &str) -> Self {
        Self {
            soname: soname.into(),
            reason: Reason::Implied,
        }
    }
}

/// The items of `bundle`. The queue is taken from its back, where those with a path are.
fn wanted_by_recipe(tree: &Tree, spec: &PackageSpec, recipe: &Recipe) -> Result<VecDeque<Wanted>> {
    let needed = distinct(binary::all(tree).flat_map(|(_, binary)| &binary.needed));
    let mut by_name = Vec::new();
    let mut by_path = Vec::new();

    for written in &spec.linking.bundle {
        if written.contains('/') {
            by_path.push(wanted_by_path(written, recipe)?);
            continue;
        }

        let pattern = Pattern::new(written)?;
        if !pattern.is_glob() {
            by_name.push(Wanted {
                soname: written.clone(),
                reason: Reason::Name,
            });
            continue;
        }

        let matches: Vec<_> = needed.iter().filter(|name| pattern.matches(name)).collect();
        if matches.is_empty() {
            bail!(
                "`{written}` matches no library that the package needs";
                "it needs {}", list(&needed)
            );
        }
        by_name.extend(matches.into_iter().map(|name| Wanted::implied(name)));
    }

    Ok(by_name.into_iter().chain(by_path).collect())
}

fn wanted_by_path(written: &str, recipe: &Recipe) -> Result<Wanted> {
    let Some(file) = file_on_disk(&recipe.path(written)) else {
        bail!("{written} is not there"; "paths are relative to the recipe")
    };

    let soname = binary::of(written, &file).and_then(|binary| binary.soname.clone());
    Ok(Wanted {
        soname: soname.unwrap_or_else(|| path::name(written).into()),
        reason: Reason::Path(file),
    })
}

/// Looks where the build's linker did: in what it was built against, then on this machine.
struct Finder<'a> {
    spec: &'a PackageSpec,
    /// The libraries of the prefixes, by file name.
    built_with: HashMap<&'a str, Vec<&'a File>>,
    /// Those that the package's binaries and the copies so far name.
    rpath_folders: Vec<PathBuf>,
}

impl<'a> Finder<'a> {
    fn new(tree: &Tree, spec: &'a PackageSpec, supplies: &'a Supplies) -> Self {
        let mut built_with: HashMap<&str, Vec<&File>> = HashMap::new();
        for prefix in &supplies.built_with {
            for (name, _) in binary::libraries(prefix) {
                let files = built_with.entry(path::name(name)).or_default();
                files.extend(prefix.follow_to_file(name));
            }
        }

        let mut folders = Vec::new();
        for (name, file) in tree.files() {
            if let Some(binary) = binary::of(name, file) {
                folders.extend(rpath_folders(file, binary));
            }
        }

        Self {
            spec,
            built_with,
            rpath_folders: distinct(folders),
        }
    }

    fn find(&self, soname: &str, reason: Reason) -> Result<File> {
        let given = match reason {
            Reason::Path(file) => Some(file),
            _ => None,
        };
        let in_prefixes = self.built_with.get(soname).into_iter().flatten();
        let folders = self
            .rpath_folders
            .iter()
            .cloned()
            .chain(system_folders(self.spec));

        let mut candidates = given
            .into_iter()
            .chain(in_prefixes.map(|&file| file.clone()))
            .chain(folders.filter_map(|folder| file_on_disk(&folder.join(soname))));

        match candidates.find(|file| self.fits_target(soname, file)) {
            Some(file) => Ok(file),
            None => bail!(
                "there is no {soname} for {} to bundle", self.spec.target.name;
                "give its path under `bundle`, name its package in `build-depends`, \
                 or list it under `external`"
            ),
        }
    }

    fn fits_target(&self, soname: &str, file: &File) -> bool {
        let platform = self.spec.target.platform_or_host();

        binary::of(soname, file)
            .is_some_and(|binary| binary.is_elf_library() && binary.platforms.contains(&platform))
    }
}

fn library_names<'a>(trees: impl IntoIterator<Item = &'a Tree>) -> HashSet<&'a str> {
    let libraries = trees.into_iter().flat_map(binary::libraries);
    libraries.map(|(name, _)| path::name(name)).collect()
}

fn file_on_disk(path: &Path) -> Option<File> {
    if !path.is_file() {
        return None;
    }

    Some(File::executable(Blob::of_file(path).ok()?))
}

/// The folders of this machine that a binary's RPATH names, and the folder that it is in.
fn rpath_folders(file: &File, binary: &Binary) -> Vec<PathBuf> {
    let origin = file.blob.file_on_disk().and_then(|(path, _)| path.parent());
    let folder_of = |entry: &String| match from_origin(entry) {
        Some(relative) => Some(origin?.join(relative)),
        None => Some(PathBuf::from(entry)),
    };

    let folders = binary.rpath.iter().filter_map(folder_of);
    folders
        .chain(origin.map(PathBuf::from))
        .filter(|folder| folder.is_absolute())
        .collect()
}

/// The usual library folders of the target's sysroot, and those of its CUDA toolkit.
fn system_folders(spec: &PackageSpec) -> Vec<PathBuf> {
    let toolchain = &spec.builder.toolchain;
    let triplet = spec.target.platform_or_host().triplet();

    let sysroot = Path::new(toolchain.sysroot.as_deref().unwrap_or("/"));
    let cuda_home = toolchain
        .cuda_home
        .clone()
        .or_else(|| process::variable("CUDA_HOME"));
    let cuda_home = Path::new(cuda_home.as_deref().unwrap_or("/usr/local/cuda"));

    vec![
        sysroot.join(format!("usr/lib/{triplet}")),
        sysroot.join(format!("lib/{triplet}")),
        sysroot.join(format!("usr/{triplet}/lib")),
        sysroot.join("usr/local/lib"),
        sysroot.join("usr/lib64"),
        sysroot.join("lib64"),
        sysroot.join("usr/lib"),
        sysroot.join("lib"),
        cuda_home.join("lib64"),
        cuda_home.join("lib"),
    ]
}
