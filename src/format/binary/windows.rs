//! Lets the `object` crate parse a file through small reads, so that only its headers are touched.

use std::ops::Range;

use object::read::{ReadCache, ReadCacheOps, ReadRef};

use crate::base::error::Result;
use crate::base::tree::Reader;

struct Cursor<'a>(&'a Reader<'a>, u64);

impl ReadCacheOps for Cursor<'_> {
    fn len(&mut self) -> Result<u64, ()> {
        Ok(self.0.size)
    }

    fn seek(&mut self, to: u64) -> Result<u64, ()> {
        self.1 = to;
        Ok(to)
    }

    fn read(&mut self, buffer: &mut [u8]) -> Result<usize, ()> {
        let count = self.0.size.saturating_sub(self.1).min(buffer.len() as u64) as usize;
        self.read_exact(&mut buffer[..count]).map(|()| count)
    }

    fn read_exact(&mut self, buffer: &mut [u8]) -> Result<(), ()> {
        self.0.read_at(self.1, buffer).map_err(drop)?;
        self.1 += buffer.len() as u64;
        Ok(())
    }
}

/// The pieces of a file that have been read so far.
pub struct Windows<'a> {
    cache: ReadCache<Cursor<'a>>,
    reader: &'a Reader<'a>,
}

impl<'a> Windows<'a> {
    pub fn new(reader: &'a Reader<'a>) -> Self {
        Self {
            cache: ReadCache::new(Cursor(reader, 0)),
            reader,
        }
    }

    pub fn whole(&self) -> Part<'_, 'a> {
        Part {
            windows: self,
            start: 0,
            size: self.reader.size,
        }
    }
}

/// A file, a member of an archive, or one architecture of a fat file.
#[derive(Clone, Copy)]
pub struct Part<'w, 'a> {
    windows: &'w Windows<'a>,
    /// From the start of the file.
    pub start: u64,
    pub size: u64,
}

impl<'a> Part<'_, 'a> {
    pub fn part(self, start: u64, size: u64) -> Result<Self> {
        if start.checked_add(size).is_none_or(|end| end > self.size) {
            bail!("it is cut short: its headers name bytes past its end");
        }
        Ok(Self {
            start: self.start + start,
            size,
            ..self
        })
    }

    pub fn range(self) -> Range<u64> {
        self.start..self.start + self.size
    }

    pub fn reader(self) -> &'a Reader<'a> {
        self.windows.reader
    }

    /// Reads without keeping the bytes.
    pub fn bytes(self) -> Result<Vec<u8>> {
        check_size(self.size)?;
        let mut bytes = vec![0; self.size as usize];
        self.reader().read_at(self.start, &mut bytes)?;
        Ok(bytes)
    }
}

/// A header can claim any size for a table, and a file of zeros costs an archive nothing.
fn check_size(size: u64) -> Result<()> {
    const USUAL: u64 = 1 << 20;
    if size > USUAL && size > crate::base::memory::limit(2 << 30, 4) {
        bail!(
            "one of its tables has {}, which passes the limit on memory",
            crate::base::report::bytes(size)
        );
    }
    Ok(())
}

impl<'w> ReadRef<'w> for Part<'w, '_> {
    fn len(self) -> Result<u64, ()> {
        Ok(self.size)
    }

    fn read_bytes_at(self, offset: u64, size: u64) -> Result<&'w [u8], ()> {
        if size == 0 {
            return Ok(&[]);
        }
        check_size(size).map_err(drop)?;
        self.windows
            .cache
            .read_bytes_at(self.part(offset, size).map_err(drop)?.start, size)
    }

    fn read_bytes_at_until(self, range: Range<u64>, delimiter: u8) -> Result<&'w [u8], ()> {
        let size = range.end.checked_sub(range.start).ok_or(())?;
        self.windows.cache.read_bytes_at_until(
            self.part(range.start, size).map_err(drop)?.range(),
            delimiter,
        )
    }
}
