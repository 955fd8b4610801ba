//! `l4trelease.json`: what our packages record beyond their format's own metadata.

use crate::base::tree::{SITE, path};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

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
        let inside = self
            .root
            .as_ref()
            .and_then(|root| path::below(name, root))
            .filter(|rest| !self.python.contains(*rest));
        match inside {
            Some(rest) if self.stand_ins.contains(rest) => None,
            Some(rest) => path::inside(self.renamed.get(rest).map_or(rest, String::as_str)).ok(),
            None => Some(path::join(SITE, name)),
        }
    }
}

pub fn is_extras_file(name: &str) -> bool {
    name.split_once('/')
        .is_some_and(|(top, rest)| top.ends_with(".dist-info") && rest == EXTRAS_FILE)
}
