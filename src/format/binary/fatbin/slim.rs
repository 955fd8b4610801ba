//! Drops the GPU code that no wanted GPU would run, without moving an address.

use super::layout::container_header;
use super::{Container, Entry, Linkage};
use crate::base::tree::{Edit, Patch};
use crate::model::gpu::{Code, CodeKind, Gpu};
use crate::model::version::Dotted;

impl Container {
    /// The edits that keep only what these GPUs would pick.
    pub fn slim(&self, gpus: &[Gpu], driver: Option<&Dotted>) -> Vec<Edit> {
        if self.linkage == Linkage::Relocatable || !self.has_kernels {
            return Vec::new();
        }

        let picks = gpus.iter().filter_map(|&gpu| self.pick(gpu, driver));
        let picked: Vec<Code> = picks.map(|entry| entry.code).collect();
        // An empty container is no valid one, so code that runs on none of the GPUs stays for the
        // audit to name.
        if picked.is_empty() {
            return Vec::new();
        }

        let is_kept =
            |entry: &&Entry| picked.contains(&entry.code) || entry.code.kind == CodeKind::Other;
        let kept: Vec<&Entry> = self.entries.iter().filter(is_kept).collect();
        if kept.len() == self.entries.len() {
            return Vec::new();
        }
        self.keep_only(&kept)
    }

