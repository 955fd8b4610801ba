//! Versions as people write them, and as wheels and conda packages spell them.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use crate::base::error::{Problem, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    /// PEP 440's reading, without the local part.
    public: pep440_rs::Version,
    /// The release numbers as written: conda keeps the zeros of `25.08.00`.
    release: String,
    local: Option<String>,
}

impl FromStr for Version {
    type Err = Problem;

    fn from_str(written: &str) -> Result<Self> {
        let wrong = |why: &str| {
            problem!("`{written}` is no version that both pip and conda can hold").detail(why)
        };
        let (public, local) = written
            .trim()
            .split_once('+')
            .map_or((written.trim(), None), |(p, l)| (p, Some(l)));
        if regex!(r"^[vV]?[\d.]+-\d+$").is_match(public) {
            return Err(wrong(
                "after `-`, a bare number is a pre-release in SemVer but a post-release to pip",
            )
            .help("write `-rc1` or `.post1`, or set `build-number`"));
        }
        let spelled = regex!(r"(?i)[-._](nightly|snapshot)").replace(public, ".dev");
        let parsed = pep440_rs::Version::from_str(&spelled).map_err(|_| {
            wrong("a version is numbers with dots, then at most one of a, b and rc, then .post, .dev and +local")
                .help("write it like 1.4.0, v1.4.0-rc.1, 25.08.00 or 19.0.0.2023121201+d36b483")
        })?;
        if local.is_some_and(|local| !regex!(r"^[A-Za-z0-9]+([._-][A-Za-z0-9]+)*$").is_match(local))
        {
            return Err(wrong(
                "the part after `+` takes ASCII letters and digits, with single dots between them",
            ));
        }
        let release = regex!(r"(?:\d+!)?(\d+(?:\.\d+)*)")
            .captures(public)
            .map(|found| found[1].to_string());
        let local = local.map(|local| local.replace(['-', '_'], "."));
        Ok(Self {
            public: parsed,
            release: release.unwrap_or_default(),
            local,
        })
    }
}

impl Version {
    pub fn conda(&self) -> String {
        let normal = self.public.to_string();
        let suffix = &normal[regex!(r"^(\d+!)?\d+(\.\d+)*")
            .find(&normal)
            .map_or(0, |found| found.end())..];
        let epoch = if self.public.epoch() > 0 {
            format!("{}!", self.public.epoch())
        } else {
            String::new()
        };
        format!("{epoch}{}{suffix}{}", self.release, self.local_part())
    }

    /// Checks conda's limits, which some clients enforce only long after an install has worked.
    pub fn check_for_conda(&self) -> Result<()> {
        let text = self.conda();
        if let Some(run) = regex!(r"\d+")
            .find_iter(&text)
            .find(|run| run.as_str().parse::<i32>().is_err())
        {
            bail!("conda cannot hold the version `{text}`: {} is above 2147483647", run.as_str();
                "split the number with a dot, or make wheels alone");
        }
        if text.len() > 64 {
            bail!("conda cannot hold the version `{text}`: it has over 64 characters"; "shorten it");
        }
        Ok(())
    }

    fn local_part(&self) -> String {
        self.local
            .as_ref()
            .map_or(String::new(), |local| format!("+{local}"))
    }

    pub fn with_label(&self, label: Option<&str>) -> Self {
        let parts: Vec<&str> = self.local.as_deref().into_iter().chain(label).collect();
        Self {
            local: (!parts.is_empty()).then(|| parts.join(".")),
            ..self.clone()
        }
    }

    pub fn nightly(&self, commits: u64) -> Self {
        Self {
            public: self.public.clone().with_dev(Some(commits)),
            ..self.clone()
        }
    }

    pub fn is_prerelease(&self) -> bool {
        self.public.any_prerelease()
    }

    pub fn pep440(&self) -> pep440_rs::Version {
        self.to_string()
            .parse()
            .unwrap_or_else(|_| self.public.clone())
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
        write!(f, "{}{}", self.public, self.local_part())
    }
}

