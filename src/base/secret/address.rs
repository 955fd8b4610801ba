//! Which parts of an address are secret: its login, the token in a conda channel's path, and some
//! of its query.

use std::ops::Range;

use percent_encoding::percent_decode_str;
use regex::Captures;

use super::environment;
use super::heuristics::is_distinctive;
use crate::base::digest::Sha256;

/// A query's value that is this long may be a token under any name.
const LONG_VALUE: usize = 12;
/// A user's name that is this long, with no real password, is a token.
const LONG_USER: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Caution {
    /// We fetch from it, so whatever could be a secret is left out.
    Fetched,
    /// It stands in text that is only read, and that may quote an address that we fetch from.
    Shown,
    /// It stands in other text, which must keep its meaning.
    /// Only what is surely a secret is left out.
    Quoted,
}

/// Text with its secrets taken out.
pub(super) struct Split {
    pub public: String,
    /// Those of the parts left out that can be recognised elsewhere too.
    pub secrets: Vec<String>,
}

pub(super) fn split(address: &str, caution: Caution) -> Split {
    let mut split = Split::unchanged(address);

    split.take_login(caution);
    if split.public.contains("://") {
        split.take_channel_token();
        split.take_query(caution);
    }
    split
}

/// Splits every address in a text.
pub(super) fn split_all(text: &str, caution: Caution) -> Split {
    if !text.contains("://") {
        return Split::unchanged(text);
    }

    let addresses = regex!(r#"[A-Za-z][A-Za-z0-9+.-]*://(?:[^\s/"`<>\\]*@)?[^\s"'`<>()\\]*"#);
    let mut secrets = Vec::new();
    let public = addresses.replace_all(text, |found: &Captures| {
        let address = split(&found[0], caution);
        secrets.extend(address.secrets);
        address.public
    });

    Split {
        public: public.into_owned(),
        secrets,
    }
}

impl Split {
    fn unchanged(text: &str) -> Self {
        Self {
            public: text.into(),
            secrets: Vec::new(),
        }
    }

    fn take_login(&mut self, caution: Caution) {
        let Some(login) = Login::find(&self.public) else {
            return;
        };
        if login.is_public() && caution != Caution::Fetched {
            return;
        }

        remember(&mut self.secrets, login.password);
        if login.has_token_for_user() {
            remember(&mut self.secrets, login.user);
        }

        let span = login.span;
        self.public.replace_range(span, "");
    }

    /// A private conda channel is `HOST/t/TOKEN/CHANNEL`.
    fn take_channel_token(&mut self) {
        if !self.public.contains("/t/") {
            return;
        }
        let with_token = regex!(r"^(https?://[^?#]*?)/t/([\w-]{8,})(/.*)$");
        let Some(found) = with_token.captures(&self.public) else {
            return;
        };
        let (_, [before, token, after]) = found.extract();

        // Discourse, and so NVIDIA's forum, names a topic `/t/TITLE/NUMBER`.
        let is_topic = regex!(r"^/\d+\b($|[^\w-])").is_match(after);
        if !is_topic {
            remember(&mut self.secrets, token);
            self.public = format!("{before}{after}");
        }
    }

    fn take_query(&mut self, caution: Caution) {
        let Some((before, rest)) = self.public.split_once('?') else {
            return;
        };
        let (query, fragment) = rest.split_at(rest.find('#').unwrap_or(rest.len()));

        let mut kept = Vec::new();
        for pair in query.split('&') {
            let (name, value) = pair.split_once('=').unwrap_or(("", pair));

            if is_secret_parameter(name, value, caution) {
                remember(&mut self.secrets, value);
            } else if caution == Caution::Quoted || value.len() < LONG_VALUE {
                kept.push(pair.to_string());
            } else {
                // Two addresses that differ only here must stay two requests in a lock.
                let fingerprint = format!("~{}", Sha256::of(value).short(6));
                kept.push(pair.replace(value, &fingerprint));
            }
        }

        let mark = if kept.is_empty() { "" } else { "?" };
        self.public = format!("{before}{mark}{}{fragment}", kept.join("&"));
    }
}

/// The `USER:PASSWORD@` of an address.
struct Login<'a> {
    user: &'a str,
    /// Empty if there is none.
    password: &'a str,
    /// Where it stands in the address, with its `@`.
    span: Range<usize>,
    is_http: bool,
}

impl<'a> Login<'a> {
    fn find(address: &'a str) -> Option<Self> {
        if !address.contains('@') {
            return None;
        }

        // A port before a slash is no password, so a password needs more than digits.
        let pattern = regex!(
            r"(?x) ^ (?:
                [^/]*:// (
                    [^/@\[:]*: [^/@]*[^/@\d][^/@]* / [^@]*  # A password with a slash in it.
                    | [^/]*
                )
                | ( [^/@:]+: [^/@\\]+ )  # An address that lacks its scheme.
            ) @"
        );
        let found = pattern.captures(address)?;
        let login = found.get(1).or(found.get(2))?;

