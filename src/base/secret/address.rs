//! Which parts of an address are secret: its login, the token in a conda channel's path, and some of its query.

use percent_encoding::percent_decode_str;

use super::{is_distinctive, variables};
use crate::base::digest::Sha256;

#[derive(Clone, Copy, PartialEq)]
pub enum Caution {
    /// We fetch from it, so whatever could be a secret is left out.
    Fetched,
    /// It stands in text that is only read, and that may quote an address that we fetch from.
    Shown,
    /// It stands in other text, which must keep its meaning. Only what is surely a secret is left out.
    Quoted,
}

#[derive(Default)]
pub struct Parts {
    pub public: String,
    /// Those of the parts left out that can be recognised elsewhere too.
    pub secrets: Vec<String>,
}

/// A query's value that is this long may be a token under any name.
const LONG_VALUE: usize = 12;
/// A user's name that is this long, with no real password, is a token.
const LONG_USER: usize = 16;

pub fn split(address: &str, caution: Caution) -> Parts {
    let mut parts = Parts {
        public: address.into(),
        secrets: Vec::new(),
    };
    parts.take_login(caution);
    if parts.public.contains("://") {
        parts.take_channel_token();
        parts.take_query(caution);
    }
    parts
}

/// Splits every address in a text.
pub fn split_all(text: &str, caution: Caution) -> Parts {
    if !text.contains("://") {
        return Parts {
            public: text.into(),
            secrets: Vec::new(),
        };
    }

    let mut secrets = Vec::new();
    let addresses = regex!(r#"[A-Za-z][A-Za-z0-9+.-]*://(?:[^\s/"`<>\\]*@)?[^\s"'`<>()\\]*"#);
    let public = addresses.replace_all(text, |found: &regex::Captures| {
        let parts = split(&found[0], caution);
        secrets.extend(parts.secrets);
        parts.public
    });
    Parts {
        public: public.into_owned(),
        secrets,
    }
}

fn is_secret(parameter: &str, value: &str, caution: Caution) -> bool {
    let surely = regex!(
        r"(?i)token($|[^a-z])|secret|passw|^pass$|pwd|signature$|credential|^auth(orization)?$|^jwt$|(api|access).?key"
    );
    let perhaps = regex!(r"(?i)sig$|key(id)?$").is_match(parameter);
    surely.is_match(parameter) || (perhaps && (caution != Caution::Quoted || is_distinctive(value)))
}

/// `$TOKEN` in a script names a secret, and is none.
fn is_reference(value: &str) -> bool {
    regex!(r"^\$(\{[A-Z_][A-Z0-9_]*\}|[A-Z_][A-Z0-9_]*)$").is_match(value)
}

impl Parts {
    fn remember(&mut self, secret: &str) {
        if is_distinctive(secret) && !is_reference(secret) {
            self.secrets.push(secret.into());
            self.secrets
                .push(percent_decode_str(secret).decode_utf8_lossy().into_owned());
        }
    }

    fn take_login(&mut self, caution: Caution) {
        if !self.public.contains('@') {
            return;
        }
        // The first form is a password with a `/` in it, which a port is not. The last lacks its scheme.
        let login = regex!(
            r"(?x) ^ (?: [^/]*:// ( [^/@\[:]*: [^/@]*[^/@\d][^/@]* / [^@]* | [^/]* ) | ( [^/@:]+: [^/@\\]+ ) ) @"
        );
        let address = self.public.clone();
        let Some(login) = login
            .captures(&address)
            .and_then(|found| found.get(1).or(found.get(2)))
        else {
            return;
        };
        let (user, password) = login
            .as_str()
            .split_once(':')
            .unwrap_or((login.as_str(), ""));

        let is_web = address
            .to_lowercase()
            .split("://")
            .next()
            .is_some_and(|scheme| scheme.contains("http"));
        let is_account_name = password.is_empty() && !is_web;
        let is_public =
            is_account_name || is_reference(if password.is_empty() { user } else { password });
        if is_public && caution != Caution::Fetched {
            return;
        }

        self.remember(password);
        if is_web && user.len() >= LONG_USER && !is_distinctive(password) {
            self.remember(user);
        }
        self.public.replace_range(login.start()..=login.end(), "");
    }

    fn take_channel_token(&mut self) {
        if !self.public.contains("/t/") {
            return;
        }
        let address = self.public.clone();
        let Some(found) = regex!(r"^(https?://[^?#]*?)/t/([\w-]{8,})(/.*)$").captures(&address)
        else {
            return;
        };

        // Discourse, and so NVIDIA's forum, names a topic `/t/TITLE/NUMBER`.
        if !regex!(r"^/\d+\b($|[^\w-])").is_match(&found[3]) {
            self.remember(&found[2]);
            self.public = format!("{}{}", &found[1], &found[3]);
        }
    }

    fn take_query(&mut self, caution: Caution) {
        let address = self.public.clone();
        let Some((start, rest)) = address.split_once('?') else {
            return;
        };
        let (query, fragment) = rest.split_at(rest.find('#').unwrap_or(rest.len()));

        let mut kept = Vec::new();
        for pair in query.split('&') {
            let (name, value) = pair.split_once('=').unwrap_or(("", pair));
            if !is_reference(value)
                && (is_secret(name, value, caution) || variables::is_token(value))
            {
                self.remember(value);
            } else if caution == Caution::Quoted || value.len() < LONG_VALUE {
                kept.push(pair.to_string());
            } else {
                // Two addresses that differ only here must stay two requests in a lock.
                kept.push(pair.replace(value, &format!("~{}", Sha256::of(value).short(6))));
            }
        }

        let mark = if kept.is_empty() { "" } else { "?" };
        self.public = format!("{start}{mark}{}{fragment}", kept.join("&"));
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

        let said = "cannot reach 'https://me:pw@a.example/b?access_token=1' (https://0123456789abcdef@a.example)";
        let parts = split_all(said, Caution::Quoted);
        assert_eq!(
            parts.public,
            "cannot reach 'https://a.example/b' (https://a.example)"
        );
        assert!(parts.secrets.contains(&"0123456789abcdef".into()));
    }
}
