//! `plan` and `lock`: what a run would use, without building.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use super::Options;
use super::prepare::{fetch_input, target_python};
use crate::build::jobs::{Jobs, Memory};
use crate::error::{Result, Within};
use crate::lock::{Lock, Resolved};
use crate::manifest::Release;
use crate::plan::{Node, Plan};
use crate::platform::{Format, Target};
use crate::recipe::Recipe;
use crate::resolve::{Resolver, Spec};
use crate::source;
use crate::version::Dotted;

#[derive(Serialize)]
pub struct Preview {
    pub version: String,
    pub tag: String,
    pub repository: Option<String>,
    pub commit: Option<String>,
    pub prerelease: bool,
    pub rolling: bool,
    pub targets: Vec<Target>,
    /// In the order in which they are built.
    pub packages: Vec<Planned>,
}

#[derive(Serialize)]
pub struct Planned {
    pub name: String,
    pub version: String,
    pub target: String,
    pub label: Option<String>,
    pub python: Option<Dotted>,
    pub publish: bool,
    pub formats: Vec<Format>,
    pub sources: Vec<Spec>,
    pub from: Option<String>,
    pub build: Option<&'static str>,
    pub jobs: Option<Jobs>,
    /// The siblings that come before it.
    pub needs: Vec<String>,
    pub wheel: Option<Spelled>,
    pub conda: Option<Spelled>,
}

#[derive(Serialize)]
pub struct Spelled {
    pub name: String,
    pub version: String,
    pub depends: Vec<String>,
}

/// With `expected_tag`, it fails unless the recipe makes the release of that tag.
pub fn plan(options: &Options, expected_tag: Option<&str>) -> Result<Preview> {
    let (recipe, cx) = (Recipe::load(&options.recipe)?, options.context()?);
    let Plan { release, targets, nodes } = options.plan(&recipe, &options.resolver(&cx, &recipe)?)?;
    let Release { version, tag, repository, commit, prerelease, rolling, .. } = release;
    // A rolling tag does not move, so a version tag starts such a release.
    let names_version = |given: &str| {
        rolling && given.parse::<crate::version::Version>().is_ok_and(|given| given.to_string() == version)
    };
    if let Some(given) = expected_tag.filter(|given| *given != tag && !names_version(given)) {
        bail!("the tag {given} does not match the recipe, whose version {version} is released as {tag}";
            "run `l4trelease bump`, commit, and tag again");
    }
    let memory = Memory::read("/".as_ref());
    let describe = |node: &Node| {
        let has = |is_conda| node.formats.iter().any(|format| format.is_conda() == is_conda);
        let needs = node.from.iter().chain(&node.siblings).chain(node.build_siblings.iter().map(|input| &input.what));
        Planned {
            name: node.name.clone(),
            version: node.wheel_version().to_string(),
            target: node.target.name.clone(),
            label: node.target.label.clone(),
            python: node.python.clone(),
            publish: node.packed,
            formats: node.formats.clone(),
            sources: node.sources.iter().map(|source| source.spec.clone()).collect(),
            from: node.keys.from.clone(),
            build: node.keys.build.as_ref().map(|build| {
                if build.cmake.is_some() {
                    "cmake"
                } else if build.python.is_some() {
                    "python"
                } else {
                    "script"
                }
            }),
            jobs: node.keys.build.as_ref().map(|_| memory.jobs(options.threads, node.memory_per_job)),
            needs: crate::error::distinct(needs.map(|&other| nodes[other].name.clone())),
            wheel: has(false).then(|| Spelled {
                name: node.wheel_name.clone(),
                version: node.wheel_version().to_string(),
                depends: node.wheel_depends.clone(),
            }),
            conda: has(true).then(|| Spelled {
                name: node.conda_name(),
                version: node.version.conda(),
                depends: node.conda_depends.clone(),
            }),
        }
    };
    Ok(Preview {
        version,
        tag,
        repository,
        commit,
        prerelease,
        rolling,
        targets,
        packages: nodes.iter().map(describe).collect(),
    })
}

#[derive(Serialize)]
pub struct Locked {
    pub file: PathBuf,
    pub sources: BTreeMap<String, Resolved>,
}

/// Resolves every source afresh. With `--target` or `--package`, the other entries stay.
pub fn lock(options: &Options) -> Result<Locked> {
    let (recipe, _turn) = options.recipe_to_edit()?;
    let cx = options.context()?;
    let file = Lock::beside(&recipe.file);
    super::edit::check_replaceable(options, &file, Lock::is_ours)?;

    let is_whole = options.choices.targets.is_empty() && options.choices.packages.is_empty();
    let kept = if is_whole { Lock::empty(file.clone()) } else { Lock::load(file.clone(), false)? };
    let resolver = Resolver::new(&cx, Lock::empty(file.clone()), recipe.indexes(), recipe.channels());
    for node in &Plan::new(&recipe, &options.choices, &resolver)?.nodes {
        source::fetch(&resolver, node).within(node)?;
        node.build_inputs.iter().try_for_each(|input| fetch_input(&resolver, node, input).map(drop)).within(node)?;
        target_python(node).map(|spec| resolver.archives(&spec, &node.target, None)).transpose().within(node)?;
    }
    Ok(Locked { sources: resolver.lock.save(&kept, options.dry_run)?, file })
}
