//! Text that names the prefix: CMake files, pkg-config files, shebangs, and whatever else conda can replace.

use std::collections::BTreeMap;

use rayon::prelude::*;
use regex::{Captures, Regex};

use super::{cmake, pkgconfig};
use crate::base::error::{Problem, Result};
use crate::base::tree::path::{self, Pattern};
use crate::base::tree::{Blob, Tree};
use crate::format::binary;
use crate::model::staged::{
    Origin, PLACEHOLDER, SHORTEST_BINARY_PLACEHOLDER, StagedPackage, padded,
};
use crate::plan::Node;

/// A text file, with where it is and where it was.
pub(super) struct Text<'a> {
    pub new: &'a str,
    pub old: &'a str,
    pub content: String,
}

/// Finds absolute paths that lead into the package.
pub(super) struct Finder<'a> {
    pub origin: &'a Origin,
    pub tree: &'a Tree,
    pattern: Regex,
}

impl<'a> Finder<'a> {
    fn new(origin: &'a Origin, tree: &'a Tree, takes: impl Fn(&str) -> bool) -> Result<Self> {
        let mut prefixes: Vec<&str> = origin
            .gone
            .iter()
            .chain(&origin.shared)
            .map(|prefix| prefix.0.as_str())
            .filter(|prefix| takes(prefix))
            .chain([PLACEHOLDER])
            .collect();
        prefixes.sort_by_key(|prefix| std::cmp::Reverse(prefix.len()));
        let prefixes: Vec<String> = prefixes
            .into_iter()
            .map(|prefix| {
                if prefix.is_empty() {
                    "/".into()
                } else {
                    regex::escape(prefix)
                }
            })
            .collect();
        let pattern = format!(
            r#"(?m)(^|[\s"'=;:,(<]|-[IL]|-isystem)((?:{})[^\s"';:,)>$]*)"#,
            prefixes.join("|")
        );
        Ok(Self {
            origin,
            tree,
            pattern: Regex::new(&pattern)
                .map_err(|error| problem!("the prefixes are too long to search for: {error}"))?,
        })
    }

    /// Rewrites each such path, given its place in the tree.
    pub fn replace(&self, text: &str, with: impl Fn(&str) -> String) -> String {
        let rewrite = |found: &Captures| match self.origin.place(&found[2], self.tree) {
            Some(place) => format!(
                "{}{}{}",
                &found[1],
                with(&place),
                if found[2].ends_with('/') { "/" } else { "" }
            ),
            None => found[0].to_string(),
        };
        self.pattern.replace_all(text, rewrite).into_owned()
    }
}

/// Rewrites the text files of a prefix, after its `move`s. `old` has the earlier name of each file that moved.
pub fn anchor(staged: &mut StagedPackage, old: &BTreeMap<String, String>) -> Result<()> {
    let read =
        |tree: &Tree, takes: &(dyn Fn(&str) -> bool + Sync)| -> Result<Vec<(String, String)>> {
            let files: Vec<_> = tree.files().filter(|(name, _)| takes(name)).collect();
            let texts = files
                .into_par_iter()
                .map(|(name, file)| Ok(file.blob.text()?.map(|text| (name.to_string(), text))));
            texts.filter_map(Result::transpose).collect()
        };
    let is_config = |name: &str| name.ends_with(".cmake") || name.ends_with(".pc");
    let configs = read(&staged.tree, &is_config)?;
    let configs: Vec<Text> = configs
        .iter()
        .map(|(new, content)| Text {
            new,
            old: old.get(new).unwrap_or(new),
            content: content.clone(),
        })
        .collect();
    for found in configs
        .iter()
        .filter_map(|text| pkgconfig::prefix(text).or_else(|| cmake::prefix(text)))
    {
        if staged.origin.place(&found.0, &staged.tree).is_none() {
            staged.origin.shared.push(found);
        }
    }
    let (tree, origin) = (&staged.tree, &staged.origin);
    let (finder, roots) = (Finder::new(origin, tree, |_| true)?, cmake::roots(&configs));
    let rewrite = |text: &Text| {
        if text.new.ends_with(".pc") {
            pkgconfig::rewrite(text, &finder)
        } else {
            cmake::rewrite(text, &roots, &finder)
        }
    };
    let mut changed: Vec<(String, String)> = configs
        .par_iter()
        .filter_map(|text| {
            Some((text.new.to_string(), rewrite(text))).filter(|new| new.1 != text.content)
        })
        .collect();

    // Any file may name a prefix that is gone. Otherwise only scripts and settings are worth reading.
    let reads_all = staged.build.is_some() || !origin.gone.is_empty();
    let finder = Finder::new(origin, tree, |prefix| {
        !prefix.is_empty() && !prefix.starts_with("/usr")
    })?;
    let is_wanted = |name: &str| {
        !is_config(name)
            && (reads_all
                || ["bin/", "sbin/", "libexec/", "etc/"]
                    .iter()
                    .any(|folder| name.starts_with(folder)))
    };
    let others: Vec<_> = tree.files().filter(|(name, _)| is_wanted(name)).collect();
    let others = others.into_par_iter().map(|(name, file)| {
        let Some(content) = file.blob.text()? else {
            return Ok(None);
        };
        let new = finder.replace(&script(name, &content, origin, tree), |place| {
            path::join(PLACEHOLDER, place)
        });
        Ok((new != content || new.contains(PLACEHOLDER)).then(|| (name.to_string(), new)))
    });
    changed.extend(
        others
            .filter_map(Result::transpose)
            .collect::<Result<Vec<_>>>()?,
    );
    for (name, content) in changed {
        if content.contains(PLACEHOLDER) {
            staged
                .placeholders
                .insert(name.clone(), (PLACEHOLDER.into(), false));
        }
        staged.tree.replace(&name, Blob::of_bytes(content));
    }
    Ok(())
}

