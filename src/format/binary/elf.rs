//! Reads ELF files, and edits their search path in place.

use object::read::StringTable;
use object::read::elf::{Dyn, FileHeader, ProgramHeader, SectionHeader, SectionTable, Sym};
use object::{Endianness, ReadRef, elf};

use super::windows::{Part, Windows};
use super::{Binary, Kind, Need, fatbin, text};
use crate::base::error::Result;
use crate::base::tree::{Blob, Edit, Patch};
use crate::model::platform::{Arch, Os, Platform};

/// Where the dynamic table keeps the search path.
#[derive(Default)]
pub struct Dynamic {
    /// It is an RPATH, which libraries further down inherit, and not a RUNPATH.
    pub inherited: bool,
    slot: Option<Slot>,
}

struct Slot {
    text_at: u64,
    text_size: u64,
    entry_at: u64,
    entry_size: u64,
    table_end: u64,
}

impl Dynamic {
    /// The edits that set the search path without moving a byte, if it fits.
    pub fn set_search(&self, search: &str) -> Option<Vec<Edit>> {
        let slot = self
            .slot
            .as_ref()
            .filter(|slot| search.len() as u64 <= slot.text_size)?;
        let mut padded = search.as_bytes().to_vec();
        padded.resize(slot.text_size as usize, 0);
        let mut edits = vec![Edit {
            at: slot.text_at,
            with: Patch::Bytes(padded),
        }];
        if search.is_empty() {
            let from = slot.entry_at + slot.entry_size;
            edits.push(Edit {
                at: slot.entry_at,
                with: Patch::Copy {
                    from,
                    size: slot.table_end - from,
                },
            });
        }
        Some(edits)
    }
}

pub(super) fn read(data: Part) -> Result<Option<Binary>> {
    match data.read_bytes_at(4, 1) {
        Ok([1]) => read_as::<elf::FileHeader32<Endianness>>(data),
        _ => read_as::<elf::FileHeader64<Endianness>>(data),
    }
}

/// The symbols that a 64-bit file defines for others. Any other file has none.
pub fn exported_symbols(blob: &Blob) -> Result<Vec<String>> {
    let reader = blob.open()?;
    let windows = Windows::new(&reader);
    let data = windows.whole();
    let Ok(header) = elf::FileHeader64::<Endianness>::parse(data) else {
        return Ok(Vec::new());
    };
    let endian = header.endian()?;

    let sections = header.sections(endian, data)?;
    let symbols = sections.symbols(endian, data, elf::SHT_DYNSYM)?;
    if symbols.is_empty() {
        return Ok(Vec::new());
    }
    let table = sections.section(symbols.string_section())?;
    let bytes = data
        .part(table.sh_offset(endian), table.sh_size(endian))?
        .bytes()?;
    let strings = StringTable::<&[u8]>::new(&bytes);

    let defined = symbols.iter().filter(|symbol| !symbol.is_undefined(endian));
    Ok(defined
        .filter_map(|symbol| strings.get(symbol.st_name(endian)).ok())
        .map(text)
        .collect())
}

