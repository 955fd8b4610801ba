//! Where the headers of a fat binary keep their fields.
//!
//! A section is a run of containers with zeros between them. A container is a header and entries,
//! and an entry is a header and a payload. All numbers are little-endian.

/// A number in a header.
#[derive(Clone, Copy)]
pub struct Field {
    pub at: usize,
    pub size: usize,
}

impl Field {
    /// Bytes past the end of the header count as zeros.
    pub fn read(self, header: &[u8]) -> u64 {
        let bytes = header.iter().skip(self.at).take(self.size);
        bytes
            .rev()
            .fold(0, |number, &byte| (number << 8) | u64::from(byte))
    }
}

pub mod container_header {
    use super::Field;

    pub const MAGIC: Field = Field { at: 0, size: 4 };
    pub const HEADER_SIZE: Field = Field { at: 6, size: 2 };
    /// Of all entries together.
    pub const ENTRIES_SIZE: Field = Field { at: 8, size: 8 };

    pub const MIN_SIZE: u64 = 16;
    pub const EXPECTED_MAGIC: u64 = 0xba55_ed50;
}

pub mod entry_header {
    use super::Field;

    pub const KIND: Field = Field { at: 0, size: 2 };
    pub const HEADER_SIZE: Field = Field { at: 4, size: 4 };
    /// With its padding.
    pub const PAYLOAD_SIZE: Field = Field { at: 8, size: 8 };
    pub const COMPRESSED_SIZE: Field = Field { at: 16, size: 4 };
    /// The version of PTX's instruction set.
    pub const PTX_MINOR: Field = Field { at: 24, size: 2 };
    pub const PTX_MAJOR: Field = Field { at: 26, size: 2 };
    pub const COMPUTE_CAPABILITY: Field = Field { at: 28, size: 4 };
    pub const FLAGS: Field = Field { at: 40, size: 8 };
    pub const UNCOMPRESSED_SIZE: Field = Field { at: 56, size: 8 };

    pub const MIN_SIZE: u64 = 48;
    /// As far as the fields above reach.
    pub const KNOWN_SIZE: u64 = 64;

    pub const KIND_PTX: u64 = 1;
    pub const KIND_CUBIN: u64 = 2;

    pub const FLAG_LZ4: u64 = 0x2000;
    pub const FLAG_ZSTD: u64 = 0x8000;
    /// As in `sm_90a`.
    pub const FLAG_SUFFIX_A: u64 = 0x10_0000;
    /// As in `sm_100f`.
    pub const FLAG_SUFFIX_F: u64 = 0x20_0000;
}
