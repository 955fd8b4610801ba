//! `inspect`: what a binary, a folder or anyone's package holds and needs.

use std::path::Path;

use super::options::Options;
use crate::audit::inspect::Inspection;
use crate::base::error::Result;

pub fn inspect(options: &Options, path: &Path) -> Result<Inspection> {
    let targets = options.targets()?;

    Inspection::of(path, &targets, options.strictness)
}