fn read_as<Elf: FileHeader<Endian = Endianness>>(data: Part) -> Result<Option<Binary>> {
    let header = Elf::parse(data)?;
    let endian = header.endian()?;
    let arch = match (
        header.e_machine(endian),
        header.is_type_64() && header.is_little_endian(),
    ) {
        (elf::EM_X86_64, true) => Arch::X86_64,
        (elf::EM_AARCH64, true) => Arch::Aarch64,
        // Code for an accelerator is data to the machine that loads it.
        (elf::EM_CUDA | elf::EM_AMDGPU | elf::EM_BPF, _) => return Ok(None),
        (elf::EM_386, _) => Arch::Other("i686"),
        (elf::EM_ARM, _) => Arch::Other("armv7l"),
        (elf::EM_PPC64, _) => Arch::Other("ppc64le"),
        (elf::EM_S390, _) => Arch::Other("s390x"),
        (elf::EM_RISCV, _) => Arch::Other("riscv64"),
        _ => Arch::Other("unknown"),
    };
    let mut binary = Binary {
        platforms: vec![Platform {
            os: Os::Linux,
            arch,
        }],
        ..Binary::default()
    };
    let sections = header.sections(endian, data)?;
    let is_object = header.e_type(endian) == elf::ET_REL;
    // An object has a section for each inline function, and those are in groups. Their names are not worth reading.
    let plain = sections.iter().filter(|section| {
        let flags = section.sh_flags(endian).0;
        section.sh_type(endian) == elf::SHT_PROGBITS
            && flags & (elf::SHF_GROUP.0 | elf::SHF_EXECINSTR.0) == 0
            && !(is_object
                && (flags & elf::SHF_MERGE.0 != 0 || section.sh_addralign(endian).into() != 8))
    });
    for section in plain {
        let part = || {
            data.part(
                section.sh_offset(endian).into(),
                section.sh_size(endian).into(),
            )
        };
        match sections.section_name(endian, section)? {
            b".nv_fatbin" => binary.gpu.extend(fatbin::read(part()?, false)?),
            b"__nv_relfatbin" if is_object => binary.gpu.extend(fatbin::read(part()?, true)?),
            b".rodata" | b".debug_str" | b".debug_line_str" => binary.strings.push(part()?.range()),
            _ => {}
        }
    }
    if !is_object {
        read_segments(header, &sections, data, &mut binary)?;
    }
    Ok(Some(binary))
}

