//! Unpacks a downloaded package for a prefix that CMake can use.

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use filetime::FileTime;
use rayon::prelude::*;
use serde_json::Value;

use crate::base::archive::unzip::{self, Member};
use crate::base::context::Context;
use crate::base::digest::{Hashing, Sha256};
use crate::base::disk;
use crate::base::error::{Result, Within};
use crate::base::list::{distinct, some_of};
use crate::base::owned::{Entries, Part, Wanted};
use crate::base::timestamp::Timestamp;
use crate::base::tree::{Blob, Entry, Tree, path};
use crate::format::extras::{Extras, is_extras_file};
use crate::model::format::Format;
use crate::model::name::{name_in, normal_name};
use crate::service::store::Fetched;

/// A package's files, ready to be renamed into place.
pub struct Unpacked {
    pub part: Part,
    /// The folders to put on `CMAKE_PREFIX_PATH`.
    pub roots: Vec<PathBuf>,
}

/// By paths from the prefix.
struct Contents {
    files: Vec<(String, Wanted)>,
    links: Tree,
    roots: Vec<String>,
}

/// One version of a package takes the place of another, in either format.
pub(super) fn part_name(prefix: &str, package: &str) -> String {
    format!("unpacked {}", path::join(prefix, &normal_name(package)))
}

/// Unpacks into the empty folder `scratch`, for the prefix at `inside` of `folder`.
pub fn unpack(
    cx: &Context,
    file: &Fetched,
    scratch: &Path,
    folder: &Path,
    inside: &str,
) -> Result<Unpacked> {
    let below = |above: &Path, name: &str| {
        if name.is_empty() {
            above.to_path_buf()
        } else {
            above.join(name)
        }
    };
    let prefix = below(folder, inside);
    let contents = match Format::of_file(&file.name) {
        Some(Format::Wheel) => wheel(file, scratch),
        _ => conda(cx, file, scratch, &prefix),
    };
    let Contents {
        files,
        links,
        roots,
    } = contents.within(&file.name)?;

    let mut entries: Entries = files
        .into_iter()
        .map(|(name, staged)| (path::join(inside, &name), staged))
        .collect();
    for (name, target) in links.links() {
        let Some(real) = links.follow(name) else {
            bail!(
                "{}: the link {name} -> {target} leaves the package",
                file.name
            )
        };
        let wanted = match entries.get(&path::join(inside, &real)) {
            // Making a link on Windows takes a privilege that most users lack.
            Some(Wanted::Staged(original, sha256)) if cfg!(windows) => {
                Wanted::HardLink(original.clone(), *sha256)
            }
            _ => Wanted::Symlink(target.into()),
        };
        entries.insert(path::join(inside, name), wanted);
    }

    Ok(Unpacked {
        part: Part::replacing(part_name(inside, &name_in(&file.spec)), entries),
        roots: roots.iter().map(|root| below(&prefix, root)).collect(),
    })
}

/// Writes one file aside. `fill` returns the hash of what it wrote.
fn stage(
    aside: PathBuf,
    executable: bool,
    fill: impl FnOnce(&mut dyn Write) -> Result<Sha256>,
) -> Result<Wanted> {
    let mut file = fs_err::File::create_new(&aside)?;
    let sha256 = fill(&mut file)?;
    disk::set_executable(&aside, executable)?;

    // Just before now: in the past for ninja, and newer than whatever was built against an earlier version.
    let time = FileTime::from_unix_time(Timestamp::now().0 as i64 - 2, 0);
    filetime::set_file_handle_times(file.file(), None, Some(time))?;
    Ok(Wanted::Staged(aside, sha256))
}

