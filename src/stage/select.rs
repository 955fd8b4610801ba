//! `move`, `files`, `exclude` and `from`. A pattern may use a file's name from before or after `move`.

use std::collections::BTreeMap;

use crate::base::error::{Problem, Result};
use crate::base::tree::Tree;
use crate::base::tree::path::Pattern;
use crate::model::staged::StagedPackage;
use crate::plan::Node;
use crate::plan::patterns::{check_used, destinations};

/// The old name of each file that has moved, by its new one.
pub type OldNames = BTreeMap<String, String>;

pub fn apply_moves(staged: &mut StagedPackage, node: &Node) -> Result<OldNames> {
    if node.keys.r#move.is_empty() {
        return Ok(OldNames::new());
    }
    let own = destinations(&staged.tree, &node.keys.r#move, node.at.near("move"))?;
    let old = staged
        .tree
        .keys()
        .map(|name| (own.apply(name), name.clone()))
        .filter(|(new, old)| new != old)
        .collect();
    // `lib64 -> lib` is often there already, as a link, which the move makes needless.
    let needless: Vec<String> = staged
        .tree
        .links()
        .map(|link| link.0)
        .filter(|name| {
            staged
                .tree
                .follow(name)
                .is_some_and(|real| own.apply(&real) == own.apply(name))
        })
        .map(String::from)
        .collect();
    for name in needless {
        staged.tree.remove(&name);
    }
    staged.tree = staged
        .tree
        .rename(|name| own.apply(name))
        .map_err(|problem| problem.near(node.at.near("move").place()))?;
    staged.origin.moves = own;
    Ok(old)
}

fn matcher<'a>(patterns: &'a [Pattern], old: &'a OldNames) -> impl Fn(&str) -> bool + 'a {
    move |name| {
        patterns.iter().any(|pattern| {
            pattern.matches(name) || old.get(name).is_some_and(|old| pattern.matches(old))
        })
    }
}

/// The part of a parent's tree that a split's patterns take.
pub fn split(parent: &Tree, old: &OldNames, node: &Node) -> Result<Tree> {
    let patterns = Pattern::all(&node.keys.files)?;
    check_used(
        &patterns,
        parent.keys().chain(old.values()).map(String::as_str),
        node.at.near("files"),
    )?;
    let takes = matcher(&patterns, old);
    Ok(parent
        .iter()
        .filter(|(name, _)| takes(name))
        .map(|(name, entry)| (name.clone(), entry.clone()))
        .collect())
}

/// Leaves what the package keeps. Returns the split that took each of the other files.
pub fn keep(tree: &mut Tree, old: &OldNames, node: &Node) -> Result<BTreeMap<String, String>> {
    let files = Pattern::all(if node.from.is_some() {
        &[]
    } else {
        &node.keys.files
    })?;
    let exclude = Pattern::all(&node.keys.exclude)?;
    let names = tree.keys().chain(old.values()).map(String::as_str);
    Problem::all(
        [(&files, "files"), (&exclude, "exclude")]
            .into_iter()
            .filter_map(|(patterns, key)| {
                check_used(patterns, names.clone(), node.at.near(key)).err()
            }),
    )?;
    let mut taken = BTreeMap::new();
    for (split, patterns) in &node.splits {
        let patterns = Pattern::all(patterns)?;
        let takes = matcher(&patterns, old);
        for name in tree.keys().filter(|name| takes(name)) {
            if let Some(other) = taken.insert(name.clone(), split.clone()) {
                bail!("both {other} and {split} take {name}"; "narrow the `files` of one");
            }
        }
    }
    let (is_listed, is_excluded) = (matcher(&files, old), matcher(&exclude, old));
    tree.retain(|name, _| {
        !taken.contains_key(name) && (files.is_empty() || is_listed(name)) && !is_excluded(name)
    });
    Ok(taken)
}
