//! Reads zip files, with entries that can be opened side by side.

use std::io::{BufReader, Read, Seek, SeekFrom, Write};

use super::guard::Guard;
use crate::base::error::{Result, Within};
use crate::base::tree::Blob;

pub(super) const LONGEST_TARGET: u64 = 4096;

pub struct Member {
    pub path: String,
    pub size: u64,
    pub executable: bool,
    pub is_link: bool,
    start: u64,
    packed: u64,
    deflated: bool,
    crc: u32,
}

/// The files and links of a zip, checked against our limits before any is unpacked.
pub fn members(archive: &Blob) -> Result<Vec<Member>> {
    members_within(archive, &mut Guard::new(archive.size))
}

pub(super) fn members_within(archive: &Blob, guard: &mut Guard) -> Result<Vec<Member>> {
    let mut zip = zip::ZipArchive::new(archive.open()?)?;
    let mut members = Vec::new();
    for index in 0..zip.len() {
        let entry = zip.by_index_raw(index)?;
        let name = match str::from_utf8(entry.name_raw()) {
            Ok(name) => name.to_string(),
            Err(_) => entry.name()?.into_owned(),
        };
        // Windows PowerShell writes its own separator.
        let name = name.replace('\\', "/");
        let path = guard.admit(name.as_bytes(), entry.size())?;
        if entry.is_symlink() {
            guard.admit_target(entry.size().min(LONGEST_TARGET))?;
        }
        let deflated = entry.compression() == zip::CompressionMethod::Deflated;
        if entry.encrypted() || !(deflated || entry.compression() == zip::CompressionMethod::Stored)
        {
            bail!("{path} is encrypted, or neither stored nor deflated";
                "unpack the archive yourself and name the folder");
        }
        if !name.ends_with('/') && !path.is_empty() {
            members.push(Member {
                path,
                size: entry.size(),
                executable: entry.unix_mode().is_some_and(|mode| mode & 0o100 != 0),
                is_link: entry.is_symlink(),
                start: entry.data_start().unwrap_or(archive.size),
                packed: entry.compressed_size(),
                deflated,
                crc: entry.crc32(),
            });
        }
    }
    Ok(members)
}

impl Member {
    /// The content, unchecked.
    pub fn open<'a>(&self, archive: &'a Blob) -> Result<Box<dyn Read + 'a>> {
        let mut reader = archive.open()?;
        reader.seek(SeekFrom::Start(self.start))?;
        let packed = BufReader::with_capacity(
            self.packed.clamp(1, 256 << 10) as usize,
            reader.take(self.packed),
        );
        Ok(if self.deflated {
            Box::new(flate2::bufread::DeflateDecoder::new(packed))
        } else {
            Box::new(packed)
        })
    }

    /// Writes the content, and checks it against its size and CRC.
    pub fn copy_to(&self, archive: &Blob, to: &mut dyn Write) -> Result<()> {
        let mut from = self.open(archive)?.take(self.size + 1);
        let (mut crc, mut size) = (crc32fast::Hasher::new(), 0);
        let mut buffer = vec![0; self.size.clamp(1, 512 << 10) as usize];
        while let count @ 1.. = from.read(&mut buffer).within(&self.path)? {
            crc.update(&buffer[..count]);
            to.write_all(&buffer[..count])?;
            size += count as u64;
        }
        if size != self.size || crc.finalize() != self.crc {
            bail!(
                "{} is damaged: its size or CRC is not the one listed",
                self.path
            );
        }
        Ok(())
    }

    /// The content of a small file, such as metadata or a link.
    pub fn text(&self, archive: &Blob) -> Result<String> {
        if self.size
            > if self.is_link {
                LONGEST_TARGET
            } else {
                64 << 20
            }
        {
            bail!("{} is too large for what it claims to be", self.path);
        }
        let mut bytes = Vec::new();
        self.copy_to(archive, &mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}