fn read_segments<'w, 'a, Elf: FileHeader<Endian = Endianness>>(
    header: &Elf,
    sections: &SectionTable<'w, Elf, Part<'w, 'a>>,
    data: Part<'w, 'a>,
    binary: &mut Binary,
) -> Result<()> {
    let endian = header.endian()?;
    let segments = header.program_headers(endian, data)?;
    let of_type = |kind| {
        segments
            .iter()
            .filter(move |segment| segment.p_type(endian) == kind)
    };
    for (start, size) in of_type(elf::PT_LOAD)
        .map(|segment| segment.file_range(endian))
        .filter(|range| range.1 > 0)
    {
        data.part(start, size)?;
    }
    binary.kind = if header.e_type(endian) == elf::ET_DYN {
        Kind::Library
    } else {
        Kind::Program
    };
    // Separate debug information keeps the headers of its binary, with none of the content.
    let Some(segment) = of_type(elf::PT_DYNAMIC).find(|segment| segment.file_range(endian).1 > 0)
    else {
        if binary.kind == Kind::Library {
            binary.kind = Kind::Object;
        }
        return Ok(());
    };
    let entries = segment.dynamic(endian, data)?.unwrap_or_default();
    let entries = &entries[..entries
        .iter()
        .position(|entry| entry.tag(endian) == elf::DT_NULL)
        .map_or(0, |end| end + 1)];
    let value = |tag| {
        entries
            .iter()
            .find(|entry| entry.tag(endian) == tag)
            .map(|entry| entry.val(endian))
    };
    let at_address = |tag| {
        let address = value(tag)?;
        of_type(elf::PT_LOAD).find_map(|segment| {
            let (start, size) = segment.file_range(endian);
            address
                .checked_sub(segment.p_vaddr(endian).into())
                .filter(|&by| by < size)
                .map(|by| start + by)
        })
    };
    let (Some(start), Some(size)) = (at_address(elf::DT_STRTAB), value(elf::DT_STRSZ)) else {
        bail!("its dynamic table names no strings")
    };
    let table = data.part(start, size)?;
    let bytes = table.bytes()?;
    let strings = StringTable::<&[u8]>::new(&bytes);
    let string = |at: u64| {
        strings
            .get(at as u32)
            .map(text)
            .map_err(|()| problem!("a dynamic string is out of range"))
    };

    // Linkers let strings share a tail, so the search path is free to edit only if nothing else points into it.
    let mut others: Vec<u64> = Vec::new();
    for entry in entries.iter().filter(|entry| entry.is_string(endian)) {
        others.push(entry.val(endian));
        match entry.tag(endian) {
            elf::DT_NEEDED => binary.needed.push(string(entry.val(endian))?),
            elf::DT_SONAME => binary.name = Some(string(entry.val(endian))?),
            _ => {}
        }
    }
    let symbols = sections.symbols(endian, data, elf::SHT_DYNSYM)?;
    let versions = sections
        .gnu_versym(endian, data)?
        .map_or(&[][..], |found| found.0);
    let mut examples = std::collections::BTreeMap::new();
    for (index, symbol) in symbols.iter().enumerate() {
        let name = symbol.st_name(endian);
        others.push(name.into());
        let starts_with = |start: &[u8]| {
            bytes
                .get(name as usize..)
                .is_some_and(|name| name.starts_with(start))
        };
        if symbol.is_undefined(endian) {
            binary.uses_python |= starts_with(b"Py") || starts_with(b"_Py");
            if let Some(version) = versions.get(index) {
                examples
                    .entry(version.0.get(endian).index().0)
                    .or_insert(name);
            }
        } else if starts_with(b"PyInit_") {
            binary.python_module = true;
            binary
                .python_names
                .push(string(name.into())?.split_off("PyInit_".len()));
        }
    }
    if let Some(mut at) = at_address(elf::DT_VERNEED) {
        let short = |()| problem!("its table of symbol versions is cut short");
        for _ in 0..value(elf::DT_VERNEEDNUM).unwrap_or(0).min(1024) {
            let need: &elf::Verneed<Endianness> = data.read_at(at).map_err(short)?;
            let mut next = at + u64::from(need.vn_aux.get(endian));
            for _ in 0..need.vn_cnt.get(endian).min(256) {
                let version: &elf::Vernaux<Endianness> = data.read_at(next).map_err(short)?;
                others.push(version.vna_name.get(endian).into());
                binary.needs.push(Need {
                    library: string(need.vn_file.get(endian).into())?,
                    version: string(version.vna_name.get(endian).into())?,
                    symbol: examples
                        .get(&version.vna_other(endian).index().0)
                        .and_then(|&name| string(name.into()).ok()),
                });
                next += u64::from(version.vna_next.get(endian));
            }
            at += u64::from(need.vn_next.get(endian));
        }
    }

    let is_pie = value(elf::DT_FLAGS_1).is_some_and(|flags| flags & elf::DF_1_PIE.0 != 0);
    if is_pie || (binary.name.is_none() && of_type(elf::PT_INTERP).next().is_some()) {
        binary.kind = Kind::Program;
    }
    let mut dynamic = Dynamic::default();
    let position = |tag| entries.iter().position(|entry| entry.tag(endian) == tag);
    if let Some(index) = position(elf::DT_RUNPATH).or(position(elf::DT_RPATH)) {
        let at = entries[index].val(endian);
        let search = string(at)?;
        let text_size = bytes
            .iter()
            .skip(at as usize)
            .take_while(|&&byte| byte != 0)
            .count() as u64;
        let alone = others
            .iter()
            .filter(|other| (at..at + text_size).contains(other))
            .count()
            == 1
            && at
                .checked_sub(1)
                .and_then(|before| bytes.get(before as usize))
                == Some(&0)
            && (position(elf::DT_RUNPATH).is_none() || position(elf::DT_RPATH).is_none());
        let (entry_size, entries_at) = (size_of::<Elf::Dyn>() as u64, segment.file_range(endian).0);
        dynamic.inherited = entries[index].tag(endian) == elf::DT_RPATH;
        dynamic.slot = alone.then(|| Slot {
            text_at: table.start + at,
            text_size,
            entry_at: entries_at + index as u64 * entry_size,
            entry_size,
            table_end: entries_at + entries.len() as u64 * entry_size,
        });
        binary.search = search
            .split(':')
            .filter(|_| !search.is_empty())
            .map(String::from)
            .collect();
    }
    binary.dynamic = Some(dynamic);
    Ok(())
}
