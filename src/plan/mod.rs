//! The whole work as one ordered graph of (package, target, Python), with no template or default left.

mod check;
mod condition;
mod depends;
mod evaluate;
mod graph;
pub mod patterns;
mod sources;

use std::collections::BTreeMap;

use crate::base::error::{Problem, Result};
use crate::base::list::{distinct, suggest};
use crate::base::timestamp::Timestamp;
use crate::fetch::{Resolver, Spec};
use crate::model::format::Format;
use crate::model::manifest::{Machine, Release};
use crate::model::target::Target;
use crate::model::version::{Dotted, Version};
use crate::recipe::keys::Package;
use crate::recipe::{self, Builder, Recipe};
use crate::service::git;

pub use depends::{check_pins, exact_pins};

/// What the command line adds to the recipe.
#[derive(Clone, Default)]
pub struct Choices {
    pub targets: Vec<String>,
    pub formats: Vec<Format>,
    pub packages: Vec<String>,
    /// Other revisions for packages' git sources.
    pub revs: BTreeMap<String, String>,
    pub repository: Option<String>,
    pub nightly: bool,
    /// This machine.
    pub host: Target,
    pub source_date: Option<Timestamp>,
}

pub struct Plan {
    pub release: Release,
    pub targets: Vec<Target>,
    /// Each comes after those that it needs. Edges are places in this list.
    pub nodes: Vec<Node>,
}

pub struct Source {
    pub spec: Spec,
    pub keys: recipe::keys::Source,
    pub at: recipe::Node,
}

/// Something that a build is given, for the target or for this machine.
pub struct Input<T> {
    pub what: T,
    pub host: bool,
}

pub struct Node {
    pub name: String,
    pub target: Target,
    pub builder: Builder,
    pub python: Option<Dotted>,
    /// Without the target's label.
    pub version: Version,
    pub wheel_name: String,
    pub import_name: String,
    pub formats: Vec<Format>,
    /// False for a package that is only staged, because another build needs it.
    pub packed: bool,
    /// Without a binary, it is for every platform.
    pub may_be_noarch: bool,
    pub sources: Vec<Source>,
    pub memory_per_job: u64,
    pub wheel_depends: Vec<String>,
    pub conda_depends: Vec<String>,
    pub siblings: Vec<usize>,
    pub build_siblings: Vec<Input<usize>>,
    pub build_inputs: Vec<Input<Spec>>,
    pub from: Option<usize>,
    /// The import name and the patterns of each package that takes files from this one.
    pub splits: Vec<(String, Vec<String>)>,
    pub keys: Package,
    /// The keys as written, to point at.
    pub at: recipe::Node,
}

impl Node {
    pub fn wheel_version(&self) -> Version {
        self.version.with_label(self.target.label.as_deref())
    }

    pub fn conda_name(&self) -> String {
        self.name.to_lowercase()
    }

    pub fn relocates(&self) -> bool {
        self.keys.relocate != Some(false)
    }

    /// The Python for which markers are decided. Where none is named, it is any new one.
    pub fn marker_python(&self) -> Dotted {
        self.python
            .as_ref()
            .or(self.target.python.first())
            .cloned()
            .unwrap_or(Dotted::new(3, 99))
    }

    /// Whether its sources are NVIDIA's toolkit.
    pub fn is_toolkit(&self) -> bool {
        self.keys.cuda.toolkit
            || self
                .sources
                .iter()
                .any(|source| matches!(source.spec, Spec::Nvidia { .. }))
    }

    /// Blames one of the package's keys.
    pub fn blame<'a>(&'a self, key: &str) -> impl Fn(Problem) -> Problem + use<'a> {
        self.at.near(key).blame()
    }
}

impl std::fmt::Display for Node {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let python = self
            .python
            .as_ref()
            .map_or(String::new(), |python| format!(", Python {python}"));
        write!(f, "{} ({}{python})", self.name, self.target.name)
    }
}

