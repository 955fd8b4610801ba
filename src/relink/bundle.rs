//! `bundle`: copies libraries in, with what they need, under names that no other package has.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::tools::patchelf;
use crate::base::context::Context;
use crate::base::error::{Result, Within};
use crate::base::list::list;
use crate::base::tree::path::{self, Pattern};
use crate::base::tree::{Blob, File, Handling, Tree};
use crate::format::binary::loader::from_origin;
use crate::format::binary::{self, Binary};
use crate::model::libraries;
use crate::model::platform::Os;
use crate::plan::Node;
use crate::recipe::Recipe;

pub struct Supplies<'a> {
    /// Prefixes of what the package was built against.
    pub built_with: Vec<Tree>,
    /// Prefixes of the siblings that it depends on, whose libraries need no copy.
    pub siblings: Vec<&'a Tree>,
}

fn system_folders(node: &Node) -> Vec<PathBuf> {
    let (toolchain, triplet) = (
        &node.builder.toolchain,
        node.target.platform_or_host().triplet(),
    );
    let usual = [
        format!("usr/lib/{triplet}"),
        format!("lib/{triplet}"),
        format!("usr/{triplet}/lib"),
    ]
    .into_iter()
    .chain(["usr/local/lib", "usr/lib64", "lib64", "usr/lib", "lib"].map(String::from));
    let cuda = toolchain
        .cuda_home
        .clone()
        .or(crate::base::process::variable("CUDA_HOME"))
        .unwrap_or("/usr/local/cuda".into());
    let root = PathBuf::from(toolchain.sysroot.as_deref().unwrap_or("/"));
    usual
        .map(|folder| root.join(folder))
        .chain(["lib64", "lib"].map(|folder| PathBuf::from(&cuda).join(folder)))
        .collect()
}

fn of_disk(path: &std::path::Path) -> Option<File> {
    Blob::of_file(path)
        .ok()
        .filter(|_| path.is_file())
        .map(|blob| File::new(blob, true))
}

/// The folders of this machine that a binary's own search path names.
fn searched(file: &File, binary: &Binary) -> Vec<PathBuf> {
    let beside = file.blob.whole_file().and_then(|(path, _)| path.parent());
    let folder = |entry: &String| {
        from_origin(entry).map_or(Some(entry.into()), |rest| Some(beside?.join(rest)))
    };
    binary
        .search
        .iter()
        .filter_map(folder)
        .chain(beside.map(PathBuf::from))
        .filter(|folder| folder.is_absolute())
        .collect()
}

