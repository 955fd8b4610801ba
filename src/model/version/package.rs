//! A package's version as people write it, and as wheels and conda packages spell it.

use std::fmt;
use std::str::FromStr;

use semver::BuildMetadata;

use crate::base::error::{Problem, Result};
use crate::model::variant::Variant;

const CONDA_LENGTH: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    /// PEP 440's reading, without the local part.
    public: pep440_rs::Version,
    /// The release numbers as written: conda keeps the zeros of `25.08.00`.
    release: String,
    /// What follows `+`. It keeps its capitals and leading zeros, which PEP 440 would drop.
    local: Option<String>,
}

impl FromStr for Version {
    type Err = Problem;

    fn from_str(written: &str) -> Result<Self> {
        let (public, local) = match written.trim().split_once('+') {
            Some((public, local)) => (public, Some(local)),
            None => (written.trim(), None),
        };

        Ok(Self {
            public: parse_public(public, written)?,
            release: release_numbers(public).into(),
            local: local.map(|local| parse_local(local, written)).transpose()?,
        })
    }
}

/// PEP 440 reads SemVer's `-rc.1` and `-alpha.3` as the pre-releases that they are.
fn parse_public(public: &str, written: &str) -> Result<pep440_rs::Version> {
    if regex!(r"^[vV]?[\d.]+-\d+$").is_match(public) {
        let why = "after `-`, a bare number is a pre-release in SemVer but a post-release to pip";
        let help = "write `-rc1` or `.post1`, or set `build-number`";
        return Err(invalid(written, why).help(help));
    }

    let respelled = regex!(r"(?i)[-._](nightly|snapshot)").replace(public, ".dev");
    respelled.parse().map_err(|_| {
        let why = "a version is numbers with dots, then at most one of a, b and rc, \
                   then .post, .dev and +local";
        let help = "write it like 1.4.0, v1.4.0-rc.1, 25.08.00 or 19.0.0.2023121201+d36b483";
        invalid(written, why).help(help)
    })
}

/// Once its separators are dots, a local part is what SemVer calls build metadata.
fn parse_local(local: &str, written: &str) -> Result<String> {
    let dotted = local.replace(['-', '_'], ".");

    if dotted.is_empty() || BuildMetadata::new(&dotted).is_err() {
        let why = "the part after `+` takes ASCII letters and digits, \
                   with single dots between them";
        return Err(invalid(written, why));
    }
    Ok(dotted)
}

/// The numbers after any `v` and epoch.
fn release_numbers(public: &str) -> &str {
    let found = regex!(r"(?:\d+!)?(\d+(?:\.\d+)*)").captures(public);

    match found.and_then(|found| found.get(1)) {
        Some(numbers) => numbers.as_str(),
        None => "",
    }
}

fn invalid(written: &str, why: &str) -> Problem {
    problem!("`{written}` is no version that both pip and conda can hold").detail(why)
}

impl Version {
    /// The wheel's spelling, but with the release numbers as they are written.
    pub fn conda(&self) -> String {
        let mut text = match self.public.epoch() {
            0 => self.release.clone(),
            epoch => format!("{epoch}!{}", self.release),
        };

        if let Some(pre) = self.public.pre() {
            text += &format!("{}{}", pre.kind, pre.number);
        }
        if let Some(post) = self.public.post() {
            text += &format!(".post{post}");
        }
        if let Some(dev) = self.public.dev() {
            text += &format!(".dev{dev}");
        }
        if let Some(local) = &self.local {
            text += &format!("+{local}");
        }
        text
    }

    /// Checks conda's limits, which some clients enforce only long after an install has worked.
    pub fn check_for_conda(&self) -> Result<()> {
        let text = self.conda();

        for number in regex!(r"\d+").find_iter(&text).map(|found| found.as_str()) {
            if number.parse::<i32>().is_err() {
                bail!("conda cannot hold the version `{text}`: {number} is above {}", i32::MAX;
                    "split the number with a dot, or make wheels alone");
            }
        }

        if text.len() > CONDA_LENGTH {
            bail!("conda cannot hold the version `{text}`: it has over {CONDA_LENGTH} characters";
                "shorten it");
        }
        Ok(())
    }

