//! What an index lists, compared with the files that it must list and with those that exist.

use std::collections::BTreeMap;

use crate::base::digest::Sha256;
use crate::base::error::Problem;
use crate::format::conda::repodata::{self, Repodata};
use crate::model::manifest::{Artifact, sums_entries};

/// The hash that an index gives for each file name. An index that cannot be read lists nothing.
pub struct Listing(BTreeMap<String, Option<Sha256>>);

impl FromIterator<(String, Option<Sha256>)> for Listing {
    fn from_iter<T: IntoIterator<Item = (String, Option<Sha256>)>>(entries: T) -> Self {
        Self(entries.into_iter().collect())
    }
}

impl Listing {
    pub fn of_sums(bytes: &[u8]) -> Self {
        sums_entries(&String::from_utf8_lossy(bytes))
            .map(|(name, sha256)| (name.to_string(), sha256))
            .collect()
    }

    pub fn of_repodata(bytes: &[u8]) -> Self {
        let records = Repodata::parse(bytes).unwrap_or_default().records;

        records
            .into_iter()
            .map(|(name, record)| (name, repodata::sha256_in(&record)))
            .collect()
    }

    /// `index` names the index in messages. `exists` says whether a file is there with a hash.
    pub fn problems(
        &self,
        index: &str,
        wanted: &[&Artifact],
        mut exists: impl FnMut(&str, Option<Sha256>) -> bool,
    ) -> Vec<Problem> {
        let mut problems = Vec::new();

        for file in wanted {
            let listed_hash = self.0.get(&file.file).copied().flatten();
            if listed_hash != Some(file.sha256) {
                let name = &file.file;
                problems.push(problem!("{index} does not list {name} with its hash"));
            }
        }

        for (name, sha256) in &self.0 {
            if !exists(name, *sha256) {
                let problem = problem!("{index} lists {name}, which is missing or has other bytes");
                problems.push(problem);
            }
        }
        problems
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::manifest::samples::wheel;
    use crate::model::manifest::sums;

    #[test]
    fn an_index_must_list_what_is_wanted_and_only_what_exists() {
        let listed = wheel("listed", "1");
        let forgotten = wheel("forgotten", "1");
        let text = sums([
            (listed.file.as_str(), listed.sha256),
            ("gone.whl", listed.sha256),
        ]);

        let listing = Listing::of_sums(text.as_bytes());
        let problems =
            listing.problems("SUMS", &[&listed, &forgotten], |name, _| name != "gone.whl");

        let messages: Vec<String> = problems.iter().map(ToString::to_string).collect();
        assert_eq!(
            messages,
            [
                "SUMS does not list forgotten-1-py3-none-any.whl with its hash",
                "SUMS lists gone.whl, which is missing or has other bytes"
            ]
        );
    }
}
