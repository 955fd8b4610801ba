//! Orders the versions of releases: as SemVer where all of them are SemVer, and else by PEP 440.
//!
//! The two disagree on some pre-releases, such as `dev` against `alpha`. A choice for each pair
//! would therefore give no consistent order, so one scheme is chosen for the entire list.

use std::cmp::Reverse;

pub fn sort_newest_first<T>(items: &mut [T], version_of: impl Fn(&T) -> &str) {
    let scheme = Scheme::fitting(items.iter().map(&version_of));

    items.sort_by_cached_key(|item| Reverse(scheme.rank(version_of(item))));
}

/// Whether none of the others is newer.
pub fn is_newest(version: &str, others: &[&str]) -> bool {
    let scheme = Scheme::fitting(others.iter().copied().chain([version]));
    let rank = scheme.rank(version);

    others.iter().all(|other| scheme.rank(other) <= rank)
}

#[derive(Clone, Copy)]
enum Scheme {
    SemVer,
    Pep440,
}

/// A version's place in the order. One that cannot be read is the oldest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    semver: Option<semver::Version>,
    /// This also orders versions that differ only after `+`, which SemVer leaves open and pip does
    /// not.
    pep440: Option<pep440_rs::Version>,
}

impl Scheme {
    fn fitting<'a>(mut versions: impl Iterator<Item = &'a str>) -> Self {
        if versions.all(|version| semver_precedence(version).is_some()) {
            Scheme::SemVer
        } else {
            Scheme::Pep440
        }
    }

    fn rank(self, version: &str) -> Rank {
        let semver = match self {
            Scheme::SemVer => semver_precedence(version),
            Scheme::Pep440 => None,
        };

        Rank {
            semver,
            pep440: version.parse().ok(),
        }
    }
}

/// The part of a SemVer version that decides its order.
fn semver_precedence(version: &str) -> Option<semver::Version> {
    let bare = version.strip_prefix('v').unwrap_or(version);

    let mut parsed = semver::Version::parse(bare).ok()?;
    parsed.build = semver::BuildMetadata::EMPTY;
    Some(parsed)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_order(newest_first: &[&str]) {
        let mut versions = newest_first.to_vec();
        versions.reverse();

        sort_newest_first(&mut versions, |version| version);

        assert_eq!(versions, newest_first);
    }

    #[test]
    fn semver_prereleases_count_as_numbers_and_precede_their_release() {
        assert_order(&["v1.0.0", "1.0.0-rc.10", "1.0.0-rc.9", "1.0.0-alpha.beta"]);
    }

    #[test]
    fn one_version_that_is_no_semver_puts_all_in_the_order_of_pip() {
        assert_order(&["1.0.0-dev.1", "1.0.0-alpha.1"]);
        assert_order(&["1.10", "1.9", "1.0.0-alpha.1", "1.0.0-dev.1", "nonsense"]);
    }

    #[test]
    fn versions_that_differ_after_the_plus_are_in_the_order_of_pip() {
        assert_order(&["1.0.0+10", "1.0.0+9", "1.0.0+abc", "1.0.0"]);
    }

    #[test]
    fn a_version_is_the_newest_beside_itself_and_older_ones() {
        assert!(is_newest("1.0.0rc10", &["1.0.0rc9", "1.0.0rc10"]));
        assert!(!is_newest("1.0.0rc10", &["1.0.0"]));
    }
}
