//! Gives each ELF file a relative search path that reaches what it needs, in one format's layout.

use super::tools::patchelf;
use crate::base::context::Context;
use crate::base::error::{Result, Within};
use crate::base::list::distinct;
use crate::base::parallel;
use crate::base::tree::{Handling, Tree, path};
use crate::format::binary::loader::{Installed, LibraryProviders, from_origin, origin_entry};
use crate::format::binary::{self, Binary};

/// Says where an absolute folder of the build machine is in this layout, if it is ours.
pub type Place<'a> = &'a (dyn Fn(&str) -> Option<String> + Sync);

pub fn relocate(cx: &Context, world: &LibraryProviders, place: Place) -> Result<Tree> {
    let own = &world.packages[0].tree;
    let files = own
        .files()
        .filter(|(_, file)| file.handling == Handling::Normal);
    let elf = files.filter_map(|(name, file)| {
        binary::of(name, file)
            .and_then(|binary| Some((name, file, binary, binary.dynamic.as_ref()?)))
    });
    let edited = parallel::map(cx.threads, elf, |(name, file, binary, dynamic)| {
        let mut blob = file.blob.clone();
        // A library that was linked by its path, for want of a soname, is needed by that path.
        let by_path = binary.needed.iter().filter(|needed| {
            needed.contains('/')
                && from_origin(needed).is_none()
                && world.nearest(name, binary, needed).is_some()
        });
        let mut runs: Vec<Vec<String>> = by_path
            .map(|needed| {
                vec![
                    "--replace-needed".into(),
                    needed.clone(),
                    path::name(needed).into(),
                ]
            })
            .collect();
        let search = wanted(world, name, binary, place).join(":");
        if search != binary.search.join(":") {
            match dynamic.set_search(&search) {
                Some(edits) => blob = blob.edited(edits),
                // Setting the new path first makes patchelf overwrite the old text, which removing alone would keep.
                None if search.is_empty() => runs.extend([
                    vec!["--set-rpath".into(), search],
                    vec!["--remove-rpath".into()],
                ]),
                None => runs.push(
                    dynamic
                        .inherited
                        .then(|| "--force-rpath".into())
                        .into_iter()
                        .chain(["--set-rpath".into(), search])
                        .collect(),
                ),
            }
        }
        Ok((
            name,
            if runs.is_empty() {
                blob
            } else {
                patchelf(cx, &blob, &runs).within(name)?
            },
        ))
    })?;
    let mut tree = own.clone();
    edited
        .into_iter()
        .for_each(|(name, blob)| tree.replace(name, blob));
    Ok(tree)
}

fn wanted(world: &LibraryProviders, name: &str, binary: &Binary, place: Place) -> Vec<String> {
    let own = world.packages[0];
    // A relative entry may name a folder of a package that we cannot see. One that leaves the install is a leftover.
    let keep = |entry: &String| match from_origin(entry) {
        Some(rest) => path::resolve(path::parent(name), rest).map(|_| entry.clone()),
        None => place(entry)
            .filter(|folder| own.tree.is_folder(folder))
            .map(|folder| origin_entry(name, &folder)),
    };
    let mut search = distinct(binary.search.iter().filter_map(keep));
    let mut flat = Vec::new();
    for needed in &binary.needed {
        let Some(found) = world.nearest(name, binary, needed) else {
            continue;
        };
        if !world.reaches(name, &search, path::name(needed)) {
            let entry = origin_entry(name, path::parent(found.path));
            search.retain(|known| *known != entry);
            search.push(entry);
            // A linker script of the same name in an earlier folder would stop the loader.
            if !world.reaches(name, &search, path::name(needed)) {
                search.rotate_right(1);
            }
        }
        // `download --unpack` merges our wheels into one prefix, where the way to a sibling is another.
        let inside = |package: &Installed, path| path::below(path, package.root.as_ref()?);
        if let Some((from, to)) = inside(own, name)
            .zip(inside(found.package, found.path))
            .filter(|_| !std::ptr::eq(own, found.package))
        {
            flat.push(origin_entry(from, path::parent(to)));
        }
    }
    let folder = |entry: &String| {
        from_origin(entry).and_then(|rest| path::resolve(path::parent(name), rest))
    };
    flat.retain(|entry| !search.iter().any(|known| folder(known) == folder(entry)));
    distinct(search.into_iter().chain(flat))
}
