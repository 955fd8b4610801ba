//! Keeps the paths in CMake files true after a `move`, and makes absolute ones relative.

use std::collections::BTreeMap;

use regex::Captures;

use super::text::{Finder, Text};
use crate::base::tree::path;

const HERE: &str = "${CMAKE_CURRENT_LIST_DIR}";

/// For each old folder, the variables that its files set to a folder above them. An export's files share them.
pub type Roots = BTreeMap<(String, String), String>;

/// The prefix that an export with absolute paths names.
pub fn prefix(text: &Text) -> Option<(String, String)> {
    regex!(r#"(?m)^set\(_IMPORT_PREFIX "(/[^"]+)"\)"#)
        .captures(&text.content)
        .map(|found| (found[1].into(), String::new()))
}

/// CMake climbs from a file to its prefix with one such line for each folder.
fn climbs() -> &'static regex::Regex {
    regex!(r#"(?m)(?:^get_filename_component\((\w+) "\$\{\w+\}" (?:PATH|DIRECTORY)\)\r?\n)+"#)
}

pub fn roots(texts: &[Text]) -> Roots {
    let mut roots = Roots::new();
    for Text { old, content, .. } in texts {
        let mut add = |variable: &str, root: Option<String>| {
            roots.extend(
                root.map(|root| ((path::parent(old).to_string(), variable.to_string()), root)),
            )
        };
        for start in
            regex!(r#"get_filename_component\((\w+) "\$\{CMAKE_CURRENT_LIST_FILE\}" (REALPATH)?"#)
                .captures_iter(content)
        {
            let steps = content
                .matches(&format!(
                    "get_filename_component({0} \"${{{0}}}\" ",
                    &start[1]
                ))
                .count();
            add(
                &start[1],
                path::resolve(
                    old,
                    &"../".repeat(steps + usize::from(start.get(2).is_none())),
                )
                .filter(|_| steps > 0),
            );
        }
        for found in regex!(
            r#"get_filename_component\((\w+) "\$\{CMAKE_CURRENT_LIST_DIR\}/([./]+)" ABSOLUTE\)"#
        )
        .captures_iter(content)
        {
            add(&found[1], path::resolve(path::parent(old), &found[2]));
        }
    }
    roots
}

pub fn rewrite(text: &Text, roots: &Roots, finder: &Finder) -> String {
    let (old_folder, new_folder, origin) = (
        path::parent(text.old),
        path::parent(text.new),
        finder.origin,
    );
    let root = |variable: &str| match variable {
        "CMAKE_CURRENT_LIST_DIR" => Some((old_folder, new_folder.to_string())),
        _ => roots
            .get(&(old_folder.into(), variable.into()))
            .map(|old| (old.as_str(), origin.moves.apply(old))),
    };
    let mut content = text.content.clone();
    if !origin.moves.is_empty() {
        let moved =
            regex!(r#"\$\{(\w+)\}/([^"\s;)$>]+)"#).replace_all(&content, |found: &Captures| {
                let way = root(&found[1]).and_then(|(old, new)| {
                    let target = origin.moves.apply(&path::resolve(old, &found[2])?);
                    (path::resolve(&new, &found[2]) != Some(target.clone()))
                        .then(|| path::relative(&new, &target))
                });
                way.map_or(found[0].to_string(), |way| {
                    path::join(&format!("${{{}}}", &found[1]), &way)
                        + if found[2].ends_with('/') { "/" } else { "" }
                })
            });
        let climbed = climbs().replace_all(&moved, |found: &Captures| match root(&found[1]) {
            Some((old, new))
                if path::relative(old_folder, old) != path::relative(new_folder, &new) =>
            {
                format!(
                    "get_filename_component({} \"{HERE}/{}\" ABSOLUTE)\n",
                    &found[1],
                    path::relative(new_folder, &new)
                )
            }
            _ => found[0].to_string(),
        });
        content = climbed.into_owned();
    }
    // A find module lists places on the user's machine.
    if path::name(text.new).starts_with("Find") {
        return content;
    }
    let anchor = |line: &str| match line.trim_start().starts_with('#') {
        true => line.to_string(),
        false => finder.replace(line, |place| {
            path::join(HERE, &path::relative(new_folder, place))
        }),
    };
    content.split_inclusive('\n').map(anchor).collect()
}