pub fn bundle(
    cx: &Context,
    tree: &mut Tree,
    node: &Node,
    recipe: &Recipe,
    supplies: &Supplies,
) -> Result<()> {
    if node.target.os() != Some(Os::Linux) {
        bail!("`bundle` works on Linux libraries alone"; "add the library as another `source`, for this target");
    }
    let external = Pattern::all(&node.keys.external)?;
    let is_held =
        |tree: &Tree, name: &str| binary::libraries(tree).any(|(held, _)| path::name(held) == name);
    let mut folders: Vec<PathBuf> = tree
        .files()
        .filter_map(|(name, file)| Some(searched(file, binary::of(name, file)?)))
        .flatten()
        .collect();
    let needed: Vec<String> = binary::all(tree)
        .flat_map(|(_, binary)| binary.needed.clone())
        .collect();
    let mut open: Vec<(String, Option<File>, bool)> = Vec::new();
    for written in &node.keys.bundle {
        if written.contains('/') {
            let file = of_disk(&recipe.path(written)).ok_or_else(|| {
                problem!("{written} is not there").help("paths are relative to the recipe")
            })?;
            let soname = binary::of(written, &file).and_then(|binary| binary.name.clone());
            open.push((
                soname.unwrap_or(path::name(written).into()),
                Some(file),
                true,
            ));
        } else {
            let pattern = Pattern::new(written)?;
            let names = if pattern.is_glob() {
                needed
                    .iter()
                    .filter(|name| pattern.matches(name))
                    .cloned()
                    .collect()
            } else {
                vec![written.clone()]
            };
            if names.is_empty() {
                bail!("`{written}` matches no library that the package needs";
                    "it needs {}", list(crate::base::list::distinct(&needed)));
            }
            // A wildcard passes over what the machine or a sibling supplies.
            open.extend(
                names
                    .into_iter()
                    .map(|name| (name, None, !pattern.is_glob())),
            );
        }
    }
    let mut copies: BTreeMap<String, File> = BTreeMap::new();
    open.sort_by_key(|item| item.1.is_some());
    while let Some((name, given, is_named)) = open.pop() {
        if libraries::is_driver(&name) && is_named {
            bail!("{name} is part of the GPU driver, which must match the user's machine"; "list it under `external`");
        }
        let is_supplied = libraries::is_system(Os::Linux, &name)
            || libraries::is_driver(&name)
            || external.iter().any(|pattern| pattern.matches(&name))
            || supplies
                .siblings
                .iter()
                .any(|sibling| is_held(sibling, &name));
        if copies.contains_key(&name) || is_held(tree, &name) || (is_supplied && !is_named) {
            continue;
        }
        let in_trees = supplies.built_with.iter().filter_map(|tree| {
            binary::libraries(tree)
                .find(|(held, _)| path::name(held) == name)
                .and_then(|(held, _)| tree.reach(held).cloned())
        });
        let on_disk = folders
            .iter()
            .cloned()
            .chain(system_folders(node))
            .filter_map(|folder| of_disk(&folder.join(&name)));
        let fits = |file: &File| {
            binary::of(&name, file).is_some_and(|binary| {
                binary.is_elf_library()
                    && binary.platforms.contains(&node.target.platform_or_host())
            })
        };
        let Some(file) = given.into_iter().chain(in_trees).chain(on_disk).find(fits) else {
            bail!("there is no {name} for {} to bundle", node.target.name;
                "give its path under `bundle`, name its package in `build-depends`, or list it under `external`")
        };
        if let Some(binary) = binary::of(&name, &file) {
            folders.extend(searched(&file, binary));
            open.splice(
                ..0,
                binary
                    .needed
                    .iter()
                    .map(|needed| (needed.clone(), None, false)),
            );
        }
        let handling = if libraries::is_toolkit(&name) || !node.relocates() {
            Handling::Frozen
        } else {
            Handling::Normal
        };
        copies.insert(name, File { handling, ..file });
    }
    place(cx, tree, node, copies)
}

fn place(cx: &Context, tree: &mut Tree, node: &Node, copies: BTreeMap<String, File>) -> Result<()> {
    let users = |name: &String| -> Vec<Handling> {
        let files = tree
            .files()
            .chain(copies.iter().map(|(name, file)| (name.as_str(), file)));
        files
            .filter(|(path, file)| {
                binary::of(path, file).is_some_and(|binary| binary.needed.contains(name))
            })
            .map(|(_, file)| file.handling)
            .collect()
    };
    let mut names = BTreeMap::new();
    for (name, file) in &copies {
        // The name stays where a file that needs it cannot be edited, or where only `dlopen` can be asking for it.
        let users = users(name);
        if file.handling == Handling::Normal
            && !users.is_empty()
            && !users.contains(&Handling::Frozen)
        {
            let (stem, rest) = name.split_at(name.find(".so").unwrap_or(name.len()));
            names.insert(
                name.clone(),
                format!("{stem}-{}{rest}", file.blob.sha256()?.short(8)),
            );
        }
    }
    let folder = if node.relocates() {
        format!("lib/{}.libs", node.conda_name())
    } else {
        "lib".into()
    };
    for (name, file) in copies {
        tree.put(path::join(&folder, names.get(&name).unwrap_or(&name)), file);
    }
    let edits = crate::base::parallel::map(
        cx.threads,
        tree.files()
            .filter(|(name, file)| binary::of(name, file).is_some()),
        |(name, file)| {
            let needed = binary::of(name, file)
                .into_iter()
                .flat_map(|binary| &binary.needed);
            let replace: Vec<String> = needed
                .filter_map(|old| {
                    Some([
                        "--replace-needed".into(),
                        old.clone(),
                        names.get(old)?.clone(),
                    ])
                })
                .flatten()
                .collect();
            let soname = names
                .values()
                .filter(|new| path::join(&folder, new) == name)
                .map(|new| vec!["--set-soname".into(), new.clone()]);
            let runs: Vec<Vec<String>> = soname
                .chain([replace])
                .filter(|run| !run.is_empty())
                .collect();
            (!runs.is_empty())
                .then(|| {
                    Ok((
                        name.to_string(),
                        patchelf(cx, &file.blob, &runs).within(name)?,
                    ))
                })
                .transpose()
        },
    )?;
    edits
        .into_iter()
        .flatten()
        .for_each(|(name, blob)| tree.replace(&name, blob));
    Ok(())
}
