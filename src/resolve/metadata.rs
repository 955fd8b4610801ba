//! What a wheel or a conda package says of itself, whoever made it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::archive::{unpack, unzip};
use crate::error::{Result, Within};
use crate::tree::{Blob, SITE, path};

/// The file in `.dist-info/` or `info/` that holds `Extras`.
pub const EXTRAS_FILE: &str = "l4trelease.json";

/// What our packages record beyond their format's own metadata.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Extras {
    pub label: Option<String>,
    pub shared: bool,
    /// Needed libraries that come from elsewhere: from the named dependency, or else from the machine.
    pub supplied: BTreeMap<String, Option<String>>,
    /// The wheel's folder that holds the prefix.
    pub root: Option<String>,
    /// The files in that folder that are the user's own Python package.
    pub python: BTreeSet<String>,
    /// The links of the prefix, which a wheel can only imitate.
    pub links: BTreeMap<String, String>,
    /// The files that imitate them, and the Python that we generated.
    pub stand_ins: BTreeSet<String>,
    /// Libraries that the wheel stores under their soname, and the names that they had.
    pub renamed: BTreeMap<String, String>,
}

impl Extras {
    /// Where a wheel's file was in the prefix. `None` for one that only a wheel needs.
    pub fn prefix_path(&self, name: &str) -> Option<String> {
        let inside =
            self.root.as_ref().and_then(|root| path::below(name, root)).filter(|rest| !self.python.contains(*rest));
        match inside {
            Some(rest) if self.stand_ins.contains(rest) => None,
            Some(rest) => path::inside(self.renamed.get(rest).map_or(rest, String::as_str)).ok(),
            None => Some(path::join(SITE, name)),
        }
    }
}

pub fn is_extras_file(name: &str) -> bool {
    name.split_once('/').is_some_and(|(top, rest)| top.ends_with(".dist-info") && rest == EXTRAS_FILE)
}

/// The header fields of a METADATA file.
#[derive(Clone, Default)]
pub struct Fields(pub Vec<(String, String)>);

impl Fields {
    /// The fields, and the description that follows them.
    pub fn parse(text: &str) -> (Self, String) {
        let text = text.replace("\r\n", "\n");
        let (head, body) = text.split_once("\n\n").unwrap_or((&text, ""));
        let lines = head.lines().filter(|line| !line.starts_with([' ', '\t'])).filter_map(|line| line.split_once(':'));
        (Self(lines.map(|(name, value)| (name.into(), value.trim().into())).collect()), body.into())
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |field| field.0.eq_ignore_ascii_case(name)).map(|field| field.1.as_str())
    }

    pub fn get(&self, name: &str) -> Option<String> {
        self.all(name).next().map(String::from)
    }
}

pub fn of_wheel(path: &Path) -> Result<(Fields, Extras)> {
    let read = || -> Result<_> {
        let wheel = Blob::of_file(path)?;
        let members = unzip::members(&wheel)?;
        let text = |name: &str| {
            let is_wanted = |path: &str| {
                path.split_once('/').is_some_and(|(top, rest)| top.ends_with(".dist-info") && rest == name)
            };
            members.iter().find(|member| is_wanted(&member.path)).map(|member| member.text(&wheel)).transpose()
        };
        let fields = Fields::parse(&text("METADATA")?.ok_or_else(|| problem!("it has no METADATA"))?).0;
        Ok((fields, text(EXTRAS_FILE)?.map(|text| serde_json::from_str(&text)).transpose()?.unwrap_or_default()))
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
    let json =
        |name: &str| files.get(name).and_then(|bytes| serde_json::from_slice::<Value>(bytes).ok()).unwrap_or_default();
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
            Some(ending) if ending == "whl" => {
                unzip::members(&package)?.iter().any(|member| is_extras_file(&member.path))
            }
            _ => unpack::conda_info(&package)?.contains_key(EXTRAS_FILE),
        })
    };
    path.is_file() && holds_extras().unwrap_or(false)
}

/// The texts of a JSON list.
pub fn strings(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().filter_map(|item| item.as_str().map(String::from)).collect()
}
