//! Reads Mach-O files, thin and fat.

use object::read::macho::{
    FatArch, LoadCommandVariant, MachHeader, MachOFatFile, Section, Segment,
};
use object::{Endianness, ReadRef, macho};

use super::windows::Part;
use super::{Binary, Kind, text};
use crate::base::error::Result;
use crate::base::list::distinct;
use crate::model::platform::{Arch, Os, Platform};
use crate::model::version::Dotted;

pub(super) fn read(data: Part) -> Result<Binary> {
    match data.read_bytes_at(0, 1) {
        Ok([0xce]) => read_as::<macho::MachHeader32<Endianness>>(data),
        _ => read_as::<macho::MachHeader64<Endianness>>(data),
    }
}

pub(super) fn read_fat(data: Part) -> Result<Binary> {
    fn ranges<Fat: FatArch>(data: Part) -> Result<Vec<(u64, u64)>> {
        Ok(MachOFatFile::<Fat>::parse(data)?
            .arches()
            .iter()
            .map(Fat::file_range)
            .collect())
    }
    let wide = data.read_bytes_at(3, 1) == Ok(&[0xbf]);
    let mut whole = Binary::default();
    for (start, size) in if wide {
        ranges::<macho::FatArch64>(data)?
    } else {
        ranges::<macho::FatArch32>(data)?
    } {
        let part = if start == 0 {
            None
        } else {
            super::read_one(data.part(start, size)?, false)?
        };
        let part = part.ok_or_else(|| problem!("a part of this fat file is no Mach-O file"))?;
        whole = Binary {
            platforms: [whole.platforms, part.platforms].concat(),
            macos: [whole.macos, part.macos].concat(),
            needed: distinct([whole.needed, part.needed].concat()),
            search: distinct([whole.search, part.search].concat()),
            ..part
        };
    }
    Ok(whole)
}

fn read_as<Mach: MachHeader<Endian = Endianness>>(data: Part) -> Result<Binary> {
    let header = Mach::parse(data, 0)?;
    let endian = header.endian()?;
    let mut arch = match header.cputype(endian) {
        macho::CPU_TYPE_X86_64 => Arch::X86_64,
        macho::CPU_TYPE_ARM64 => Arch::Aarch64,
        _ => Arch::Other("unknown"),
    };
    let kind = match header.filetype(endian) {
        macho::MH_EXECUTE => Kind::Program,
        macho::MH_DYLIB | macho::MH_BUNDLE => Kind::Library,
        _ => Kind::Object,
    };
    let mut binary = Binary {
        kind,
        ..Binary::default()
    };
    let mut oldest = None;
    let dotted =
        |version: macho::Version| Some(Dotted::new(version.0 >> 16, version.0 >> 8 & 0xff));
    let mut commands = header.load_commands(endian, data, 0)?;
    while let Some(command) = commands.next()? {
        match command.variant()? {
            LoadCommandVariant::Dylib(dylib) => binary
                .needed
                .push(text(command.string(endian, dylib.dylib.name)?)),
            LoadCommandVariant::IdDylib(dylib) => {
                binary.name = Some(text(command.string(endian, dylib.dylib.name)?))
            }
            LoadCommandVariant::Rpath(rpath) => binary
                .search
                .push(text(command.string(endian, rpath.path)?)),
            LoadCommandVariant::BuildVersion(build, _) => match build.platform.get(endian) {
                macho::PLATFORM_MACOS => oldest = dotted(build.minos.get(endian)),
                macho::PLATFORM_MACCATALYST => {}
                _ => arch = Arch::Other("ios"),
            },
            LoadCommandVariant::VersionMin(version) => oldest = dotted(version.version.get(endian)),
            LoadCommandVariant::Segment64(segment, sections) => {
                let (start, size) = segment.file_range(endian);
                data.part(start, size)?;
                for section in segment
                    .sections(endian, sections)?
                    .iter()
                    .filter(|section| section.name() == b"__cstring")
                {
                    binary.strings.extend(
                        data.part(section.offset.get(endian).into(), section.size(endian))
                            .map(Part::range),
                    );
                }
            }
            _ => {}
        }
    }
    Ok(Binary {
        platforms: vec![Platform {
            os: Os::Macos,
            arch,
        }],
        macos: vec![oldest],
        ..binary
    })
}
