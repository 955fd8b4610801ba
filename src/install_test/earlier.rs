//! The checks for a package whose manifest lists none.

use std::path::Path;

use crate::audit::checks::{self, Package, Scope};
use crate::base::context::Context;
use crate::base::error::Result;
use crate::format::metadata;
use crate::model::manifest::{Artifact, Checks};
use crate::model::platform::Platform;

/// Also returns what they leave out. How the recipe narrowed the test is not known, so only modules and programs are added.
pub fn checks(
    cx: &Context,
    folder: &Path,
    file: &Artifact,
    platform: Platform,
) -> Result<(Checks, Option<String>)> {
    let path = folder.join(&file.file);
    let extras = if file.format.is_conda() {
        metadata::of_conda(&path)?.extras
    } else {
        metadata::of_wheel(&path)?.1
    };
    let tree = cx.cache.unpacked_file(&path, &file.file)?;
    let package = Package {
        tree: &tree,
        format: file.format,
        extras: &extras,
        platform,
        has_abi: file.python.is_some(),
    };

    let wide = checks::of(
        &package,
        &file.test,
        &Scope {
            only_listed: false,
            skip: &[],
        },
    )?;
    let narrow = checks::of(
        &package,
        &file.test,
        &Scope {
            only_listed: true,
            skip: &[],
        },
    )?;
    let narrow = Checks {
        programs: wide.programs.clone(),
        ..narrow
    };
    let gap = (narrow != wide)
        .then(|| "its manifest does not say which other files to test; build it again".into());
    Ok((narrow, gap))
}
