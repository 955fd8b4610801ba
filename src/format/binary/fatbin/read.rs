//! Reads the containers in a section of GPU code, from their headers alone where it can.

use super::layout::{container_header, entry_header};
use super::{Container, Entry, Linkage};
use crate::base::error::Result;
use crate::format::binary::lazy_file::Region;
use crate::model::gpu::{Code, CodeKind};

/// A cubin that is larger than this has kernels. A smaller one is opened to see.
const SMALL_CUBIN_SIZE: u64 = 8 << 10;
/// How the name of each kernel's section starts.
const KERNEL_SECTION: &[u8] = b".text.";
/// How much is read at a time of a long run of zeros, such as slimming leaves.
const PADDING_READ_SIZE: u64 = 64 << 10;

pub fn read(section: Region, linkage: Linkage) -> Result<Vec<Container>> {
    let mut containers = Vec::new();

    let mut at = 0;
    while at < section.size {
        let header = section.bytes_from(at, container_header::MIN_SIZE)?;
        if header[0] == 0 {
            at += padding_size(section, at, &header)?;
            continue;
        }

        let in_file = section.start + at;
        let header_size = container_header::HEADER_SIZE.read(&header);
        let has_magic = container_header::MAGIC.read(&header) == container_header::EXPECTED_MAGIC;
        if !has_magic || header_size < container_header::MIN_SIZE {
            bail!("its GPU code has no container at byte {in_file}");
        }

        let body_size = container_header::ENTRIES_SIZE.read(&header);
        let body = section.slice(at + header_size, body_size)?;
        containers.push(read_container(body, in_file, linkage)?);
        at += header_size + body_size;
    }
    Ok(containers)
}

/// How many zeros can be stepped over at `at`, where `head` has been read.
fn padding_size(section: Region, at: u64, head: &[u8]) -> Result<u64> {
    let zeros = leading_zeros(head);
    if zeros < container_header::MIN_SIZE {
        return Ok(zeros);
    }
    Ok(leading_zeros(&section.bytes_from(at, PADDING_READ_SIZE)?))
}

/// Compares eight bytes at a time for as long as it can.
fn leading_zeros(bytes: &[u8]) -> u64 {
    let in_words = 8 * bytes.chunks(8).take_while(|word| *word == [0; 8]).count();
    let rest = bytes[in_words..].iter().take_while(|&&byte| byte == 0);
    (in_words + rest.count()) as u64
}

/// `body` is what follows the header of the container that starts at `in_file`.
fn read_container(body: Region, in_file: u64, linkage: Linkage) -> Result<Container> {
    let mut entries = Vec::new();
    // All entries come from one source, so the first cubin speaks for them.
    let mut cubin_has_kernels = None;

    let mut at = 0;
    while at < body.size {
        let header = body.bytes_from(at, entry_header::KNOWN_SIZE)?;
        let header_size = entry_header::HEADER_SIZE.read(&header);
        if header_size < entry_header::MIN_SIZE {
            bail!(
                "its GPU code has a broken entry at byte {}",
                body.start + at
            );
        }
        let payload = body.slice(at + header_size, entry_header::PAYLOAD_SIZE.read(&header))?;

        let code = code_of(&header);
        if code.kind == CodeKind::Cubin && cubin_has_kernels.is_none() {
            cubin_has_kernels = Some(has_kernels(&header, payload));
        }

        let size = header_size + payload.size;
        entries.push(Entry {
            code,
            size,
            at: body.start + at,
        });
        at += size;
    }

    let has_ptx = entries.iter().any(|entry| entry.code.is_ptx());
    Ok(Container {
        entries,
        has_kernels: cubin_has_kernels.unwrap_or(has_ptx),
        linkage,
        at: in_file,
    })
}

fn code_of(header: &[u8]) -> Code {
    let kind = match entry_header::KIND.read(header) {
        entry_header::KIND_PTX => CodeKind::Ptx(
            entry_header::PTX_MAJOR.read(header) as u16,
            entry_header::PTX_MINOR.read(header) as u16,
        ),
        entry_header::KIND_CUBIN => CodeKind::Cubin,
        _ => CodeKind::Other,
    };

    let flags = entry_header::FLAGS.read(header);
    let suffix = if flags & entry_header::FLAG_SUFFIX_A != 0 {
        Some('a')
    } else if flags & entry_header::FLAG_SUFFIX_F != 0 {
        Some('f')
    } else {
        None
    };

    let sm = entry_header::COMPUTE_CAPABILITY.read(header) as u32;
    Code { kind, sm, suffix }
}

/// A cubin that is not opened, or cannot be, counts as having kernels.
fn has_kernels(header: &[u8], payload: Region) -> bool {
    match open_small_cubin(header, payload) {
        Some(cubin) if cubin.starts_with(b"\x7fELF") => {
            memchr::memmem::find(&cubin, KERNEL_SECTION).is_some()
        }
        _ => true,
    }
}

fn open_small_cubin(header: &[u8], payload: Region) -> Option<Vec<u8>> {
    if payload.size > SMALL_CUBIN_SIZE {
        return None;
    }

    let flags = entry_header::FLAGS.read(header);
    let compression = flags & (entry_header::FLAG_LZ4 | entry_header::FLAG_ZSTD);
    if compression == 0 {
        return payload.bytes().ok();
    }

    let size = entry_header::UNCOMPRESSED_SIZE.read(header);
    if size > SMALL_CUBIN_SIZE {
        return None;
    }

    let padded = payload.bytes().ok()?;
    let compressed = padded.get(..entry_header::COMPRESSED_SIZE.read(header) as usize)?;
    match compression {
        entry_header::FLAG_LZ4 => lz4_flex::block::decompress(compressed, size as usize).ok(),
        _ => zstd::bulk::decompress(compressed, size as usize).ok(),
    }
}
