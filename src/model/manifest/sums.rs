//! `SHA256SUMS`: the list of hashes that `sha256sum --check` reads.

use crate::base::digest::Sha256;

pub const SUMS_NAME: &str = "SHA256SUMS";

/// The text that lists these files.
pub fn sums<'a>(files: impl IntoIterator<Item = (&'a str, Sha256)>) -> String {
    files
        .into_iter()
        .map(|(name, sha256)| format!("{sha256}  {name}\n"))
        .collect()
}

/// The name of each file that a text lists, with its hash if that can be read.
pub fn sums_entries(text: &str) -> impl Iterator<Item = (&str, Option<Sha256>)> {
    text.lines()
        .filter_map(|line| line.split_once("  "))
        .map(|(hash, name)| (name, hash.parse().ok()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_with_a_broken_hash_still_names_its_file() {
        let hash = Sha256::of("foo");
        let text = sums([("foo.whl", hash)]) + "nonsense\n12  bar.whl\n";

        let entries: Vec<_> = sums_entries(&text).collect();

        assert_eq!(entries, [("foo.whl", Some(hash)), ("bar.whl", None)]);
    }
}
