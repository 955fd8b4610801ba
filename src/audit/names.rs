//! File names and symlinks that a target, or a format, cannot hold.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

use super::subject::Subject;
use crate::base::error::Problem;
use crate::base::list::some_of;
use crate::base::report::Findings;
use crate::base::tree::{Tree, path};
use crate::model::platform::Os;

/// Room for a usual Python or conda folder, such as
/// `C:\Users\NAME\AppData\Local\Programs\Python\...`.
const WINDOWS_ROOT: usize = 80;
const WINDOWS_LIMIT: usize = 260;

const RENAME_IT: &str = "rename it with `move`, or `exclude` it";

pub fn check_subject(subject: &Subject, findings: &mut Findings) {
    findings
        .errors
        .extend(check(subject.tree, subject.target.os()));
}

/// `os` is `None` for a package that must install everywhere.
pub fn check(tree: &Tree, os: Option<Os>) -> Vec<Problem> {
    let ignores_case = os != Some(Os::Linux);
    let mut spellings = Spellings::new(tree);

    let mut problems = Vec::new();
    let mut last_folder = "";
    for name in tree.keys() {
        problems.extend(check_characters(name, os));
        if ignores_case {
            problems.extend(spellings.add(name));
        }

        // Neighbours in a tree mostly share their folder, which is then checked once.
        let folder = path::parent(name);
        if folder == last_folder {
            continue;
        }
        last_folder = folder;

        problems.extend(check_folders_are_no_files(tree, name));
        if ignores_case {
            problems.extend(path::ancestors(folder).filter_map(|above| spellings.add(above)));
        }
    }
    problems
}

fn check_characters(name: &str, os: Option<Os>) -> Option<Problem> {
    let is_misread = |c: char| c.is_control() || matches!(c, '\\' | '\u{2028}' | '\u{2029}');
    let is_for_windows = matches!(os, None | Some(Os::Windows));

    let problem = if name.contains(is_misread) {
        problem!(
            "the name {name:?} holds a backslash or a control character, which installers misread"
        )
    } else if is_for_windows && is_reserved_on_windows(name) {
        problem!("Windows cannot hold a file named {name}")
    } else {
        return None;
    };
    Some(problem.help(RENAME_IT))
}

/// A device's name, a forbidden character, or a dot or a space at the end of a part.
fn is_reserved_on_windows(name: &str) -> bool {
    let reserved = regex!(
        r#"(?i)(^|/)(con|prn|aux|nul|com[1-9]|lpt[1-9])(\.[^/]*)?(/|$)|[<>:"|?*]|[. ](/|$)"#
    );
    reserved.is_match(name)
}

fn check_folders_are_no_files(tree: &Tree, name: &str) -> Option<Problem> {
    let file = path::ancestors(path::parent(name)).find(|above| tree.contains_key(*above))?;
    Some(problem!("{file} is both a file and the folder of {name}").help(RENAME_IT))
}

/// Finds the paths that differ only in case or in Unicode normalisation.
struct Spellings<'a> {
    tree: &'a Tree,
    /// The first spelling of each path, by its folded form.
    first: HashMap<String, &'a str>,
}

impl<'a> Spellings<'a> {
    fn new(tree: &'a Tree) -> Self {
        let first = HashMap::new();
        Self { tree, first }
    }

    fn add(&mut self, path: &'a str) -> Option<Problem> {
        let folded = path.nfc().collect::<String>().to_lowercase();
        let first = *self.first.entry(folded).or_insert(path);
        if first == path {
            return None;
        }

        // Two folders merely merge.
        if !self.tree.contains_key(first) && !self.tree.contains_key(path) {
            return None;
        }
        Some(problem!("{first} and {path} are one name on macOS and Windows").help(RENAME_IT))
    }
}

/// Symlinks must end inside the package, or in a sibling that is installed with it.
pub fn check_links(tree: &Tree, siblings: &[&Tree]) -> Vec<Problem> {
    tree.links()
        .filter_map(|(name, target)| check_link(name, target, tree, siblings))
        .collect()
}

