//! Variables that hold a token.
//!
//! A template that reads one keeps `{{ env.NAME }}` in its result. The value is filled in only by
//! [`super::Redacted`], so no plan, manifest or cache key ever holds it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use super::address::{self, Caution};
use super::{is_distinctive, is_mixed, known};

/// The tokens that we publish with. No child gets them, and no template reads them.
pub const RESERVED: [&str; 6] = [
    "GITHUB_TOKEN",
    "GH_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "GITEA_TOKEN",
    "ACTIONS_RUNTIME_TOKEN",
];

/// A shorter value, such as `true`, is a setting.
const SHORTEST: usize = 6;

static ENVIRONMENT: LazyLock<BTreeMap<String, String>> = LazyLock::new(|| {
    let all = std::env::vars_os();
    all.filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
});

/// The name and value of each variable that is a token wherever its value stands.
static TOKENS: LazyLock<Vec<(&str, &str)>> = LazyLock::new(|| {
    let all = ENVIRONMENT
        .iter()
        .map(|(name, value)| (name.as_str(), value.trim()));
    let mut tokens: Vec<_> = all
        .filter(|(name, value)| names_a_token(name) && value.len() >= SHORTEST)
        .filter(|(name, value)| RESERVED.contains(name) || is_distinctive(value))
        .collect();
    tokens.sort_by_key(|(name, value)| (std::cmp::Reverse(value.len()), RESERVED.contains(name)));
    tokens
});

fn names_a_token(name: &str) -> bool {
    const WORDS: [&str; 5] = ["PAT", "PASS", "APIKEY", "CREDENTIAL", "PASSPHRASE"];
    const ENDINGS: [&str; 4] = ["TOKEN", "SECRET", "PASSWORD", "PASSWD"];
    const KEYS: [&str; 5] = [
        "API_KEY",
        "ACCESS_KEY",
        "PRIVATE_KEY",
        "DEPLOY_KEY",
        "LICENSE_KEY",
    ];
    // Such a variable says where a token is, or what it is called.
    const POINTERS: [&str; 6] = ["FILE", "PATH", "DIR", "NAME", "URL", "ID"];

    let name = name.to_uppercase();
    let last = name.rsplit('_').next().unwrap_or("");
    let has_ending = |word: &str| ENDINGS.iter().any(|ending| word.ends_with(ending));
    let is_token = WORDS.contains(&last)
        || name.split('_').any(has_ending)
        || KEYS.iter().any(|key| name.contains(key));
    is_token && !POINTERS.contains(&last)
}

/// The tokens of the environment, and the secret parts of its addresses, such as a proxy's password.
pub(super) fn secrets() -> BTreeSet<String> {
    let in_addresses = ENVIRONMENT
        .values()
        .flat_map(|value| address::split_all(value, Caution::Quoted).secrets);
    TOKENS
        .iter()
        .flat_map(|(_, value)| with_pieces(value))
        .chain(in_addresses)
        .collect()
}

/// Output is read line by line, so a secret of several lines, such as a private key, is also known by its words.
fn with_pieces(value: &str) -> Vec<String> {
    let pieces = value
        .split_whitespace()
        .filter(|word| value.contains('\n') && is_mixed(word));
    pieces.chain([value]).map(String::from).collect()
}

pub(super) fn is_token(value: &str) -> bool {
    ENVIRONMENT
        .iter()
        .any(|(name, own)| own.trim() == value && names_a_token(name))
}

/// A variable's value, if it is a token, holds one, or is an address with a login.
fn secret_value(name: &str) -> Option<&'static str> {
    let value = ENVIRONMENT.get(name)?.trim();
    let is_secret = (names_a_token(name) && value.len() >= SHORTEST)
        || TOKENS.iter().any(|(_, token)| value.contains(token))
        || address::split_all(value, Caution::Quoted).public != value;
    is_secret.then_some(value)
}

fn reference(name: &str) -> String {
    format!("{{{{ env.{name} }}}}")
}

/// Puts the references back into a template's result, for those of its variables that are secret.
pub fn withhold<'a>(rendered: &str, used: impl Iterator<Item = &'a str>) -> String {
    let mut secret: Vec<(&str, &str)> = used
        .filter_map(|name| Some((name, secret_value(name)?)))
        .collect();
    secret.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));

    let mut text = rendered.to_string();
    for (name, value) in secret {
        if names_a_token(name) {
            known().extend(with_pieces(value));
        }
        text = text.replace(value, &reference(name));
    }
    text
}

/// Writes each token's name in place of its value.
pub(super) fn by_name(text: &str) -> String {
    let known = known();
    let withheld = ENVIRONMENT
        .iter()
        .map(|(name, value)| (name.as_str(), value.trim()));
    let withheld = withheld.filter(|(name, value)| known.contains(*value) && names_a_token(name));

    let tokens = TOKENS.iter().copied().chain(withheld);
    tokens.fold(text.into(), |text: String, (name, value)| {
        text.replace(value, &reference(name))
    })
}

/// The variables whose values a text withholds.
pub fn withheld_in(text: &str) -> Vec<&str> {
    if !text.contains("{{ env.") {
        return Vec::new();
    }
    let references = regex!(r"\{\{ env\.(\w+) \}\}").captures_iter(text);
    references
        .filter_map(|found| Some(found.get(1)?.as_str()))
        .collect()
}

/// A reference stays as it is where its variable is not set.
pub(super) fn fill_in(text: &str) -> String {
    let mut filled = text.to_string();
    for name in withheld_in(text)
        .into_iter()
        .filter(|name| !RESERVED.contains(name))
    {
        if let Some(value) = secret_value(name) {
            filled = filled.replace(&reference(name), value);
        }
    }
    filled
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_known_by_its_variables_name() {
        for name in [
            "GITHUB_TOKEN",
            "PAT",
            "ci_job_token",
            "PGPASSWORD",
            "AWS_SECRET_ACCESS_KEY",
            "ANACONDA_API_KEY",
        ] {
            assert!(names_a_token(name), "{name}");
        }
        for name in [
            "PATH",
            "PWD",
            "TOKENIZERS_VERSION",
            "TOKEN_FILE",
            "AWS_ACCESS_KEY_ID",
            "CACHE_KEY",
        ] {
            assert!(!names_a_token(name), "{name}");
        }
    }
}
