//! What a host must do to take a release.

use std::fmt;

use super::credentials::Credentials;
use super::finished::FinishedRelease;
use crate::base::error::Result;
use crate::model::manifest::{Artifact, Manifest};
use crate::pack::index::install::Install;
use crate::plan::Plan;

/// A place that a release is published to. It prints as the name that the user knows it by.
///
/// The checks change nothing, and come before the slow part: a build, or the first upload. Rules
/// that hold for every host are in `checks.rs`.
pub trait Destination: fmt::Display {
    fn credentials(&self) -> &Credentials;

    /// Refuses a file that the host would not take. It asks no server.
    fn check_file(&self, file: &Artifact) -> Result<()>;

    /// Asks the server whether the credentials may publish this release. Before a build, the
    /// manifest has no files yet.
    fn check_access(&self, manifest: &Manifest) -> Result<()>;

    /// Refuses, before a build, what the host would not take of the planned packages.
    fn check_plan(&self, plan: &Plan) -> Result<()>;

    /// Publishes, or in a dry run says what that would take.
    ///
    /// A failure or a kill at any point must leave no broken release in view, and the same call
    /// must then finish the work. A file that is there already, with the same bytes, is no error.
    fn publish(&self, release: &FinishedRelease) -> Result<Receipt>;
}

/// What one destination did.
pub struct Receipt {
    /// The release's page. A dry run has none.
    pub url: Option<String>,
    /// How to install from there.
    pub install: Vec<Install>,
    /// What was done or, in a dry run, what would be done.
    pub steps: Vec<String>,
}
