//! The one spelling in which we store JSON, licence expressions and header values.

use spdx::Expression;

use crate::base::error::Result;

/// JSON as we store it: indented, with a final newline.
pub fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(value).expect("plain data") + "\n"
}

/// A licence expression as SPDX spells it.
pub fn spdx(written: &str) -> Result<String> {
    let respelled = Expression::canonicalize(written).unwrap_or_default();
    let canonical = respelled.as_deref().unwrap_or(written);

    if let Err(error) = Expression::parse(canonical) {
        bail!("`{written}` is no SPDX licence expression: {}", error.reason;
            "write it like \"Apache-2.0 OR MIT\"; vendor terms are \"LicenseRef-NAME\"");
    }
    Ok(one_line(canonical))
}

/// Text for a header field, where a line break would start another field.
pub fn one_line(text: &str) -> String {
    let gaps = regex!(r"[\s\p{Cc}]+");
    gaps.replace_all(text.trim(), " ").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_licence_is_respelled_or_refused() {
        assert_eq!(spdx("MIT or Apache-2.0").unwrap(), "MIT OR Apache-2.0");
        assert_eq!(spdx("LicenseRef-Acme").unwrap(), "LicenseRef-Acme");
        assert!(spdx("ask us").is_err());
    }

    #[test]
    fn a_header_value_cannot_start_another_field() {
        assert_eq!(one_line(" a\r\nName:\tb "), "a Name: b");
    }
}
