//! Writes zip files as strictly as PyPI wants them, from chunks that are deflated in parallel.

use std::io::{BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::deflate::Deflater;
use crate::base::digest::{Hasher, Sha256};
use crate::base::error::Result;
use crate::base::parallel;
use crate::base::timestamp::Timestamp;
use crate::base::tree::File;

/// Files are cut at fixed offsets, so the bytes do not depend on the number of threads.
const CHUNK: u64 = 2 << 20;
/// Small files travel together, up to this many.
const BATCH: usize = 64;
/// From here on an entry's sizes take 64 bits. The margin covers data that grows when it is compressed.
const LARGE: u64 = 0xf000_0000;

/// What the central directory says of an entry.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub name: String,
    executable: bool,
    deflated: bool,
    large: bool,
    crc: u32,
    packed: u64,
    size: u64,
    offset: u64,
}

impl Record {
    fn new(name: &str, executable: bool, size: u64) -> Self {
        let name = name.into();
        Self {
            name,
            executable,
            deflated: size > 0,
            large: size >= LARGE,
            crc: 0,
            packed: 0,
            size,
            offset: 0,
        }
    }

    fn header(&self, time: Timestamp, central: bool) -> Vec<u8> {
        let far = central && self.offset >= LARGE;
        let wide = [
            (self.large, self.size),
            (self.large, self.packed),
            (far, self.offset),
        ];
        let narrow = |(is_wide, value): (bool, u64)| {
            if is_wide { u32::MAX } else { value as u32 }.to_le_bytes()
        };
        let mut extra: Vec<u8> = wide
            .iter()
            .filter(|field| field.0)
            .flat_map(|field| field.1.to_le_bytes())
            .collect();
        if !extra.is_empty() {
            extra.splice(..0, [1, 0, extra.len() as u8, 0]);
        }
        let version = if self.large || self.offset >= LARGE {
            45
        } else {
            20
        };
        let (date, time) = time.dos();
        let utf8 = if self.name.is_ascii() { 0 } else { 1 << 11 };
        let mut out = if central {
            vec![b'P', b'K', 1, 2, version as u8, 3]
        } else {
            b"PK\x03\x04".to_vec()
        };
        out.extend(
            [version, utf8, if self.deflated { 8 } else { 0 }, time, date]
                .into_iter()
                .flat_map(u16::to_le_bytes),
        );
        out.extend([self.crc.to_le_bytes(), narrow(wide[1]), narrow(wide[0])].concat());
        out.extend(
            [self.name.len() as u16, extra.len() as u16]
                .into_iter()
                .flat_map(u16::to_le_bytes),
        );
        if central {
            // pip makes a file executable only if its mode also says "regular file".
            let mode: u32 = if self.executable {
                0o100_755
            } else {
                0o100_644
            };
            out.extend([&[0; 6][..], &(mode << 16).to_le_bytes(), &narrow(wide[2])].concat());
        }
        out.extend(self.name.as_bytes());
        out.extend(extra);
        out
    }
}

/// A range of one file.
struct Piece {
    file: usize,
    range: Range<u64>,
}

struct Packed {
    piece: Piece,
    crc: crc32fast::Hasher,
    deflated: Vec<u8>,
    /// Kept only for a file of several chunks whose hash is still unknown, since that must be taken in order.
    plain: Vec<u8>,
}

pub struct ZipWriter {
    file: BufWriter<fs_err::File>,
    time: Timestamp,
    /// Of the stored entry that is being written.
    stored_crc: Option<crc32fast::Hasher>,
    pub offset: u64,
    pub records: Vec<Record>,
}

impl ZipWriter {
    pub fn create(path: &Path, time: Timestamp) -> Result<Self> {
        let file = BufWriter::with_capacity(256 << 10, fs_err::File::create(path)?);
        Ok(Self {
            file,
            time,
            stored_crc: None,
            offset: 0,
            records: Vec::new(),
        })
    }

    /// Deflates the files on all threads. Afterwards each knows its hash.
    pub fn add_files(
        &mut self,
        files: &[(&str, &File)],
        threads: usize,
        progress: &dyn Fn(u64),
    ) -> Result<()> {
        self.add_in_chunks(files, threads, CHUNK, progress)
    }

