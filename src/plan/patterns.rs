//! A recipe's patterns and renames, applied to a tree.

use crate::model::moves::Moves;
use std::collections::BTreeMap;

use crate::base::error::{Problem, Result};
use crate::base::list::{distinct, some_of, suggest};
use crate::base::tree::Tree;
use crate::base::tree::path::{self, Pattern};
use crate::recipe;

/// A pattern that matches nothing is a mistake, and would quietly give a wrong package.
pub fn check_used<'a>(
    patterns: &[Pattern],
    names: impl Iterator<Item = &'a str> + Clone,
    at: &recipe::Node,
) -> Result<()> {
    let unused = patterns
        .iter()
        .enumerate()
        .filter(|(_, pattern)| !names.clone().any(|name| pattern.matches(name)));
    Problem::all(unused.map(|(index, pattern)| {
        let is_deeper = |name: &&str| name.match_indices('/').any(|(slash, _)| pattern.matches(&name[slash + 1..]));
        let help = match (names.clone().find(is_deeper), suggest(&pattern.written, names.clone().take(20_000))) {
            (Some(name), _) => format!(
                "patterns start at the prefix's root, and `*` stays within a folder; `**/{}` would match {name}",
                pattern.written
            ),
            (None, close) if close.starts_with("did") => close,
            _ => format!(
                "the prefix holds {}",
                some_of(distinct(names.clone().filter_map(|name| name.split('/').next()).take(20_000)), 12)
            ),
        };
        problem!("`{}` matches no file", pattern.written)
            .help(help)
            .at(at.get(&pattern.written).unwrap_or(at.nth(index)).place())
    }))
}

/// Where these rules send each file or folder that they match.
pub fn destinations(
    tree: &Tree,
    rules: &BTreeMap<String, String>,
    at: &recipe::Node,
) -> Result<Moves> {
    let patterns = Pattern::all(&rules.keys().cloned().collect::<Vec<_>>())?;
    check_used(&patterns, tree.keys().map(String::as_str), at)?;
    let mut moves = BTreeMap::new();
    for (pattern, written) in patterns.iter().zip(rules.values()) {
        let to = path::inside(written)?;
        for matched in tree.keys().filter_map(|name| pattern.find(name)) {
            let goes_inside = pattern.is_glob()
                || (tree.contains_key(matched) && (written.ends_with('/') || to.is_empty()));
            moves.insert(
                matched.to_string(),
                if goes_inside {
                    path::join(&to, path::name(matched))
                } else {
                    to.clone()
                },
            );
        }
    }
    Ok(Moves(moves))
}