/// An interpreter of the build machine is looked up on PATH instead, and a shell script finds its prefix itself.
fn script(name: &str, content: &str, origin: &Origin, tree: &Tree) -> String {
    let Some(line) = regex!(r"^#! *(/[^\s]+|pythonw?)([^\r\n]*)").captures(content) else {
        return content.into();
    };
    let (interpreter, arguments, body) = (&line[1], line[2].trim(), &content[line[0].len()..]);
    let program = regex!(r"^python[\d.w]*$").replace(path::name(interpreter), "python3");
    let first = match (
        regex!("^/(usr/)?s?bin/").is_match(interpreter)
            && origin.place(interpreter, tree).is_none(),
        arguments,
    ) {
        (true, _) => line[0].to_string(),
        (false, "") => format!("#!/usr/bin/env {program}"),
        (false, _) => format!("#!/usr/bin/env -S {program} {arguments}"),
    };
    if !regex!(r"\b(ba|da)?sh\b").is_match(&first) {
        return first + body;
    }
    let body = regex!(r#"(?m)^((?:export )?\w+=)["']?(/[^\s"'$]+)["']?$"#).replace_all(
        body,
        |found: &Captures| match origin.place(&found[2], tree) {
            Some(place) => format!(
                r#"{}"$(cd "$(dirname "$0")/{}" && pwd){}""#,
                &found[1],
                path::relative(path::parent(name), ""),
                if place.is_empty() {
                    place
                } else {
                    format!("/{place}")
                }
            ),
            None => found[0].to_string(),
        },
    );
    first + &body
}

/// `replace-prefix`: finds the prefix that each of these binaries holds, for conda to overwrite.
pub fn mark_binaries(staged: &mut StagedPackage, node: &Node) -> Result<()> {
    let patterns = Pattern::all(&node.keys.replace_prefix)?;
    let known = staged
        .origin
        .gone
        .iter()
        .chain(&staged.origin.shared)
        .map(|prefix| prefix.0.clone());
    let mut prefixes: Vec<String> = known
        .chain([padded(PLACEHOLDER)])
        .filter(|prefix| !prefix.is_empty())
        .collect();
    prefixes.sort_by_key(|prefix| std::cmp::Reverse(prefix.len()));
    let is_for_conda = node.formats.iter().any(|format| format.is_conda());

    for pattern in &patterns {
        let mut found = false;
        for (name, file) in staged
            .tree
            .files()
            .filter(|(name, file)| pattern.matches(name) && binary::of(name, file).is_some())
        {
            let Some(prefix) = first_held(&file.blob, &prefixes)? else {
                continue;
            };
            if is_for_conda && prefix.len() < SHORTEST_BINARY_PLACEHOLDER {
                return Err(too_short(name, prefix));
            }
            staged
                .placeholders
                .insert(name.into(), (prefix.clone(), true));
            found = true;
        }
        if !found {
            bail!("no binary that `{}` matches holds the prefix", pattern.written;
                "remove it, or name the prefix under the source's `prefix`");
        }
    }
    Ok(())
}

/// Names the binaries that worked only because conda gave them their real prefix, and that now get none.
pub fn lost_placeholders(staged: &StagedPackage) -> Option<Problem> {
    let was_patched = |name: &str| {
        staged
            .origin
            .patched_by_conda
            .iter()
            .any(|own| own == path::name(name))
    };
    let files = staged.tree.files().map(|(name, _)| name);
    let lost: Vec<&str> = files
        .filter(|name| was_patched(name) && !staged.placeholders.contains_key(*name))
        .collect();

    (!lost.is_empty()).then(|| {
        problem!("a prefix that only conda fills in is compiled into {}", crate::base::list::some_of(lost, 3))
            .detail("whatever they look up there, such as data or settings, will not be found")
            .help("list them under `replace-prefix` for a conda package; in a wheel, they need another way to find it")
    })
}

fn first_held<'a>(blob: &Blob, prefixes: &'a [String]) -> Result<Option<&'a String>> {
    for prefix in prefixes {
        if !blob.find_all(prefix.as_bytes())?.is_empty() {
            return Ok(Some(prefix));
        }
    }
    Ok(None)
}

fn too_short(name: &str, prefix: &str) -> Problem {
    problem!("{name} holds the prefix {prefix}, which is too short for conda to replace")
        .detail("a path in a binary cannot grow, so the program would crash in any environment with a longer path")
        .help(
            "build it with `build`, which pads $PREFIX, or for a prefix of 255 characters; or remove `replace-prefix`",
        )
}
