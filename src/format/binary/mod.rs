//! What a binary says of itself in its headers, for ELF, Mach-O, PE and static archives.

pub mod elf;
pub mod fatbin;
pub mod loader;
mod macho;
mod pe;
mod windows;

use std::ops::Range;

use object::read::archive::ArchiveFile;
use object::{FileKind, ReadRef};
use rayon::prelude::*;

use self::windows::Windows;
use crate::base::error::{Problem, Result, Within};
use crate::base::tree::{Blob, File, Handling, Tree, path};
use crate::model::platform::Platform;
use crate::model::version::Dotted;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Program,
    Library,
    #[default]
    Object,
    StaticLibrary,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CRuntime {
    Static,
    Dynamic,
}

/// A symbol version that a binary needs of a library.
pub struct Need {
    pub library: String,
    pub version: String,
    pub symbol: Option<String>,
}

#[derive(Default)]
pub struct Binary {
    pub kind: Kind,
    /// A fat file has one for each of its parts; an archive has one for each kind of member.
    pub platforms: Vec<Platform>,
    /// The soname or the install name.
    pub name: Option<String>,
    pub needed: Vec<String>,
    pub search: Vec<String>,
    pub needs: Vec<Need>,
    /// The oldest macOS of each part, in the order of `platforms`.
    pub macos: Vec<Option<Dotted>>,
    pub c_runtime: Option<CRuntime>,
    /// It exports the entry point of a Python extension module.
    pub python_module: bool,
    /// The modules that it has such an entry point for.
    pub python_names: Vec<String>,
    /// It calls Python's C API.
    pub uses_python: bool,
    pub gpu: Vec<fatbin::Container>,
    pub dynamic: Option<elf::Dynamic>,
    /// Where it keeps its text constants and debug strings.
    pub strings: Vec<Range<u64>>,
}

impl Binary {
    pub fn is_elf_library(&self) -> bool {
        self.kind == Kind::Library && self.dynamic.is_some()
    }
}

/// Whether a file is where CUDA keeps the libraries that are only for linking against.
pub fn is_in_stubs(name: &str) -> bool {
    path::name(path::parent(name)) == "stubs"
}

/// Files that are not worth opening to see if they are binaries.
pub fn is_source_text(name: &str) -> bool {
    #[rustfmt::skip]
    const ENDINGS: [&str; 20] = [
        "h", "hh", "hpp", "hxx", "cuh", "inc", "inl", "def", "td", "c", "cc", "cpp", "cu", "py", "pyi", "pyx", "pxd", "txt", "md", "cmake",
    ];
    name.rsplit_once('.')
        .is_some_and(|(_, ending)| ENDINGS.contains(&ending))
}

fn facts<'a>(name: &str, file: &'a File) -> &'a Result<Option<Box<Binary>>> {
    if file.handling == Handling::Opaque || file.blob.size < 8 || is_source_text(name) {
        return &Ok(None);
    }
    file.blob
        .facts(|| read(&file.blob).map(|binary| binary.map(Box::new)))
}

/// The file's facts, if it is a sound binary. `check` reports those that are not.
pub fn of<'a>(name: &str, file: &'a File) -> Option<&'a Binary> {
    facts(name, file).as_ref().ok()?.as_deref()
}

pub fn all(tree: &Tree) -> impl Iterator<Item = (&str, &Binary)> {
    tree.files()
        .filter_map(|(name, file)| Some((name, of(name, file)?)))
}

/// Reads every binary of a tree on all threads, and names those that cannot be read.
pub fn check(tree: &Tree) -> Vec<Problem> {
    let files: Vec<_> = tree.files().collect();
    let damaged = files.into_par_iter().filter_map(|(name, file)| {
        let why = facts(name, file).as_ref().err()?;
        let help = "build or fetch it again; if it is only data, list it under `foreign`";
        Some(
            problem!("{name} is a damaged binary")
                .detail(&why.message)
                .help(help),
        )
    });
    damaged.collect()
}

/// The files of a tree that the loader can find by name: shared libraries, and links to them.
pub fn libraries(tree: &Tree) -> impl Iterator<Item = (&str, &Binary)> {
    tree.iter().filter_map(|(name, entry)| {
        let binary = of(path::name(name), entry.file().or_else(|| tree.reach(name))?)?;
        (binary.kind == Kind::Library).then_some((name.as_str(), binary))
    })
}

pub fn read(blob: &Blob) -> Result<Option<Binary>> {
    let reader = blob.open()?;
    read_one(Windows::new(&reader).whole(), false)
}

fn read_archive(data: windows::Part) -> Result<Option<Binary>> {
    let mut whole = Binary {
        kind: Kind::StaticLibrary,
        ..Binary::default()
    };
    for member in ArchiveFile::parse(data)?.members() {
        let member = member?;
        let (start, size) = member.file_range();
        // Each member gets its own windows, so that memory stays small however large the archive.
        let windows = Windows::new(data.reader());
        let part = data
            .part(start, size)
            .and_then(|part| read_one(windows.whole().part(part.start, size)?, true));
        let Some(part) = part.within(text(member.name()))? else {
            continue;
        };
        for (platform, macos) in part
            .platforms
            .into_iter()
            .zip(part.macos.into_iter().chain(std::iter::repeat(None)))
        {
            match whole.platforms.iter().position(|known| *known == platform) {
                Some(known) => whole.macos[known] = whole.macos[known].take().max(macos),
                None => {
                    whole.platforms.push(platform);
                    whole.macos.push(macos);
                }
            }
        }
        whole.c_runtime = whole.c_runtime.or(part.c_runtime);
        whole.gpu.extend(part.gpu);
    }
    Ok((!whole.platforms.is_empty()).then_some(whole))
}

fn read_one(data: windows::Part, in_archive: bool) -> Result<Option<Binary>> {
    let head = data
        .read_bytes_at(0, data.size.min(8))
        .map_err(|()| problem!("it cannot be read"))?;
    match head {
        b"!<arch>\n" if !in_archive => read_archive(data),
        [0x7f, b'E', b'L', b'F', ..] => elf::read(data),
        [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..] => macho::read(data).map(Some),
        // Java's class files share this magic. Where a fat file counts its parts, they have a version from 45 up.
        [0xca, 0xfe, 0xba, 0xbe | 0xbf, 0, 0, 0, 1..=20] if data.start == 0 => {
            macho::read_fat(data).map(Some)
        }
        [b'M', b'Z', ..] if pe::is_image(data) => pe::read_image(data).map(Some),
        _ if in_archive => match FileKind::parse(data) {
            Ok(kind @ (FileKind::Coff | FileKind::CoffBig | FileKind::CoffImport)) => {
                pe::read_object(data, kind).map(Some)
            }
            _ => Ok(None),
        },
        _ => Ok(None),
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
