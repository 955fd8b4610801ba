//! Tokens and logins, as types that cannot print them.
//!
//! A value that may hold a secret is a [`Secret`] or a [`Redacted`] from the moment that we read it, and only
//! `expose` gives it back, for a request or a child. Text that other programs write cannot be typed like that, so
//! it goes through [`scrub`].

mod address;
pub mod variables;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use self::address::Caution;

/// A token. It has no `Display` and no `Serialize`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Secret(String);

impl Secret {
    pub fn new(value: impl Into<String>) -> Self {
        Self(value.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MASK)
    }
}

/// Text that may hold a secret. It prints and serialises without it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Redacted {
    public: String,
    whole: Secret,
}

/// Gives a value of the recipe with its secrets, or without them.
pub type FillIn = fn(&str) -> String;

impl Redacted {
    /// An address that we fetch from, a channel's name or a folder.
    pub fn address(written: &str) -> Self {
        let whole = variables::fill_in(written);
        let parts = address::split(&whole, Caution::Fetched);
        Self::new(whole, parts)
    }

    /// A command, a script or a link, in which any address loses its login and its token.
    pub fn text(written: &str) -> Self {
        let whole = variables::fill_in(written);
        let parts = address::split_all(&whole, Caution::Quoted);
        Self::new(whole, parts)
    }

    /// Text in which values are quoted or escaped, after which a secret could not be told by its looks.
    pub fn composed(compose: impl Fn(FillIn) -> String) -> Self {
        let whole = compose(|value| Self::text(value).whole.0);
        Self {
            public: compose(|value| Self::text(value).public),
            whole: Secret(whole),
        }
    }

    fn new(whole: String, parts: address::Parts) -> Self {
        known().extend(parts.secrets);
        Self {
            public: variables::by_name(&parts.public),
            whole: Secret(whole),
        }
    }

    pub fn public(&self) -> &str {
        &self.public
    }

    pub fn expose(&self) -> &str {
        self.whole.expose()
    }

    pub fn holds_secret(&self) -> bool {
        self.public != self.whole.0
    }

    /// Whether its public form gives it back, where the same variables are set.
    pub fn is_restorable(&self) -> bool {
        variables::fill_in(&self.public) == self.whole.0
    }
}

impl fmt::Display for Redacted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.public)
    }
}

impl Serialize for Redacted {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.public)
    }
}

impl<'de> Deserialize<'de> for Redacted {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Ok(Self::text(&String::deserialize(from)?))
    }
}

const MASK: &str = "***";

/// The secrets of the environment, and of every address that this run has read.
fn known() -> MutexGuard<'static, BTreeSet<String>> {
    static KNOWN: LazyLock<Mutex<BTreeSet<String>>> =
        LazyLock::new(|| Mutex::new(variables::secrets()));
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether a value is so unlike a word that it is a secret wherever it stands.
/// A password such as `postgres` is hidden only inside an address.
fn is_distinctive(value: &str) -> bool {
    value.len() >= 16 || is_mixed(value)
}

fn is_mixed(value: &str) -> bool {
    value.len() >= 8
        && value.contains(|c: char| c.is_ascii_digit())
        && value.contains(char::is_alphabetic)
}

/// The known secrets that stand in any of these texts.
pub fn found_in<'a>(texts: impl Iterator<Item = &'a str> + Clone) -> Vec<Secret> {
    let known = known();
    let found = known
        .iter()
        .filter(|secret| texts.clone().any(|text| text.contains(*secret)));
    found.map(Secret::new).collect()
}

/// Takes every secret out of text that we did not compose, such as a child's output or a line of the recipe.
pub fn scrub(text: &str) -> String {
    let mut text = address::split_all(text, Caution::Shown).public;

    // The longest go first, since one secret may hold another.
    let known = known();
    let mut secrets: Vec<&String> = known
        .iter()
        .filter(|secret| text.contains(*secret))
        .collect();
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    for secret in secrets {
        text = text.replace(secret, MASK);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_way_of_printing_shows_a_login() {
        let written = "https://me:unit-0123456789@host.example/simple";
        let address = Redacted::address(written);

        assert_eq!(address.to_string(), "https://host.example/simple");
        assert_eq!(
            serde_json::to_string(&address).unwrap(),
            "\"https://host.example/simple\""
        );
        assert!(!format!("{address:?}").contains("0123456789"));
        assert_eq!(address.expose(), written);
        assert_eq!(
            scrub("wrong password unit-0123456789"),
            "wrong password ***"
        );
    }
}
