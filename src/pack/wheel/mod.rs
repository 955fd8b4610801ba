//! Writes a wheel: the payload first, then the generated Python and `.dist-info`.

mod archive;
mod generated;

use super::about::About;
use super::artifact::{self, Identity, Packed};
use super::dist_info::DistInfo;
use super::payload::{Folders, Payload};
use crate::audit::{AuditedPackage, Platforms};
use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::text;
use crate::base::tree::File;
use crate::format::extras::EXTRAS_FILE;
use crate::model::format::Format;

pub fn write(cx: &Context, package: &AuditedPackage, folders: &Folders) -> Result<Packed> {
    let spec = package.spec();
    let about = About::of(package)?;
    let generated = generated::generate(package)?;

    let mut extras = artifact::extras(package);
    extras.stand_ins.extend(generated.files_in_prefix(package));

    let version = spec.wheel_version().to_string();
    let requirements = requirements(package);
    let dist_info = DistInfo {
        name: &spec.wheel_name,
        version: &version,
        about: &about,
        staged: package.staged(),
        requirements: &requirements,
        entry_points: &generated.entry_points,
    };

    let tag = format!("{}-{}", package.staged().abi, platform_tag(package));
    let mut metadata = dist_info.files();
    metadata.put("WHEEL", File::of_bytes(wheel_file(&tag, spec.build_number)));
    metadata.put(EXTRAS_FILE, File::of_bytes(text::json(&extras)));

    let file = file_name(&dist_info.stem(), spec.build_number, &tag);
    let contents = archive::Contents {
        payload: Payload::new(cx, Format::Wheel, &package.linked().installed.tree)?,
        generated: generated.files,
        metadata: metadata.into_folder(&dist_info.folder()),
        record_path: format!("{}/RECORD", dist_info.folder()),
    };
    let written = contents.write(cx, folders, &file)?;

    let identity = Identity {
        format: Format::Wheel,
        file,
        name: spec.wheel_name.clone(),
        version,
        platform: tag,
        depends: requirements,
        record: None,
        module: generated.module,
        libraries: generated.libraries,
        extras,
    };
    Ok(artifact::describe(package, &about, identity, written))
}

fn requirements(package: &AuditedPackage) -> Vec<String> {
    let mut dependencies = package.dependencies().clone();
    dependencies.wheel.extend_from_slice(package.inherited());

    dependencies.requirement_texts()
}

fn platform_tag<'a>(package: &'a AuditedPackage) -> &'a str {
    match package.platforms() {
        Platforms::All => "any",
        Platforms::From(_) if package.spec().target.wants_plain_linux_tag() => "linux_aarch64",
        Platforms::From(floor) => &floor.tag,
    }
}

fn file_name(stem: &str, build_number: u32, tag: &str) -> String {
    match build_number {
        0 => format!("{stem}-{tag}.whl"),
        _ => format!("{stem}-{build_number}-{tag}.whl"),
    }
}

/// The text of `.dist-info/WHEEL`.
fn wheel_file(tag: &str, build_number: u32) -> String {
    let mut text = String::from("Wheel-Version: 1.0\nGenerator: l4trelease\n");

    text += &format!("Root-Is-Purelib: {}\n", tag.ends_with("-any"));
    if build_number > 0 {
        text += &format!("Build: {build_number}\n");
    }
    text += &format!("Tag: {tag}\n");

    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_number_is_written_only_above_zero() {
        assert_eq!(
            file_name("a-1.0", 0, "py3-none-any"),
            "a-1.0-py3-none-any.whl"
        );
        assert_eq!(
            file_name("a-1.0", 2, "py3-none-any"),
            "a-1.0-2-py3-none-any.whl"
        );

        assert!(wheel_file("py3-none-any", 0).ends_with("Purelib: true\nTag: py3-none-any\n"));
        assert!(wheel_file("py3-none-win_amd64", 2).contains("Purelib: false\nBuild: 2\n"));
    }
}
