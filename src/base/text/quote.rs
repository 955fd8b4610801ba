//! Quoting for shells and URLs.

use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use url::Url;

/// One word of a POSIX shell command.
pub fn shell_word(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-+=./:@%,".contains(c);

    if !word.is_empty() && word.chars().all(is_plain) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

pub fn shell_line<T: AsRef<str>>(words: impl IntoIterator<Item = T>) -> String {
    let mut quoted = words.into_iter().map(|word| shell_word(word.as_ref()));
    quoted.join(" ")
}

/// One segment of a URL's path, or one value of its query.
pub fn url_segment(text: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'_')
        .remove(b'.')
        .remove(b'~');

    utf8_percent_encode(text, ESCAPED).to_string()
}

/// The file name at the end of a URL.
pub fn url_file_name(url: &Url) -> String {
    let last_segment = url.path().rsplit('/').next().unwrap_or("");
    let decoded = percent_decode_str(last_segment).decode_utf8_lossy();
    decoded.into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_words_that_a_shell_would_change_are_quoted() {
        let line = shell_line(["cc", "-DA=1", "", "a b", "it's", "$HOME"]);

        assert_eq!(line, r"cc -DA=1 '' 'a b' 'it'\''s' '$HOME'");
    }

    #[test]
    fn a_file_name_comes_back_from_a_url() {
        let segment = url_segment("foo-1.0+jp6.whl");
        let url = Url::parse(&format!("https://a.example/b/{segment}?c=d")).unwrap();

        assert_eq!(segment, "foo-1.0%2Bjp6.whl");
        assert_eq!(url_file_name(&url), "foo-1.0+jp6.whl");
    }
}
