//! Reads Windows programs, DLLs, and the objects in `.lib` files.

use object::read::coff::CoffHeader;
use object::read::pe::{ImageNtHeaders, optional_header_magic};
use object::{FileKind, LittleEndian as LE, ReadRef, pe};

use super::windows::Part;
use super::{Binary, CRuntime, Kind, fatbin, text};
use crate::base::error::Result;
use crate::model::libraries;
use crate::model::platform::{Arch, Os, Platform};

fn on_windows(machine: pe::Machine) -> Vec<Platform> {
    let arch = match machine {
        pe::IMAGE_FILE_MACHINE_AMD64 => Arch::X86_64,
        pe::IMAGE_FILE_MACHINE_ARM64 => Arch::Aarch64,
        pe::IMAGE_FILE_MACHINE_I386 => Arch::Other("x86"),
        pe::IMAGE_FILE_MACHINE_UNKNOWN => return Vec::new(),
        _ => Arch::Other("unknown"),
    };
    vec![Platform {
        os: Os::Windows,
        arch,
    }]
}

/// Text can start with "MZ" too. An image has a PE header, or the DOS header that linkers write before one.
pub(super) fn is_image(data: Part) -> bool {
    let at = data
        .read_at::<object::U32<LE>>(0x3c)
        .map(|at| u64::from(at.get(LE)));
    at.and_then(|at| data.read_bytes_at(at, 4)) == Ok(b"PE\0\0")
        || matches!(data.read_bytes_at(2, 2), Ok([0x90 | 0x78, 0]))
}

pub(super) fn read_image(data: Part) -> Result<Binary> {
    match optional_header_magic(data)? {
        pe::IMAGE_NT_OPTIONAL_HDR64_MAGIC => image_as::<pe::ImageNtHeaders64>(data),
        _ => image_as::<pe::ImageNtHeaders32>(data),
    }
}

fn image_as<Pe: ImageNtHeaders>(data: Part) -> Result<Binary> {
    let mut at = pe::ImageDosHeader::parse(data)?.nt_headers_offset().into();
    let (headers, directories) = Pe::parse(data, &mut at)?;
    let sections = headers.sections(data, at)?;
    let is_dll = headers.file_header().characteristics.get(LE).0 & pe::IMAGE_FILE_DLL.0 != 0;
    let mut binary = Binary {
        kind: if is_dll { Kind::Library } else { Kind::Program },
        platforms: on_windows(headers.file_header().machine.get(LE)),
        ..Binary::default()
    };
    for section in sections.iter() {
        let (start, size) = section.pe_file_range();
        let part = data.part(start.into(), size.into())?;
        match section.raw_name() {
            b".nv_fatb" => binary.gpu.extend(fatbin::read(part, false)?),
            b".rdata" => binary.strings.push(part.range()),
            _ => {}
        }
    }
    // `object`'s import table reads whole sections, so the few descriptors are read here one by one.
    let offset = |address: u32| {
        sections
            .pe_file_range_at(address)
            .map(|(start, size)| (u64::from(start), u64::from(size)))
            .ok_or(())
    };
    let broken = |()| problem!("its import table is cut short");
    if let Some(imports) = directories.get(pe::IMAGE_DIRECTORY_ENTRY_IMPORT) {
        let mut at = offset(imports.virtual_address.get(LE)).map_err(broken)?.0;
        while binary.needed.len() < 1024 {
            let import: &pe::ImageImportDescriptor = data.read(&mut at).map_err(broken)?;
            if import.is_null() {
                break;
            }
            let name = offset(import.name.get(LE))
                .and_then(|(start, size)| data.read_bytes_at_until(start..start + size, 0));
            binary.needed.push(text(name.map_err(broken)?));
        }
    }
    // A file with no imports holds only resources or managed code.
    if binary
        .needed
        .iter()
        .any(|name| name.eq_ignore_ascii_case("kernel32.dll"))
    {
        binary.c_runtime = Some(CRuntime::Static);
    }
    if binary
        .needed
        .iter()
        .any(|name| libraries::is_windows_c_runtime(name))
    {
        binary.c_runtime = Some(CRuntime::Dynamic);
    }
    Ok(binary)
}

pub(super) fn read_object(data: Part, kind: FileKind) -> Result<Binary> {
    match kind {
        FileKind::CoffImport => Ok(Binary {
            platforms: on_windows(
                data.read_at::<pe::ImportObjectHeader>(0)
                    .map_err(|()| problem!("it is cut short"))?
                    .machine
                    .get(LE),
            ),
            ..Binary::default()
        }),
        FileKind::CoffBig => object_as::<pe::AnonObjectHeaderBigobj>(data),
        _ => object_as::<pe::ImageFileHeader>(data),
    }
}

fn object_as<Coff: CoffHeader>(data: Part) -> Result<Binary> {
    let mut at = 0;
    let header = Coff::parse(data, &mut at)?;
    let mut binary = Binary {
        platforms: on_windows(header.machine()),
        ..Binary::default()
    };
    for section in header
        .sections(data, at)?
        .iter()
        .filter(|section| section.raw_name() == b".drectve")
    {
        let directives = text(
            section
                .coff_data(data)
                .map_err(|()| problem!("it is cut short"))?,
        )
        .to_lowercase();
        if let Some(found) = regex!(r#"defaultlib:"?(libcmt|msvcrt)"#).captures(&directives) {
            binary.c_runtime = Some(if &found[1] == "libcmt" {
                CRuntime::Static
            } else {
                CRuntime::Dynamic
            });
        }
    }
    Ok(binary)
}
