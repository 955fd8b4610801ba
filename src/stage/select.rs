//! `move`, `files`, `exclude` and `from`.
//!
//! A pattern may use a file's name from before `move` or from after it.

use std::collections::BTreeMap;

use crate::base::error::{Problem, Result};
use crate::base::tree::Tree;
use crate::base::tree::path::Pattern;
use crate::model::moves::Moves;
use crate::model::staged::StagedPackage;
use crate::plan::patterns::{check_used, destinations};
use crate::plan::{PackageSpec, Unit};
use crate::relink::exports::Holders;

/// The old name of each file that has moved, by its new one.
pub type OldNames = BTreeMap<String, String>;

pub fn apply_moves(package: &mut StagedPackage, spec: &PackageSpec) -> Result<OldNames> {
    if spec.selection.moves.is_empty() {
        return Ok(OldNames::new());
    }

    let tree = &mut package.tree;
    let moves = destinations(tree, &spec.selection.moves, spec.at.near("move"))?;
    let old_names = tree
        .keys()
        .map(|old| (moves.apply(old), old.clone()))
        .filter(|(new, old)| new != old)
        .collect();

    for link in needless_links(tree, &moves) {
        tree.remove(&link);
    }
    *tree = tree
        .rename(|name| moves.apply(name))
        .map_err(spec.point_at("move"))?;
    package.origin.moves = moves;

    Ok(old_names)
}

/// `lib64 -> lib` is often there already as a link, which a move of the folder makes needless.
fn needless_links(tree: &Tree, moves: &Moves) -> Vec<String> {
    let lands_on_its_target = |link: &&str| {
        tree.follow(link)
            .is_some_and(|real| moves.apply(&real) == moves.apply(link))
    };

    let links = tree.links().map(|(name, _)| name);
    links
        .filter(lands_on_its_target)
        .map(String::from)
        .collect()
}

/// The part of a parent's tree that a split's `files` take.
pub fn split(parent: &Tree, old_names: &OldNames, spec: &PackageSpec) -> Result<Tree> {
    let files = &spec.selection.files;
    check_used(files, all_names(parent, old_names), spec.at.near("files"))?;

    let taken = parent
        .iter()
        .filter(|(name, _)| matches(files, name, old_names));
    Ok(taken
        .map(|(name, entry)| (name.clone(), entry.clone()))
        .collect())
}

/// Leaves in the tree only what the package keeps.
pub fn keep(tree: &mut Tree, old_names: &OldNames, unit: &Unit) -> Result<Holders> {
    let spec = &unit.spec;
    let exclude = &spec.selection.exclude[..];

    // A split's `files` have done their work on the parent's tree.
    let files = match spec.parent {
        Some(_) => &[],
        None => &spec.selection.files[..],
    };

    let names = all_names(tree, old_names);
    let unused = [
        check_used(files, names.clone(), spec.at.near("files")),
        check_used(exclude, names, spec.at.near("exclude")),
    ];
    Problem::all(unused.into_iter().filter_map(Result::err))?;

    let taken = taken_by_splits(tree, old_names, unit)?;
    tree.retain(|name, _| {
        let is_listed = files.is_empty() || matches(files, name, old_names);
        is_listed && !taken.contains_key(name) && !matches(exclude, name, old_names)
    });

    Ok(taken)
}

pub fn taken_by_splits(tree: &Tree, old_names: &OldNames, unit: &Unit) -> Result<Holders> {
    let mut taken = Holders::new();

    for split in &unit.edges.splits {
        let taker = &split.import_name;

        for name in tree
            .keys()
            .filter(|name| matches(&split.files, name, old_names))
        {
            if let Some(other) = taken.insert(name.clone(), taker.clone()) {
                bail!("both {other} and {taker} take {name}"; "narrow the `files` of one");
            }
        }
    }

    Ok(taken)
}

fn all_names<'a>(tree: &'a Tree, old: &'a OldNames) -> impl Iterator<Item = &'a str> + Clone {
    tree.keys().chain(old.values()).map(String::as_str)
}

fn matches(patterns: &[Pattern], name: &str, old_names: &OldNames) -> bool {
    patterns.iter().any(|pattern| {
        pattern.matches(name) || old_names.get(name).is_some_and(|old| pattern.matches(old))
    })
}
