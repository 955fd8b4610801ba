//! A conda channel's list of one subdir.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use serde_json::{Value, json};

use crate::base::digest::{Sha256, md5_of_file};
use crate::base::error::Result;
use crate::model::format::Format;

/// Clients ask for the compressed one first, so the two are always written together.
pub const FILE_NAMES: [&str; 2] = ["repodata.json", "repodata.json.zst"];

#[derive(Default)]
pub struct Repodata {
    pub records: BTreeMap<String, Value>,
    /// Files that are about to be deleted, and that nobody may list again meanwhile.
    pub removed: Vec<String>,
    pub base_url: Option<String>,
}

impl Repodata {
    /// Reads either form.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        // As JSON values, the records take several times the room of their text.
        let limit = crate::base::memory::limit(2 << 30, 8);
        let mut plain = Vec::new();
        crate::base::archive::unpack::decompress(bytes)?
            .take(limit + 1)
            .read_to_end(&mut plain)?;
        if plain.len() as u64 > limit {
            bail!(
                "its repodata unpacks to more than the limit of {}",
                crate::base::report::bytes(limit)
            );
        }

        let mut json: Value = serde_json::from_slice(&plain)?;
        let records = ["packages.conda", "packages"]
            .into_iter()
            .filter_map(|key| json.get_mut(key)?.as_object_mut().map(std::mem::take))
            .flatten()
            .collect();
        Ok(Self {
            records,
            removed: serde_json::from_value(json["removed"].clone()).unwrap_or_default(),
            base_url: json["info"]["base_url"].as_str().map(String::from),
        })
    }

    /// The content of one of `FILE_NAMES`.
    pub fn bytes(&self, subdir: &str, file_name: &str) -> Result<Vec<u8>> {
        let of = |format| {
            self.records
                .iter()
                .filter(|(name, _)| Format::of_file(name) == Some(format))
                .collect::<BTreeMap<_, _>>()
        };
        let json = crate::base::text::json(&json!({
            "info": { "subdir": subdir },
            "packages": of(Format::TarBz2),
            "packages.conda": of(Format::Conda),
            "removed": self.removed,
            "repodata_version": 1,
        }));
        Ok(if file_name.ends_with(".zst") {
            zstd::bulk::compress(json.as_bytes(), 9)?
        } else {
            json.into()
        })
    }
}

/// A package's record: its `index.json`, with its hashes and its size.
pub fn record(mut index: Value, sha256: Sha256, md5: &str, size: u64) -> Value {
    (index["sha256"], index["md5"], index["size"]) = (json!(sha256), json!(md5), json!(size));
    index
}

pub fn record_of_file(index: Value, path: &Path) -> Result<Value> {
    let (sha256, md5) = rayon::join(|| Sha256::of_file(path), || md5_of_file(path));
    Ok(record(index, sha256?, &md5?, fs_err::metadata(path)?.len()))
}

pub fn sha256_in(record: &Value) -> Option<Sha256> {
    record["sha256"].as_str()?.parse().ok()
}
