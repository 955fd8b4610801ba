//! What the install tests of one release are given.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::base::context::Context;
use crate::base::secret::Redacted;
use crate::model::manifest::Manifest;
use crate::recipe::keys::Toolchain;

pub struct Suite<'a> {
    pub cx: &'a Context<'a>,
    /// Where the manifest's files are.
    pub folder: &'a Path,
    pub manifest: &'a Manifest,
    /// `RECIPE_DIR` for the test commands.
    pub recipe_folder: PathBuf,
    /// By target, where a recipe is at hand.
    pub toolchains: BTreeMap<String, Toolchain>,
    pub indexes: Vec<Redacted>,
    pub channels: Vec<Redacted>,
}
