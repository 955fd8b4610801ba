//! Text that may hold a secret, together with the form of it that may be shown.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::address::{self, Caution, Split};
use super::token::Secret;
use super::{known, variables};

/// Text that may hold a secret. It prints and serialises without it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Redacted {
    public: String,
    full: Secret,
}

/// Gives a value of the recipe with its secrets, or without them.
pub type FillIn = fn(&str) -> String;

impl Redacted {
    /// An address that we fetch from, a channel's name or a folder.
    pub fn address(written: &str) -> Self {
        let full = variables::fill_in(written);
        let split = address::split(&full, Caution::Fetched);
        Self::new(full, split)
    }

    /// A command, a script or a link, in which any address loses its login and its token.
    pub fn text(written: &str) -> Self {
        let full = variables::fill_in(written);
        let split = address::split_all(&full, Caution::Quoted);
        Self::new(full, split)
    }

    /// Text in which values are quoted or escaped, after which a secret could not be told by its
    /// looks. So `compose` runs twice: with the secrets, and without them.
    pub fn composed(compose: impl Fn(FillIn) -> String) -> Self {
        let full = compose(|value| Self::text(value).expose().into());
        let public = compose(|value| Self::text(value).public);

        Self {
            public,
            full: Secret::new(full),
        }
    }

    fn new(full: String, split: Split) -> Self {
        known::secrets().extend(split.secrets);

        Self {
            public: variables::withhold_tokens(&split.public),
            full: Secret::new(full),
        }
    }

    pub fn public(&self) -> &str {
        &self.public
    }

    pub fn expose(&self) -> &str {
        self.full.expose()
    }

    pub fn holds_secret(&self) -> bool {
        self.public != self.expose()
    }

    /// Whether its public form gives it back, where the same variables are set.
    pub fn is_restorable(&self) -> bool {
        variables::fill_in(&self.public) == self.expose()
    }
}

impl fmt::Display for Redacted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.public)
    }
}

impl Serialize for Redacted {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.public)
    }
}

impl<'de> Deserialize<'de> for Redacted {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self::text(&String::deserialize(deserializer)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_way_of_printing_shows_a_login() {
        let written = "https://me:unit-0123456789@host.example/simple";
        let address = Redacted::address(written);
        let json = serde_json::to_string(&address).unwrap();
        let quoted = known::scrub("wrong password unit-0123456789");

        assert_eq!(address.to_string(), "https://host.example/simple");
        assert_eq!(json, "\"https://host.example/simple\"");
        assert!(!format!("{address:?}").contains("0123456789"));
        assert_eq!(quoted, "wrong password ***");
        assert_eq!(address.expose(), written);
    }
}
