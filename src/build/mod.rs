//! Runs a package's build in a folder of its own, and keeps the result by the hash of all that went in.

mod cmake;
mod cuda;
mod environment;
pub mod jobs;
mod prefix;
mod python;
mod run;
mod toolchain;
mod work;

use std::path::{Path, PathBuf};

use self::run::Shell;
use self::work::WorkFolder;
use crate::base::cache::{Area, key};
use crate::base::digest::Sha256;
use crate::base::disk;
use crate::base::error::{Problem, Result};
use crate::base::list::some_of;
use crate::base::secret::{FillIn, Redacted};
use crate::base::text::shell_word;
use crate::base::timestamp::Timestamp;
use crate::base::tree::{Tree, path};
use crate::fetch::Resolver;
use crate::model::staged::{PLACEHOLDER, StagedPackage, padded};
use crate::plan::{Input, Node};
use crate::recipe::keys::Build;
use crate::service::store::Fetched;
use crate::service::tools;

/// What a build is given.
#[derive(Default)]
pub struct Inputs {
    pub sources: Tree,
    /// Siblings and released packages, laid out as conda installs them.
    pub prefixes: Vec<Input<StagedPackage>>,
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
        let prefix = if node.keys.replace_prefix.is_empty() {
            prefix
        } else {
            padded(&prefix)
        };
        Self {
            work: work.into(),
            sources: work.join("src"),
            prefix: prefix.into(),
            tools: build.join("l4trelease_tools"),
            build,
        }
    }
}

/// Goes up when the same inputs may give another result, so that no earlier one is taken from the cache.
const RULES: u32 = 2;

pub struct Built {
    /// The files that the build installs.
    pub tree: Tree,
    pub key: Sha256,
    pub warning: Option<Problem>,
}

pub fn run(resolver: &Resolver, node: &Node, build: &Build, inputs: &Inputs) -> Result<Built> {
    let cx = resolver.cx;
    let toolchain = toolchain::Toolchain::of(node)?;
    let mut programs = Vec::new();
    if build.cmake.is_some() {
        programs.extend([tools::program(cx, "cmake")?, tools::program(cx, "ninja")?]);
    }
    let python = node
        .python
        .as_ref()
        .map(|version| tools::python(cx, Some(version), &resolver.channels))
        .transpose()?;
    let prefixes = inputs
        .prefixes
        .iter()
        .map(|input| Ok((input.host, input.what.build, input.what.tree.digest()?)))
        .collect::<Result<Vec<_>>>()?;
    let trees = [
        Some(&inputs.sources),
        inputs.target_python.as_ref(),
        inputs.recipe_files.as_ref(),
    ]
    .map(|tree| tree.map(Tree::digest).transpose());

    // The table names its tokens and does not hold them, so a new token is no reason to build again.
    let table = crate::base::text::json(&Build {
        memory_per_job: None,
        ..build.clone()
    });
    let build_key = key(&(
        (
            RULES,
            &node.name,
            &node.target,
            &node.python,
            (&table, Redacted::text(&table)),
            node.relocates(),
            node.keys.replace_prefix.is_empty(),
        ),
        (
            trees.into_iter().collect::<Result<Vec<_>>>()?,
            prefixes,
            inputs
                .conda
                .iter()
                .map(|input| (input.host, input.what.sha256))
                .collect::<Vec<_>>(),
        ),
        (
            environment::settings(node, build, cx.time),
            &node.builder.toolchain,
        ),
        toolchain::identities(
            cx,
            toolchain
                .compilers()
                .chain(programs.clone())
                .chain(python.clone())
                .chain(cuda::nvcc_of_machine(node)),
        ),
    ));
    let strays_key = key(&("installed elsewhere", build_key));

    let mut is_fresh = false;
    let tree = cx.cache.tree(Area::Builds, build_key, |pack| {
        is_fresh = true;
        let work = WorkFolder::new(cx, build_key)?;
        let folders = Folders::new(work.path(), node);
        let before = prefix::prepare(cx, node, inputs, &folders)?;
        let env = environment::of(
            node,
            build,
            cx.time,
            &toolchain,
            &folders,
            &programs,
            python.as_deref(),
        )?;
        let shell = Shell {
            cx,
            node,
            env,
            folders: &folders,
        };

        let built = script(resolver, build, &shell).and_then(|script| {
            shell.run_with_retries(&script)?;
            let strays = cmake::installed_elsewhere(&folders)?;
            cx.cache.remember(Area::Facts, strays_key, &strays)?;
            Ok((
                prefix::collect(cx, node, build, &before, &strays, &folders)?,
                script,
            ))
        });
        let (tree, script) = match built {
            Ok(built) => built,
            Err(failure) => {
                work.keep();
                return Err(failure);
            }
        };

        prefix::check_for_secrets(cx, &tree, &shell.secrets(&script))?;
        pack.add_tree(&tree)
    })?;
    if !is_fresh {
        cx.report
            .step(&format!("{node} is up to date in the cache"));
    }

    let strays: Vec<String> = cx.cache.recall(Area::Facts, strays_key).unwrap_or_default();
    let warning = (!strays.is_empty()).then(|| {
        problem!(
            "its build installs {} outside the prefix",
            some_of(strays, 5)
        )
        .detail("those files were neither written there nor packed")
        .help(cmake::ELSEWHERE_HELP)
    });
    Ok(Built {
        tree,
        key: build_key,
        warning,
    })
}

fn script(resolver: &Resolver, build: &Build, shell: &Shell) -> Result<Redacted> {
    match (&build.cmake, &build.python) {
        (Some(variables), _) => cmake::script(build, variables, shell.folders),
        (_, Some(settings)) => python::prepare(resolver, build, settings, shell),
        _ => {
            let folder = shell_word(&project(build, shell.folders));
            Ok(Redacted::text(&format!(
                "cd {folder}\n{}",
                build.script.join("\n")
            )))
        }
    }
}

fn project(build: &Build, folders: &Folders) -> String {
    disk::slashed(&folders.sources.join(build.folder.as_deref().unwrap_or(".")))
}

/// A recipe's value as CMake, and Python's build backends, take it.
fn setting(value: &serde_json::Value, fill_in: FillIn) -> String {
    match value {
        serde_json::Value::Bool(flag) => if *flag { "ON" } else { "OFF" }.into(),
        serde_json::Value::String(text) => fill_in(text),
        serde_json::Value::Array(items) => items
            .iter()
            .map(|item| setting(item, fill_in))
            .collect::<Vec<_>>()
            .join(";"),
        other => other.to_string(),
    }
}

/// Gives every file one old time, so that no tool takes one for newer than another.
fn copy_in(tree: &Tree, folder: &Path) -> Result<()> {
    tree.write_to(folder)?;
    let time = filetime::FileTime::from_unix_time(Timestamp::FIXED.0 as i64, 0);
    Ok(tree
        .files()
        .try_for_each(|(name, _)| filetime::set_file_mtime(folder.join(name), time))?)
}
