//! A repository's name.

use std::fmt;
use std::str::FromStr;

use crate::base::error::{Problem, Result};

/// `OWNER/REPO`, which is safe to put in the path of an address.
#[derive(Clone, Debug, PartialEq)]
pub struct Repository(String);

impl FromStr for Repository {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self> {
        let pattern = regex!(r"^[A-Za-z0-9][A-Za-z0-9_.-]*/[A-Za-z0-9_.-]*[A-Za-z0-9_-]$");
        if !pattern.is_match(text) {
            return Err(problem!("`{text}` names no repository")
                .help("write OWNER/REPO, without a host")
                .usage());
        }

        Ok(Self(text.into()))
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_owner_and_a_name_make_a_repository() {
        assert!("acme/.github".parse::<Repository>().is_ok());

        for text in ["acme", "hub.example/acme/foo", "acme/..", "../foo", "a/b c"] {
            assert!(text.parse::<Repository>().is_err(), "{text}");
        }
    }
}
