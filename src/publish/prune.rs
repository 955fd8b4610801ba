//! Chooses what to prune: the rolling tag, and those of its versions that stay.

use std::borrow::Borrow;

use super::pins::is_pinned;
use crate::model::manifest::{Manifest, sort_newest_first};
use crate::plan::Choices;
use crate::recipe::Recipe;

const DEFAULT_NIGHTLY_TAG: &str = "nightly";

pub struct Pruned {
    pub tag: String,
    pub removed: Vec<String>,
    pub kept: Vec<String>,
    /// Old versions that stay, because a kept package pins one of theirs.
    pub pinned: Vec<String>,
}

/// The tag to prune where the user names none: the recipe's own if it rolls, or else that of its
/// nightlies.
pub fn default_tag<'a>(recipe: Option<&'a Recipe>, choices: &Choices) -> &'a str {
    let Some(Recipe { release, .. }) = recipe else {
        return DEFAULT_NIGHTLY_TAG;
    };

    match (&release.tag, &release.nightly_tag) {
        (Some(tag), _) if release.rolling && !choices.nightly => tag,
        (_, Some(nightly_tag)) => nightly_tag,
        _ => DEFAULT_NIGHTLY_TAG,
    }
}

/// The versions of a rolling tag, by what becomes of them.
pub(super) struct Selection<T> {
    pub newest: Vec<T>,
    /// Older ones that a kept package needs.
    pub pinned: Vec<T>,
    /// The rest, newest first.
    pub expired: Vec<T>,
}

impl<T: Borrow<Manifest>> Selection<T> {
    /// Keeps the newest `keep` versions, and whatever they or the releases `elsewhere` pin.
    pub fn new(mut versions: Vec<T>, keep: usize, elsewhere: &[Manifest]) -> Self {
        sort_newest_first(&mut versions, |version| &version.borrow().release.version);

        let expired = versions.split_off(keep.min(versions.len()));
        let mut selection = Self {
            newest: versions,
            pinned: Vec::new(),
            expired,
        };

        // A version that is spared may pin another in its turn.
        while let Some(position) = selection.first_pinned(elsewhere) {
            selection.pinned.push(selection.expired.remove(position));
        }
        selection
    }

    pub fn kept(&self) -> impl Iterator<Item = &Manifest> {
        self.newest.iter().chain(&self.pinned).map(T::borrow)
    }

    fn first_pinned(&self, elsewhere: &[Manifest]) -> Option<usize> {
        let kept: Vec<&Manifest> = self.kept().chain(elsewhere).collect();

        let mut expired = self.expired.iter();
        expired.position(|version| is_pinned(version.borrow(), &kept))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::manifest::samples::{manifest, needing, wheel};

    fn foo(version: &str, requirement: &str) -> Manifest {
        manifest(version, vec![needing(wheel("foo", version), requirement)])
    }

    fn versions(manifests: &[Manifest]) -> Vec<&str> {
        let releases = manifests.iter().map(|manifest| &manifest.release);
        releases.map(|release| release.version.as_str()).collect()
    }

    #[test]
    fn the_newest_stay_with_all_that_they_pin_in_turn() {
        let published = vec![
            foo("1.8", "numpy"),
            foo("1.9", "numpy"),
            foo("1.10", "foo==1.8"),
            foo("1.11", "foo==1.10"),
        ];

        let selection = Selection::new(published, 1, &[]);

        assert_eq!(versions(&selection.newest), ["1.11"]);
        assert_eq!(versions(&selection.pinned), ["1.10", "1.8"]);
        assert_eq!(versions(&selection.expired), ["1.9"]);
    }

    #[test]
    fn a_release_under_another_tag_pins_too() {
        let published = vec![foo("1", "numpy"), foo("2", "numpy")];
        let user = manifest("7", vec![needing(wheel("user", "7"), "foo==1")]);

        let selection = Selection::new(published, 1, &[user]);

        assert_eq!(versions(&selection.pinned), ["1"]);
    }
}
