//! Edits that take another program: patchelf and strip. Each works on a copy, and its result is cached.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::base::cache::{Area, key};
use crate::base::context::Context;
use crate::base::error::{Result, Within};
use crate::base::parallel;
use crate::base::process::{self, Program};
use crate::base::tree::{Blob, Handling, Tree};
use crate::format::binary;
use crate::plan::Node;
use crate::service::tools;

/// Runs a program once for each list of arguments.
fn edit(cx: &Context, blob: &Blob, program: &Path, runs: &[Vec<String>]) -> Result<Arc<Blob>> {
    let tree = cx.cache.tree(
        Area::Edits,
        key(&(blob.identity()?, cx.cache.sha256(program)?, runs)),
        |pack| {
            let scratch = cx.cache.scratch()?;
            let copy = scratch.join("binary");
            blob.copy_to(&mut fs_err::File::create(&copy)?)?;
            runs.iter().try_for_each(|arguments| {
                Program::new(program)
                    .args(arguments)
                    .arg(&copy)
                    .read()
                    .map(drop)
            })?;
            pack.add("binary".into(), false, |pack| {
                Blob::of_file(&copy)?.copy_to(pack)
            })
        },
    )?;
    tree.file("binary")
        .map(|file| file.blob.clone())
        .ok_or_else(|| {
            problem!("the cache lost an edited file").help("run `l4trelease cache clean`")
        })
}

/// patchelf can go wrong when it makes several kinds of change at once, so each gets a run of its own.
pub fn patchelf(cx: &Context, blob: &Blob, runs: &[Vec<String>]) -> Result<Arc<Blob>> {
    let before = binary::read(blob)?
        .map(|binary| binary.platforms)
        .unwrap_or_default();
    // ARM kernels may use pages of 64 KiB.
    let is_arm = before
        .iter()
        .any(|platform| platform.arch == crate::model::platform::Arch::Aarch64);
    let page = [
        "--page-size".to_string(),
        if is_arm { "65536" } else { "4096" }.into(),
    ];
    let runs: Vec<Vec<String>> = runs.iter().map(|run| [&page[..], run].concat()).collect();
    let edited = edit(cx, blob, &tools::program(cx, "patchelf")?, &runs)?;
    binary::read(&edited).within("patchelf has damaged it")?;
    Ok(edited)
}

fn find_strip(node: &Node) -> Result<PathBuf> {
    let triple = node
        .builder
        .toolchain
        .triple
        .clone()
        .unwrap_or(node.target.platform_or_host().triplet());
    let own = format!("{triple}-strip");
    let names = [own.as_str(), "llvm-strip"]
        .into_iter()
        .chain((!node.target.is_cross()).then_some("strip"));
    let found = names.into_iter().find_map(|name| {
        process::find(name)
            .or(Some(PathBuf::from(name)).filter(|path| path.is_absolute() && path.is_file()))
    });
    found.ok_or_else(|| {
        problem!("`strip` needs {own} or llvm-strip on PATH")
            .help("install binutils for the target")
    })
}

/// Stripping comes before any other edit, since strip can break what patchelf has moved.
pub fn strip(cx: &Context, tree: &mut Tree, node: &Node) -> Result<()> {
    let is_linked = |name, file| {
        binary::of(name, file).is_some_and(|binary| {
            binary
                .platforms
                .iter()
                .all(|platform| platform.os == crate::model::platform::Os::Linux)
                && matches!(binary.kind, binary::Kind::Program | binary::Kind::Library)
        })
    };
    let files = tree
        .files()
        .filter(|(name, file)| file.handling == Handling::Normal && is_linked(name, file));
    let stripped = parallel::map(cx.threads, files, |(name, file)| {
        Ok((
            name.to_string(),
            edit(
                cx,
                &file.blob,
                &find_strip(node)?,
                &[vec!["--strip-unneeded".into()]],
            )
            .within(name)?,
        ))
    })?;
    stripped
        .into_iter()
        .for_each(|(name, blob)| tree.replace(&name, blob));
    Ok(())
}
