//! `plan` and `lock`: what a run would use, without building.

use serde::Serialize;

use super::options::Options;
use crate::base::error::Result;
use crate::build::jobs::{Jobs, Memory};
use crate::fetch::Spec;
use crate::model::format::Format;
use crate::model::manifest::Release;
use crate::model::target::Target;
use crate::model::version::Dotted;
use crate::plan::{Node, Plan};
use crate::recipe::Recipe;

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
    let Plan {
        release,
        targets,
        nodes,
    } = options.plan(&recipe, &options.resolver(&cx, &recipe)?)?;
    let Release {
        version,
        tag,
        repository,
        commit,
        prerelease,
        rolling,
        ..
    } = release;
    // A rolling tag does not move, so a version tag starts such a release.
    let names_version = |given: &str| {
        rolling
            && given
                .parse::<crate::model::version::Version>()
                .is_ok_and(|given| given.to_string() == version)
    };
    if let Some(given) = expected_tag.filter(|given| *given != tag && !names_version(given)) {
        bail!("the tag {given} does not match the recipe, whose version {version} is released as {tag}";
            "run `l4trelease bump`, commit, and tag again");
    }
    let memory = Memory::read("/".as_ref());
    let describe = |node: &Node| {
        let has = |is_conda| {
            node.formats
                .iter()
                .any(|format| format.is_conda() == is_conda)
        };
        let needs = node
            .from
            .iter()
            .chain(&node.siblings)
            .chain(node.build_siblings.iter().map(|input| &input.what));
        Planned {
            name: node.name.clone(),
            version: node.wheel_version().to_string(),
            target: node.target.name.clone(),
            label: node.target.label.clone(),
            python: node.python.clone(),
            publish: node.packed,
            formats: node.formats.clone(),
            sources: node
                .sources
                .iter()
                .map(|source| source.spec.clone())
                .collect(),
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
            jobs: node
                .keys
                .build
                .as_ref()
                .map(|_| memory.jobs(options.threads, node.memory_per_job)),
            needs: crate::base::list::distinct(needs.map(|&other| nodes[other].name.clone())),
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
