//! Turns a node's sources into one tree.

pub mod local;
mod patch;
mod subdir;

use std::path::PathBuf;

use serde_json::Value;

use self::local::Avoided;
use crate::base::archive::guard::Guard;
use crate::base::archive::unpack;
use crate::base::context::Context;
use crate::base::error::{Problem, Result, Within};
use crate::base::net::AT_ONCE;
use crate::base::parallel;
use crate::base::tree::path::{self, Pattern};
use crate::base::tree::{Blob, Entry, File, SITE, Tree};
use crate::fetch::{Resolver, Spec};
use crate::format::extras::{Extras, is_extras_file};
use crate::model::format::Format;
use crate::model::staged::StagedPackage;
use crate::plan::{Node, Source};
use crate::recipe::Recipe;
use crate::service::store::Fetched;

/// One source's files, before `subdir`.
#[derive(Default)]
struct Part {
    tree: Tree,
    licenses: Tree,
    /// The absolute folder that the tree's root stood for.
    root: Option<String>,
    /// Prefixes that conda would have replaced.
    placeholders: Vec<String>,
    /// The names of the binaries that hold one of those.
    patched_by_conda: Vec<String>,
    is_archive: bool,
}

pub fn gather(
    resolver: &Resolver,
    recipe: &Recipe,
    node: &Node,
    avoid: &Avoided,
) -> Result<StagedPackage> {
    let parts = parallel::map(AT_ONCE, &node.sources, |source| {
        read(resolver, recipe, node, source, avoid)
            .map_err(|problem| problem.near(source.at.place()))
    })?;
    let archives = parts.iter().filter(|part| {
        part.is_archive
            && node
                .sources
                .iter()
                .any(|source| source.keys.subdir.is_some())
    });
    let all: Tree = archives.flat_map(|part| part.tree.0.clone()).collect();
    let mut staged = StagedPackage::default();
    for (part, source) in parts.into_iter().zip(&node.sources) {
        let folder = source
            .keys
            .subdir
            .as_deref()
            .map(|written| subdir::find(&part.tree, written))
            .transpose();
        let folder = folder
            .map_err(source.at.near("subdir").blame())?
            .unwrap_or_default();
        let into = path::inside(source.keys.into.as_deref().unwrap_or(""))?;
        let mut tree = if folder.is_empty() {
            part.tree
        } else {
            subdir::take(&part.tree, Some(&all).filter(|_| part.is_archive), &folder)
        };
        if !into.is_empty() {
            tree = tree
                .0
                .into_iter()
                .map(|(name, entry)| (path::join(&into, &name), entry))
                .collect();
        }
        let rooted = |root: &str| {
            (
                format!("{root}/{folder}").trim_end_matches('/').to_string(),
                into.clone(),
            )
        };
        let named = source
            .keys
            .prefix
            .iter()
            .map(|prefix| (prefix.trim_end_matches('/').to_string(), into.clone()));
        staged.origin.gone.extend(
            part.placeholders
                .iter()
                .map(|root| rooted(root))
                .chain(named),
        );
        staged.origin.patched_by_conda.extend(part.patched_by_conda);
        staged
            .origin
            .shared
            .extend(part.root.as_deref().map(rooted));
        staged.licenses.extend(part.licenses.0);
        staged
            .tree
            .merge(tree)
            .map_err(|problem| problem.near(source.at.place()))?;
    }
    Ok(staged)
}

/// Brings what a node's sources need into the cache.
pub fn fetch(resolver: &Resolver, node: &Node) -> Result<()> {
    let fetch = |source: &Source| match &source.spec {
        Spec::Git(spec) => resolver.checkout(spec).map(drop),
        spec => resolver
            .archives(spec, &node.target, node.python.as_ref())
            .map(drop),
    };
    parallel::map(AT_ONCE, &node.sources, |source| {
        fetch(source).map_err(|problem| problem.near(source.at.place()))
    })
    .map(drop)
}