serde_as_text!(Version);

/// Plain numbers with dots: the version of glibc, CUDA, Python or macOS. `2.17` equals `2.17.0`.
#[derive(Clone, Debug, Eq)]
pub struct Dotted(pub Vec<u32>);

impl Dotted {
    pub fn new(major: u32, minor: u32) -> Self {
        Self(vec![major, minor])
    }

    /// For the tables in our own source.
    pub fn known(text: &str) -> Self {
        text.parse().expect("a valid built-in version")
    }

    fn part(&self, index: usize) -> u32 {
        self.0.get(index).copied().unwrap_or(0)
    }

    pub fn major(&self) -> u32 {
        self.part(0)
    }

    pub fn minor(&self) -> u32 {
        self.part(1)
    }

    /// `3.11` as `311`.
    pub fn compact(&self) -> String {
        format!("{}{}", self.major(), self.minor())
    }
}

impl Ord for Dotted {
    fn cmp(&self, other: &Self) -> Ordering {
        let parts = 0..self.0.len().max(other.0.len());
        parts
            .clone()
            .map(|i| self.part(i))
            .cmp(parts.map(|i| other.part(i)))
    }
}

impl PartialOrd for Dotted {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Dotted {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Hash for Dotted {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // Equal versions may differ in trailing zeros.
        (self.major(), self.minor()).hash(state);
    }
}

impl FromStr for Dotted {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self> {
        let parts: Result<_, _> = text.trim().split('.').map(str::parse).collect();
        parts
            .map(Self)
            .map_err(|_| problem!("`{text}` is not numbers with dots, such as 3.11"))
    }
}

impl fmt::Display for Dotted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &self
                .0
                .iter()
                .map(u32::to_string)
                .collect::<Vec<_>>()
                .join("."),
        )
    }
}

serde_as_text!(Dotted);

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn versions_as_people_write_them_are_spelled_for_both_formats() {
        for (written, wheel, conda) in [
            ("v1.4.0", "1.4.0", "1.4.0"),
            ("1.4.0-rc.1", "1.4.0rc1", "1.4.0rc1"),
            (
                "2.0.0-alpha.3+Build-7",
                "2.0.0a3+Build.7",
                "2.0.0a3+Build.7",
            ),
            ("25.08.00", "25.8.0", "25.08.00"),
            ("1.0-SNAPSHOT", "1.0.dev0", "1.0.dev0"),
            ("1!2.0.post1", "1!2.0.post1", "1!2.0.post1"),
            (
                "19.0.0.2023121201+0123456",
                "19.0.0.2023121201+0123456",
                "19.0.0.2023121201+0123456",
            ),
        ] {
            let version: Version = written.parse().unwrap();
            assert_eq!(
                (version.to_string(), version.conda()),
                (wheel.into(), conda.into())
            );
        }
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
            "1.0+é",
            "1 2",
        ] {
            assert!(written.parse::<Version>().is_err(), "{written}");
        }
        assert!(
            "1.202312120130"
                .parse::<Version>()
                .unwrap()
                .check_for_conda()
                .is_err()
        );
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn prereleases_sort_before_their_release_in_both_formats(
            release in r"v?[0-9]{1,3}(\.[0-9]{1,4}){0,3}",
            pre in r"[-.]?(a|alpha|b|beta|rc|pre|dev)\.?[0-9]{0,2}",
            local in r"(\+[0-9a-f]{7})?",
        ) {
            let early: Version = format!("{release}{pre}{local}").parse().unwrap();
            let late: Version = release.parse().unwrap();
            let pip = |v: &Version| v.to_string().parse::<pep440_rs::Version>().unwrap();
            let conda = |v: &Version| v.conda().parse::<rattler_conda_types::Version>().unwrap();
            for early in [&early, &late.nightly(7)] {
                prop_assert!(pip(early) < pip(&late) && conda(early) < conda(&late));
            }
            prop_assert!(early.to_string().ends_with(&local) && early.conda().ends_with(&local));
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
