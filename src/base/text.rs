//! Text on its way in and out: decoding what people save, quoting for shells and URLs, filling templates.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::base::error::Result;

/// Gives a type that prints and parses itself the same form in JSON.
macro_rules! serde_as_text {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(
                &self,
                serializer: S,
            ) -> std::result::Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(
                from: D,
            ) -> std::result::Result<Self, D::Error> {
                <String as serde::Deserialize>::deserialize(from)?
                    .parse()
                    .map_err(serde::de::Error::custom)
            }
        }
    };
}

/// A regular expression that is compiled once.
macro_rules! regex {
    ($pattern:expr) => {{
        static REGEX: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($pattern).expect("a valid pattern"));
        &*REGEX
    }};
}

/// How a text file was saved, so that an edit can save it the same way.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Encoding {
    utf16_big_endian: Option<bool>,
    mark: bool,
    crlf: bool,
}

/// Reads UTF-8 or UTF-16, with any line ends, as text with `\n`.
pub fn decode(bytes: &[u8]) -> Result<(String, Encoding)> {
    let utf16_big_endian = match bytes {
        [0xff, 0xfe, ..] | [1..=127, 0, ..] => Some(false),
        [0xfe, 0xff, ..] | [0, 1..=127, ..] => Some(true),
        _ => None,
    };
    let text = match utf16_big_endian {
        Some(big) => {
            let unit = if big {
                u16::from_be_bytes
            } else {
                u16::from_le_bytes
            };
            let units: Vec<u16> = bytes
                .chunks(2)
                .map(|pair| unit([pair[0], *pair.get(1).unwrap_or(&0)]))
                .collect();
            String::from_utf16(&units)
                .map_err(|_| problem!("it is not valid UTF-16").help("save it as UTF-8"))?
        }
        None => String::from_utf8(bytes.to_vec()).map_err(|error| {
            let line = bytes[..error.utf8_error().valid_up_to()]
                .split(|&byte| byte == b'\n')
                .count();
            problem!("line {line} is not UTF-8, and its code page cannot be guessed")
                .help("save the file as UTF-8")
        })?,
    };
    let encoding = Encoding {
        utf16_big_endian,
        mark: text.starts_with('\u{feff}'),
        crlf: text.contains("\r\n"),
    };
    Ok((
        text.trim_start_matches('\u{feff}')
            .replace("\r\n", "\n")
            .replace('\r', "\n"),
        encoding,
    ))
}

impl Encoding {
    pub fn encode(self, text: &str) -> Vec<u8> {
        let text = if self.crlf {
            text.replace('\n', "\r\n")
        } else {
            text.into()
        };
        let text = if self.mark {
            format!("\u{feff}{text}")
        } else {
            text
        };
        match self.utf16_big_endian {
            Some(true) => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            Some(false) => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            None => text.into_bytes(),
        }
    }
}

/// One word of a POSIX shell command.
pub fn shell_word(word: &str) -> String {
    if !word.is_empty()
        && word
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-+=./:@%,".contains(c))
    {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

pub fn shell_line<T: AsRef<str>>(words: impl IntoIterator<Item = T>) -> String {
    words
        .into_iter()
        .map(|word| shell_word(word.as_ref()))
        .collect::<Vec<_>>()
        .join(" ")
}

/// One segment of a URL's path, or one value of its query.
pub fn url_segment(text: &str) -> String {
    const UNSAFE: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'_')
        .remove(b'.')
        .remove(b'~');
    utf8_percent_encode(text, UNSAFE).to_string()
}

/// The file name at the end of a URL.
pub fn url_file_name(url: &url::Url) -> String {
    percent_decode_str(url.path().rsplit('/').next().unwrap_or(""))
        .decode_utf8_lossy()
        .into_owned()
}

/// A template engine in which an unknown name is an error, and the shell's `${#list}` is no comment.
pub fn engine(open: &'static str, close: &'static str) -> minijinja::Environment<'static> {
    let mut engine = minijinja::Environment::new();
    let syntax = minijinja::syntax::SyntaxConfig::builder()
        .variable_delimiters(open, close)
        .comment_delimiters("{%#", "#%}")
        .keep_trailing_newline(true)
        .trim_blocks(true)
        .lstrip_blocks(true)
        .build();
    engine.set_syntax(syntax.expect("distinct delimiters"));
    engine.set_undefined_behavior(minijinja::UndefinedBehavior::Strict);
    engine.add_filter("shell", |word: String| shell_word(&word));
    engine.add_filter("html", |text: String| {
        html_escape::encode_quoted_attribute(&text).into_owned()
    });
    engine.add_filter("json", |value: minijinja::Value| {
        serde_json::to_string(&value).unwrap_or_default()
    });
    engine
}

/// Fills one of our own templates. They use `[[ name ]]`, since workflows use `{{ }}` themselves.
///
/// In Python, `= []  # [[ name ]]` becomes `=` and the value, so that the template itself can be type-checked.
pub fn fill(template: &str, values: impl serde::Serialize) -> String {
    let template = template.replace("\r\n", "\n");
    let template =
        regex!(r"= (?:\[\]|\{\})  # \[\[ (\w+) \]\]").replace_all(&template, "= [[ $1 | json ]]");
    engine("[[", "]]")
        .render_str(&template, minijinja::value::Serde(&values))
        .expect("a valid built-in template")
}

/// JSON as we store it: indented, with a final newline.
pub fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(value).expect("plain data") + "\n"
}

/// A licence expression as SPDX spells it.
pub fn spdx(written: &str) -> Result<String> {
    let canonical = spdx::Expression::canonicalize(written)
        .ok()
        .flatten()
        .unwrap_or(written.into());
    spdx::Expression::parse(&canonical).map_err(|error| {
        problem!(
            "`{written}` is no SPDX licence expression: {}",
            error.reason
        )
        .help("write it like \"Apache-2.0 OR MIT\"; vendor terms are \"LicenseRef-NAME\"")
    })?;
    Ok(one_line(&canonical))
}

/// Text for a header field, where a line break would start another field.
pub fn one_line(text: &str) -> String {
    regex!(r"[\s\p{Cc}]+")
        .replace_all(text.trim(), " ")
        .into_owned()
}
