//! One file of a catalog, with what is known of it before it is downloaded.

use serde_json::Value;

use crate::base::context::Context;
use crate::base::digest::{Checksum, Sha256};
use crate::base::error::Result;
use crate::base::net::Address;
use crate::model::manifest::{Artifact, Manifest};
use crate::service::store::{self, Fetched};

#[derive(Clone)]
pub struct Offer {
    pub file: String,
    pub address: Address,
    pub sha256: Option<Sha256>,
    pub requires_python: Option<String>,
    pub yanked: bool,
    /// Its METADATA is served beside it (PEP 658).
    pub has_metadata: bool,
    /// A conda package's record.
    pub record: Option<Value>,
    /// What a manifest says of it.
    pub artifact: Option<Artifact>,
}

impl Offer {
    pub fn new(file: String, address: Address) -> Self {
        Self {
            file,
            address,
            sha256: None,
            requires_python: None,
            yanked: false,
            has_metadata: false,
            record: None,
            artifact: None,
        }
    }

    /// The file that a link leads to. The link's fragment may give its hash.
    pub fn of_link(address: Address, fragment: &str) -> Self {
        let sha256 = fragment.strip_prefix("sha256=");
        Self {
            sha256: sha256.and_then(|hash| hash.parse().ok()),
            ..Self::new(address.file_name(), address)
        }
    }

    /// Adds what the first manifest that lists this file says of it.
    pub(super) fn described_by(self, manifests: &[Manifest]) -> Self {
        let mut artifacts = manifests.iter().flat_map(|manifest| &manifest.files);
        let Some(artifact) = artifacts.find(|artifact| artifact.file == self.file) else {
            return self;
        };

        Self {
            sha256: Some(artifact.sha256),
            requires_python: artifact.requires_python.clone(),
            record: artifact.record.clone(),
            artifact: Some(artifact.clone()),
            ..self
        }
    }

    /// Whether it is a file of this machine, which costs no download to look into.
    pub fn is_local(&self) -> bool {
        self.address.local_path().is_some()
    }

    pub fn download(&self, cx: &Context) -> Result<Fetched> {
        let checksum = self.sha256.map(Checksum::Sha256);
        store::fetch(cx, &self.address, &self.file, checksum)
    }
}
