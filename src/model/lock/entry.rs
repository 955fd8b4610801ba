//! What a request for a source resolves to.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::base::digest::Sha256;

/// By request, as the lock spells it.
pub(super) type Sources = BTreeMap<String, Resolved>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Resolved {
    Commit(String),
    Files(Vec<Locked>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Locked {
    pub file: String,
    pub sha256: Sha256,
    /// What to ask the registry for, to get this file again.
    pub spec: String,
}
