//! Reads CUDA's fat binaries, and drops entries from them without moving an address.
//!
//! A section is a run of containers with zeros between them. All numbers are little-endian.
//!
//! | container | field                 | entry  | field                                     |
//! |-----------|-----------------------|--------|-------------------------------------------|
//! | 0, u32    | `MAGIC`               | 0, u16 | kind: 1 is PTX, 2 a cubin                 |
//! | 6, u16    | header size           | 4, u32 | header size                               |
//! | 8, u64    | size of all entries   | 8, u64 | padded payload size                       |
//! |           |                       | 16, u32| compressed size                           |
//! |           |                       | 24, 26 | minor and major of PTX's instruction set  |
//! |           |                       | 28, u32| compute capability                        |
//! |           |                       | 40, u64| flags                                     |
//! |           |                       | 56, u64| size after decompression                  |

use super::windows::Part;
use crate::base::error::Result;
use crate::base::tree::{Edit, Patch};
use crate::model::gpu::{Code, CodeKind, Gpu};
use crate::model::version::Dotted;

const MAGIC: u64 = 0xba55_ed50;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const SUFFIX_A: u64 = 0x10_0000;
const SUFFIX_F: u64 = 0x20_0000;
/// A cubin that is larger than this has kernels. A smaller one is opened to see.
const SMALL_CUBIN: u64 = 8 << 10;

pub struct Entry {
    pub code: Code,
    /// With its header, as stored.
    pub size: u64,
    at: u64,
}

/// The code of one translation unit, for several GPUs. The driver picks one entry of each.
pub struct Container {
    pub entries: Vec<Entry>,
    /// nvcc's link step adds a container without kernels, which need not run anywhere.
    pub has_kernels: bool,
    /// It is input to a later link, and not for the driver.
    pub relocatable: bool,
    at: u64,
}

fn number(bytes: &[u8], at: usize, size: usize) -> u64 {
    bytes
        .iter()
        .skip(at)
        .take(size)
        .rev()
        .fold(0, |all, &byte| all << 8 | u64::from(byte))
}

pub(super) fn read(section: Part, relocatable: bool) -> Result<Vec<Container>> {
    let (mut containers, mut at) = (Vec::new(), 0);
    while at < section.size {
        let head = section.part(at, (section.size - at).min(16))?.bytes()?;
        if head[0] == 0 {
            let padding = section
                .part(
                    at,
                    (section.size - at).min(if head == [0; 16] { 64 << 10 } else { 16 }),
                )?
                .bytes()?;
            let words = padding.chunks(8).take_while(|word| *word == [0; 8]).count() * 8;
            at += (words
                + padding[words..]
                    .iter()
                    .take_while(|&&byte| byte == 0)
                    .count()) as u64;
            continue;
        }
        let (header, size) = (number(&head, 6, 2), number(&head, 8, 8));
        if number(&head, 0, 4) != MAGIC || header < 16 {
            bail!(
                "its GPU code has no container at byte {}",
                section.start + at
            );
        }
        let (entries, has_kernels) = read_entries(section.part(at + header, size)?)?;
        containers.push(Container {
            entries,
            has_kernels,
            relocatable,
            at: section.start + at,
        });
        at += header + size;
    }
    Ok(containers)
}

