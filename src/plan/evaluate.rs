//! One package for one target: its keys merged, its templates filled in, and its values checked.

use serde_json::{Value, json};

use super::{Choices, Node, Source, sources};
use crate::base::error::{Problem, Result};
use crate::base::list::distinct;
use crate::fetch::{Resolver, Spec};
use crate::model::format::Format;
use crate::model::name::{name_in, normal_name};
use crate::model::target::Target;
use crate::model::version::{Dotted, Version};
use crate::recipe::keys::{Dependency, Package};
use crate::recipe::{self, Recipe, template};
use crate::service::git::{self, Commit};
use crate::service::tools;

/// The keys of a package that hand a token to a server or a script, or that are published without it.
const KEYS_WITH_TOKENS: [&str; 7] = [
    "source",
    "build",
    "build-depends",
    "test",
    "gpu-test",
    "homepage",
    "urls",
];

pub struct Evaluator<'a> {
    pub recipe: &'a Recipe,
    pub choices: &'a Choices,
    resolver: &'a Resolver<'a>,
    pub head: Option<Commit>,
    /// The commit count of a nightly.
    nightly: Option<u64>,
}

/// What a package's templates can see.
#[derive(Clone, Copy)]
struct Scope<'a> {
    package: Option<&'a str>,
    target: &'a Target,
    python: Option<&'a Dotted>,
    depth: u8,
}

impl<'a> Evaluator<'a> {
    pub fn new(recipe: &'a Recipe, choices: &'a Choices, resolver: &'a Resolver) -> Result<Self> {
        let nightly = choices
            .nightly
            .then(|| git::commit_count(&recipe.folder))
            .transpose()?;
        let head = git::head(&recipe.folder).unwrap_or_else(|failure| {
            let problem =
                problem!("git cannot read the recipe's repository, so the release names no commit");
            resolver
                .cx
                .report
                .warn(&problem.detail(&failure.message).because(&failure));
            None
        });
        Ok(Self {
            recipe,
            choices,
            resolver,
            head,
            nightly,
        })
    }

