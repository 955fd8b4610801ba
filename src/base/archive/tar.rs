//! Writes a tree as a tar with no trace of the user, the clock or the machine, and as zstd on all threads.

use std::io::{BufWriter, Write};

use tar::{EntryType, Header};
use zstd::stream::raw::CParameter;

use crate::base::error::Result;
use crate::base::timestamp::Timestamp;
use crate::base::tree::{Entry, Tree};

/// A little more than the tar of a tree takes.
pub fn size_bound(tree: &Tree) -> u64 {
    tree.size()
        + tree
            .keys()
            .map(|path| 4096 + path.len() as u64)
            .sum::<u64>()
        + 1024
}

fn header(
    kind: EntryType,
    name: &str,
    target: &str,
    size: u64,
    mode: u32,
    time: Timestamp,
) -> Header {
    let mut header = Header::new_gnu();
    let fields = header.as_old_mut();
    for (field, text) in [(&mut fields.name, name), (&mut fields.linkname, target)] {
        field
            .iter_mut()
            .zip(text.bytes())
            .for_each(|(slot, byte)| *slot = byte);
    }
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_mode(mode);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(time.tar());
    header.set_cksum();
    header
}

fn pad(out: &mut dyn Write, size: u64) -> Result<()> {
    Ok(out.write_all(&[0; 512][..(size.next_multiple_of(512) - size) as usize])?)
}

/// Writes the trees one after the other, and ends the archive.
pub fn write(
    trees: &[&Tree],
    time: Timestamp,
    out: &mut dyn Write,
    progress: &dyn Fn(u64),
) -> Result<()> {
    let out = &mut BufWriter::with_capacity(128 << 10, Counted(out, 0, progress));
    for (name, entry) in trees.iter().flat_map(|tree| tree.iter()) {
        let (kind, target, size, mode) = match entry {
            Entry::File(file) => (
                EntryType::Regular,
                "",
                file.blob.size,
                if file.executable { 0o755 } else { 0o644 },
            ),
            Entry::Link(target) => (EntryType::Symlink, target.as_str(), 0, 0o777),
        };
        for (long, text) in [
            (EntryType::GNULongName, name.as_str()),
            (EntryType::GNULongLink, target),
        ] {
            if text.len() > 100 {
                let size = text.len() as u64 + 1;
                out.write_all(
                    &[
                        header(long, "././@LongLink", "", size, 0o644, time).as_bytes(),
                        text.as_bytes(),
                        &[0],
                    ]
                    .concat(),
                )?;
                pad(out, size)?;
            }
        }
        out.write_all(header(kind, name, target, size, mode, time).as_bytes())?;
        entry
            .file()
            .map(|file| file.blob.copy_to(out))
            .transpose()?;
        pad(out, size)?;
    }
    out.write_all(&[0; 1024])?;
    Ok(out.flush()?)
}

pub fn write_zstd(
    tree: &Tree,
    time: Timestamp,
    threads: usize,
    out: &mut dyn Write,
    progress: &dyn Fn(u64),
) -> Result<()> {
    let mut encoder = zstd::Encoder::new(out, 9)?;
    // 2^27 is the largest window that decoders accept unasked. It finds the code that repeats between libraries.
    let window = size_bound(tree).next_power_of_two().ilog2().clamp(10, 27);
    encoder.window_log(window)?;
    encoder.long_distance_matching(true)?;
    encoder.include_checksum(true)?;
    // With one worker or more, and jobs of a fixed size, zstd's output does not depend on the number of workers.
    encoder.multithread(threads.max(1) as u32)?;
    encoder.set_parameter(CParameter::JobSize(8 << 20))?;
    encoder.set_parameter(CParameter::OverlapSizeLog(4))?;
    write(&[tree], time, &mut encoder, progress)?;
    encoder.finish()?;
    Ok(())
}

struct Counted<'a>(&'a mut dyn Write, u64, &'a dyn Fn(u64));

impl Write for Counted<'_> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.write_all(bytes)?;
        self.1 += bytes.len() as u64;
        self.2(self.1);
        Ok(bytes.len())
    }

    /// A flush would end the compressor's block early.
    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