fn read_entries(all: Part) -> Result<(Vec<Entry>, bool)> {
    let (mut entries, mut has_kernels, mut at) = (Vec::new(), None, 0);
    while at < all.size {
        let head = all.part(at, (all.size - at).min(64))?.bytes()?;
        let (header, flags) = (number(&head, 4, 4), number(&head, 40, 8));
        if header < 48 {
            bail!("its GPU code has a broken entry at byte {}", all.start + at);
        }
        let payload = all.part(at + header, number(&head, 8, 8))?;
        let kind = match number(&head, 0, 2) {
            1 => CodeKind::Ptx(number(&head, 26, 2) as u16, number(&head, 24, 2) as u16),
            2 => CodeKind::Cubin,
            _ => CodeKind::Other,
        };
        if kind == CodeKind::Cubin && has_kernels.is_none() {
            has_kernels = Some(
                small_cubin(&head, payload)
                    .is_none_or(|cubin| memchr::memmem::find(&cubin, b".text.").is_some()),
            );
        }
        let suffix = [(SUFFIX_A, 'a'), (SUFFIX_F, 'f')]
            .into_iter()
            .find(|(flag, _)| flags & flag != 0);
        let code = Code {
            kind,
            sm: number(&head, 28, 4) as u32,
            suffix: suffix.map(|(_, letter)| letter),
        };
        entries.push(Entry {
            code,
            size: header + payload.size,
            at: all.start + at,
        });
        at += header + payload.size;
    }
    let has_kernels = has_kernels.unwrap_or(entries.iter().any(|entry| entry.code.is_ptx()));
    Ok((entries, has_kernels))
}

fn small_cubin(head: &[u8], payload: Part) -> Option<Vec<u8>> {
    let (flags, packed, plain) = (
        number(head, 40, 8),
        number(head, 16, 4) as usize,
        number(head, 56, 8),
    );
    if payload.size > SMALL_CUBIN || (flags & (LZ4 | ZSTD) != 0 && plain > SMALL_CUBIN) {
        return None;
    }
    let bytes = payload.bytes().ok()?;
    let cubin = match flags & (LZ4 | ZSTD) {
        0 => bytes,
        LZ4 => lz4_flex::block::decompress(bytes.get(..packed)?, plain as usize).ok()?,
        _ => zstd::bulk::decompress(bytes.get(..packed)?, plain as usize).ok()?,
    };
    cubin.starts_with(b"\x7fELF").then_some(cubin)
}

/// How a GPU gets to run some code. The order is from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    No,
    PtxTooNew,
    Ptx,
    Cubin,
}

impl Container {
    /// What a driver for this CUDA would take: the newest cubin that fits, else the newest PTX that it knows.
    pub fn pick(&self, gpu: Gpu, driver: Option<&Dotted>) -> Option<(Verdict, &Entry)> {
        let rated = self
            .entries
            .iter()
            .filter(|entry| entry.code.fits(gpu))
            .map(|entry| match entry.code.kind {
                CodeKind::Cubin => (Verdict::Cubin, entry),
                _ if entry.code.known_to(driver) => (Verdict::Ptx, entry),
                _ => (Verdict::PtxTooNew, entry),
            });
        rated.max_by_key(|(verdict, entry)| (*verdict, entry.code.sm, entry.code.suffix.is_some()))
    }

    /// The edits that keep only what these GPUs would pick. Kept entries move to the front, and zeros follow.
    pub fn slim(&self, gpus: &[Gpu], driver: Option<&Dotted>) -> Vec<Edit> {
        let picked: Vec<Code> = gpus
            .iter()
            .filter_map(|&gpu| Some(self.pick(gpu, driver)?.1.code))
            .collect();
        let (Some(first), Some(last)) = (self.entries.first(), self.entries.last()) else {
            return Vec::new();
        };
        let kept: Vec<&Entry> = self
            .entries
            .iter()
            .filter(|entry| picked.contains(&entry.code) || entry.code.kind == CodeKind::Other)
            .collect();
        // An empty container is no valid one, so code that runs on none of the GPUs stays for the audit to name.
        if picked.is_empty()
            || kept.len() == self.entries.len()
            || self.relocatable
            || !self.has_kernels
        {
            return Vec::new();
        }
        let (mut edits, mut at) = (Vec::new(), first.at);
        for entry in kept {
            edits.push(Edit {
                at,
                with: Patch::Copy {
                    from: entry.at,
                    size: entry.size,
                },
            });
            at += entry.size;
        }
        edits.push(Edit {
            at,
            with: Patch::Zeros(last.at + last.size - at),
        });
        edits.push(Edit {
            at: self.at + 8,
            with: Patch::Bytes((at - first.at).to_le_bytes().into()),
        });
        edits
    }
}