    /// Adds a target's label to the local part.
    pub fn with_label(&self, label: Option<&Variant>) -> Self {
        let mut labelled = self.clone();

        if let Some(label) = label {
            labelled.local = Some(match &self.local {
                Some(local) => format!("{local}.{label}"),
                None => label.to_string(),
            });
        }
        labelled
    }

    pub fn nightly(&self, commits: u64) -> Self {
        let mut nightly = self.clone();
        nightly.public = nightly.public.with_dev(Some(commits));
        nightly
    }

    pub fn is_prerelease(&self) -> bool {
        self.public.any_prerelease()
    }

    /// The version as pip compares it, with its local part.
    pub fn pep440(&self) -> pep440_rs::Version {
        let with_local = self.to_string().parse();
        with_local.unwrap_or_else(|_| self.public.clone())
    }

    pub fn numbers(&self) -> &[u64] {
        self.public.release()
    }

    /// The release numbers with their zeros.
    pub fn written_numbers(&self) -> Vec<&str> {
        self.release.split('.').collect()
    }
}

/// The wheel's spelling.
impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.public)?;

        if let Some(local) = &self.local {
            write!(f, "+{local}")?;
        }
        Ok(())
    }
}

serde_as_text!(Version);

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn version(written: &str) -> Version {
        written.parse().unwrap()
    }

    fn in_conda(version: &Version) -> rattler_conda_types::Version {
        version.conda().parse().unwrap()
    }

    #[test]
    fn versions_as_people_write_them_are_spelled_alike_in_both_formats() {
        for (written, spelled) in [
            ("v1.4.0", "1.4.0"),
            ("1.4.0-rc.1", "1.4.0rc1"),
            ("2.0.0-alpha.3+Build-7", "2.0.0a3+Build.7"),
            ("1.0-SNAPSHOT", "1.0.dev0"),
            ("1!2.0b1.post1.dev2", "1!2.0b1.post1.dev2"),
            ("19.0.0.2023121201+0123456", "19.0.0.2023121201+0123456"),
        ] {
            assert_eq!(version(written).to_string(), spelled);
            assert_eq!(version(written).conda(), spelled);
        }
    }

    #[test]
    fn conda_keeps_the_zeros_that_a_wheel_drops() {
        assert_eq!(version("25.08.00").to_string(), "25.8.0");
        assert_eq!(version("25.08.00").conda(), "25.08.00");
    }

    #[test]
    fn a_label_goes_at_the_end_of_the_local_part() {
        let labelled = |written| {
            version(written)
                .with_label(Some(&Variant::new("jp6")))
                .to_string()
        };

        assert_eq!(labelled("1.0"), "1.0+jp6");
        assert_eq!(labelled("1.0+abc"), "1.0+abc.jp6");
    }

    #[test]
    fn what_a_format_cannot_hold_is_refused() {
        for written in [
            "",
            "latest",
            "1.0-1",
            "1.0-alpha.beta",
            "1.0+",
            "1.0+a..b",
            "1.0+a-",
            "1.0+a+b",
            "1.0+é",
            "1 2",
        ] {
            assert!(written.parse::<Version>().is_err(), "{written}");
        }
        assert!(version("1.202312120130").check_for_conda().is_err());
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn prereleases_sort_before_their_release_in_both_formats(
            release in r"v?[0-9]{1,3}(\.[0-9]{1,4}){0,3}",
            pre in r"[-.]?(a|alpha|b|beta|rc|pre|dev)\.?[0-9]{0,2}",
            local in r"(\+[0-9a-f]{7})?",
        ) {
            let early = version(&format!("{release}{pre}{local}"));
            let late = version(&release);

            for early in [&early, &late.nightly(7)] {
                prop_assert!(early.pep440() < late.pep440());
                prop_assert!(in_conda(early) < in_conda(&late));
            }
            prop_assert!(early.to_string().ends_with(&local));
            prop_assert!(early.conda().ends_with(&local));
        }

        #[test]
        fn any_text_is_refused_or_valid_in_both_formats(text in r"[v0-9.+!_a-d rc-]{0,14}") {
            if let Ok(version) = text.parse::<Version>() {
                prop_assert!(version.to_string().parse::<pep440_rs::Version>().is_ok());
                prop_assert!(version.conda().parse::<rattler_conda_types::Version>().is_ok());
            }
        }
    }
}
