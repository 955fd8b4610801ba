//! Hands each audited package to the writer of each of its formats.

use std::path::Path;

use super::artifact::Packed;
use super::payload::Folders;
use super::{conda, wheel};
use crate::audit::AuditedPackage;
use crate::base::context::Context;
use crate::base::error::{Result, Within};
use crate::model::format::Format;

/// New files go in `scratch`. One that is already in the folder `finished` stays there.
pub fn write_all(
    cx: &Context,
    packages: Vec<AuditedPackage>,
    finished: &Path,
    scratch: &Path,
) -> Result<Vec<Packed>> {
    let mut packed = Vec::new();

    for (number, package) in packages.into_iter().enumerate() {
        // Two targets may give a file of one name, and those are compared afterwards.
        let partial = &scratch.join(number.to_string());
        fs_err::create_dir_all(partial)?;
        let folders = Folders { finished, partial };

        let spec = package.spec();
        let ecosystem = package.linked().layout.ecosystem();
        for &format in spec
            .formats
            .iter()
            .filter(|format| format.ecosystem() == ecosystem)
        {
            packed.push(write(cx, &package, format, &folders).within(spec)?);
        }
    }

    Ok(packed)
}

fn write(
    cx: &Context,
    package: &AuditedPackage,
    format: Format,
    folders: &Folders,
) -> Result<Packed> {
    match format {
        Format::Wheel => wheel::write(cx, package, folders),
        Format::Conda | Format::TarBz2 => conda::write(cx, package, format, folders),
    }
}