fn read(
    resolver: &Resolver,
    recipe: &Recipe,
    node: &Node,
    source: &Source,
    avoid: &Avoided,
) -> Result<Part> {
    let (cx, ignore) = (resolver.cx, Pattern::all(&source.keys.ignore)?);
    let unpack = |path: &PathBuf, name: &str| {
        of_file(
            cx,
            File::new(
                Blob::of_file(path)?,
                path.metadata()
                    .is_ok_and(|found| crate::base::disk::is_executable(&found)),
            ),
            name,
            node,
            source,
        )
    };
    let parts = match &source.spec {
        Spec::Git(spec) => vec![Part {
            tree: resolver.checkout(spec)?,
            ..Part::default()
        }],
        Spec::Path(path) => {
            let paths = local::expand(cx, path, avoid).map_err(Problem::usage)?;
            resolver.note_inputs(&paths);
            parallel::map(cx.threads, paths, |path| match path.is_dir() {
                true => Ok(Part {
                    tree: local::scan(cx, &path, avoid, &ignore)?,
                    root: Some(crate::base::disk::slashed(&path)),
                    ..Part::default()
                }),
                false => unpack(&path, &crate::base::disk::file_name(&path)),
            })?
        }
        spec => parallel::map(
            cx.threads,
            resolver.archives(spec, &node.target, node.python.as_ref())?,
            |file| unpack(&file.path, &file.name),
        )?,
    };
    let mut whole = Part::default();
    for mut part in parts {
        if !ignore.is_empty() {
            part.tree
                .retain(|name, _| !ignore.iter().any(|pattern| pattern.matches(name)));
        }
        whole.tree.merge(part.tree)?;
        whole.licenses.extend(part.licenses.0);
        whole.placeholders.extend(part.placeholders);
        whole.patched_by_conda.extend(part.patched_by_conda);
        whole = Part {
            root: whole.root.or(part.root),
            is_archive: part.is_archive,
            ..whole
        };
    }
    for file in &source.keys.patches {
        patch::apply(
            cx,
            &mut whole.tree,
            &recipe.path(file),
            source.keys.subdir.as_deref(),
        )
        .within(file)?;
    }
    Ok(whole)
}

fn of_file(cx: &Context, file: File, name: &str, node: &Node, source: &Source) -> Result<Part> {
    if !unpack::is_archive(&file.blob)? {
        if regex!(r"\.(whl|conda|deb|zip|tgz|tar(\.\w+)?)$").is_match(name) {
            bail!("{name} is no archive, though it is named like one"; "fetch it again");
        }
        return Ok(Part {
            tree: Tree::from_iter([(name.to_string(), Entry::File(file))]),
            ..Part::default()
        });
    }
    let mut guard = Guard::new(file.blob.size);
    let tree = cx.cache.unpacked_within(&file.blob, name, &mut guard)?;
    let mut part = Part {
        tree,
        is_archive: true,
        ..Part::default()
    };
    let stem = regex!(r"^[\w.+]+?(-[A-Za-z][\w.+]*?)*(?:[-_]\d|\.|$)")
        .find(name)
        .map_or(name, |stem| {
            stem.as_str()
                .trim_end_matches(|c: char| c.is_ascii_digit())
                .trim_end_matches(['-', '_', '.'])
        });
    let keep_licenses = |part: &mut Part, pattern: &regex::Regex| {
        let found = part.tree.files().filter(|(path, _)| pattern.is_match(path));
        part.licenses = found
            .map(|(found, file)| {
                (
                    format!("{stem}/{}", path::name(found)),
                    Entry::File(file.clone()),
                )
            })
            .collect();
    };
    if unpack::is_deb(&file.blob.head(32)?) {
        part.tree = without_installer(cx, part.tree, name, guard)?;
        part.root = Some(String::new());
        keep_licenses(&mut part, regex!(r"^usr/share/doc/[^/]+/copyright$"));
    } else if Format::of_file(name) == Some(Format::Wheel) {
        keep_licenses(
            &mut part,
            regex!(r"(?i)^[^/]+\.dist-info/(licenses/|licen[cs]e|copying|notice)"),
        );
        if source.keys.subdir.is_none() {
            part.tree = if matches!(source.spec, Spec::Release { .. }) {
                prefix_of_wheel(part.tree)?
            } else {
                under_site(part.tree)
            };
        }
    } else if part.tree.contains_key("info/index.json") {
        keep_licenses(&mut part, regex!(r"^info/licenses/"));
        let paths: Value =
            serde_json::from_str(&part.tree.text("info/paths.json")?.unwrap_or_default())
                .unwrap_or_default();
        let entries = || paths["paths"].as_array().into_iter().flatten();
        let binaries = entries().filter(|entry| {
            entry["file_mode"] == "binary" && entry["prefix_placeholder"].is_string()
        });
        part.patched_by_conda = binaries
            .filter_map(|entry| Some(path::name(entry["_path"].as_str()?).into()))
            .collect();
        let placeholders = entries().filter_map(|entry| entry["prefix_placeholder"].as_str());
        part.placeholders = crate::base::list::distinct(placeholders.map(String::from));
        part.tree = prefix_of_conda(&part.tree)?;
    } else if source.keys.subdir.is_none()
        && (node.keys.build.is_some() || matches!(source.spec, Spec::Nvidia { .. }))
    {
        // Source archives, and NVIDIA's, wrap everything in one folder.
        let top = part
            .tree
            .keys()
            .next()
            .and_then(|first| first.split_once('/'))
            .map(|(top, _)| top.to_string());
        if let Some(top) = top.filter(|top| {
            part.tree
                .keys()
                .all(|name| path::below(name, top).is_some())
        }) {
            part.tree = part.tree.subtree(&top);
        }
        if matches!(source.spec, Spec::Nvidia { .. }) {
            keep_licenses(&mut part, regex!("^LICENSE$"));
            part.tree.remove("LICENSE");
        }
    }
    Ok(part)
}