    /// The kept entries move to the front, zeros follow, and the header gets their size.
    fn keep_only(&self, kept: &[&Entry]) -> Vec<Edit> {
        let start = self.entries[0].at;
        let old_size: u64 = self.entries.iter().map(|entry| entry.size).sum();

        let mut edits = Vec::new();
        let mut new_size = 0;
        for entry in kept {
            edits.push(Edit {
                at: start + new_size,
                with: Patch::Copy {
                    from: entry.at,
                    size: entry.size,
                },
            });
            new_size += entry.size;
        }

        edits.push(Edit {
            at: start + new_size,
            with: Patch::Zeros(old_size - new_size),
        });
        edits.push(Edit {
            at: self.at + container_header::ENTRIES_SIZE.at as u64,
            with: Patch::Bytes(new_size.to_le_bytes().into()),
        });
        edits
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use proptest::prelude::*;

    use super::super::layout::entry_header::*;
    use super::super::{read, verdict};
    use super::*;
    use crate::base::error::Result;
    use crate::base::tree::Blob;
    use crate::format::binary::lazy_file::LazyFile;

    /// The offsets are spelt out here, so that they check those of the reader.
    fn entry(kind: u64, gpu: Gpu, flags: u64, ptx: (u64, u64), payload: &[u8]) -> Vec<u8> {
        let (major, minor) = ptx;
        let header = [
            kind | (64 << 32),
            payload.len() as u64,
            8,
            minor | (major << 16) | (u64::from(gpu.0) << 32),
            0,
            flags,
            0,
            64,
        ];
        [&header.map(u64::to_le_bytes).concat(), payload].concat()
    }

    fn cubin(sm: u32, payload: &[u8]) -> Vec<u8> {
        entry(KIND_CUBIN, Gpu(sm), 0, (0, 0), payload)
    }

    fn container(entries: &[Vec<u8>]) -> Vec<u8> {
        let entries = entries.concat();
        let header = [0x0010_0001_ba55_ed50, entries.len() as u64];
        [header.map(u64::to_le_bytes).concat(), entries].concat()
    }

    fn parse(blob: &Blob) -> Result<Vec<Container>> {
        let reader = blob.open()?;
        let file = LazyFile::new(&reader);
        read(file.all(), Linkage::Final)
    }

    fn slimmed(blob: &Arc<Blob>, gpus: &[Gpu], driver: Option<&Dotted>) -> Arc<Blob> {
        let containers = parse(blob).unwrap_or_default();
        let edits = containers.iter().flat_map(|each| each.slim(gpus, driver));
        blob.edited(edits.collect())
    }

    #[test]
    fn kept_entries_move_to_the_front_and_zeros_follow() {
        let dropped = cubin(80, b"for Ampere");
        let kept = cubin(87, b"for Orin");
        let section = Blob::of_bytes(container(&[dropped.clone(), kept.clone()]));

        let slim = slimmed(&section, &[Gpu(87)], None);

        let expected = [container(&[kept]), vec![0; dropped.len()]].concat();
        assert_eq!(slim.bytes().unwrap(), expected);
    }

    #[test]
    fn a_container_without_kernels_or_without_a_pick_is_left_alone() {
        let slim_for = |sm, payload: &[u8]| {
            let section = Blob::of_bytes(container(&[cubin(80, payload), cubin(87, payload)]));
            parse(&section).unwrap()[0].slim(&[Gpu(sm)], None)
        };

        assert!(!slim_for(87, b"\x7fELF .text.kernel").is_empty());
        assert!(slim_for(87, b"\x7fELF .symtab").is_empty());
        assert!(slim_for(75, b"\x7fELF .text.kernel").is_empty());
    }

    fn any_gpu() -> impl Strategy<Value = Gpu> {
        prop::sample::select(Gpu::all())
    }

    fn any_driver() -> impl Strategy<Value = Option<Dotted>> {
        let cuda = (10..14u32, 0..9u32).prop_map(|(major, minor)| Dotted::new(major, minor));
        prop::option::of(cuda)
    }

    prop_compose! {
        fn any_entry()(
            kind in 1..4u64,
            gpu in any_gpu(),
            flags in prop::sample::select(
                vec![0, 0, FLAG_LZ4, FLAG_ZSTD, FLAG_SUFFIX_A, FLAG_SUFFIX_F]
            ),
            ptx in (6..10u64, 0..10u64),
            words in 1..9usize,
        ) -> Vec<u8> {
            entry(kind, gpu, flags, ptx, &vec![gpu.0 as u8; 8 * words])
        }
    }

    fn any_section() -> impl Strategy<Value = Vec<u8>> {
        let entries = prop::collection::vec(any_entry(), 1..7);
        let padded = (entries, 0..3usize)
            .prop_map(|(entries, words)| [container(&entries), vec![0; 8 * words]].concat());
        prop::collection::vec(padded, 1..4).prop_map(|containers| containers.concat())
    }

    /// The bytes of the entry that a GPU would pick from each container.
    fn picks(section: &Blob, gpu: Gpu, driver: Option<&Dotted>) -> Vec<Option<Vec<u8>>> {
        let bytes = section.bytes().unwrap();
        let picked = |container: &Container| {
            let entry = container.pick(gpu, driver)?;
            Some(bytes[entry.at as usize..][..entry.size as usize].to_vec())
        };
        parse(section).unwrap().iter().map(picked).collect()
    }

    fn starts(containers: &[Container]) -> Vec<u64> {
        containers.iter().map(|container| container.at).collect()
    }

    proptest! {
        #![proptest_config(crate::seeded(1024))]

        #[test]
        fn damage_never_panics(
            mut bytes in any_section(),
            changes in prop::collection::vec(any::<(usize, u8)>(), 1..6),
            cut in 0..40usize,
        ) {
            for (at, byte) in changes {
                let at = at % bytes.len();
                bytes[at] = byte;
            }
            bytes.truncate(bytes.len() - cut);
            let damaged = Blob::of_bytes(bytes);

            let slim = slimmed(&damaged, &[Gpu(90)], None);

            prop_assert_eq!(slim.bytes().unwrap().len() as u64, damaged.size);
        }

        #[test]
        fn slimming_keeps_what_each_named_gpu_would_pick(
            bytes in any_section(),
            gpus in prop::collection::vec(any_gpu(), 1..4),
            driver in any_driver(),
        ) {
            let driver = driver.as_ref();
            let full = Blob::of_bytes(bytes);

            let slim = slimmed(&full, &gpus, driver);

            let before = parse(&full).unwrap();
            let after = parse(&slim).unwrap();
            prop_assert_eq!(starts(&before), starts(&after));
            for &gpu in &gpus {
                prop_assert_eq!(verdict(&before, gpu, driver), verdict(&after, gpu, driver));
                prop_assert_eq!(picks(&full, gpu, driver), picks(&slim, gpu, driver));
            }
        }
    }
}
