//! Unpacks a wheel.
//!
//! Our own wheels give back the prefix that they were made from. Others keep their layout, which
//! their RPATHs rely on.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::Path;

use rayon::prelude::*;

use super::contents::{Aside, Contents};
use crate::base::archive::unzip::{self, Member};
use crate::base::digest::Hashing;
use crate::base::error::Result;
use crate::base::list::distinct;
use crate::base::owned::Wanted;
use crate::base::tree::{Blob, Entry, Tree, path};
use crate::format::extras::{Extras, is_extras_file};
use crate::service::store::Fetched;

/// A linker script that stands for a link is shorter than this.
const LINKER_SCRIPT_LIMIT: u64 = 256;

pub fn unpack(file: &Fetched, scratch: &Path) -> Result<Contents> {
    let archive = Blob::of_file(&file.path)?;
    let mut members = unzip::members(&archive)?;
    let extras = read_extras(&archive, &members)?;

    // The largest go first, so that no thread is left with one at the end.
    members.sort_by_key(|member| Reverse(member.size));
    let member_paths: HashSet<&str> = members.iter().map(|member| member.path.as_str()).collect();

    let mut links = recorded_links(extras.as_ref())?;
    let mut files = Vec::new();
    for member in &members {
        let Some(name) = place_in_prefix(member, extras.as_ref()) else {
            continue;
        };
        if let Some(target) = link_target(member, &archive, &member_paths)? {
            links.insert(name, Entry::Link(target));
        } else {
            files.push((name, member));
        }
    }

    let cmake_roots = match extras {
        Some(_) => vec![String::new()],
        None => distinct(files.iter().filter_map(|(name, _)| cmake_root_above(name))),
    };
    Ok(Contents {
        files: write_aside(&archive, files, scratch)?,
        links,
        cmake_roots,
    })
}

/// `None` for a wheel that is not ours.
fn read_extras(archive: &Blob, members: &[Member]) -> Result<Option<Extras>> {
    match members.iter().find(|member| is_extras_file(&member.path)) {
        Some(member) => Ok(Some(serde_json::from_str(&member.text(archive)?)?)),
        None => Ok(None),
    }
}

fn recorded_links(extras: Option<&Extras>) -> Result<Tree> {
    let mut links = Tree::default();
    for (name, target) in extras.iter().flat_map(|extras| &extras.links) {
        links.insert(path::inside(name)?, Entry::Link(target.clone()));
    }
    Ok(links)
}

/// `None` for a file that only a wheel needs.
fn place_in_prefix(member: &Member, extras: Option<&Extras>) -> Option<String> {
    match extras {
        Some(extras) => extras.prefix_path(&member.path),
        None => Some(member.path.clone()),
    }
}

/// Where a member leads, if it is a link or a linker script that stands for one.
fn link_target(
    member: &Member,
    archive: &Blob,
    member_paths: &HashSet<&str>,
) -> Result<Option<String>> {
    if member.is_link {
        return member.text(archive).map(Some);
    }
    if member.size >= LINKER_SCRIPT_LIMIT || !member.path.contains(".so") {
        return Ok(None);
    }

    let script = member.text(archive)?;
    let Some(input) = regex!(r"^INPUT ?\( ?([\w.+-]+) ?\)\s*$").captures(&script) else {
        return Ok(None);
    };

    let beside = path::join(path::parent(&member.path), &input[1]);
    if member_paths.contains(beside.as_str()) {
        Ok(Some(input[1].into()))
    } else {
        Ok(None)
    }
}

/// The prefix that a header or a CMake file belongs to.
fn cmake_root_above(name: &str) -> Option<String> {
    let found = regex!(r"^(?:(.*?)/)??(?:include|lib(?:64)?/cmake)/").captures(name)?;
    Some(found.get(1).map_or("", |root| root.as_str()).into())
}

fn write_aside(
    archive: &Blob,
    files: Vec<(String, &Member)>,
    scratch: &Path,
) -> Result<Vec<(String, Wanted)>> {
    // A bridge hands the files out in their order.
    let numbered = files.into_iter().enumerate().par_bridge();

    numbered
        .map(|(number, (name, member))| {
            let aside = Aside {
                path: scratch.join(number.to_string()),
                executable: member.executable,
            };
            let staged = aside.write(|file| {
                let mut hashing = Hashing::new(file);
                member.copy_to(archive, &mut hashing)?;
                Ok(hashing.finish())
            })?;
            Ok((name, staged))
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_is_known_by_its_headers_and_its_cmake_files() {
        assert_eq!(
            cmake_root_above("a/b/lib64/cmake/b/b.cmake").unwrap(),
            "a/b"
        );
        assert_eq!(cmake_root_above("include/a/include/a.h").unwrap(), "");
        assert_eq!(cmake_root_above("a/lib/liba.so"), None);
    }
}
