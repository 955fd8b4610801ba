//! A wheel cannot hold links. A library is stored once, under its soname, and its other names become linker
//! scripts. Other names of an ELF program become scripts that run it. Any other link becomes a copy.

use std::collections::{BTreeMap, BTreeSet};

use super::{in_wheel, wheel_root};
use crate::base::error::Result;
use crate::base::tree::path::{self, Pattern};
use crate::base::tree::{File, SITE, Tree};
use crate::format::binary::{self, Kind};
use crate::format::extras::Extras;
use crate::model::platform::Os;
use crate::plan::Node;

/// Each file that links lead to, and all the names that they give it. A link to a folder names all that is in it.
fn aliases(own: &Tree, all: &Tree) -> Result<BTreeMap<String, Vec<String>>> {
    let mut found: BTreeMap<String, Vec<String>> = BTreeMap::new();
    own.each_alias(all, |alias, real| {
        found.entry(real.into()).or_default().push(alias.into());
        Ok(())
    })?;
    Ok(found)
}

/// The tree with a copy for every link.
pub fn copied(tree: &Tree) -> Result<Tree> {
    let mut flat: Tree = tree
        .iter()
        .filter(|(_, entry)| entry.file().is_some())
        .map(|(name, entry)| (name.clone(), entry.clone()))
        .collect();
    for (real, names) in aliases(tree, tree)? {
        flat.extend(names.into_iter().map(|name| (name, tree[&real].clone())));
    }
    Ok(flat)
}

/// The name that holds a library: its soname, in the folder with the most binaries, which likely search there.
fn home<'a>(
    real: &'a str,
    names: &'a [String],
    file: &File,
    crowd: &BTreeMap<&str, usize>,
) -> &'a str {
    let soname = binary::of(real, file).and_then(|binary| binary.name.as_deref());
    let named = names
        .iter()
        .map(String::as_str)
        .chain([real])
        .filter(|name| Some(path::name(name)) == soname);
    named
        .max_by_key(|name| {
            (
                crowd.get(path::parent(name)),
                path::parent(name) == path::parent(real),
            )
        })
        .unwrap_or(real)
}

fn crowd(tree: &Tree) -> BTreeMap<&str, usize> {
    let mut crowd = BTreeMap::new();
    binary::all(tree).for_each(|(name, _)| *crowd.entry(path::parent(name)).or_default() += 1);
    crowd
}

fn script(from: &str, to: &str) -> File {
    let way = path::relative(path::parent(from), to);
    File::of_bytes(if regex!(r"^[\w./+-]+$").is_match(&way) {
        format!("INPUT({way})\n")
    } else {
        format!("INPUT(\"{way}\")\n")
    })
}

/// Like a link, it gives the program the name that it was called by, and leaves `$ORIGIN` where it is.
fn forwarder(from: &str, to: &str) -> File {
    let way = crate::base::text::shell_word(&path::relative(path::parent(from), to));
    File {
        executable: true,
        ..File::of_bytes(format!(
            "#!/usr/bin/env bash\nexec -a \"$0\" \"$(dirname \"$0\")\"/{way} \"$@\"\n"
        ))
    }
}

pub fn flatten(
    node: &Node,
    root: &str,
    tree: &Tree,
    siblings: &[(&Node, &Tree)],
) -> Result<(Tree, Extras)> {
    let (mut flat, mut extras) = (tree.clone(), Extras::default());
    if tree.links().next().is_none() {
        return Ok((flat, extras));
    }
    flat.retain(|_, entry| entry.file().is_some());
    let leaves = tree
        .links()
        .any(|(name, _)| tree.follow(name).is_none_or(|real| !tree.has(&real)));
    let joined: Option<Tree> = leaves.then(|| {
        siblings
            .iter()
            .flat_map(|sibling| sibling.1.0.clone())
            .chain(tree.0.clone())
            .collect()
    });
    let (all, own_crowd, keep_real) = (
        joined.as_ref().unwrap_or(tree),
        crowd(tree),
        Pattern::all(&node.keys.keep_real)?,
    );
    let needed: BTreeSet<&str> = binary::all(tree)
        .flat_map(|(_, binary)| &binary.needed)
        .map(String::as_str)
        .collect();
    for (real, names) in aliases(tree, all)? {
        let Some(file) = all.file(&real) else {
            continue;
        };
        let library = binary::of(&real, file).filter(|binary| {
            binary
                .platforms
                .iter()
                .all(|platform| platform.os == Os::Linux)
        });
        // Without a soname, whoever links through a script would record the wrong name.
        let is_linkable = library.is_some_and(|binary| {
            binary.kind == Kind::StaticLibrary
                || (binary.is_elf_library() && binary.name.is_some() && !binary.python_module)
        });
        let (home, stored_at) = match siblings
            .iter()
            .find(|sibling| !tree.contains_key(&real) && sibling.1.contains_key(&real))
        {
            Some((other, theirs)) => {
                let their_names = aliases(theirs, theirs)?.remove(&real).unwrap_or_default();
                (
                    None,
                    in_wheel(
                        &wheel_root(other, theirs).unwrap_or_default(),
                        home(&real, &their_names, file, &crowd(theirs)),
                    ),
                )
            }
            None => {
                let home = if is_linkable {
                    home(&real, &names, file, &own_crowd)
                } else {
                    &real
                };
                (Some(home), in_wheel(root, home))
            }
        };
        for name in names.iter().chain(home.map(|_| &real)) {
            let is_loaded =
                needed.contains(path::name(name)) && path::name(name) != path::name(&stored_at);
            let is_kept = keep_real
                .iter()
                .any(|pattern| pattern.matches(name) || pattern.matches(path::name(name)));
            let is_real = !is_linkable || is_loaded || is_kept || home == Some(name);
            let is_forwarded = library.is_some_and(|binary| binary.kind == Kind::Program)
                && !is_kept
                && home != Some(name);
            let stand_in = if is_forwarded { forwarder } else { script };
            flat.put(
                name,
                if is_real && !is_forwarded {
                    file.clone()
                } else {
                    stand_in(&in_wheel(root, name), &stored_at)
                },
            );
            if home != Some(name) && path::below(name, SITE).is_none() {
                extras.stand_ins.insert(name.clone());
            }
        }
        extras.renamed.extend(
            home.filter(|home| *home != real)
                .map(|home| (home.to_string(), real.clone())),
        );
    }
    extras.links = tree
        .links()
        .filter(|(name, _)| path::below(name, SITE).is_none())
        .map(|(name, target)| (name.into(), target.into()))
        .collect();
    Ok((flat, extras))
}
