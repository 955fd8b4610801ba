//! The version that comes after another.

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;

use crate::base::error::{Problem, Result};
use crate::base::timestamp::Timestamp;
use crate::model::version::Version;

const MAJOR: usize = 0;
const MINOR: usize = 1;
const PATCH: usize = 2;

/// The argument of `l4trelease bump`.
pub enum Bump {
    Major,
    Minor,
    Patch,
    /// To `YEAR.MONTH.0`, or to the next patch if the version is that recent already.
    Calendar,
    To(String),
}

impl FromStr for Bump {
    type Err = Problem;

    fn from_str(word: &str) -> Result<Self> {
        match word {
            "major" => Ok(Self::Major),
            "minor" => Ok(Self::Minor),
            "patch" => Ok(Self::Patch),
            "calver" => Ok(Self::Calendar),
            _ => match word.parse::<Version>() {
                Ok(_) => Ok(Self::To(word.trim_start_matches(['v', 'V']).into())),
                Err(problem) => {
                    let help = "give major, minor, patch, calver or a version";
                    Err(problem.help(help).usage())
                }
            },
        }
    }
}

impl Bump {
    /// The next version. Leading zeros stay as they are written, and build metadata is dropped.
    pub fn apply(&self, written: &str, today: Timestamp) -> Result<String> {
        let next = match self {
            Self::To(version) => return Ok(version.clone()),
            Self::Major => Release::parse(written)?.raised(MAJOR),
            Self::Minor => Release::parse(written)?.raised(MINOR),
            Self::Patch => Release::parse(written)?.raised(PATCH),
            Self::Calendar => next_by_calendar(written, today)?,
        };

        Ok(next.to_string())
    }
}

/// As much of a version as a bump needs.
struct Release {
    /// As in `1!`, or empty.
    epoch: String,
    numbers: Vec<u64>,
    /// How many digits each number is padded to.
    widths: Vec<usize>,
    is_prerelease: bool,
}

impl Release {
    /// By SemVer's rules where the version is SemVer, and else by those of PEP 440.
    fn parse(written: &str) -> Result<Self> {
        let pep440 = written.parse::<Version>();

        match (semver::Version::parse(written), pep440) {
            // `1.0.0-post1` is a pre-release in SemVer, but our packages come after 1.0.0, which
            // therefore cannot be next.
            (Ok(semver), Ok(pep440)) if !semver.pre.is_empty() && !pep440.is_prerelease() => {
                Ok(Self::of_pep440(&pep440, written))
            }
            (Ok(semver), _) => Ok(Self::of_semver(&semver)),
            (Err(_), pep440) => Ok(Self::of_pep440(&pep440?, written)),
        }
    }

    fn of_semver(version: &semver::Version) -> Self {
        Self {
            epoch: String::new(),
            numbers: vec![version.major, version.minor, version.patch],
            widths: Vec::new(),
            is_prerelease: !version.pre.is_empty(),
        }
    }

    fn of_pep440(version: &Version, written: &str) -> Self {
        let epoch = regex!(r"^\d+!").find(written);

        Self {
            epoch: epoch.map_or("", |epoch| epoch.as_str()).into(),
            numbers: version.numbers().to_vec(),
            widths: padded_widths(&version.written_numbers()),
            is_prerelease: version.is_prerelease(),
        }
    }

    /// With one number raised, and those after it at zero.
    fn raised(mut self, position: usize) -> Self {
        self.extend_to(position);

        // A pre-release already stands for the version after the bump: 1.5.0rc1 for 1.5.0.
        let later_are_zero = self.numbers[position + 1..].iter().all(|&later| later == 0);
        if self.is_prerelease && later_are_zero {
            return self;
        }

        self.numbers[position] = self.numbers[position].saturating_add(1);
        self.numbers[position + 1..].fill(0);
        self
    }

