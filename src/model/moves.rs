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

    pub fn apply(&self, old: &str) -> String {
        let found = path::ancestors(old)
            .chain([""])
            .find_map(|above| Some((above, self.0.get(above)?)));
        found.map_or(old.into(), |(above, new)| {
            path::join(new, path::below(old, above).unwrap_or(""))
        })
    }
}
