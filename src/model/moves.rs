//! The renames that a recipe's `move` comes to.

use std::collections::BTreeMap;

use crate::base::tree::path;

/// Old and new paths, of files and of folders. The most specific one counts.
#[derive(Clone, Default)]
pub struct Moves(pub BTreeMap<String, String>);

impl Moves {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The new path of a file or a folder.
    pub fn apply(&self, old: &str) -> String {
        let root = "";

        for moved in path::ancestors(old).chain([root]) {
            if let Some(new) = self.0.get(moved) {
                let rest = path::below(old, moved).unwrap_or("");
                return path::join(new, rest);
            }
        }
        old.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn moves(pairs: &[(&str, &str)]) -> Moves {
        let pairs = pairs.iter().map(|&(old, new)| (old.into(), new.into()));
        Moves(pairs.collect())
    }

    #[test]
    fn the_most_specific_move_counts() {
        let moves = moves(&[("lib", "lib64"), ("lib/a.so", "plugins/b.so")]);

        assert_eq!(moves.apply("lib/a.so"), "plugins/b.so");
        assert_eq!(moves.apply("lib/cmake/c"), "lib64/cmake/c");
        assert_eq!(moves.apply("libexec/d"), "libexec/d");
    }

    #[test]
    fn the_root_can_be_moved_and_moved_to() {
        assert_eq!(moves(&[("", "opt")]).apply("bin/a"), "opt/bin/a");
        assert_eq!(moves(&[("usr", "")]).apply("usr/bin/a"), "bin/a");
    }
}