fn check_link(name: &str, target: &str, tree: &Tree, siblings: &[&Tree]) -> Option<Problem> {
    let link = format_args!("the link {name} -> {target}");
    let Some(real) = tree.follow(name) else {
        let problem = problem!("{link} leaves the package, or goes in a circle");
        return Some(problem.help("add its target as a source, or `exclude` the link"));
    };

    let holds_it = |sibling: &&Tree| sibling.follow(&real).is_some_and(|end| sibling.has(&end));
    if tree.has(&real) || siblings.iter().any(holds_it) {
        return None;
    }
    let problem = problem!("{link} leads to {real}, which is not in the package");
    Some(problem.help("add that file, or `exclude` the link"))
}

/// `tree` is laid out as it will be installed.
pub fn check_windows_length(tree: &Tree) -> Option<Problem> {
    let too_long: Vec<&String> = tree
        .keys()
        .filter(|name| WINDOWS_ROOT + name.encode_utf16().count() >= WINDOWS_LIMIT)
        .collect();
    if too_long.is_empty() {
        return None;
    }

    let names = some_of(too_long, 3);
    let problem =
        problem!("once installed on Windows, {names} will pass {WINDOWS_LIMIT} characters");
    Some(problem.help("shorten it with `move`; otherwise users must turn on long paths"))
}

/// Packages that are installed together must not overwrite each other.
pub fn check_overlap(own: &Tree, other: &Tree, other_name: &str) -> Option<Problem> {
    let clashes: Vec<&String> = own
        .keys()
        .filter(|name| other.contains_key(*name) && !is_same_in_both(name, own, other))
        .collect();
    if clashes.is_empty() {
        return None;
    }

    let names = some_of(clashes, 5);
    let problem = problem!("two files would be on one path: {other_name} installs {names} too");
    Some(problem.help("`exclude` it from one of the packages, or `move` it"))
}

fn is_same_in_both(name: &str, own: &Tree, other: &Tree) -> bool {
    match (own.file(name), other.file(name)) {
        (Some(ours), Some(theirs)) => {
            ours.blob.size == theirs.blob.size
                && ours.blob.identity().ok() == theirs.blob.identity().ok()
        }
        _ => own.follow(name) == other.follow(name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::tree::{Entry, File};

    fn tree(names: &[&str]) -> Tree {
        let file = |name: &&str| (name.to_string(), Entry::File(File::of_bytes("")));
        names.iter().map(file).collect()
    }

    fn messages(problems: Vec<Problem>) -> Vec<String> {
        let problems = problems.iter();
        problems.map(|problem| problem.message.clone()).collect()
    }

    #[test]
    fn files_that_differ_in_case_clash_off_linux_and_folders_merge() {
        let files = tree(&["Doc/a", "Foo.h", "doc/b", "foo.h"]);

        assert!(check(&files, Some(Os::Linux)).is_empty());
        assert_eq!(
            messages(check(&files, Some(Os::Macos))),
            ["Foo.h and foo.h are one name on macOS and Windows"]
        );
    }

    #[test]
    fn windows_reserves_device_names_some_characters_and_final_dots() {
        for name in ["aux.h", "include/COM1/a.h", "a:b", "dot./a"] {
            assert!(is_reserved_on_windows(name), "{name}");
        }
        assert!(!is_reserved_on_windows("include/auxiliary.h"));
    }

    #[test]
    fn a_file_cannot_be_a_folder_too() {
        assert_eq!(
            messages(check(&tree(&["lib", "lib/a/b"]), Some(Os::Linux))),
            ["lib is both a file and the folder of lib/a/b"]
        );
    }

    #[test]
    fn a_symlink_may_end_in_a_sibling() {
        let mut files = Tree::default();
        files.insert("lib/a.so".into(), Entry::Link("a.so.1".into()));

        assert!(check_links(&files, &[&tree(&["lib/a.so.1"])]).is_empty());
        assert_eq!(
            messages(check_links(&files, &[])),
            ["the link lib/a.so -> a.so.1 leads to lib/a.so.1, which is not in the package"]
        );
    }
}
