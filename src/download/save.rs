//! Saves downloaded packages as they are.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::base::disk;
use crate::base::error::Result;
use crate::base::owned::{Entries, OwnedFolder, Part, Wanted};
use crate::format::conda::repodata;
use crate::format::metadata;
use crate::model::format::Format;
use crate::pack::index::channel;
use crate::service::store::Fetched;

pub fn save(files: &[&Fetched], folder: &mut OwnedFolder) -> Result<()> {
    let mut copies = Entries::new();
    for file in files {
        copies.insert(
            file.name.clone(),
            Wanted::Copy(file.path.clone(), file.sha256),
        );
    }
    let mut parts = vec![Part::adding("downloads", copies)];

    // Conda installs only from a channel, so its packages get one beside them.
    if files.iter().any(|file| is_conda(&file.name)) {
        parts.push(channel_of(files, folder.root())?);
    }

    folder.update(&parts)?;
    Ok(())
}

/// A channel of the new conda packages, and of those that the folder has already.
fn channel_of(files: &[&Fetched], folder: &Path) -> Result<Part> {
    let mut paths: BTreeMap<String, PathBuf> = BTreeMap::new();
    for path in disk::children(folder) {
        paths.insert(disk::file_name(&path), path);
    }
    for file in files {
        paths.insert(file.name.clone(), file.path.clone());
    }

    let mut packages = Vec::new();
    for (name, path) in paths {
        if is_conda(&name) && path.is_file() {
            let record = repodata::record_of_file(metadata::of_conda(&path)?.index, &path)?;
            packages.push(channel::Package { name, path, record });
        }
    }
    channel::part("channel", packages, &[])
}

fn is_conda(file_name: &str) -> bool {
    Format::of_file(file_name).is_some_and(Format::is_conda)
}
