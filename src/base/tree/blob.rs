//! The content of a file: bytes in memory or on disk, plus edits that are applied as it is read.

use std::any::Any;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use crate::base::digest::{Hasher, Sha256};
use crate::base::disk::Stamp;
use crate::base::error::{Result, Within};

#[derive(Clone)]
enum Store {
    Memory(Arc<[u8]>),
    Disk {
        path: Arc<Path>,
        offset: u64,
        stamp: Stamp,
    },
    Edited(Arc<Blob>, Vec<Edit>),
}

/// A change that moves no other byte.
#[derive(Clone, serde::Serialize)]
pub struct Edit {
    pub at: u64,
    pub with: Patch,
}

#[derive(Clone, serde::Serialize)]
pub enum Patch {
    Bytes(Vec<u8>),
    Zeros(u64),
    /// Bytes from elsewhere in the unedited file.
    Copy {
        from: u64,
        size: u64,
    },
}

impl Edit {
    fn end(&self) -> u64 {
        match &self.with {
            Patch::Bytes(bytes) => self.at + bytes.len() as u64,
            Patch::Zeros(size) | Patch::Copy { size, .. } => self.at + size,
        }
    }
}

pub struct Blob {
    store: Store,
    pub size: u64,
    sha256: OnceLock<Sha256>,
    facts: OnceLock<Box<dyn Any + Send + Sync>>,
}

impl Blob {
    fn new(store: Store, size: u64) -> Arc<Self> {
        Arc::new(Self {
            store,
            size,
            sha256: OnceLock::new(),
            facts: OnceLock::new(),
        })
    }

    pub fn of_bytes(bytes: impl Into<Vec<u8>>) -> Arc<Self> {
        let bytes: Arc<[u8]> = bytes.into().into();
        Self::new(Store::Memory(bytes.clone()), bytes.len() as u64)
    }

    pub fn of_file(path: &Path) -> Result<Arc<Self>> {
        let stamp = Stamp::of_file(path)?;
        Ok(Self::of_range(path.into(), stamp, 0, stamp.size))
    }

    pub fn of_range(path: Arc<Path>, stamp: Stamp, offset: u64, size: u64) -> Arc<Self> {
        Self::new(
            Store::Disk {
                path,
                offset,
                stamp,
            },
            size,
        )
    }

    /// The edits must not overlap.
    pub fn edited(self: &Arc<Self>, mut edits: Vec<Edit>) -> Arc<Self> {
        edits.sort_by_key(|edit| (edit.at, edit.end()));
        Self::new(Store::Edited(self.clone(), edits), self.size)
    }

    /// The file on disk that is exactly this content.
    pub fn whole_file(&self) -> Option<(&Path, Stamp)> {
        match &self.store {
            Store::Disk { path, stamp, .. } if stamp.size == self.size => Some((path, *stamp)),
            _ => None,
        }
    }