    /// The recipe's package that a requirement names.
    pub fn sibling(&self, requirement: &str) -> Option<&'a str> {
        self.recipe
            .packages()
            .iter()
            .map(|(name, _)| name.as_str())
            .find(|name| normal_name(name) == name_in(requirement))
    }

    fn written(&self, package: &str, target: &Target) -> recipe::Node {
        Recipe::package_for(self.recipe.root.near("package").near(package), target)
    }

    fn render(&self, node: &recipe::Node, scope: Scope) -> Result<recipe::Node> {
        node.rendered(&|text| template::render(text, &|name| self.value(name, scope)))
    }

    /// One key of a package, read ahead of the others.
    pub fn key<T: serde::de::DeserializeOwned>(
        &self,
        package: &str,
        target: &Target,
        key: &str,
    ) -> Result<Option<T>> {
        let scope = Scope {
            package: Some(package),
            target,
            python: None,
            depth: 0,
        };
        self.written(package, target)
            .get(key)
            .map(|node| self.render(node, scope)?.read())
            .transpose()
    }

    /// The package, then the one that it is `from`, and so on.
    pub fn lineage(&self, package: &'a str, target: &Target) -> Result<Vec<&'a str>> {
        let mut line = vec![package];
        while let Some(from) = self.written(line[line.len() - 1], target).get("from") {
            let name: String = from.read()?;
            let names = self.recipe.packages().iter().map(|(name, _)| name.as_str());
            let parent = self.sibling(&name).ok_or_else(|| {
                problem!("the recipe has no package `{name}`")
                    .help(crate::base::list::suggest(&name, names))
                    .at(from.place())
            })?;
            if line.contains(&parent) {
                return Err(
                    problem!("`from` goes in a cycle: {} -> {parent}", line.join(" -> "))
                        .at(from.place()),
                );
            }
            line.push(parent);
        }
        Ok(line)
    }

    fn lineage_of(&self, scope: Scope) -> Result<Vec<&'a str>> {
        scope
            .package
            .and_then(|package| self.sibling(package))
            .map_or(Ok(Vec::new()), |package| {
                self.lineage(package, scope.target)
            })
    }

    fn value(&self, name: &str, scope: Scope) -> Result<Option<Value>> {
        if scope.depth > 3 {
            bail!("the version and the git revision are each made from the other"; "write one of them out");
        }
        let deeper = Scope {
            depth: scope.depth + 1,
            ..scope
        };
        Ok(Some(match name {
            "target" => template::target_values(scope.target),
            "python" => json!(
                scope
                    .python
                    .or(scope.target.python.first())
                    .cloned()
                    .map_or_else(tools::host_python_version, Ok)?
            ),
            "version" => json!(
                self.version_node(deeper)?
                    .read::<String>()?
                    .trim()
                    .trim_start_matches(['v', 'V'])
            ),
            "commit" | "date" | "hour" => {
                let own = self.git_commit(deeper)?;
                let commit = own.as_ref().or(self.head.as_ref());
                let time = commit
                    .map(|commit| commit.time)
                    .or(self.choices.source_date);
                let value = match name {
                    "commit" => commit.map(|commit| commit.id[..7].to_string()),
                    _ => time.map(|time| time.format(if name == "date" { "%Y%m%d" } else { "%H" })),
                };
                let help =
                    "commit the recipe to a git repository, or give the package a git source";
                json!(value.ok_or_else(|| {
                    problem!("`{name}` comes from a commit, and there is none")
                        .help(help)
                        .usage()
                })?)
            }
            _ => return Ok(None),
        }))
    }

    fn git_sources(&self, package: &str, target: &Target) -> Vec<recipe::Node> {
        let written = self.written(package, target);
        written.get("source").map_or(Vec::new(), |source| {
            source
                .items()
                .iter()
                .filter(|item| item.get("git").is_some())
                .cloned()
                .collect()
        })
    }

    fn git_commit(&self, scope: Scope) -> Result<Option<Commit>> {
        let Some(&root) = self.lineage_of(scope)?.last() else {
            return Ok(None);
        };
        let Some(source) = self.git_sources(root, scope.target).into_iter().next() else {
            return Ok(None);
        };
        match sources::read(
            self.recipe,
            &self.render(&source, scope)?,
            root,
            false,
            self.choices.revs.get(root),
        )?
        .spec
        {
            Spec::Git(spec) => self.resolver.commit(&spec).map(Some),
            _ => Ok(None),
        }
    }

    fn version_node(&self, scope: Scope) -> Result<recipe::Node> {
        let own = self
            .lineage_of(scope)?
            .into_iter()
            .find_map(|package| self.written(package, scope.target).get("version").cloned());
        // In a package's own version, `version` is the release's.
        let lookup = |name: &str| {
            self.value(
                name,
                if name == "version" {
                    Scope {
                        package: None,
                        ..scope
                    }
                } else {
                    scope
                },
            )
        };
        own.as_ref()
            .unwrap_or(self.recipe.root.near("release").near("version"))
            .rendered(&|text| template::render(text, &lookup))
    }

    /// The version, and the same before any nightly's suffix.
    pub fn versions(
        &self,
        package: Option<&str>,
        target: &Target,
    ) -> Result<(Version, Version, recipe::Node)> {
        let node = self.version_node(Scope {
            package,
            target,
            python: None,
            depth: 0,
        })?;
        let base: Version = node.read::<String>()?.parse().map_err(node.blame())?;
        Ok((
            self.nightly
                .map_or(base.clone(), |count| base.nightly(count)),
            base,
            node,
        ))
    }

    /// The release's version and tag. They follow the first git source that has no version of its own.
    pub fn release(&self, target: &Target) -> Result<(Version, String)> {
        let mut names = self.recipe.packages().iter().map(|(name, _)| name.as_str());
        let package = names.find(|name| {
            self.written(name, target).get("version").is_none()
                && !self.git_sources(name, target).is_empty()
        });
        let (release, scope) = (
            self.recipe.root.near("release"),
            Scope {
                package,
                target,
                python: None,
                depth: 0,
            },
        );
        let (key, tag) = match self.nightly {
            Some(_) => (
                "nightly-tag",
                self.recipe
                    .release
                    .nightly_tag
                    .as_deref()
                    .unwrap_or("nightly"),
            ),
            None => (
                "tag",
                self.recipe
                    .release
                    .tag
                    .as_deref()
                    .unwrap_or("v{{ version }}"),
            ),
        };
        let version = self.versions(package, target)?.0;
        let tag = template::render(tag, &|name| self.value(name, scope))
            .map_err(release.near(key).blame())?;
        if regex!(r"^$|^[-/.]|[\s~^:?*\[\\\x00-\x1f]|\.\.|//|@\{|[/.]$|\.lock$").is_match(&tag) {
            return Err(problem!("git takes no tag named `{tag}`")
                .help("leave out spaces and ~^:?*[\\")
                .at(release.near(key).place()));
        }
        Ok((version, tag))
    }

    /// The target that a package is built for when the release is for `target`. `None` if it is left out there.
    pub fn home(&self, package: &'a str, target: &Target) -> Result<Option<Target>> {
        for name in self.lineage(package, target)? {
            let names: Vec<String> = self.key(name, target, "targets")?.unwrap_or_default();
            if names == ["any"] {
                return Ok(Some(Target::any()));
            }
            if !Recipe::selects(&names, target) {
                return Ok(None);
            }
        }
        // A metapackage is the same everywhere, unless something in it can differ by target.
        let written = self.recipe.root.near("package").near(package);
        let depends: Vec<Dependency> = written
            .get("depends")
            .map(recipe::Node::read)
            .transpose()?
            .unwrap_or_default();
        let varies = |depend: &Dependency| {
            let mut texts = depend.name.iter().chain(&depend.wheel).chain(&depend.conda);
            depend.when.is_some()
                || texts.any(|text| text.contains("target.") || self.sibling(text).is_some())
        };
        let is_shared = !["source", "build", "from", "cuda", "target", "targets"]
            .iter()
            .any(|key| written.get(key).is_some())
            && !depends.iter().any(varies);
        Ok(Some(if is_shared {
            Target::any()
        } else {
            target.clone()
        }))
    }

    /// The Pythons that a package is built for. `None` stands for a build that needs none.
    pub fn pythons(&self, package: &'a str, target: &Target) -> Result<Vec<Option<Dotted>>> {
        let root = self.lineage(package, target)?.pop().unwrap_or(package);
        let mut versions: Vec<Dotted> = self.key(root, target, "python")?.unwrap_or_default();
        if versions.is_empty()
            && self
                .written(root, target)
                .get("build")
                .is_some_and(|build| build.get("python").is_some())
        {
            versions = if target.python.is_empty() {
                vec![tools::host_python_version()?]
            } else {
                target.python.clone()
            };
        }
        if let Some(odd) = versions
            .iter()
            .find(|version| version.0.len() != 2 || version.major() != 3)
        {
            return Err(problem!("`{odd}` is no Python minor version")
                .help("write it like \"3.11\"")
                .at(self.written(root, target).near("python").place()));
        }
        versions.sort();
        versions.truncate(if self.key(root, target, "abi3")? == Some(true) {
            1
        } else {
            usize::MAX
        });
        Ok(if versions.is_empty() {
            vec![None]
        } else {
            distinct(versions).into_iter().map(Some).collect()
        })
    }

    pub fn import_name(package: &str, written: Option<String>) -> String {
        written.unwrap_or(package.replace(['-', '.'], "_"))
    }

    /// A package that is written to differ between platforms cannot take one name on all of them.
    fn may_be_noarch(&self, package: &str, target: &Target) -> bool {
        let written = self.recipe.root.near("package").near(package);
        let has_condition = written
            .near("depends")
            .items()
            .iter()
            .any(|depend| depend.get("when").is_some());
        let varies =
            written.get("target").is_some() || has_condition || written.mentions("target.");
        let mut named = self
            .recipe
            .release
            .targets
            .iter()
            .chain(&self.choices.targets)
            .filter_map(|name| self.recipe.target(name).ok());
        !(varies
            && named.any(|other| other.label == target.label && other.platform != target.platform))
    }

    fn wheel_name(package: &str, keys: &Package, target: &Target) -> String {
        target
            .cuda
            .as_ref()
            .filter(|_| keys.cuda.suffix)
            .map_or(package.into(), |cuda| {
                format!("{package}-cu{}", cuda.major())
            })
    }

    /// The node, still without its edges.
    pub fn node(&self, package: &'a str, target: &Target, python: Option<&Dotted>) -> Result<Node> {
        let mut written = self.written(package, target);
        written.remove("version");
        let at = self.render(
            &written,
            Scope {
                package: Some(package),
                target,
                python,
                depth: 0,
            },
        )?;
        template::check_tokens(&at, &KEYS_WITH_TOKENS)?;
        let keys: Package = at.read()?;
        let mut rev = self.choices.revs.get(package);
        let builds_python = keys
            .build
            .as_ref()
            .is_some_and(|build| build.python.is_some());
        let read = |item: &recipe::Node| {
            sources::read(
                self.recipe,
                item,
                package,
                builds_python,
                item.get("git").and_then(|_| rev.take()),
            )
        };
        let sources: Vec<Source> = at
            .get("source")
            .map_or(&[][..], recipe::Node::items)
            .iter()
            .map(read)
            .collect::<Result<_>>()?;
        if rev.is_some() {
            return Err(problem!("--rev names {package}, which has no git source").usage());
        }
        let mut formats = if keys.formats.is_empty() {
            vec![Format::Wheel, Format::Conda]
        } else {
            distinct(keys.formats.clone())
        };
        if !self.choices.formats.is_empty() {
            // The command line picks formats, and gives no package a family of formats that its recipe leaves out.
            formats = distinct(self.choices.formats.iter().copied().filter(|wanted| {
                formats
                    .iter()
                    .any(|own| own.is_conda() == wanted.is_conda())
            }));
        }
        let (version, _, version_at) = self.versions(Some(package), target)?;
        if formats.iter().any(|format| format.is_conda()) {
            version.check_for_conda().map_err(version_at.blame())?;
        }
        let memory = keys
            .build
            .as_ref()
            .and_then(|build| build.memory_per_job.as_deref())
            .unwrap_or("1GiB");
        let node = Node {
            name: package.into(),
            target: target.clone(),
            builder: self.recipe.builder(target),
            python: python.cloned(),
            version,
            wheel_name: Self::wheel_name(package, &keys, target),
            import_name: Self::import_name(package, keys.import_name.clone()),
            formats,
            packed: false,
            may_be_noarch: target.platform.is_none()
                || keys
                    .noarch
                    .unwrap_or_else(|| self.may_be_noarch(package, target)),
            sources,
            memory_per_job: parse_size(memory)
                .map_err(at.near("build").near("memory-per-job").blame())?,
            wheel_depends: Vec::new(),
            conda_depends: Vec::new(),
            siblings: Vec::new(),
            build_siblings: Vec::new(),
            build_inputs: Vec::new(),
            from: None,
            splits: Vec::new(),
            keys,
            at,
        };
        Problem::all(super::check::keys(&node, self.recipe))?;
        Ok(node)
    }
}

fn parse_size(text: &str) -> Result<u64> {
    let found = regex!(r"(?i)^\s*([\d.]+)\s*([KMGT])(i?)B?\s*$").captures(text);
    let size = found.and_then(|found| {
        let power = "KMGT".find(&found[2].to_uppercase())? as i32 + 1;
        Some(
            found[1].parse::<f64>().ok()?
                * if found[3].is_empty() {
                    1000f64
                } else {
                    1024f64
                }
                .powi(power),
        )
    });
    size.filter(|&size| size >= 1.0)
        .map(|size| size as u64)
        .ok_or_else(|| problem!("`{text}` is no size").help("write it like \"8GiB\" or \"500MB\""))
}
