//! Reads the JSON files that carry a `format_version`.

use crate::base::error::{Kind, Result};

/// Reads one of our stored formats, and says so if a newer release wrote it.
pub fn parse_versioned<T: serde::de::DeserializeOwned>(bytes: &[u8], known: u32) -> Result<T> {
    let value: serde_json::Value = serde_json::from_str(&crate::base::text::decode(bytes)?.0)?;
    match value["format_version"].as_u64() {
        Some(version) if version > known.into() => Err(problem!(
            "it has format {version}, and this program reads up to {known}"
        )
        .help("upgrade l4trelease")
        .of_kind(Kind::NewerFormat)),
        _ => Ok(serde_json::from_value(value)?),
    }
}
