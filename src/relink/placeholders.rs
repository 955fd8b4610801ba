//! `replace-prefix`: binaries that hold a prefix, which conda overwrites when it installs them.

use std::cmp::Reverse;

use crate::base::error::{Problem, Result};
use crate::base::list::some_of;
use crate::base::tree::Blob;
use crate::base::tree::path::{self, Pattern};
use crate::format::binary;
use crate::model::format::Format;
use crate::model::staged::{
    Origin, PLACEHOLDER, Placeholder, SHORTEST_BINARY_PLACEHOLDER, StagedPackage, padded,
};

/// Records the prefix that each binary holds, among those that `replace_prefix` matches.
pub fn mark_binaries(
    staged: &mut StagedPackage,
    replace_prefix: &[String],
    formats: &[Format],
) -> Result<()> {
    let prefixes = longest_first(&staged.origin);
    let is_for_conda = formats.iter().any(|format| format.is_conda());

    for pattern in Pattern::all(replace_prefix)? {
        let binaries = staged
            .tree
            .files()
            .filter(|(name, file)| pattern.matches(name) && binary::of(name, file).is_some());

        let mut has_marked = false;
        for (name, file) in binaries {
            let Some(prefix) = first_held(&file.blob, &prefixes)? else {
                continue;
            };
            if is_for_conda && prefix.len() < SHORTEST_BINARY_PLACEHOLDER {
                return Err(too_short(name, prefix));
            }
            let in_binary = Placeholder::in_binary(prefix);
            staged.placeholders.insert(name.into(), in_binary);
            has_marked = true;
        }

        if !has_marked {
            bail!("no binary that `{}` matches holds the prefix", pattern.written;
                "remove it, or name the prefix under the source's `prefix`");
        }
    }
    Ok(())
}

/// The prefixes that a binary may hold. One may be the start of another.
fn longest_first(origin: &Origin) -> Vec<String> {
    let known = origin.gone.iter().chain(&origin.shared);

    let mut prefixes: Vec<String> = known.map(|prefix| prefix.path.clone()).collect();
    prefixes.push(padded(PLACEHOLDER));
    prefixes.retain(|prefix| !prefix.is_empty());
    prefixes.sort_by_key(|prefix| Reverse(prefix.len()));
    prefixes
}

fn first_held<'a>(blob: &Blob, prefixes: &'a [String]) -> Result<Option<&'a str>> {
    for prefix in prefixes {
        if !blob.find_all(prefix.as_bytes())?.is_empty() {
            return Ok(Some(prefix));
        }
    }
    Ok(None)
}

fn too_short(name: &str, prefix: &str) -> Problem {
    problem!("{name} holds the prefix {prefix}, which is too short for conda to replace")
        .detail(
            "a path in a binary cannot grow, so the program would crash in any environment with \
             a longer path",
        )
        .help(
            "build it with `build`, which pads $PREFIX, or for a prefix of 255 characters; or \
             remove `replace-prefix`",
        )
}

/// Names the binaries that worked only because conda gave them their real prefix, and that get none
/// in our package.
pub fn check_unmarked(staged: &StagedPackage) -> Option<Problem> {
    let patched = &staged.origin.patched_by_conda;
    let was_patched = |name: &str| patched.iter().any(|known| known == path::name(name));

    let unmarked: Vec<&str> = staged
        .tree
        .files()
        .map(|(name, _)| name)
        .filter(|name| was_patched(name) && !staged.placeholders.contains_key(*name))
        .collect();
    if unmarked.is_empty() {
        return None;
    }

    let names = some_of(unmarked, 3);
    let problem = problem!("a prefix that only conda fills in is compiled into {names}")
        .detail("whatever they look up there, such as data or settings, will not be found")
        .help(
            "list them under `replace-prefix` for a conda package; in a wheel, they need another \
             way to find it",
        );
    Some(problem)
}
