//! Reads the text files that people save, and writes them back the way they were saved.

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};

use crate::base::error::{Problem, Result};

const BYTE_ORDER_MARK: char = '\u{feff}';

/// How a text file was saved, so that an edit can save it the same way.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Encoding {
    /// The encoding that its byte order mark names. A file without one is UTF-8.
    marked_as: Option<&'static encoding_rs::Encoding>,
    line_end: &'static str,
}

/// Reads UTF-8, or UTF-16 with a byte order mark, as text whose lines end in `\n`.
pub fn decode(bytes: &[u8]) -> Result<(String, Encoding)> {
    let (text, charset, is_malformed) = UTF_8.decode(bytes);

    // ASCII letters in UTF-16 are valid UTF-8 too, so the decoder lets them pass.
    if text.contains('\0') {
        bail!("it holds zero bytes, as UTF-16 without a byte order mark does";
            "save the file as UTF-8");
    }
    if is_malformed {
        return Err(malformed(bytes, charset));
    }

    let encoding = Encoding {
        marked_as: encoding_rs::Encoding::for_bom(bytes).map(|(charset, _)| charset),
        line_end: line_end_of(&text),
    };
    let text = text
        .trim_start_matches(BYTE_ORDER_MARK)
        .replace("\r\n", "\n")
        .replace('\r', "\n");

    Ok((text, encoding))
}

fn malformed(bytes: &[u8], charset: &encoding_rs::Encoding) -> Problem {
    if charset != UTF_8 {
        return problem!("it is not valid UTF-16").help("save it as UTF-8");
    }

    let valid = &bytes[..encoding_rs::Encoding::utf8_valid_up_to(bytes)];
    let line = valid.split(|&byte| byte == b'\n').count();

    problem!("line {line} is not UTF-8, and its code page cannot be guessed")
        .help("save the file as UTF-8")
}

fn line_end_of(text: &str) -> &'static str {
    if text.contains("\r\n") {
        "\r\n"
    } else if text.contains('\r') && !text.contains('\n') {
        "\r"
    } else {
        "\n"
    }
}

impl Encoding {
    pub fn encode(self, text: &str) -> Vec<u8> {
        let mut text = text.replace('\n', self.line_end);
        if self.marked_as.is_some() {
            text.insert(0, BYTE_ORDER_MARK);
        }

        // encoding_rs reads UTF-16, but does not write it.
        if self.marked_as == Some(UTF_16LE) {
            text.encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else if self.marked_as == Some(UTF_16BE) {
            text.encode_utf16().flat_map(u16::to_be_bytes).collect()
        } else {
            text.into_bytes()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(bytes: &[u8]) -> String {
        decode(bytes).unwrap_err().message.clone()
    }

    #[test]
    fn every_way_of_saving_reads_the_same_and_is_written_back_as_it_was() {
        let files: [&[u8]; 6] = [
            b"a\n\xc3\xa9\n",
            b"a\r\n\xc3\xa9\r\n",
            b"a\r\xc3\xa9\r",
            b"\xef\xbb\xbfa\r\n\xc3\xa9\r\n",
            b"\xff\xfea\0\r\0\n\0\xe9\0\r\0\n\0",
            b"\xfe\xff\0a\0\n\0\xe9\0\n",
        ];

        for saved in files {
            let (text, encoding) = decode(saved).unwrap();

            assert_eq!(text, "a\né\n");
            assert_eq!(encoding.encode(&text), saved);
        }
    }

    #[test]
    fn a_code_page_is_refused_with_its_line() {
        assert!(refusal(b"a\nb\nCaf\xe9\n").starts_with("line 3 is not UTF-8"));
    }

    #[test]
    fn utf16_is_refused_where_it_is_broken_or_unmarked() {
        assert_eq!(refusal(b"\xff\xfea\0b"), "it is not valid UTF-16");
        assert!(refusal(b"a\0b\0").contains("UTF-16 without a byte order mark"));
        assert!(refusal(b"\0a\0\xe9").contains("UTF-16 without a byte order mark"));
    }
}
