//! Saves work on a rerun. A compressed payload holds no version, so a new version costs only a copy of it,
//! and a package that is already in the output folder costs nothing.

use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Folders;
use crate::base::archive::zip::Record;
use crate::base::cache::{Area, key, make_way_for_file};
use crate::base::context::Context;
use crate::base::digest::{Sha256, md5_of_file};
use crate::base::disk::{self, Stamp};
use crate::base::error::Result;
use crate::base::tree::Tree;
use crate::model::format::Format;

#[derive(Serialize, Deserialize)]
pub struct Written {
    pub sha256: Sha256,
    pub md5: Option<String>,
    pub size: u64,
}

/// The key of a tree's compressed form. Without a lasting cache there is none, and nothing is hashed ahead.
pub fn payload_key(cx: &Context, format: Format, tree: &Tree) -> Result<Option<Sha256>> {
    cx.cache
        .is_lasting()
        .then(|| Ok(key(&(format, cx.time, tree.digest()?))))
        .transpose()
}

/// Writes a package, unless the same one is there already. `rest` is all of it that is not payload.
pub fn package(
    cx: &Context,
    folders: &Folders,
    name: &str,
    payload: Option<Sha256>,
    rest: &Tree,
    write: impl FnOnce(&Path) -> Result<()>,
) -> Result<(PathBuf, Written)> {
    let (key, finished) = (
        payload
            .map(|payload| {
                Ok::<_, crate::base::error::Problem>(key(&(name, payload, rest.digest()?)))
            })
            .transpose()?,
        folders.finished.join(name),
    );
    let known = key.and_then(|key| cx.cache.recall::<Written>(Area::Facts, key));
    if let Some(known) =
        known.filter(|known| cx.cache.known_sha256(&finished) == Some(known.sha256))
    {
        return Ok((finished, known));
    }
    let path = folders.partial.join(name);
    write(&path)?;
    let is_conda = Format::of_file(name).is_some_and(Format::is_conda);
    let (sha256, md5) = rayon::join(
        || Sha256::of_file(&path),
        || is_conda.then(|| md5_of_file(&path)).transpose(),
    );
    let written = Written {
        sha256: sha256?,
        md5: md5?,
        size: fs_err::metadata(&path)?.len(),
    };
    key.iter()
        .try_for_each(|&key| cx.cache.remember(Area::Facts, key, &written))?;
    Ok((path, written))
}

#[derive(Serialize, Deserialize)]
struct Payload {
    stamp: Stamp,
    /// Checked only if the stamp has changed.
    crc: u32,
    records: Vec<Record>,
    /// Of the tree's files, in order.
    hashes: Vec<Sha256>,
}

fn copy_with_crc(from: impl Read, to: impl std::io::Write) -> std::io::Result<u32> {
    let mut to = flate2::CrcWriter::new(to);
    std::io::copy(
        &mut std::io::BufReader::with_capacity(1 << 20, from),
        &mut to,
    )?;
    Ok(to.crc().sum())
}

/// A stored payload and its zip records. The tree's files learn their hashes from it.
pub fn restore(
    cx: &Context,
    key: Option<Sha256>,
    tree: &Tree,
) -> Option<(impl Read + use<>, Vec<Record>)> {
    let payload: Payload = cx.cache.recall(Area::Payloads, key?)?;
    let path =
        Some(cx.cache.path(Area::Payloads, key?)).filter(|path| disk::is_plain_file(path))?;
    let mut file = std::fs::File::open(path).ok()?;
    if Stamp::of(&file.metadata().ok()?) != payload.stamp {
        copy_with_crc(&file, std::io::sink())
            .ok()
            .filter(|&crc| crc == payload.crc)?;
        file.rewind().ok()?;
    }
    tree.files()
        .zip(payload.hashes)
        .for_each(|((_, file), hash)| file.blob.learn_sha256(hash));
    Some((
        std::io::BufReader::with_capacity(1 << 20, file),
        payload.records,
    ))
}

pub fn store(
    cx: &Context,
    key: Option<Sha256>,
    tree: &Tree,
    package: &Path,
    range: Range<u64>,
    records: Vec<Record>,
) -> Result<()> {
    let Some(key) = key else { return Ok(()) };
    let (scratch, path) = (cx.cache.scratch()?, cx.cache.path(Area::Payloads, key));
    let mut from = fs_err::File::open(package)?;
    from.seek(SeekFrom::Start(range.start))?;
    let crc = copy_with_crc(
        from.take(range.end - range.start),
        fs_err::File::create(scratch.join("payload"))?,
    )?;
    let _lock = cx.cache.lock(key)?;
    make_way_for_file(&path)?;
    fs_err::rename(scratch.join("payload"), &path)?;
    let hashes = tree
        .files()
        .map(|(_, file)| file.blob.sha256())
        .collect::<Result<_>>()?;
    cx.cache.remember(
        Area::Payloads,
        key,
        &Payload {
            stamp: Stamp::of_file(&path)?,
            crc,
            records,
            hashes,
        },
    )
}
