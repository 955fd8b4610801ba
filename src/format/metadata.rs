//! What a wheel or a conda package says of itself, whoever made it.

use crate::format::extras::{EXTRAS_FILE, Extras, is_extras_file};
use crate::model::fields::Fields;
use std::path::Path;

use serde_json::Value;

use crate::base::archive::{unpack, unzip};
use crate::base::error::{Result, Within};
use crate::base::tree::Blob;

pub fn of_wheel(path: &Path) -> Result<(Fields, Extras)> {
    let read = || -> Result<_> {
        let wheel = Blob::of_file(path)?;
        let members = unzip::members(&wheel)?;
        let text = |name: &str| {
            let is_wanted = |path: &str| {
                path.split_once('/')
                    .is_some_and(|(top, rest)| top.ends_with(".dist-info") && rest == name)
            };
            members
                .iter()
                .find(|member| is_wanted(&member.path))
                .map(|member| member.text(&wheel))
                .transpose()
        };
        let fields =
            Fields::parse(&text("METADATA")?.ok_or_else(|| problem!("it has no METADATA"))?).0;
        Ok((
            fields,
            text(EXTRAS_FILE)?
                .map(|text| serde_json::from_str(&text))
                .transpose()?
                .unwrap_or_default(),
        ))
    };
    read().within(path.display())
}

pub struct CondaInfo {
    pub index: Value,
    pub run_exports: Value,
    pub extras: Extras,
}

pub fn of_conda(path: &Path) -> Result<CondaInfo> {
    let files = unpack::conda_info(&*Blob::of_file(path)?).within(path.display())?;
    let json = |name: &str| {
        files
            .get(name)
            .and_then(|bytes| serde_json::from_slice::<Value>(bytes).ok())
            .unwrap_or_default()
    };
    if !json("index.json").is_object() {
        bail!("{} has no info/index.json", path.display());
    }
    Ok(CondaInfo {
        index: json("index.json"),
        run_exports: json("run_exports.json"),
        extras: serde_json::from_value(json(EXTRAS_FILE)).unwrap_or_default(),
    })
}

/// Whether a wheel or a conda package holds the file that we add to each of ours.
pub fn is_made_by_us(path: &Path) -> bool {
    let holds_extras = || -> Result<bool> {
        let package = Blob::of_file(path)?;
        Ok(match path.extension() {
            Some(ending) if ending == "whl" => unzip::members(&package)?
                .iter()
                .any(|member| is_extras_file(&member.path)),
            _ => unpack::conda_info(&package)?.contains_key(EXTRAS_FILE),
        })
    };
    path.is_file() && holds_extras().unwrap_or(false)
}

/// The texts of a JSON list.
pub fn strings(list: &Value) -> Vec<String> {
    list.as_array()
        .into_iter()
        .flatten()
        .filter_map(|item| item.as_str().map(String::from))
        .collect()
}
