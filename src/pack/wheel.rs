//! Writes a wheel: the payload first, then the generated Python and `.dist-info`.

use std::fmt::Write;

use base64::Engine;

use super::{Contents, Folders, Made, loader, reuse};
use crate::base::archive::zip::ZipWriter;
use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::tree::{File, Tree, path};
use crate::format::extras::{EXTRAS_FILE, Extras};
use crate::model::format::Format;
use crate::model::manifest::{Artifact, Test};

pub fn write(
    cx: &Context,
    contents: &Contents,
    mut extras: Extras,
    folders: &Folders,
) -> Result<Made> {
    let Contents {
        node,
        staged,
        about,
        laid,
        ..
    } = contents;
    let platform = match &contents.floor {
        Some(_) if node.target.wants_plain_linux_tag() => "linux_aarch64",
        Some(floor) => &floor.tag,
        None => "any",
    };
    let tag = format!("{}-{platform}", staged.abi);
    let generated = loader::generate(contents, &extras.python)?;
    let requirements = about.requirements(node);
    let (info_folder, mut info) = about.dist_info(
        &node.wheel_name,
        &node.wheel_version().to_string(),
        staged,
        &requirements,
        &generated.entry_points,
    );
    let build = Some(node.keys.build_number).filter(|&number| number > 0);
    let build_line = build.map_or(String::new(), |number| format!("Build: {number}\n"));
    info.put(
        "WHEEL",
        File::of_bytes(format!(
            "Wheel-Version: 1.0\nGenerator: l4trelease\nRoot-Is-Purelib: {}\n{build_line}Tag: {tag}\n",
            platform == "any"
        )),
    );
    extras.stand_ins.extend(
        generated
            .files
            .keys()
            .filter_map(|name| path::below(name, extras.root.as_ref()?))
            .map(String::from),
    );
    let Extras {
        label,
        shared,
        supplied,
        ..
    } = contents.extras();
    let extras = Extras {
        label,
        shared,
        supplied,
        ..extras
    };
    info.put(
        EXTRAS_FILE,
        File::of_bytes(crate::base::text::json(&extras)),
    );
    let info: Tree = info
        .0
        .into_iter()
        .map(|(name, entry)| (path::join(&info_folder, &name), entry))
        .collect();
    let name = format!(
        "{}{}-{tag}.whl",
        info_folder.trim_end_matches(".dist-info"),
        build.map_or(String::new(), |number| format!("-{number}"))
    );

    let key = reuse::payload_key(cx, Format::Wheel, &laid.tree)?;
    let rest: Tree = generated
        .files
        .0
        .clone()
        .into_iter()
        .chain(info.0.clone())
        .collect();
    let (path, written) = reuse::package(cx, folders, &name, key, &rest, |path| {
        let progress = cx.report.task(&format!("packing {name}"), laid.tree.size());
        let (mut zip, payload): (_, Vec<_>) = (
            ZipWriter::create(path, cx.time)?,
            laid.tree.files().collect(),
        );
        match reuse::restore(cx, key, &laid.tree) {
            Some((entries, records)) => zip.resume(entries, records)?,
            None => {
                zip.add_files(&payload, cx.threads, &*progress)?;
                std::io::Write::flush(&mut zip)?;
                reuse::store(
                    cx,
                    key,
                    &laid.tree,
                    path,
                    0..zip.offset,
                    zip.records.clone(),
                )?;
            }
        }
        let tail: Vec<_> = generated.files.files().chain(info.files()).collect();
        let record_name = format!("{info_folder}/RECORD");
        let record = record(payload.iter().chain(&tail).copied(), &record_name)?;
        zip.add_files(
            &[&tail[..], &[(&record_name, &record)]].concat(),
            cx.threads,
            &|_| (),
        )?;
        zip.finish()
    })?;
    let artifact = contents.artifact(Format::Wheel, name, &written);
    let test = Test {
        module: generated.module,
        libraries: generated.libraries,
        ..artifact.test.clone()
    };
    let test = contents.with_checks(test, Format::Wheel, &extras)?;
    Ok(Made {
        artifact: Artifact {
            platform: tag,
            depends: requirements,
            test,
            ..artifact
        },
        path,
    })
}

fn record<'a>(files: impl Iterator<Item = (&'a str, &'a File)>, own_name: &str) -> Result<File> {
    let mut text = String::new();
    for (name, file) in files {
        let name = if name.contains([',', '"']) {
            format!("\"{}\"", name.replace('"', "\"\""))
        } else {
            name.into()
        };
        let _ = writeln!(
            text,
            "{name},sha256={},{}",
            base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(file.blob.sha256()?.0),
            file.blob.size
        );
    }
    Ok(File::of_bytes(format!("{text}{own_name},,\n")))
}
