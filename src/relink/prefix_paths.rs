//! Finds the absolute paths in a text that lead into the package.

use std::borrow::Cow;
use std::cmp::Reverse;

use itertools::Itertools;
use regex::{Captures, Regex};

use crate::base::error::Result;
use crate::base::tree::Tree;
use crate::model::staged::{Origin, PLACEHOLDER};

/// What may stand right before a path: the start of a line, a separator or a compiler flag.
const BEFORE_PATH: &str = r#"^|[\s"'=;:,(<]|-[IL]|-isystem"#;
const REST_OF_PATH: &str = r#"[^\s"';:,)>$]*"#;

pub(super) struct PrefixPaths<'a> {
    pub origin: &'a Origin,
    tree: &'a Tree,
    pattern: Regex,
}

impl<'a> PrefixPaths<'a> {
    /// Finds paths under every prefix that the files were made for.
    pub fn under_any_prefix(origin: &'a Origin, tree: &'a Tree) -> Result<Self> {
        Self::new(origin, tree, prefixes(origin))
    }

    /// Leaves out `/` and `/usr`, where a path more likely means the user's machine.
    pub fn outside_the_system(origin: &'a Origin, tree: &'a Tree) -> Result<Self> {
        let is_system = |prefix: &str| prefix.is_empty() || prefix.starts_with("/usr");
        let others = prefixes(origin).filter(|prefix| !is_system(prefix));
        Self::new(origin, tree, others)
    }

    fn new(
        origin: &'a Origin,
        tree: &'a Tree,
        prefixes: impl Iterator<Item = &'a str>,
    ) -> Result<Self> {
        let any_prefix = prefixes
            .chain([PLACEHOLDER])
            .sorted_by_key(|prefix| Reverse(prefix.len()))
            .map(|prefix| match prefix {
                "" => "/".into(),
                _ => regex::escape(prefix),
            })
            .join("|");

        let pattern = format!("(?m)({BEFORE_PATH})((?:{any_prefix}){REST_OF_PATH})");
        let pattern = Regex::new(&pattern)
            .map_err(|error| problem!("the prefixes are too long to search for: {error}"))?;
        Ok(Self {
            origin,
            tree,
            pattern,
        })
    }

    /// Where an absolute path is in the tree, if it leads there.
    pub fn locate(&self, absolute: &str) -> Option<String> {
        self.origin.place(absolute, self.tree)
    }

    /// Replaces each such path with what `rewrite` makes of its path in the tree.
    pub fn replace<'t>(&self, text: &'t str, rewrite: impl Fn(&str) -> String) -> Cow<'t, str> {
        self.pattern.replace_all(text, |found: &Captures| {
            let before = &found[1];
            let absolute = &found[2];
            match self.locate(absolute) {
                Some(inside) => format!("{before}{}{}", rewrite(&inside), final_slash(absolute)),
                None => found[0].to_string(),
            }
        })
    }
}

fn prefixes(origin: &Origin) -> impl Iterator<Item = &str> {
    let all = origin.gone.iter().chain(&origin.shared);
    all.map(|prefix| prefix.path.as_str())
}

/// `/` if the path ends in one, which a rewritten path must keep.
pub(super) fn final_slash(path: &str) -> &'static str {
    if path.ends_with('/') { "/" } else { "" }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::tree::File;
    use crate::model::staged::OldPrefix;

    #[test]
    fn a_path_under_usr_is_ours_only_if_we_hold_it_and_only_where_asked() {
        let origin = Origin {
            shared: vec![OldPrefix {
                path: "/usr".into(),
                folder: String::new(),
            }],
            gone: vec![OldPrefix {
                path: "/stage".into(),
                folder: String::new(),
            }],
            ..Origin::default()
        };
        let mut tree = Tree::default();
        tree.put("include/foo/a.h", File::of_bytes(""));
        let text = "-I/usr/include/foo -I/usr/include/X11 -L/stage/lib/";
        let rewrite = |inside: &str| format!("@/{inside}");

        let any = PrefixPaths::under_any_prefix(&origin, &tree).unwrap();
        let outside = PrefixPaths::outside_the_system(&origin, &tree).unwrap();

        assert_eq!(
            any.replace(text, rewrite),
            "-I@/include/foo -I/usr/include/X11 -L@/lib/"
        );
        assert_eq!(
            outside.replace(text, rewrite),
            "-I/usr/include/foo -I/usr/include/X11 -L@/lib/"
        );
    }
}
