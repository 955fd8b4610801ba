//! A recipe's patterns and renames, applied to a tree.

use std::collections::BTreeMap;

use crate::base::error::{Problem, Result};
use crate::base::list::{closest, distinct, some_of};
use crate::base::tree::Tree;
use crate::base::tree::path::{self, Pattern};
use crate::model::moves::Moves;
use crate::recipe::Node;

/// Help for a pattern is drawn from no more names than this, so that an error comes quickly.
const MOST_NAMES_FOR_HELP: usize = 20_000;

/// A pattern that matches nothing is a mistake, and would quietly give a wrong package.
pub fn check_used<'a>(
    patterns: &[Pattern],
    names: impl Iterator<Item = &'a str> + Clone,
    at: &Node,
) -> Result<()> {
    let mut problems = Vec::new();

    for (position, pattern) in patterns.iter().enumerate() {
        if names.clone().any(|name| pattern.matches(name)) {
            continue;
        }

        // The patterns are the keys of a table, or the items of a list.
        let written_at = at.get(&pattern.written).unwrap_or(at.nth(position));
        problems.push(
            problem!("`{}` matches no file", pattern.written)
                .help(help_for_unused(pattern, names.clone()))
                .at(written_at.place()),
        );
    }

    Problem::all(problems)
}

fn help_for_unused<'a>(pattern: &Pattern, names: impl Iterator<Item = &'a str> + Clone) -> String {
    let matches_deeper = |name: &&str| {
        name.match_indices('/')
            .any(|(slash, _)| pattern.matches(&name[slash + 1..]))
    };
    if let Some(name) = names.clone().find(matches_deeper) {
        return format!(
            "patterns start at the prefix's root, and `*` stays within a folder; \
             `**/{}` would match {name}",
            pattern.written
        );
    }

    let names = names.take(MOST_NAMES_FOR_HELP);
    if let Some(close) = closest(&pattern.written, names.clone()) {
        return format!("did you mean `{close}`?");
    }

    let top_level = distinct(names.filter_map(|name| name.split('/').next()));
    format!("the prefix holds {}", some_of(top_level, 12))
}

/// Where these rules send each file or folder that they match.
pub fn destinations(tree: &Tree, rules: &BTreeMap<String, String>, at: &Node) -> Result<Moves> {
    let patterns = rules.keys().map(|written| Pattern::new(written));
    let patterns = patterns.collect::<Result<Vec<_>>>()?;
    check_used(&patterns, tree.keys().map(String::as_str), at)?;

    let mut moves = BTreeMap::new();
    for (pattern, written) in patterns.iter().zip(rules.values()) {
        let destination = path::inside(written)?;
        let names_a_folder = written.ends_with('/') || destination.is_empty();

        for matched in tree.keys().filter_map(|name| pattern.find(name)) {
            let is_file = tree.contains_key(matched);
            let new = if pattern.is_glob() || (is_file && names_a_folder) {
                path::join(&destination, path::name(matched))
            } else {
                destination.clone()
            };
            moves.insert(matched.to_string(), new);
        }
    }

    Ok(Moves(moves))
}