impl Plan {
    pub fn new(recipe: &Recipe, choices: &Choices, resolver: &Resolver) -> Result<Self> {
        let names = || recipe.packages().iter().map(|(name, _)| name.as_str());
        if let Some(unknown) = choices
            .packages
            .iter()
            .chain(choices.revs.keys())
            .find(|wanted| !names().any(|name| name == *wanted))
        {
            return Err(problem!("the recipe has no package `{unknown}`")
                .help(suggest(unknown, names()))
                .usage());
        }
        let release_keys = recipe.root.near("release");
        let named = recipe
            .release
            .targets
            .iter()
            .enumerate()
            .map(|(index, name)| {
                recipe
                    .target(name)
                    .map_err(release_keys.near("targets").nth(index).blame())
            });
        let named = named.collect::<Result<Vec<_>>>()?;
        let targets = distinct(match (&choices.targets[..], named) {
            ([], named) if !named.is_empty() => named,
            // A recipe's own table for this machine goes before what was detected.
            ([], _) if recipe.root.near("target").get(&choices.host.name).is_some() => {
                vec![recipe.target(&choices.host.name)?]
            }
            ([], _) => vec![choices.host.clone()],
            (given, _) => given
                .iter()
                .map(|name| recipe.target(name))
                .collect::<Result<_>>()?,
        });
        let evaluator = evaluate::Evaluator::new(recipe, choices, resolver)?;
        let mut nodes = graph::build(&evaluator, &targets)?;
        depends::spell(&mut nodes, recipe, &evaluator)?;
        check_names(&nodes)?;
        let (version, tag) = evaluator.release(&targets[0])?;
        let repository = choices
            .repository
            .clone()
            .or(recipe.release.repository.clone());
        if let Some(Err(problem)) = repository
            .as_ref()
            .map(|name| name.parse::<crate::service::github::Repository>())
        {
            return Err(if choices.repository.is_some() {
                problem
            } else {
                problem.at(release_keys.near("repository").place())
            });
        }
        let packed = || nodes.iter().filter(|node| node.packed);
        let is_whole = choices.packages.is_empty();
        let mut complete: Vec<String> = targets
            .iter()
            .filter(|_| is_whole)
            .map(|target| target.name.clone())
            .collect();
        complete.sort();
        let release = Release {
            version: version.to_string(),
            tag,
            repository,
            dirty: evaluator.head.is_some() && git::is_dirty(&recipe.folder)?,
            commit: evaluator.head.as_ref().map(|head| head.id.clone()),
            prerelease: version.is_prerelease(),
            rolling: recipe.release.rolling || choices.nightly,
            channel: recipe.release.channel != Some(false),
            wanted_targets: recipe.release.targets.clone(),
            targets: complete,
            machines: targets
                .iter()
                .chain(packed().map(|node| &node.target))
                .map(|target| {
                    (
                        target.name.clone(),
                        Machine {
                            base: target.base.clone(),
                            cuda: target.cuda.clone(),
                            label: target.label.clone(),
                        },
                    )
                })
                .collect(),
            indexes: recipe.indexes(),
            channels: recipe.channels(),
        };
        Ok(Self {
            release,
            targets,
            nodes,
        })
    }

    /// Makes one node depend on another, exactly.
    pub fn add_sibling(&mut self, index: usize, sibling: usize) {
        let (wheel, conda) = exact_pins(&self.nodes[sibling]);
        self.nodes[sibling].packed |= self.nodes[index].packed;
        let node = &mut self.nodes[index];
        node.siblings.push(sibling);
        node.wheel_depends.push(wheel);
        node.conda_depends.push(conda);
    }

    /// The siblings that are installed along with these nodes, with the nodes themselves first.
    pub fn closure(&self, start: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let (mut all, mut next) = (distinct(start), 0);
        while let Some(&index) = all.get(next) {
            all = distinct(
                all.into_iter()
                    .chain(self.nodes[index].siblings.iter().copied()),
            );
            next += 1;
        }
        all
    }
}

/// Two outputs with one name cannot both be in a release.
fn check_names(nodes: &[Node]) -> Result<()> {
    let mut seen: BTreeMap<_, &Node> = BTreeMap::new();
    let clashes = nodes.iter().filter(|node| node.packed).filter_map(|node| {
        let name = crate::model::name::normal_name(&node.wheel_name);
        let other = seen.insert(
            (
                name,
                node.target.label.clone(),
                node.target.platform,
                node.python.clone(),
            ),
            node,
        )?;
        Some(
            problem!("{other} and {node} would make files of one name")
                .help("give one of the targets a `label` of its own, or rename a package")
                .at(node.at.place()),
        )
    });
    Problem::all(clashes)
}
