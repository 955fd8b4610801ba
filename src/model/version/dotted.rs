//! Plain numbers with dots: the version of glibc, CUDA, Python or macOS.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use itertools::Itertools;

use crate::base::error::{Problem, Result};

/// `2.17` equals `2.17.0`, and each prints as it was written.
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

    pub fn major(&self) -> u32 {
        self.number(0)
    }

    pub fn minor(&self) -> u32 {
        self.number(1)
    }

    /// `3.11` as `311`.
    pub fn compact(&self) -> String {
        format!("{}{}", self.major(), self.minor())
    }

    fn number(&self, index: usize) -> u32 {
        self.0.get(index).copied().unwrap_or(0)
    }

    fn without_final_zeros(&self) -> &[u32] {
        let mut numbers = self.0.as_slice();
        while let [before @ .., 0] = numbers {
            numbers = before;
        }
        numbers
    }
}

impl Ord for Dotted {
    fn cmp(&self, other: &Self) -> Ordering {
        self.without_final_zeros().cmp(other.without_final_zeros())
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
        self.without_final_zeros().hash(state);
    }
}

impl FromStr for Dotted {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().split('.').map(str::parse).collect() {
            Ok(numbers) => Ok(Self(numbers)),
            Err(_) => bail!("`{text}` is not numbers with dots, such as 3.11"),
        }
    }
}

impl fmt::Display for Dotted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0.iter().format("."))
    }
}

serde_as_text!(Dotted);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_as_numbers_and_final_zeros_do_not_count() {
        assert!(Dotted::known("3.9") < Dotted::known("3.10"));
        assert!(Dotted::known("3") < Dotted::known("3.0.1"));
        assert_eq!(Dotted::known("2.17"), Dotted::known("2.17.0"));
        assert_eq!(Dotted::known("2.17.0").to_string(), "2.17.0");
    }

    #[test]
    fn anything_but_numbers_is_refused() {
        for written in ["", "3.", "3.x", "v3"] {
            assert!(written.parse::<Dotted>().is_err(), "{written}");
        }
    }
}
