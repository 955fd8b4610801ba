//! Where an output folder keeps the indexes of each label.
//!
//! The unlabelled indexes are at its root. A labelled target has its own in a folder of its name.

use std::collections::BTreeMap;
use std::path::Path;

use crate::base::disk;
use crate::format::output_folder::has_our_index;
use crate::model::manifest::Manifest;
use crate::model::variant::Variant;

/// In a labelled target's folder, the file that says which label its indexes offer.
pub(super) const LABEL_FILE: &str = "label";

/// A folder that holds a `simple/` and a `channel/`.
pub struct IndexRoot {
    /// From the output folder. Empty for the output folder itself.
    pub folder: String,
    pub label: Option<Variant>,
}

/// The index roots of this release, and those that earlier releases have left in the folder.
pub fn index_roots(out: &Path, manifest: &Manifest) -> Vec<IndexRoot> {
    let mut labels = BTreeMap::from([(String::new(), None)]);

    for folder in subfolders_with_index(out) {
        if let Ok(label) = std::fs::read_to_string(out.join(&folder).join(LABEL_FILE)) {
            labels.insert(folder, Some(Variant::new(label.trim())));
        }
    }
    for (target, machine) in &manifest.release.machines {
        if machine.label.is_some() {
            labels.insert(target.clone(), machine.label.clone());
        }
    }

    labels
        .into_iter()
        .map(|(folder, label)| IndexRoot { folder, label })
        .collect()
}

/// The names of the subfolders whose `simple/` is an index of ours.
pub(super) fn subfolders_with_index(root: &Path) -> Vec<String> {
    disk::children(root)
        .iter()
        .filter(|child| has_our_index(child))
        .map(|child| disk::file_name(child))
        .collect()
}