/// NVIDIA's "local repo" installer is one .deb that holds the real ones.
fn without_installer(cx: &Context, tree: Tree, name: &str, guard: Guard) -> Result<Tree> {
    let inner = |tree: &Tree| -> Vec<(String, File)> {
        tree.files()
            .filter(|(path, _)| regex!(r"^var/[^/]+/.*\.deb$").is_match(path))
            .map(|(path, file)| (path.into(), file.clone()))
            .collect()
    };
    if inner(&tree).is_empty() {
        return Ok(tree);
    }
    let mut all = Tree::default();
    // They share the installer's limits. Each starts from what the finished ones have left.
    let guard = std::sync::Mutex::new(guard);
    let shared = || {
        guard
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner)
    };
    let unpack = |(path, file): (String, File)| {
        let name = format!("{name}: {path}");
        let mut left = shared().clone();
        let tree = cx.cache.unpacked_within(&file.blob, &name, &mut left)?;
        shared().admit_tree(&tree).within(&name)?;
        Ok(tree)
    };
    for tree in parallel::map(cx.threads, inner(&tree), unpack)? {
        if let Some((deeper, _)) = inner(&tree).first() {
            bail!("{name} nests archives past the limit of one inside another, at {deeper}");
        }
        all.merge(tree).within(name)?;
    }
    Ok(all)
}

fn under_site(wheel: Tree) -> Tree {
    wheel
        .0
        .into_iter()
        .map(|(name, entry)| (path::join(SITE, &name), entry))
        .collect()
}

fn prefix_of_conda(package: &Tree) -> Result<Tree> {
    let files: Tree = package
        .iter()
        .filter(|(name, _)| !name.starts_with("info/"))
        .map(|(name, entry)| (name.clone(), entry.clone()))
        .collect();
    files.rename(|name| name.strip_prefix("Library/").unwrap_or(name).into())
}

/// The prefix that one of our wheels was made from. Of another wheel, everything is Python's.
fn prefix_of_wheel(wheel: Tree) -> Result<Tree> {
    let found = wheel.keys().find(|name| is_extras_file(name));
    let extras: Extras = serde_json::from_str(
        &found
            .map(|name| wheel.text(name))
            .transpose()?
            .flatten()
            .unwrap_or("{}".into()),
    )?;
    let placed = wheel
        .0
        .into_iter()
        .filter_map(|(name, entry)| Some((extras.prefix_path(&name)?, entry)));
    Ok(placed
        .chain(
            extras
                .links
                .iter()
                .map(|(name, target)| Ok((path::inside(name)?, Entry::Link(target.clone()))))
                .collect::<Result<Vec<_>>>()?,
        )
        .collect())
}

/// A published package as a prefix, for a build to use.
pub fn prefix_of(cx: &Context, file: &Fetched) -> Result<Tree> {
    if Format::of_file(&file.name) == Some(Format::Wheel) {
        prefix_of_wheel(file.tree(cx)?)
    } else {
        prefix_of_conda(&file.tree(cx)?)
    }
}
