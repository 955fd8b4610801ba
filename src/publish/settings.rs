//! What the user has said about publishing, for any destination.

use std::path::PathBuf;

use super::checks::Allowances;
use crate::base::context::Context;
use crate::base::owned::Policy;
use crate::base::report::Report;

pub struct Settings<'a> {
    pub report: &'a dyn Report,
    /// `--repo`, which goes before the repository of a recipe or a manifest.
    pub repository: Option<String>,
    pub allow: Allowances,
    /// Everything is checked, and nothing is changed.
    pub dry_run: bool,
    pub site: Option<Site<'a>>,
}

/// Where to write the static site after a change to the releases.
pub struct Site<'a> {
    pub folder: PathBuf,
    pub cx: Context<'a>,
    pub policy: Policy,
}
