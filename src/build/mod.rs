//! Runs a package's build in a folder of its own, and keeps the result by the hash of all that went in.

mod cuda;
mod environment;
pub mod jobs;
mod prefix;
mod python;
mod run;
mod toolchain;

use std::path::{Path, PathBuf};

use crate::cache::{Area, key};
use crate::digest::Sha256;
use crate::disk::{self, Scratch};
use crate::error::Result;
use crate::plan::{Input, Node};
use crate::recipe::keys::Build;
use crate::resolve::{Fetched, Resolver, tools};
use crate::staged::{PLACEHOLDER, Staged, padded};
use crate::text::{shell_line, shell_word};
use crate::timestamp::Timestamp;
use crate::tree::{Tree, path};

/// What a build is given.
#[derive(Default)]
pub struct Inputs {
    pub sources: Tree,
    /// Siblings and released packages, laid out as conda installs them.
    pub prefixes: Vec<Input<Staged>>,
    pub conda: Vec<Input<Fetched>>,
    /// The target's own Python, for its headers, when bindings are crossed.
    pub target_python: Option<Tree>,
    /// The files beside the recipe, if the build asks for `RECIPE_DIR`.
    pub recipe_files: Option<Tree>,
}

struct Folders {
    work: PathBuf,
    sources: PathBuf,
    build: PathBuf,
    prefix: PathBuf,
    tools: PathBuf,
}

impl Folders {
    /// The prefixes are inside the build folder, where CMake keeps search paths relative. So no binary's bytes
    /// depend on where the work is done.
    fn new(work: &Path, node: &Node) -> Self {
        let build = work.join("b");
        let prefix = disk::text(&build.join(path::name(PLACEHOLDER)));
        let prefix = if node.keys.replace_prefix.is_empty() { prefix } else { padded(&prefix) };
        Self {
            work: work.into(),
            sources: work.join("src"),
            prefix: prefix.into(),
            tools: build.join("l4trelease_tools"),
            build,
        }
    }
}

/// The files that the build installs, and its key.
pub fn run(resolver: &Resolver, node: &Node, build: &Build, inputs: &Inputs) -> Result<(Tree, Sha256)> {
    let cx = resolver.cx;
    let toolchain = toolchain::Toolchain::of(node)?;
    let mut programs = Vec::new();
    if build.cmake.is_some() {
        programs.extend([tools::program(cx, "cmake")?, tools::program(cx, "ninja")?]);
    }
    let python =
        node.python.as_ref().map(|version| tools::python(cx, Some(version), &resolver.channels)).transpose()?;
    let prefixes = inputs
        .prefixes
        .iter()
        .map(|input| Ok((input.host, input.what.build, input.what.tree.digest()?)))
        .collect::<Result<Vec<_>>>()?;
    let trees = [Some(&inputs.sources), inputs.target_python.as_ref(), inputs.recipe_files.as_ref()]
        .map(|tree| tree.map(Tree::digest).transpose());
    let key = key(&(
        (
            &node.name,
            &node.target,
            &node.python,
            Build { memory_per_job: None, ..build.clone() },
            node.relocates(),
            node.keys.replace_prefix.is_empty(),
        ),
        (
            trees.into_iter().collect::<Result<Vec<_>>>()?,
            prefixes,
            inputs.conda.iter().map(|input| (input.host, input.what.sha256)).collect::<Vec<_>>(),
        ),
        (environment::settings(node, build, cx.time), &node.builder.toolchain),
        toolchain::identities(
            cx,
            toolchain.compilers().chain(programs.clone()).chain(python.clone()).chain(cuda::nvcc_of_machine(node)),
        ),
    ));
    let mut is_fresh = false;
    let tree = cx.cache.tree(Area::Builds, key, |pack| {
        is_fresh = true;
        let folders = Folders::new(&work_folder(cx, key)?, node);
        let before = prefix::prepare(cx, node, inputs, &folders)?;
        let env = environment::of(node, build, cx.time, &toolchain, &folders, &programs, python.as_deref())?;
        let script = match (&build.cmake, &build.python) {
            (Some(variables), _) => cmake_script(build, variables, &folders),
            (_, Some(settings)) => python::script(resolver, node, build, settings, &env, &folders)?,
            _ => format!("cd {}\n{}", shell_word(&project(build, &folders)), build.script.join("\n")),
        };
        run::with_retries(cx, node, &script, env, &folders)?;
        pack.add_tree(&prefix::collect(cx, node, build, &before, &folders)?)?;
        disk::remove(&folders.work)
    })?;
    if !is_fresh {
        cx.report.step(&format!("{node} is up to date in the cache"));
    }
    Ok((tree, key))
}

/// A failed build's folder stays for the user to enter.
fn work_folder(cx: &crate::context::Context, key: Sha256) -> Result<PathBuf> {
    let usual = cx.cache.folder(Area::Work).join(key.short(10));
    let folder = match crate::process::variable("SystemDrive").filter(|_| cfg!(windows)) {
        // Windows' tools fail on paths of over 260 characters.
        Some(drive) => PathBuf::from(format!("{drive}\\l4t\\{}", key.short(6))),
        // Flags in CFLAGS cannot be quoted.
        None if cx.cache.is_lasting()
            && shell_word(&disk::text(&usual)) == disk::text(&usual)
            && !disk::text(&usual).contains([':', ',', '=']) =>
        {
            usual
        }
        None => Scratch::new()?.keep(),
    };
    disk::remove(&folder)?;
    Ok(folder)
}

fn project(build: &Build, folders: &Folders) -> String {
    disk::slashed(&folders.sources.join(build.folder.as_deref().unwrap_or(".")))
}

/// A recipe's value as CMake, and Python's build backends, take it.
fn setting(value: &serde_json::Value) -> String {
    match value {
        serde_json::Value::Bool(flag) => if *flag { "ON" } else { "OFF" }.into(),
        serde_json::Value::String(text) => text.clone(),
        serde_json::Value::Array(items) => items.iter().map(setting).collect::<Vec<_>>().join(";"),
        other => other.to_string(),
    }
}

fn cmake_script(
    build: &Build,
    variables: &std::collections::BTreeMap<String, serde_json::Value>,
    folders: &Folders,
) -> String {
    let definitions = shell_line(variables.iter().map(|(name, value)| format!("-D{name}={}", setting(value))));
    format!(
        "cmake -G Ninja -S {} -B \"$BUILD_DIR\" $CMAKE_ARGS {definitions}\ncmake --build \"$BUILD_DIR\" --parallel \"$CPU_COUNT\"\ncmake --install \"$BUILD_DIR\"",
        shell_word(&project(build, folders))
    )
}

/// Gives every file one old time, so that no tool takes one for newer than another.
fn copy_in(tree: &Tree, folder: &Path) -> Result<()> {
    tree.write_to(folder)?;
    let time = filetime::FileTime::from_unix_time(Timestamp::FIXED.0 as i64, 0);
    Ok(tree.files().try_for_each(|(name, _)| filetime::set_file_mtime(folder.join(name), time))?)
}
