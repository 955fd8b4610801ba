//! Lists: without repeats, and as words of a message.

use std::fmt;
use std::hash::Hash;

use itertools::Itertools;

/// A known word that is more like the written one than this is probably what was meant.
const LIKELY_MEANT: f64 = 0.8;
const MOST_CHOICES: usize = 40;

/// The first of each set of equal items, in order.
pub fn distinct<T: Clone + Eq + Hash>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    items.into_iter().unique().collect()
}

/// Help for a word that is none of the known ones.
pub fn suggest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();

    match closest(word, known.iter().copied()) {
        Some(name) => format!("did you mean `{name}`?"),
        None if known.is_empty() => "there is nothing to choose from".into(),
        None => format!("choose from {}", some_of(&known, MOST_CHOICES)),
    }
}

/// The known word that was probably meant, if any is close enough.
pub fn closest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let (name, score) = known
        .into_iter()
        .map(|name| (name, similarity(word, name)))
        .max_by(|(_, one), (_, other)| one.total_cmp(other))?;

    (score > LIKELY_MEANT).then_some(name)
}

/// From 0 to 1. Case makes no difference, and neither does `_` for `-`.
fn similarity(one: &str, other: &str) -> f64 {
    let normalize = |word: &str| word.to_lowercase().replace('_', "-");
    strsim::jaro_winkler(&normalize(one), &normalize(other))
}

/// Such as `1 file` or `2 files`, for a noun whose plural ends in a plain `s`.
pub fn counted(count: usize, noun: &str) -> String {
    match count {
        1 => format!("1 {noun}"),
        _ => format!("{count} {noun}s"),
    }
}

/// The first few of a list, and a count of the rest.
pub fn some_of<T: fmt::Display>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut items = items.into_iter().fuse();
    let named = items.by_ref().take(most).join(", ");

    match items.count() {
        0 => named,
        rest => format!("{named} and {rest} more"),
    }
}

pub fn list<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_near_miss_gets_one_suggestion_and_anything_else_the_choices() {
        let known = ["build-number", "license"];

        assert_eq!(suggest("LICENCE", known), "did you mean `license`?");
        assert_eq!(suggest("zzz", known), "choose from build-number, license");
        assert_eq!(suggest("zzz", []), "there is nothing to choose from");
    }

    #[test]
    fn a_long_list_ends_in_a_count() {
        assert_eq!(some_of(1..=2, 2), "1, 2");
        assert_eq!(some_of(1..=5, 2), "1, 2 and 3 more");
    }
}
