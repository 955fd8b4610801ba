//! What `build`, `cut`, `test` and `publish` end with.

use std::path::{Path, PathBuf};

use crate::base::error::Result;
use crate::model::manifest::{Manifest, Release};
use crate::pack::index::install::{self, Home, Install};
use crate::publish::Published;

pub struct Outcome {
    pub manifest: Manifest,
    /// The output folder, if this run has written or tested one.
    pub folder: Option<PathBuf>,
    /// The release's page, once it is published.
    pub url: Option<String>,
    pub install: Vec<Install>,
    /// What was done on the server or, in a dry run, all that would be done.
    pub steps: Vec<String>,
    pub dry_run: bool,
}

impl Outcome {
    pub(super) fn without_files(release: &Release) -> Self {
        Self {
            manifest: Manifest::new(release.clone(), Vec::new()),
            folder: None,
            url: None,
            install: Vec::new(),
            steps: Vec::new(),
            dry_run: false,
        }
    }

    pub(super) fn in_folder(manifest: Manifest, folder: &Path) -> Result<Self> {
        let conda = install::local_conda_client();

        Ok(Self {
            install: install::commands(&manifest, Home::Folder(folder), conda)?,
            manifest,
            folder: Some(folder.into()),
            url: None,
            steps: Vec::new(),
            dry_run: false,
        })
    }

    pub(super) fn published(published: Published, folder: Option<&Path>) -> Self {
        Self {
            manifest: published.manifest,
            folder: folder.map(PathBuf::from),
            url: published.url,
            install: published.install,
            steps: published.steps,
            dry_run: published.dry_run,
        }
    }

    pub(super) fn with_planned_steps(self, steps: Vec<String>) -> Self {
        Self {
            steps,
            dry_run: true,
            ..self
        }
    }
}
