//! From a `source` table to a spec.

use super::Source;
use crate::base::disk;
use crate::base::error::{Problem, Result};
use crate::base::list::list;
use crate::base::secret::Redacted;
use crate::base::tree::path::{self, Pattern};
use crate::fetch::{AptRepository, GitSpec, Place, Spec};
use crate::model::requirement::{Requirement, match_spec};
use crate::recipe::{Node, Recipe, keys};
use crate::service::catalog;

/// Each kind of source, and the keys that belong to it alone.
const KINDS: [(&str, &[&str]); 8] = [
    ("path", &[]),
    ("url", &["sha256"]),
    ("git", &["rev"]),
    ("pypi", &["sdist"]),
    ("conda", &[]),
    ("apt", &["repository", "suite", "component", "with-depends"]),
    ("nvidia", &["index"]),
    ("release", &["package"]),
];

/// An address stays as it is. A folder is relative to the recipe.
pub fn place(recipe: &Recipe, written: &str) -> Place {
    let written = Redacted::address(written);
    let text = written.expose();
    let local = recipe.path(text);
    let is_address = !local.exists()
        && (text.contains("://")
            || regex!(r"^[\w.-]+@[\w.-]+:").is_match(text)
            || catalog::release_of(text).is_some());

    let reached = if is_address {
        written.clone()
    } else {
        Redacted::address(&disk::text(&disk::absolute(&local)))
    };
    Place { written, reached }
}

pub fn read(
    recipe: &Recipe,
    at: &Node,
    package: &str,
    builds_python: bool,
    rev: Option<&String>,
) -> Result<Source> {
    let keys: keys::Source = at.read()?;
    let kinds: Vec<&str> = KINDS
        .iter()
        .map(|kind| kind.0)
        .filter(|kind| at.get(kind).is_some() || (*kind == "path" && keys.path.is_some()))
        .collect();
    let [kind] = kinds[..] else {
        let help = if kinds.is_empty() {
            format!("give one of {}", list(KINDS.map(|kind| kind.0)))
        } else {
            "to merge several, write a list of sources".into()
        };
        return Err(
            problem!("a source has one kind, and this has {}", kinds.len())
                .help(help)
                .at(at.place()),
        );
    };
    for (owner, own) in KINDS.iter().filter(|other| other.0 != kind) {
        if let Some((key, node)) = at
            .entries()
            .iter()
            .find(|(key, _)| own.contains(&key.as_str()))
        {
            return Err(problem!(
                "`{key}` belongs to a `{owner}` source, and this is a `{kind}` source"
            )
            .help("remove it")
            .at(node.place()));
        }
    }
    let text = |value: &Option<String>| value.clone().unwrap_or_default();
    let needs = |key: &str, help: &str| problem!("a `{kind}` source needs `{key}`").help(help);
    let spec = || -> Result<Spec> {
        keys.subdir
            .iter()
            .chain(&keys.into)
            .try_for_each(|folder| path::inside(folder).map(drop))?;
        Pattern::all(&keys.ignore)?;
        if let Some(flag) = keys
            .rev
            .iter()
            .chain(rev)
            .chain(&keys.apt)
            .find(|word| word.starts_with('-') || word.is_empty())
        {
            bail!("`{flag}` is no name");
        }
        Ok(match kind {
            "path" => Spec::Path(recipe.path(&text(&keys.path))),
            "url" => {
                let url = Redacted::address(&text(&keys.url));
                url::Url::parse(url.expose()).map_err(|error| {
                    problem!("this is no address: {error}")
                        .help("for a file on this machine, use `path`")
                })?;
                let sha256 = keys.sha256.as_ref().ok_or_else(|| {
                    needs(
                        "sha256",
                        "add the hash that `sha256sum` prints for the file",
                    )
                })?;
                Spec::Url {
                    url,
                    sha256: sha256.parse()?,
                }
            }
            "git" => Spec::Git(GitSpec {
                repository: place(recipe, &text(&keys.git)),
                rev: rev.or(keys.rev.as_ref()).cloned().unwrap_or("HEAD".into()),
                overridden: rev.is_some(),
            }),
            "pypi" => {
                keys.pypi
                    .iter()
                    .try_for_each(|text| text.parse::<Requirement>().map(drop))?;
                Spec::Pypi {
                    requirements: keys.pypi.clone(),
                    sdist: keys.sdist.unwrap_or(builds_python),
                }
            }
            "conda" => {
                keys.conda
                    .iter()
                    .try_for_each(|text| match_spec(text).map(drop))?;
                Spec::Conda {
                    specs: keys.conda.clone(),
                    with_depends: false,
                }
            }
            "apt" => {
                if keys.repository.is_none() && (keys.suite.is_some() || keys.with_depends) {
                    return Err(needs(
                        "repository",
                        "`suite` and `with-depends` are for a repository that is read directly",
                    ));
                }
                let repository = keys.repository.as_ref().map(|address| AptRepository {
                    address: place(recipe, address),
                    suite: keys.suite.clone(),
                    component: keys.component.clone().unwrap_or("main".into()),
                    with_depends: keys.with_depends,
                });
                Spec::Apt {
                    packages: keys.apt.clone(),
                    repository,
                }
            }
            "nvidia" => {
                let index = keys.index.as_ref().ok_or_else(|| {
                    needs(
                        "index",
                        "give the address of NVIDIA's redistrib_VERSION.json",
                    )
                })?;
                Spec::Nvidia {
                    components: keys.nvidia.clone(),
                    index: place(recipe, index),
                }
            }
            _ => Spec::Release {
                from: place(recipe, &text(&keys.release)),
                requirement: keys.package.clone().unwrap_or(package.into()),
                with_depends: false,
            },
        })
    };
    let spec = spec().map_err(|problem: Problem| problem.at(at.place()))?;
    Ok(Source {
        spec,
        keys,
        at: at.clone(),
    })
}
