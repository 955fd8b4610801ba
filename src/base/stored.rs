//! Reads the JSON files that carry a `format_version`.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::base::error::{Kind, Result};
use crate::base::text;

/// Reads one of our stored formats, and says so if a newer release wrote it.
pub fn parse_versioned<T: DeserializeOwned>(bytes: &[u8], known: u32) -> Result<T> {
    let (text, _) = text::decode(bytes)?;
    let value: Value = serde_json::from_str(&text)?;

    if let Some(version) = value["format_version"].as_u64()
        && version > u64::from(known)
    {
        let problem = problem!("it has format {version}, and this program reads up to {known}");
        return Err(problem
            .help("upgrade l4trelease")
            .of_kind(Kind::NewerFormat));
    }

    Ok(serde_json::from_value(value)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newer_format_is_told_from_a_damaged_file() {
        let kind = |bytes: &[u8]| parse_versioned::<Value>(bytes, 1).unwrap_err().kind;

        assert_eq!(kind(br#"{"format_version": 2}"#), Kind::NewerFormat);
        assert_eq!(kind(br#"{"format_version": "#), Kind::Other);
    }
}