/// A binary runs as well as the worst of its containers does.
pub fn verdict(containers: &[Container], gpu: Gpu, driver: Option<&Dotted>) -> Verdict {
    let with_kernels = containers.iter().filter(|container| container.has_kernels);
    with_kernels
        .map(|container| {
            container
                .pick(gpu, driver)
                .map_or(Verdict::No, |pick| pick.0)
        })
        .min()
        .unwrap_or(Verdict::Cubin)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::windows::Windows;
    use super::*;
    use crate::base::tree::Blob;

    fn gpu() -> impl Strategy<Value = Gpu> {
        prop::sample::select(Gpu::all())
    }

    fn section() -> impl Strategy<Value = Vec<u8>> {
        let flags = prop::sample::select(vec![0, 0, LZ4, ZSTD, SUFFIX_A, SUFFIX_F]);
        let entry = (1..4u64, gpu(), flags, 6..10u64, 0..10u64, 1..9usize).prop_map(
            |(kind, gpu, flags, major, minor, words)| {
                let fields = [
                    kind | 64 << 32,
                    8 * words as u64,
                    8,
                    minor | major << 16 | u64::from(gpu.0) << 32,
                    0,
                    flags,
                    0,
                    64,
                ];
                [
                    fields.map(u64::to_le_bytes).concat(),
                    vec![gpu.0 as u8; 8 * words],
                ]
                .concat()
            },
        );
        let container =
            (prop::collection::vec(entry, 1..7), 0..3usize).prop_map(|(entries, padding)| {
                let head = [MAGIC | 1 << 32 | 16 << 48, entries.concat().len() as u64]
                    .map(u64::to_le_bytes);
                [head.concat(), entries.concat(), vec![0; 8 * padding]].concat()
            });
        prop::collection::vec(container, 1..4).prop_map(|containers| containers.concat())
    }

    fn parse(blob: &Blob) -> Result<Vec<Container>> {
        read(Windows::new(&blob.open()?).whole(), false)
    }

    proptest! {
        #![proptest_config(crate::seeded(1024))]

        #[test]
        fn damage_never_panics(mut bytes in section(), hits in prop::collection::vec(any::<(usize, u8)>(), 1..6), cut in 0..40usize) {
            for (at, byte) in hits {
                let at = at % bytes.len();
                bytes[at] = byte;
            }
            bytes.truncate(bytes.len() - cut);
            let blob = Blob::of_bytes(bytes);
            for container in parse(&blob).unwrap_or_default() {
                prop_assert_eq!(blob.edited(container.slim(&[Gpu(90)], None)).bytes().unwrap().len() as u64, blob.size);
            }
        }

        #[test]
        fn slimming_keeps_what_each_named_gpu_would_pick(
            bytes in section(),
            gpus in prop::collection::vec(gpu(), 1..4),
            driver in prop::option::of((10..14u32, 0..9u32).prop_map(|(major, minor)| Dotted::new(major, minor))),
        ) {
            let (whole, driver) = (Blob::of_bytes(bytes), driver.as_ref());
            let before = parse(&whole).unwrap();
            let slim = whole.edited(before.iter().flat_map(|container| container.slim(&gpus, driver)).collect());
            let after = parse(&slim).unwrap();
            prop_assert_eq!(before.len(), after.len());
            let stored = |blob: &Blob, entry: &Entry| blob.bytes().unwrap()[entry.at as usize..][..entry.size as usize].to_vec();
            for &gpu in &gpus {
                prop_assert_eq!(verdict(&before, gpu, driver), verdict(&after, gpu, driver));
                for (old, new) in before.iter().zip(&after) {
                    prop_assert_eq!(old.at, new.at);
                    let (old, new) = (old.pick(gpu, driver), new.pick(gpu, driver));
                    prop_assert_eq!(old.map(|pick| stored(&whole, pick.1)), new.map(|pick| stored(&slim, pick.1)));
                }
            }
        }
    }
}