/// Our own wheels give back the prefix that they were made from. Others keep their layout, which their search
/// paths rely on.
fn wheel(file: &Fetched, scratch: &Path) -> Result<Contents> {
    let archive = Blob::of_file(&file.path)?;
    let mut members = unzip::members(&archive)?;
    let extras: Option<Extras> = match members.iter().find(|member| is_extras_file(&member.path)) {
        Some(member) => Some(serde_json::from_str(&member.text(&archive)?)?),
        None => None,
    };

    let mut links = Tree::default();
    for (name, target) in extras.iter().flat_map(|extras| &extras.links) {
        links.insert(path::inside(name)?, Entry::Link(target.clone()));
    }

    // The largest go first, so that no thread is left with one at the end.
    members.sort_by_key(|member| std::cmp::Reverse(member.size));
    let held: HashSet<&str> = members.iter().map(|member| member.path.as_str()).collect();
    let mut files: Vec<(String, &Member)> = Vec::new();
    for member in &members {
        let name = extras.as_ref().map_or(Some(member.path.clone()), |extras| {
            extras.prefix_path(&member.path)
        });
        let Some(name) = name else { continue };
        match link_target(member, &archive, &held)? {
            Some(target) => drop(links.insert(name, Entry::Link(target))),
            None => files.push((name, member)),
        }
    }

    let roots = match extras {
        Some(_) => vec![String::new()],
        None => distinct(files.iter().filter_map(|(name, _)| root_above(name))),
    };
    let staged = files
        .into_iter()
        .enumerate()
        .par_bridge()
        .map(|(number, (name, member))| {
            let staged = stage(
                scratch.join(number.to_string()),
                member.executable,
                |file| {
                    let mut hashing = Hashing::new(file);
                    member.copy_to(&archive, &mut hashing)?;
                    Ok(hashing.finish())
                },
            )?;
            Ok((name, staged))
        });
    Ok(Contents {
        files: staged.collect::<Result<_>>()?,
        links,
        roots,
    })
}

/// Where a member leads, if it is a link or a linker script that stands for one.
fn link_target(member: &Member, archive: &Blob, held: &HashSet<&str>) -> Result<Option<String>> {
    if member.is_link {
        return member.text(archive).map(Some);
    }
    if member.size >= 256 || !member.path.contains(".so") {
        return Ok(None);
    }
    let script = member.text(archive)?;
    let target = regex!(r"^INPUT ?\( ?([\w.+-]+) ?\)\s*$")
        .captures(&script)
        .map(|found| found[1].to_string());
    Ok(target
        .filter(|target| held.contains(path::join(path::parent(&member.path), target).as_str())))
}

/// The prefix that a header or a CMake file belongs to.
fn root_above(name: &str) -> Option<String> {
    let found = regex!(r"^(?:(.*?)/)??(?:include|lib(?:64)?/cmake)/").captures(name)?;
    Some(found.get(1).map_or("", |root| root.as_str()).into())
}

fn conda(cx: &Context, file: &Fetched, scratch: &Path, prefix: &Path) -> Result<Contents> {
    let mut tree = file.tree(cx)?;
    let paths: Value = match tree.file("info/paths.json") {
        Some(paths) => serde_json::from_reader(std::io::BufReader::new(paths.blob.open()?))
            .within("info/paths.json")?,
        None => Value::Null,
    };

    let mut unreplaced = Vec::new();
    for entry in paths["paths"].as_array().into_iter().flatten() {
        let (Some(name), Some(placeholder)) = (
            entry["_path"].as_str(),
            entry["prefix_placeholder"].as_str(),
        ) else {
            continue;
        };
        match tree.text(name)? {
            Some(text) if entry["file_mode"] != "binary" => {
                tree.replace(
                    name,
                    Blob::of_bytes(text.replace(placeholder, &disk::slashed(prefix))),
                );
            }
            _ => unreplaced.push(name),
        }
    }
    if !unreplaced.is_empty() {
        let names = some_of(unreplaced, 3);
        cx.report.step(&format!(
            "{}: only conda itself puts the real prefix into {names}",
            file.name
        ));
    }

    tree.retain(|name, _| !name.starts_with("info/"));
    let files: Vec<_> = tree.files().collect();
    let staged = files
        .into_par_iter()
        .enumerate()
        .map(|(number, (name, content))| {
            let staged = stage(
                scratch.join(number.to_string()),
                content.executable,
                |file| {
                    content.blob.copy_to(file)?;
                    content.blob.sha256()
                },
            )?;
            Ok((name.to_string(), staged))
        });
    let files = staged.collect::<Result<_>>()?;

    let root = if tree.is_folder("Library") {
        "Library"
    } else {
        ""
    };
    tree.retain(|_, entry| entry.file().is_none());
    Ok(Contents {
        files,
        links: tree,
        roots: vec![root.into()],
    })
}
