//! Makes the paths in a pkg-config file start at the file itself.

use std::collections::BTreeMap;

use regex::Captures;

use super::text::{Finder, Text};
use crate::base::tree::path;
use crate::model::staged::PLACEHOLDER;

/// The absolute prefix that a file names, and the folder of the tree that this stands for.
pub fn prefix(text: &Text) -> Option<(String, String)> {
    let root = regex!(r"^(.*?)/?(?:lib(?:64)?(?:/\w+-linux-gnu)?|share)/pkgconfig/[^/]+\.pc$")
        .captures(text.old)?;
    regex!(r"(?m)^prefix=(/.*?)/?\r?$")
        .captures(&text.content)
        .map(|found| (found[1].into(), root[1].into()))
}

pub fn rewrite(text: &Text, finder: &Finder) -> String {
    let folder = path::parent(text.new);
    let anchored = |place: &str| path::join("${pcfiledir}", &path::relative(folder, place));
    // What each variable was, as an absolute path, and where that is in the tree now.
    let mut known = BTreeMap::from([(
        "pcfiledir".to_string(),
        (
            path::join(PLACEHOLDER, path::parent(text.old)),
            Some(folder.to_string()),
        ),
    )]);
    let mut out = String::new();
    for line in text.content.split_inclusive('\n') {
        let expand = |value: &str| {
            regex!(r"\$\{(\w+)\}")
                .replace_all(value, |name: &Captures| {
                    known
                        .get(&name[1])
                        .map_or(name[0].to_string(), |known| known.0.clone())
                })
                .into_owned()
        };
        let moved = regex!(r#"\$\{(\w+)\}/([^\s"',]+)"#).replace_all(line, |found: &Captures| {
            let follows = known
                .get(&found[1])
                .and_then(|known| path::resolve(known.1.as_ref()?, &found[2]));
            let place = finder
                .origin
                .place(&expand(&found[0]), finder.tree)
                .filter(|place| follows.as_ref() != Some(place));
            place.map_or(found[0].to_string(), |place| anchored(&place))
        });
        out += &if line.starts_with('#') {
            line.into()
        } else {
            finder.replace(&moved, anchored)
        };
        if let Some(found) = regex!(r"^(\w+) *= *(.*?)\s*$").captures(line) {
            let value = expand(&found[2]);
            known.insert(
                found[1].into(),
                (value.clone(), finder.origin.place(&value, finder.tree)),
            );
        }
    }
    out
}
