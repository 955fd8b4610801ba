//! File names and links that a target, or a format, cannot hold.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

use crate::base::error::Problem;
use crate::base::list::some_of;
use crate::base::tree::{Tree, path};
use crate::model::platform::Os;

/// Room for a usual Python or conda folder, such as `C:\Users\NAME\AppData\Local\Programs\Python\...`.
const WINDOWS_ROOT: usize = 80;
const WINDOWS_LIMIT: usize = 260;

/// `os` is `None` for a package that must install everywhere.
pub fn check(tree: &Tree, os: Option<Os>) -> Vec<Problem> {
    const HELP: &str = "rename it with `move`, or `exclude` it";
    let reserved = regex!(
        r#"(?i)(^|/)(con|prn|aux|nul|com[1-9]|lpt[1-9])(\.[^/]*)?(/|$)|[<>:"|?*]|[. ](/|$)"#
    );
    let mut problems = Vec::new();
    let mut folded: HashMap<String, &str> = HashMap::new();
    let mut last_folder = "";
    for name in tree.keys() {
        if name
            .contains(|c: char| c == '\\' || c.is_control() || c == '\u{2028}' || c == '\u{2029}')
        {
            problems.push(
                problem!("the name {name:?} holds a backslash or a control character, which installers misread")
                    .help(HELP),
            );
        } else if os.is_none_or(|os| os == Os::Windows) && reserved.is_match(name) {
            problems.push(problem!("Windows cannot hold a file named {name}").help(HELP));
        }
        let folder = path::parent(name);
        let is_new = std::mem::replace(&mut last_folder, folder) != folder;
        if let Some(above) = path::ancestors(folder)
            .filter(|_| is_new)
            .find(|above| tree.contains_key(*above))
        {
            problems.push(problem!("{above} is both a file and the folder of {name}").help(HELP));
        }
        for part in path::ancestors(name)
            .filter(|_| os != Some(Os::Linux))
            .take(if is_new { usize::MAX } else { 1 })
        {
            let first = *folded
                .entry(part.nfc().collect::<String>().to_lowercase())
                .or_insert(part);
            // Two folders merely merge.
            if first != part && (tree.contains_key(first) || tree.contains_key(part)) {
                problems.push(
                    problem!("{first} and {part} are one name on macOS and Windows").help(HELP),
                );
            }
        }
    }
    problems
}

/// Links must end inside the package, or in a sibling that is installed with it.
pub fn check_links(tree: &Tree, siblings: &[&Tree]) -> Vec<Problem> {
    let broken = tree
        .links()
        .filter_map(|(name, target)| match tree.follow(name) {
            None => Some(
                problem!("the link {name} -> {target} leaves the package, or goes in a circle")
                    .help("add its target as a source, or `exclude` the link"),
            ),
            Some(real)
                if tree.has(&real)
                    || siblings.iter().any(|sibling| {
                        sibling.follow(&real).is_some_and(|real| sibling.has(&real))
                    }) =>
            {
                None
            }
            Some(real) => Some(
                problem!(
                    "the link {name} -> {target} leads to {real}, which is not in the package"
                )
                .help("add that file, or `exclude` the link"),
            ),
        });
    broken.collect()
}

/// `tree` is laid out as it will be installed.
pub fn check_windows_length(tree: &Tree) -> Option<Problem> {
    let long: Vec<&String> = tree
        .keys()
        .filter(|name| WINDOWS_ROOT + name.encode_utf16().count() >= WINDOWS_LIMIT)
        .collect();
    (!long.is_empty()).then(|| {
        problem!(
            "once installed on Windows, {} will pass {WINDOWS_LIMIT} characters",
            some_of(long, 3)
        )
        .help("shorten it with `move`; otherwise users must turn on long paths")
    })
}

/// Packages that are installed together must not overwrite each other.
pub fn check_overlap(own: &Tree, other: &Tree, other_name: &str) -> Option<Problem> {
    let differs = |name: &String| match (own.file(name), other.file(name)) {
        (Some(a), Some(b)) => {
            a.blob.size != b.blob.size || a.blob.identity().ok() != b.blob.identity().ok()
        }
        _ => own.follow(name) != other.follow(name),
    };
    let clashes: Vec<&String> = own
        .keys()
        .filter(|name| other.contains_key(*name) && differs(name))
        .collect();
    (!clashes.is_empty()).then(|| {
        problem!(
            "two files would be on one path: {other_name} installs {} too",
            some_of(clashes, 5)
        )
        .help("`exclude` it from one of the packages, or `move` it")
    })
}