    /// Adds zeros until there is a number at this position.
    fn extend_to(&mut self, position: usize) {
        if self.numbers.len() <= position {
            self.numbers.resize(position + 1, 0);
        }
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let padded = self.numbers.iter().enumerate().map(|(position, number)| {
            let width = self.widths.get(position).copied().unwrap_or(0);
            format!("{number:0width$}")
        });

        write!(f, "{}{}", self.epoch, padded.format("."))
    }
}

/// The width of each number that is written with a leading zero, and 0 for the others.
fn padded_widths(numbers: &[&str]) -> Vec<usize> {
    let width = |digits: &&str| {
        if digits.starts_with('0') {
            digits.len()
        } else {
            0
        }
    };
    let mut widths: Vec<usize> = numbers.iter().map(width).collect();

    // In 25.10.00, the zeros of the patch show that the month has two digits too.
    if widths.get(PATCH) == Some(&2) {
        widths[MINOR] = 2;
    }
    widths
}

fn next_by_calendar(written: &str, today: Timestamp) -> Result<Release> {
    let mut release = Release::parse(written)?;
    release.extend_to(MINOR);
    let year = release.numbers[MAJOR];
    let month = release.numbers[MINOR];

    let number_of_today = |pattern| today.format(pattern).parse::<u64>().unwrap_or(0);
    let this_year = number_of_today(if year > 999 { "%Y" } else { "%y" });
    let this_month = number_of_today("%m");

    if year < 10 || !(1..=12).contains(&month) {
        bail!("{written} is no calendar version";
            "start one with `l4trelease bump {this_year}.{this_month}.0`");
    }
    if (year, month) >= (this_year, this_month) {
        return Ok(release.raised(PATCH));
    }

    release.numbers.fill(0);
    release.numbers[MAJOR] = this_year;
    release.numbers[MINOR] = this_month;
    Ok(release)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MARCH_2026: Timestamp = Timestamp(1_773_000_000);

    fn next(written: &str, bump: &str) -> Result<String> {
        bump.parse::<Bump>()?.apply(written, MARCH_2026)
    }

    fn assert_bumps(cases: &[[&str; 3]]) {
        for [written, bump, expected] in cases {
            assert_eq!(next(written, bump).unwrap(), *expected, "{written} {bump}");
        }
    }

    #[test]
    fn semver_follows_its_own_rules() {
        assert_bumps(&[
            ["1.4.2", "major", "2.0.0"],
            ["1.4.2+build.7", "patch", "1.4.3"],
            ["1.5.0-rc.1+build.7", "minor", "1.5.0"],
            ["1.5.0-alpha.beta", "patch", "1.5.0"],
            ["1.5.0-1", "major", "2.0.0"],
            ["1.5.1-rc.1", "minor", "1.6.0"],
        ]);
    }

    #[test]
    fn other_versions_follow_pep_440_and_keep_their_zeros() {
        assert_bumps(&[
            ["1.4", "patch", "1.4.1"],
            ["1.5.0rc1", "minor", "1.5.0"],
            ["1!2.3.4.5", "minor", "1!2.4.0.0"],
            ["25.10.00", "patch", "25.10.01"],
        ]);
    }

    #[test]
    fn a_post_release_is_never_bumped_backwards() {
        assert_bumps(&[
            ["1.0.0.post1", "patch", "1.0.1"],
            ["1.0.0-post1", "patch", "1.0.1"],
        ]);
    }

    #[test]
    fn calver_gives_this_month_or_the_next_patch() {
        assert_bumps(&[
            ["25.10.00", "calver", "26.03.00"],
            ["2025.9.1", "calver", "2026.3.0"],
            ["26.03.00", "calver", "26.03.01"],
            ["26.3", "calver", "26.3.1"],
        ]);
        assert!(next("1.4.2", "calver").is_err());
    }

    #[test]
    fn any_other_word_has_to_be_a_version() {
        assert_bumps(&[["1.0", "v2.0.0-rc.1", "2.0.0-rc.1"]]);
        assert!(next("1.4.2", "majr").is_err());
    }
}
