//! The steps of one build, and the cache around them.

use super::folders::Folders;
use super::runner::Runner;
use super::shell::Shell;
use super::spec::BuildSpec;
use super::work::WorkFolder;
use super::{collect, destdir, environment, populate, systems};
use crate::base::cache::{self, Area};
use crate::base::digest::Sha256;
use crate::base::error::{Problem, Result};
use crate::base::secret::Secret;
use crate::base::tree::Tree;

pub struct Built {
    /// The files that the build installs.
    pub tree: Tree,
    pub key: Sha256,
    pub warning: Option<Problem>,
}

/// What a build that has succeeded leaves in its work folder.
struct Output {
    tree: Tree,
    /// The absolute paths outside the prefix that it tried to install to.
    strays: Vec<String>,
    /// The secrets that it could see.
    secrets: Vec<Secret>,
}

/// Builds, unless the cache holds the result for this spec.
pub fn run(spec: &BuildSpec, runner: &Runner) -> Result<Built> {
    let cache = runner.cache();
    let key = spec.cache_key();
    let strays_key = cache::key(&("installed elsewhere", key));

    let mut was_cached = true;
    let tree = cache.tree(Area::Builds, key, |pack| {
        was_cached = false;
        let mut work = WorkFolder::new(cache, spec.work_key())?;
        let output = build_in(&mut work, spec, runner)?;

        collect::check_for_secrets(runner, &output.tree, &output.secrets)?;
        cache.remember(Area::Facts, strays_key, &output.strays)?;
        pack.add_tree(&output.tree)
    })?;
    if was_cached {
        let message = format!("{runner} is up to date in the cache");
        runner.report().step(&message);
    }

    let strays: Vec<String> = cache.recall(Area::Facts, strays_key).unwrap_or_default();
    Ok(Built {
        tree,
        key,
        warning: destdir::warning(&strays),
    })
}

fn build_in(work: &mut WorkFolder, spec: &BuildSpec, runner: &Runner) -> Result<Output> {
    let folders = Folders::new(work.path(), spec);
    let prefix_before = populate::populate(spec, runner, &folders)?;
    let shell = Shell {
        spec,
        runner,
        env: environment::of(spec, &folders)?,
        folders: &folders,
    };

    let output = run_and_collect(&shell, &prefix_before);
    if output.is_err() {
        work.keep();
    }
    output
}

fn run_and_collect(shell: &Shell, prefix_before: &Tree) -> Result<Output> {
    let script = systems::of(&shell.spec.table).script(shell)?;
    shell.run_in_parallel(&script)?;

    let strays = destdir::strays(shell.folders)?;
    let tree = collect::collect(shell, prefix_before, &strays)?;
    Ok(Output {
        tree,
        strays,
        secrets: shell.secrets(&script),
    })
}
