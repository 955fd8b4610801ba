//! Keeps `find_package` working when a file that a CMake export names is not in the package.
//!
//! An export fails as a whole if any of its files is missing. So the check for such a file goes, and a file that
//! a split has taken is looked for where each way of installing puts it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use regex::Captures;

use crate::base::digest::Sha256;
use crate::base::error::Result;
use crate::base::tree::{Blob, Tree, path};

/// `taken` has the wheel folder of the split that holds each taken file. Returns the files that are nowhere.
pub fn mend(tree: &mut Tree, taken: &BTreeMap<String, String>) -> Result<BTreeSet<String>> {
    let (mut lost, mut changed) = (BTreeSet::new(), Vec::new());
    for (name, file) in tree.files().filter(|(name, _)| name.ends_with(".cmake")) {
        let Some(text) = file
            .blob
            .text()?
            .filter(|text| regex!("(?i)import_check_files_for_").is_match(text))
        else {
            continue;
        };
        // The prefix is the nearest folder above that has the file, or had it.
        let locate = |variable: &str, rest: &str| {
            let folders: Vec<&str> = if variable == "CMAKE_CURRENT_LIST_DIR" {
                vec![path::parent(name)]
            } else {
                path::ancestors(path::parent(name)).chain([""]).collect()
            };
            folders
                .into_iter()
                .filter_map(|folder| path::resolve(folder, rest))
                .find(|found| tree.reach(found).is_some() || taken.contains_key(found))
        };
        let quoted = regex!(r#""\$\{(_IMPORT_PREFIX|CMAKE_CURRENT_LIST_DIR)\}/([^";$]+)""#);
        let checked = regex!(r"(?im)^list\(APPEND \w*import_check_files_for_.*$").replace_all(
            &text,
            |line: &Captures| {
                let check = |found: &Captures| match locate(&found[1], &found[2]) {
                    Some(place) if !taken.contains_key(&place) => found[0].to_string(),
                    place => {
                        lost.extend(place.is_none().then(|| found[2].to_string()));
                        String::new()
                    }
                };
                quoted.replace_all(&line[0], check).into_owned()
            },
        );
        let mut searches = BTreeMap::new();
        let located = quoted.replace_all(&checked, |found: &Captures| {
            let Some((place, root)) =
                locate(&found[1], &found[2]).and_then(|place| taken.get_key_value(&place))
            else {
                return found[0].to_string();
            };
            let variable = format!(
                "_l4trelease_{}",
                Sha256::of(format!("{root}/{place}")).short(8)
            );
            searches.insert(variable.clone(), (place, root));
            format!("\"${{{variable}}}\"")
        });
        let mut new = String::new();
        for (variable, (place, root)) in searches {
            let prefix = path::join(
                "${CMAKE_CURRENT_LIST_DIR}",
                &path::relative(path::parent(name), ""),
            );
            let (folder, is_tool) = (
                path::parent(place),
                path::name(path::parent(place)) == "bin",
            );
            // A cross build unpacks the host's tools into host/, or has them on PATH.
            let (command, host, rest) = if is_tool {
                ("find_program", format!("\"{prefix}/host/{folder}\" "), "")
            } else {
                ("find_file", String::new(), " NO_DEFAULT_PATH")
            };
            let hints = format!("{host}\"{prefix}/{folder}\" \"{prefix}/../{root}/{folder}\"");
            let _ = writeln!(
                new,
                "{command}({variable} \"{}\" HINTS {hints}{rest} NO_CMAKE_FIND_ROOT_PATH)",
                path::name(place)
            );
        }
        new += &located;
        changed.extend((new != text).then(|| (name.to_string(), new)));
    }
    changed
        .into_iter()
        .for_each(|(name, text)| tree.replace(&name, Blob::of_bytes(text)));
    Ok(lost)
}