    fn add_in_chunks(
        &mut self,
        files: &[(&str, &File)],
        threads: usize,
        chunk: u64,
        progress: &dyn Fn(u64),
    ) -> Result<()> {
        let pieces = files.iter().enumerate().flat_map(|(file, (_, content))| {
            let size = content.blob.size;
            (0..size.div_ceil(chunk).max(1)).map(move |n| Piece {
                file,
                range: n * chunk..size.min((n + 1) * chunk),
            })
        });
        let mut pieces = pieces.peekable();
        let batches = std::iter::from_fn(|| {
            let (mut batch, mut bytes) = (Vec::new(), 0);
            while let Some(piece) = pieces.next_if(|_| batch.len() < BATCH && bytes < chunk / 4) {
                bytes += piece.range.end - piece.range.start;
                batch.push(piece);
            }
            (!batch.is_empty()).then_some(Ok(batch))
        });
        let pack = |state: &mut (Deflater, Vec<u8>), batch: Vec<Piece>| {
            batch
                .into_iter()
                .map(|piece| pack(state, files[piece.file].1, piece))
                .collect::<Result<Vec<_>>>()
        };
        let (mut crc, mut hasher, mut done) = (crc32fast::Hasher::new(), Hasher::default(), 0);
        parallel::in_order(threads, batches, pack, |batch| {
            for Packed {
                piece,
                crc: piece_crc,
                deflated,
                plain,
            } in batch
            {
                let (name, file) = files[piece.file];
                let last = piece.range.end == file.blob.size;
                crc.combine(&piece_crc);
                hasher.update(&plain);
                if piece.range.start == 0 {
                    let (crc, packed) = (crc.clone().finalize(), deflated.len() as u64);
                    self.start(Record {
                        crc,
                        packed,
                        ..Record::new(name, file.executable, file.blob.size)
                    })?;
                }
                self.write_all(&deflated)?;
                if last {
                    let (crc, hasher) = (std::mem::take(&mut crc), std::mem::take(&mut hasher));
                    if piece.range.start > 0 {
                        file.blob.learn_sha256(hasher.finish());
                        self.amend(crc.finalize())?;
                    }
                }
                done += piece.range.end - piece.range.start;
            }
            progress(done);
            Ok(())
        })
    }

    /// Adds an entry as it is. `most` bounds its size.
    pub fn add_stored(
        &mut self,
        name: &str,
        most: u64,
        fill: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.start(Record {
            deflated: false,
            ..Record::new(name, false, most)
        })?;
        self.stored_crc = Some(crc32fast::Hasher::new());
        fill(self)?;
        let crc = self.stored_crc.take().unwrap_or_default().finalize();
        self.amend(crc)
    }

    /// Starts with entries that an earlier run wrote at the start of another zip.
    pub fn resume(&mut self, mut entries: impl Read, records: Vec<Record>) -> Result<()> {
        self.records = records;
        std::io::copy(&mut entries, self)?;
        Ok(())
    }

    fn start(&mut self, mut record: Record) -> Result<()> {
        record.offset = self.offset;
        self.write_all(&record.header(self.time, false))?;
        self.records.push(record);
        Ok(())
    }

    /// Goes back to fill in the last entry's header, since data descriptors are refused by PyPI and conda alike.
    fn amend(&mut self, crc: u32) -> Result<()> {
        let Some(record) = self.records.last_mut() else {
            return Ok(());
        };
        record.crc = crc;
        record.packed = self.offset - record.offset - record.header(self.time, false).len() as u64;
        if !record.deflated {
            record.size = record.packed;
        }
        self.file.seek(SeekFrom::Start(record.offset))?;
        self.file.write_all(&record.header(self.time, false))?;
        self.file.seek(SeekFrom::Start(self.offset))?;
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        let (start, records) = (self.offset, std::mem::take(&mut self.records));
        for record in &records {
            self.write_all(&record.header(self.time, true))?;
        }
        let (count, size, end) = (records.len() as u64, self.offset - start, self.offset);
        if count >= 0xffff || end >= u32::MAX.into() {
            self.write_all(
                &[
                    &b"PK\x06\x06"[..],
                    &44u64.to_le_bytes(),
                    &[45, 3, 45, 0],
                    &[0; 8],
                ]
                .concat(),
            )?;
            self.write_all(&[count, count, size, start].map(u64::to_le_bytes).concat())?;
            self.write_all(
                &[
                    &b"PK\x06\x07\0\0\0\0"[..],
                    &end.to_le_bytes(),
                    &[1, 0, 0, 0],
                ]
                .concat(),
            )?;
        }
        let count = (count.min(0xffff) as u16).to_le_bytes();
        let [size, start] =
            [size, start].map(|value| (value.min(u32::MAX.into()) as u32).to_le_bytes());
        self.write_all(
            &[
                &b"PK\x05\x06\0\0\0\0"[..],
                &count,
                &count,
                &size,
                &start,
                &[0, 0],
            ]
            .concat(),
        )?;
        Ok(self.flush()?)
    }
}

