//! Between trees and folders on disk.

use std::path::Path;

use rayon::prelude::*;

use super::{Blob, Entry, File, Tree, link, path};
use crate::base::disk::{self, Stamp};
use crate::base::error::{Problem, Result};

/// Takes a path on disk, the same path in the tree, and whether it is a folder.
type Skip<'a> = &'a (dyn Fn(&Path, &str, bool) -> bool + Sync);

impl Tree {
    /// Lists a folder without reading its files or following its links.
    pub fn scan(root: &Path, skip: Skip) -> Result<Tree> {
        let root = disk::absolute(root);
        let (mut tree, mut problems) = (Vec::new(), Vec::new());
        for found in walk(&root, &root, "", skip) {
            match found {
                Ok(entry) => tree.push(entry),
                Err(problem) => problems.push(problem),
            }
        }
        Problem::all(problems)?;
        Ok(tree.into_iter().collect())
    }

    /// Copies the tree into a folder, over what is there.
    pub fn write_to(&self, root: &Path) -> Result<()> {
        fs_err::create_dir_all(root)?;
        let files: Vec<_> = self.files().collect();
        files.into_par_iter().try_for_each(|(name, file)| {
            let path = make_room(root, name)?;
            file.blob.copy_to(&mut fs_err::File::create_new(&path)?)?;
            disk::set_executable(&path, file.executable)
        })?;
        self.links().try_for_each(|(name, target)| {
            match self.reach(name).filter(|_| cfg!(windows)) {
                Some(file) => file
                    .blob
                    .copy_to(&mut fs_err::File::create_new(make_room(root, name)?)?),
                None => disk::symlink(target, &make_room(root, name)?),
            }
        })
    }
}

/// A free path for a tree's entry. Nothing is written through a link that leads out of the folder, whoever put it there.
fn make_room(root: &Path, name: &str) -> Result<std::path::PathBuf> {
    for folder in path::ancestors(path::parent(name)).map(|folder| root.join(folder)) {
        if folder.is_symlink() && !disk::absolute(&folder).starts_with(disk::absolute(root)) {
            bail!(
                "{name} would be written through {}, a link that leaves the folder",
                folder.display()
            );
        }
    }
    let path = root.join(name);
    disk::create_parent(&path)?;
    if path.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
        fs_err::remove_file(&path)?;
    }
    Ok(path)
}

fn walk(root: &Path, folder: &Path, inside: &str, skip: Skip) -> Vec<Result<(String, Entry)>> {
    let children =
        match fs_err::read_dir(folder).and_then(Iterator::collect::<std::io::Result<Vec<_>>>) {
            Ok(children) => children,
            Err(error) => return vec![Err(error.into())],
        };
    let visit = |child: fs_err::DirEntry| -> Result<Vec<Result<(String, Entry)>>> {
        let (on_disk, metadata) = (child.path(), child.metadata()?);
        let name = path::join(inside, &child.file_name().to_string_lossy());
        if skip(&on_disk, &name, metadata.is_dir()) {
            return Ok(Vec::new());
        }
        if child.file_name().to_str().is_none() {
            bail!("the name {on_disk:?} is not UTF-8, so no package can hold it";
                "rename it, or list it under the source's `ignore`");
        }
        let entry = if metadata.is_dir() {
            return Ok(walk(root, &on_disk, &name, skip));
        } else if metadata.is_symlink() {
            let target = fs_err::read_link(&on_disk)?;
            match target.strip_prefix(root) {
                Ok(within) => link(&name, &disk::slashed(within)),
                Err(_) => Entry::Link(disk::slashed(&target)),
            }
        } else if metadata.is_file() {
            let blob = Blob::of_range(on_disk.into(), Stamp::of(&metadata), 0, metadata.len());
            Entry::File(File::new(blob, disk::is_executable(&metadata)))
        } else {
            bail!("{} is a pipe, socket or device, which no package can hold", on_disk.display();
                "remove it, or list it under the source's `ignore`");
        };
        Ok(vec![Ok((name, entry))])
    };
    children
        .into_par_iter()
        .flat_map_iter(|child| visit(child).unwrap_or_else(|problem| vec![Err(problem)]))
        .collect()
}