    pub fn open(&self) -> Result<Reader<'_>> {
        let source = match &self.store {
            Store::Memory(bytes) => Source::Memory(bytes),
            Store::Disk {
                path,
                offset,
                stamp,
            } => Source::Disk(
                fs_err::File::open(&**path)?.into_parts().0,
                path,
                *offset,
                *stamp,
            ),
            Store::Edited(base, edits) => Source::Edited(Box::new(base.open()?), edits),
        };
        Ok(Reader {
            source,
            size: self.size,
            position: 0,
        })
    }

    /// Reads a range, and fails if the file is no longer the one that was listed.
    pub fn read_into(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let reader = self.open()?;
        let read = reader.read_at(offset, buffer);
        reader.check()?;
        read
    }

    pub fn bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.size as usize];
        self.read_into(0, &mut bytes)?;
        Ok(bytes)
    }

    pub fn head(&self, most: u64) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.size.min(most) as usize];
        self.open()?.read_at(0, &mut bytes)?;
        Ok(bytes)
    }

    /// The content, if it is text of a size that is worth editing.
    pub fn text(&self) -> Result<Option<String>> {
        if self.size > 8 << 20 || self.head(512)?.contains(&0) {
            return Ok(None);
        }
        Ok(String::from_utf8(self.bytes()?).ok())
    }

    /// Where some bytes stand, without holding the content in memory.
    pub fn find_all(&self, needle: &[u8]) -> Result<Vec<u64>> {
        const BLOCK: u64 = 1 << 20;
        let finder = memchr::memmem::Finder::new(needle);
        let reader = self.open()?;
        let mut buffer = Vec::new();
        let mut found = Vec::new();

        for start in (0..self.size).step_by(BLOCK as usize) {
            // Blocks overlap, so that a match across a border is seen whole.
            buffer.resize(
                (self.size - start).min(BLOCK + needle.len() as u64) as usize,
                0,
            );
            reader.read_at(start, &mut buffer)?;
            let inside = finder
                .find_iter(&buffer)
                .map(|at| at as u64)
                .filter(|&at| at < BLOCK);
            found.extend(inside.map(|at| start + at));
        }
        Ok(found)
    }

    /// Streams the content, and learns its hash on the way.
    pub fn copy_to(&self, to: &mut dyn Write) -> Result<()> {
        let mut reader = self.open()?;
        let mut hasher = self.sha256.get().is_none().then(Hasher::default);
        let mut buffer = vec![0; self.size.min(256 << 10) as usize];
        while let count @ 1.. = reader
            .read(&mut buffer)
            .or_else(|error| reader.check().and(Err(error.into())))?
        {
            hasher
                .iter_mut()
                .for_each(|hasher| hasher.update(&buffer[..count]));
            to.write_all(&buffer[..count])?;
        }
        reader.check()?;
        hasher
            .into_iter()
            .for_each(|hasher| self.learn_sha256(hasher.finish()));
        Ok(())
    }

    pub fn sha256(&self) -> Result<Sha256> {
        loop {
            match self.sha256.get() {
                Some(known) => return Ok(*known),
                None => self.copy_to(&mut io::sink())?,
            }
        }
    }

    pub fn known_sha256(&self) -> Option<Sha256> {
        self.sha256.get().copied()
    }

    pub fn learn_sha256(&self, sha256: Sha256) {
        let _ = self.sha256.set(sha256);
    }

    /// Stands for the content in cache keys. For an edited file, it takes no reading of the result.
    pub fn identity(&self) -> Result<Sha256> {
        match &self.store {
            Store::Edited(base, edits) => Ok(Sha256::of_value(&(base.identity()?, edits))),
            _ => self.sha256(),
        }
    }

    /// Keeps what a higher layer has read from this content, so that it is parsed once. All callers use one `T`.
    pub fn facts<T: Any + Send + Sync>(&self, read: impl FnOnce() -> T) -> &T {
        self.facts
            .get_or_init(|| Box::new(read()))
            .downcast_ref()
            .expect("one type of facts")
    }
}

enum Source<'a> {
    Memory(&'a [u8]),
    Disk(std::fs::File, &'a Path, u64, Stamp),
    Edited(Box<Reader<'a>>, &'a [Edit]),
}

pub struct Reader<'a> {
    source: Source<'a>,
    pub size: u64,
    pub position: u64,
}

impl Reader<'_> {
    pub fn read_at(&self, at: u64, buffer: &mut [u8]) -> Result<()> {
        let Some(end) = at
            .checked_add(buffer.len() as u64)
            .filter(|&end| end <= self.size)
        else {
            bail!("it ends early")
        };
        match &self.source {
            Source::Memory(bytes) => buffer.copy_from_slice(&bytes[at as usize..end as usize]),
            Source::Disk(file, path, offset, _) => {
                read_exact_at(file, offset + at, buffer).within(path.display())?
            }
            Source::Edited(base, edits) => {
                base.read_at(at, buffer)?;
                let first = edits.partition_point(|edit| edit.end() <= at);
                for edit in edits[first..].iter().take_while(|edit| edit.at < end) {
                    let start = edit.at.max(at);
                    let part =
                        &mut buffer[(start - at) as usize..(edit.end().min(end) - at) as usize];
                    match &edit.with {
                        Patch::Bytes(bytes) => {
                            part.copy_from_slice(&bytes[(start - edit.at) as usize..][..part.len()])
                        }
                        Patch::Zeros(_) => part.fill(0),
                        Patch::Copy { from, .. } => base.read_at(from + start - edit.at, part)?,
                    }
                }
            }
        }
        Ok(())
    }

    fn check(&self) -> Result<()> {
        match &self.source {
            Source::Disk(file, path, _, stamp) if Stamp::of(&file.metadata()?) != *stamp => {
                bail!("{} changed while it was read", path.display(); "let whatever writes it finish, and run again")
            }
            Source::Edited(base, _) => base.check(),
            _ => Ok(()),
        }
    }
}

fn read_exact_at(file: &std::fs::File, at: u64, buffer: &mut [u8]) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::read_exact_at(file, buffer, at);
    #[cfg(not(unix))]
    {
        let mut file = file;
        io::Seek::seek(&mut file, io::SeekFrom::Start(at))?;
        file.read_exact(buffer)
    }
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self
            .size
            .saturating_sub(self.position)
            .min(buffer.len() as u64) as usize;
        if count > 0 {
            self.read_at(self.position, &mut buffer[..count])?;
        }
        self.position += count as u64;
        Ok(count)
    }
}

impl io::Seek for Reader<'_> {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        let position = match to {
            io::SeekFrom::Start(at) => Some(at),
            io::SeekFrom::End(by) => self.size.checked_add_signed(by),
            io::SeekFrom::Current(by) => self.position.checked_add_signed(by),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
