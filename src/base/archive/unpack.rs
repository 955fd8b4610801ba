//! Unpacks tar, zip, wheel, conda and Debian archives, told apart by their content.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read};

use super::guard::Guard;
use super::pack::{Item, PackWriter};
use super::unzip::{self, LONGEST_TARGET};
use crate::base::error::Result;
use crate::base::tree::{Blob, path};

/// The most that a tar may spend on the headers of one entry, which the reader holds in memory.
const HEADER_LIMIT: u64 = 1 << 20;
const XZ_MEMORY: u64 = 1 << 30;

pub fn is_deb(head: &[u8]) -> bool {
    head.starts_with(b"!<arch>\ndebian-binary")
}

fn is_compressed(head: &[u8]) -> bool {
    [&b"\x1f\x8b"[..], b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"]
        .iter()
        .any(|magic| head.starts_with(magic))
}

pub fn is_archive(blob: &Blob) -> Result<bool> {
    let head = blob.head(512)?;
    Ok(head.starts_with(b"PK")
        || is_deb(&head)
        || is_compressed(&head)
        || head.get(257..262) == Some(b"ustar"))
}

pub fn unpack(archive: &Blob, mut guard: Guard, pack: &mut PackWriter) -> Result<()> {
    let head = archive.head(512)?;
    if head.starts_with(b"PK") {
        let members = unzip::members_within(archive, &mut guard.clone())?;
        let inner = conda_parts(&members, "(pkg|info)");
        if inner.len() == 2 {
            inner
                .iter()
                .try_for_each(|member| untar(member.open(archive)?, &mut guard, false, pack))?;
        } else {
            for member in members {
                if member.is_link {
                    pack.listing
                        .0
                        .insert(member.path.clone(), Item::Link(member.text(archive)?));
                } else {
                    pack.add(member.path.clone(), member.executable, |pack| {
                        member.copy_to(archive, pack)
                    })?;
                }
            }
        }
    } else if is_deb(&head) {
        let mut parts = ar::Archive::new(archive.open()?);
        loop {
            let Some(part) = parts.next_entry().transpose()? else {
                bail!("it holds no data.tar")
            };
            if part.header().identifier().starts_with(b"data.tar") {
                break untar(part, &mut guard, true, pack)?;
            }
        }
    } else if is_archive(archive)? {
        untar(archive.open()?, &mut guard, false, pack)?;
    } else {
        bail!("it is no tar, zip, wheel, conda or Debian archive");
    }
    let entries = &pack.listing.0;
    for name in entries.keys() {
        if let Some(above) =
            path::ancestors(path::parent(name)).find(|above| entries.contains_key(*above))
        {
            bail!("the entry {name} would be written through {above}, which is a link or a file");
        }
    }
    Ok(())
}

fn conda_parts<'a>(members: &'a [unzip::Member], kind: &str) -> Vec<&'a unzip::Member> {
    let is_part = |name: &str| {
        name.ends_with(".tar.zst")
            && name
                .split_once('-')
                .is_some_and(|(start, _)| kind.contains(start))
    };
    members
        .iter()
        .filter(|member| members.len() <= 3 && is_part(&member.path))
        .collect()
}

pub fn decompress<'a>(from: impl Read + 'a) -> Result<Box<dyn Read + 'a>> {
    let mut from = BufReader::with_capacity(256 << 10, from);
    Ok(match from.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(from)),
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => Box::new(bzip2::bufread::MultiBzDecoder::new(from)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(zstd::Decoder::with_buffer(from)?),
        [0xfd, b'7', b'z', ..] => {
            let stream = liblzma::stream::Stream::new_stream_decoder(
                crate::base::memory::limit(XZ_MEMORY, 2),
                liblzma::stream::CONCATENATED,
            );
            Box::new(liblzma::bufread::XzDecoder::new_stream(
                from,
                stream.map_err(io::Error::from)?,
            ))
        }
        _ => Box::new(from),
    })
}

struct Rationed<'a, R>(R, &'a Cell<u64>);

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        let left = self.1.get().checked_sub(count as u64);
        self.1
            .set(left.ok_or_else(|| problem!("the headers of an entry pass the limit of 1 MiB"))?);
        Ok(count)
    }
}