fn pack((deflater, buffer): &mut (Deflater, Vec<u8>), file: &File, piece: Piece) -> Result<Packed> {
    let size = (piece.range.end - piece.range.start) as usize;
    buffer.resize(size.max(buffer.len()), 0);
    let data = &mut buffer[..size];
    file.blob.read_into(piece.range.start, data)?;
    let mut packed = Packed {
        crc: crc32fast::Hasher::new(),
        deflated: Vec::new(),
        plain: Vec::new(),
        piece,
    };
    packed.crc.update(data);
    if size > 0 {
        packed.deflated = deflater.chunk(data, packed.piece.range.end == file.blob.size)?;
    }
    match file.blob.known_sha256() {
        Some(_) => {}
        None if size as u64 == file.blob.size => file.blob.learn_sha256(Sha256::of(data)),
        None => packed.plain = data.to_vec(),
    }
    Ok(packed)
}

impl Write for ZipWriter {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.file.write_all(bytes)?;
        self.stored_crc.iter_mut().for_each(|crc| crc.update(bytes));
        self.offset += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.file.flush()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Runs of noise, of few letters and of repeats, which give stored, fixed and dynamic blocks with long codes.
    fn content() -> impl Strategy<Value = Vec<u8>> {
        prop::collection::vec((any::<u64>(), 0..4u8, 0..60_000usize), 0..5).prop_map(|runs| {
            let mut bytes = Vec::new();
            for (mut state, kind, size) in runs {
                for _ in 0..size >> (state % 12) {
                    state = state
                        .wrapping_mul(6_364_136_223_846_793_005)
                        .wrapping_add(1_442_695_040_888_963_407);
                    let earlier = bytes.len().checked_sub(1 + (state >> 49) as usize);
                    match (kind, earlier) {
                        (0, _) => bytes.push((state >> 56) as u8),
                        (1, _) => bytes.push((state >> 20).trailing_zeros() as u8 * 7),
                        (2, Some(at)) if state & 0x300 == 0 => {
                            bytes.extend_from_within(at..bytes.len().min(at + 40))
                        }
                        _ => bytes.push(((state >> 40) as u8) >> ((state >> 61) as u8)),
                    }
                }
            }
            bytes
        })
    }

    fn write(
        files: &std::collections::BTreeMap<String, (Vec<u8>, bool)>,
        threads: usize,
        chunk: u64,
    ) -> Vec<u8> {
        let made: Vec<File> = files
            .values()
            .map(|(bytes, executable)| File {
                executable: *executable,
                ..File::of_bytes(bytes.clone())
            })
            .collect();
        let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        let mut zip = ZipWriter::create(&path, Timestamp::FIXED).unwrap();
        zip.add_in_chunks(
            &files
                .keys()
                .map(String::as_str)
                .zip(&made)
                .collect::<Vec<_>>(),
            threads,
            chunk,
            &|_| (),
        )
        .unwrap();
        zip.finish().unwrap();
        for (file, (bytes, _)) in made.iter().zip(files.values()) {
            assert_eq!(file.blob.known_sha256(), Some(Sha256::of(bytes)));
        }
        std::fs::read(&path).unwrap()
    }

    proptest! {
        #![proptest_config(crate::seeded(96))]

        #[test]
        fn another_reader_gets_back_what_went_in(
            files in prop::collection::btree_map("[a-zé ,]{1,8}(/[a-z語]{1,8})?", (content(), any::<bool>()), 0..4),
            chunk in prop_oneof![200..600u64, 600..90_000u64],
        ) {
            let bytes = write(&files, 3, chunk);
            prop_assert!(bytes == write(&files, 1, chunk));
            let mut stream = &bytes[..];
            let mut directory = zip::ZipArchive::new(std::io::Cursor::new(&bytes)).unwrap();
            prop_assert_eq!(directory.len(), files.len());
            for (name, (content, executable)) in &files {
                let (mut by_name, mut streamed) = (Vec::new(), Vec::new());
                let mut entry = directory.by_name(name).unwrap();
                entry.read_to_end(&mut by_name).unwrap();
                zip::read::read_zipfile_from_stream(&mut stream).unwrap().unwrap().read_to_end(&mut streamed).unwrap();
                prop_assert!(&by_name == content && &streamed == content);
                prop_assert_eq!(entry.unix_mode(), Some(if *executable { 0o100_755 } else { 0o100_644 }));
            }
        }
    }

    #[test]
    fn over_65535_entries_take_zip64() {
        let files = (0..66_000)
            .map(|n| (n.to_string(), (Vec::new(), false)))
            .collect();
        assert_eq!(
            zip::ZipArchive::new(std::io::Cursor::new(write(&files, 2, CHUNK)))
                .unwrap()
                .len(),
            66_000
        );
    }
}
