//! Unpacks downloaded packages into a prefix that CMake can use.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde_json::Value;

use crate::archive::unzip::{self, Member};
use crate::context::Context;
use crate::disk;
use crate::error::{Result, Within};
use crate::resolve::Fetched;
use crate::resolve::metadata::{Extras, is_extras_file};
use crate::timestamp::Timestamp;
use crate::tree::{Blob, Entry, Tree, make_room, path};

/// Returns the folders to put on `CMAKE_PREFIX_PATH`.
pub fn unpack(cx: &Context, file: &Fetched, prefix: &Path) -> Result<Vec<PathBuf>> {
    // Just before now: in the past for ninja, and newer than whatever was built against an earlier version.
    let time = filetime::FileTime::from_unix_time(Timestamp::now().0 as i64 - 2, 0);
    let (names, links, roots) =
        if file.name.ends_with(".whl") { wheel(file, prefix) } else { conda(cx, file, prefix) }.within(&file.name)?;
    if let Some((name, target)) = links.links().find(|(name, _)| links.follow(name).is_none()) {
        bail!("{}: the link {name} -> {target} leaves the package", file.name);
    }
    for (name, target) in links.links() {
        let (place, real) = (
            make_room(prefix, name)?,
            links.follow(name).map(|real| prefix.join(real)).filter(|real| cfg!(windows) && real.is_file()),
        );
        real.map_or_else(|| disk::symlink(target, &place), |real| disk::link_or_copy(&real, &place))?;
    }
    names.par_iter().try_for_each(|name| filetime::set_file_mtime(prefix.join(name), time))?;
    Ok(roots.iter().map(|root| if root.is_empty() { prefix.into() } else { prefix.join(root) }).collect())
}

/// The files written, the links still to make, and the roots.
type Unpacked = (Vec<String>, Tree, Vec<String>);

/// Our own wheels give back the prefix that they were made from. Others keep their layout, which their search paths rely on.
fn wheel(file: &Fetched, prefix: &Path) -> Result<Unpacked> {
    let archive = Blob::of_file(&file.path)?;
    let mut members = unzip::members(&archive)?;
    let extras =
        members.iter().find(|member| is_extras_file(&member.path)).map(|member| member.text(&archive)).transpose()?;
    let extras: Option<Extras> = extras.map(|text| serde_json::from_str(&text)).transpose()?;
    let mut links = Tree::default();
    for (name, target) in extras.iter().flat_map(|extras| &extras.links) {
        links.insert(path::inside(name)?, Entry::Link(target.clone()));
    }
    // The largest go first, so that no thread is left with one at the end.
    members.sort_by_key(|member| std::cmp::Reverse(member.size));
    let mut files: Vec<(String, &Member)> = Vec::new();
    for member in &members {
        let Some(name) = extras.as_ref().map_or(Some(member.path.clone()), |extras| extras.prefix_path(&member.path))
        else {
            continue;
        };
        let script =
            (member.size < 256 && name.contains(".so")).then(|| member.text(&archive)).transpose()?.unwrap_or_default();
        let input = regex!(r"^INPUT ?\( ?([\w.+-]+) ?\)\s*$").captures(&script).map(|found| found[1].to_string());
        match input
            .filter(|target| members.iter().any(|other| other.path == path::join(path::parent(&member.path), target)))
        {
            _ if member.is_link => drop(links.insert(name, Entry::Link(member.text(&archive)?))),
            Some(target) => drop(links.insert(name, Entry::Link(target))),
            None => files.push((name, member)),
        }
    }
    files.iter().par_bridge().try_for_each(|(name, member)| {
        let place = make_room(prefix, name)?;
        member.copy_to(&archive, &mut fs_err::File::create_new(&place)?)?;
        disk::set_executable(&place, member.executable)
    })?;
    let roots = files.iter().filter_map(|(name, _)| {
        Some(
            regex!(r"^(?:(.*?)/)??(?:include|lib(?:64)?/cmake)/")
                .captures(name)?
                .get(1)
                .map_or("", |root| root.as_str())
                .to_string(),
        )
    });
    let roots = if extras.is_some() { vec![String::new()] } else { crate::error::distinct(roots) };
    Ok((files.into_iter().map(|file| file.0).collect(), links, roots))
}

fn conda(cx: &Context, file: &Fetched, prefix: &Path) -> Result<Unpacked> {
    let mut tree = file.tree(cx)?;
    let paths: Value = serde_json::from_slice(
        &tree.file("info/paths.json").map(|file| file.blob.bytes()).transpose()?.unwrap_or_default(),
    )
    .unwrap_or_default();
    for entry in paths["paths"].as_array().into_iter().flatten().filter(|entry| entry["file_mode"] != "binary") {
        if let Some((name, placeholder)) = entry["_path"].as_str().zip(entry["prefix_placeholder"].as_str()) {
            tree.text(name)?
                .into_iter()
                .for_each(|text| tree.replace(name, Blob::of_bytes(text.replace(placeholder, &disk::slashed(prefix)))));
        }
    }
    let root = if tree.is_folder("Library") { "Library" } else { "" };
    let (files, links): (Vec<_>, Vec<_>) = tree
        .0
        .into_iter()
        .filter(|(name, _)| !name.starts_with("info/"))
        .partition(|(_, entry)| entry.file().is_some());
    let files = Tree::from_iter(files);
    files.write_to(prefix)?;
    Ok((files.0.into_keys().collect(), Tree::from_iter(links), vec![root.into()]))
}