/// Calls `take` with each entry's clean path, until it returns false.
fn each_entry(
    from: impl Read,
    guard: &mut Guard,
    mut take: impl FnMut(String, &mut tar::Entry<Rationed<Box<dyn Read + '_>>>) -> Result<bool>,
) -> Result<()> {
    let ration = Cell::new(HEADER_LIMIT);
    let mut archive = tar::Archive::new(Rationed(decompress(from)?, &ration));
    for entry in archive.entries()? {
        let mut entry = entry?;
        let name = guard.admit(&entry.path_bytes(), entry.size())?;
        guard.admit_target(
            entry
                .link_name_bytes()
                .map_or(0, |target| target.len() as u64),
        )?;
        ration.set(entry.size().saturating_add(HEADER_LIMIT));
        if !take(name, &mut entry)? {
            return Ok(());
        }
        io::copy(&mut entry, &mut io::sink())?;
        ration.set(HEADER_LIMIT);
    }
    // A compressed stream's checksum comes at its very end.
    io::copy(
        &mut archive.into_inner().0.take(HEADER_LIMIT),
        &mut io::sink(),
    )?;
    Ok(())
}

/// With `is_root`, the archive stands for `/`, so an absolute link stays inside it.
fn untar(from: impl Read, guard: &mut Guard, is_root: bool, pack: &mut PackWriter) -> Result<()> {
    use tar::EntryType::{Continuous, Directory, GNUSparse, Link, Regular, Symlink, XGlobalHeader};
    // A hard link to a symlink brings that one's target along, which its own header does not show.
    let mut copied_targets = guard.clone();
    each_entry(from, guard, |name, entry| {
        let target =
            String::from_utf8_lossy(&entry.link_name_bytes().unwrap_or_default()).into_owned();
        match entry.header().entry_type() {
            Directory | XGlobalHeader => {}
            Regular | Continuous | GNUSparse if entry.path_bytes().ends_with(b"/") => {}
            Regular | Continuous | GNUSparse => {
                let executable = entry.header().mode()? & 0o100 != 0;
                pack.add(name.clone(), executable, |pack| {
                    match io::copy(entry, pack)? == entry.size() {
                        true => Ok(()),
                        false => bail!("it ends in the middle of {name}"),
                    }
                })?;
            }
            Symlink if target.len() as u64 > LONGEST_TARGET => {
                bail!("the link {name} has a target of over {LONGEST_TARGET} bytes")
            }
            Symlink => {
                let rooted =
                    path::resolve("", &target).filter(|_| is_root && target.starts_with('/'));
                let target = rooted.map_or(target, |rooted| {
                    path::relative(path::parent(&name), &rooted)
                });
                pack.listing.0.insert(name, Item::Link(target));
            }
            Link => {
                let original = path::resolve("", &target).filter(|_| !target.starts_with('/'));
                let Some(item) = original
                    .and_then(|original| pack.listing.0.get(&original))
                    .cloned()
                else {
                    bail!("the hard link {name} points to {target}, outside the archive")
                };
                if let Item::Link(target) = &item {
                    copied_targets.admit_target(target.len() as u64)?;
                }
                pack.listing.0.insert(name, item);
            }
            _ => bail!("{name} is a pipe, socket or device, which no package can hold"),
        }
        Ok(true)
    })
}

/// The files that we read of a conda package's `info/`, without unpacking the rest.
pub fn conda_info(archive: &Blob) -> Result<BTreeMap<String, Vec<u8>>> {
    let from: Box<dyn Read> = if archive.head(2)? == b"PK" {
        let members = unzip::members(archive)?;
        conda_parts(&members, "info")
            .first()
            .ok_or_else(|| problem!("it holds no info-*.tar.zst"))?
            .open(archive)?
    } else {
        Box::new(archive.open()?)
    };
    let mut found = BTreeMap::new();
    each_entry(from, &mut Guard::new(archive.size), |name, entry| {
        let Some(name) = name.strip_prefix("info/") else {
            return Ok(!found.contains_key("index.json"));
        };
        if ["index.json", "run_exports.json", "l4trelease.json"].contains(&name) {
            let mut bytes = Vec::new();
            entry.take(HEADER_LIMIT).read_to_end(&mut bytes)?;
            found.insert(name.into(), bytes);
        }
        Ok(true)
    })?;
    Ok(found)
}