        let written = login.as_str();
        let (user, password) = written.split_once(':').unwrap_or((written, ""));
        let scheme = address.split("://").next().unwrap_or("");

        Some(Self {
            user,
            password,
            span: login.start()..login.end() + 1,
            is_http: scheme.to_lowercase().contains("http"),
        })
    }

    /// Whether it only names an account, as `ssh://git@` does, or a variable.
    fn is_public(&self) -> bool {
        if self.password.is_empty() {
            !self.is_http || is_shell_variable(self.user)
        } else {
            is_shell_variable(self.password)
        }
    }

    fn has_token_for_user(&self) -> bool {
        self.is_http && self.user.len() >= LONG_USER && !is_distinctive(self.password)
    }
}

fn is_secret_parameter(name: &str, value: &str, caution: Caution) -> bool {
    if is_shell_variable(value) {
        return false;
    }

    let surely_secret = regex!(
        r"(?ix) token($|[^a-z]) | secret | passw | ^pass$ | pwd | signature$ | credential
            | ^auth(orization)?$ | ^jwt$ | (api|access).?key"
    );
    if surely_secret.is_match(name) || environment::is_token(value) {
        return true;
    }

    let perhaps_secret = regex!(r"(?i)sig$|key(id)?$");
    perhaps_secret.is_match(name) && (caution != Caution::Quoted || is_distinctive(value))
}

/// `$TOKEN` in a script names a secret, and is none.
fn is_shell_variable(value: &str) -> bool {
    regex!(r"^\$(\{[A-Z_][A-Z0-9_]*\}|[A-Z_][A-Z0-9_]*)$").is_match(value)
}

/// Notes a secret as it is written and as it is meant, if it can be recognised elsewhere.
fn remember(secrets: &mut Vec<String>, secret: &str) {
    if is_distinctive(secret) && !is_shell_variable(secret) {
        let decoded = percent_decode_str(secret).decode_utf8_lossy();
        secrets.push(secret.into());
        secrets.push(decoded.into_owned());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_that_we_fetch_from_keeps_only_what_is_surely_public() {
        for (address, public) in [
            ("https://me:pw@host.example/a", "https://host.example/a"),
            (
                "https://token@host.example:8080/a@b",
                "https://host.example:8080/a@b",
            ),
            ("https://me:p@w@host.example", "https://host.example"),
            (
                "https://me:ab/cd+e@host.example/a",
                "https://host.example/a",
            ),
            ("me:pw@host.example/a", "host.example/a"),
            ("ssh://git@host.example/a.git", "ssh://host.example/a.git"),
            (
                "https://host.example/t/ab-12345678/channel",
                "https://host.example/channel",
            ),
            (
                "https://host.example/a.tgz?ref=v1&token=x&key=y",
                "https://host.example/a.tgz?ref=v1",
            ),
            (
                "https://host.example/a?X-Amz-Signature=1#sha256=2",
                "https://host.example/a#sha256=2",
            ),
        ] {
            assert_eq!(split(address, Caution::Fetched).public, public);
        }
    }

    #[test]
    fn long_values_of_a_query_are_hidden_and_still_told_apart() {
        let public = |value: &str| {
            split(
                &format!("https://host.example/?k={value}"),
                Caution::Fetched,
            )
            .public
        };
        let hidden = public("nightly-builds");

        assert!(!hidden.contains("nightly") && hidden != public("release-builds"));
        assert_eq!(split(&hidden, Caution::Fetched).public, hidden);
    }

    #[test]
    fn what_holds_no_secret_stays_as_it_is() {
        for address in [
            "git@host.example:owner/a.git",
            "acme/libs@v1.0",
            "conda-forge",
            "http://[::1]:80/a@b",
            "http://host.example:80/a@b",
            "https://host.example/t/repository.git",
            r"C:\me@work\libs",
        ] {
            assert_eq!(split(address, Caution::Fetched).public, address);
        }
    }

    #[test]
    fn text_keeps_its_meaning() {
        let harmless =
            "git clone ssh://git@a.example/b; curl 'https://me:$PW@a.example/?id=0123456789abcdef'";
        assert_eq!(split_all(harmless, Caution::Quoted).public, harmless);

        for link in [
            "https://a.example/t/pytorch-for-jetson/72048",
            "https://a.example/?projectKey=FOO&tokenizer=bert",
        ] {
            assert_eq!(split_all(link, Caution::Quoted).public, link);
        }

        let said = "cannot reach 'https://me:pw@a.example/b?access_token=1' \
                    (https://0123456789abcdef@a.example)";
        let split = split_all(said, Caution::Quoted);
        assert_eq!(
            split.public,
            "cannot reach 'https://a.example/b' (https://a.example)"
        );
        assert!(split.secrets.contains(&"0123456789abcdef".into()));
    }
}
