//! Lists: without repeats, and as words of a message.

use std::fmt;
use std::hash::Hash;

use itertools::Itertools;

/// The first of each set of equal items, in order.
pub fn distinct<T: Clone + Eq + Hash>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    items.into_iter().unique().collect()
}

/// Help for a word that is none of the known ones.
pub fn suggest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let word = word.to_lowercase().replace('_', "-");
    let scored = known.iter().map(|name| {
        (
            strsim::jaro_winkler(&word, &name.to_lowercase().replace('_', "-")),
            name,
        )
    });
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((score, name)) if score > 0.8 => format!("did you mean `{name}`?"),
        Some(_) => format!("choose from {}", some_of(&known, 40)),
        None => "there is nothing to choose from".into(),
    }
}

/// The first few of a list, and a count of the rest.
pub fn some_of<T: fmt::Display>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    match items.len().saturating_sub(most) {
        0 => items.join(", "),
        rest => format!("{} and {rest} more", items[..most].join(", ")),
    }
}

pub fn list<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    some_of(items, usize::MAX)
}
