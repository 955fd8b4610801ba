//! The facts that are read from a binary, whatever its format.

use std::ops::Range;

use super::elf::Dynamic;
use super::fatbin::Container;
use crate::model::platform::Platform;
use crate::model::version::Dotted;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Program,
    /// A shared library, or a module that a program loads.
    Library,
    #[default]
    Object,
    StaticLibrary,
}

/// How a Windows binary links the C runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CRuntime {
    Static,
    Dynamic,
}

/// A symbol version that a binary needs of a library.
pub struct SymbolVersion {
    pub library: String,
    pub version: String,
    /// One of the symbols that have this version, as an example.
    pub symbol: Option<String>,
}

#[derive(Default)]
pub struct Binary {
    pub kind: Kind,
    /// A fat file has one for each of its slices; a static library has one for each kind of member.
    pub platforms: Vec<Platform>,
    /// On macOS, its install name.
    pub soname: Option<String>,
    /// The libraries that it links.
    pub needed: Vec<String>,
    /// The entries of its RPATH or RUNPATH.
    pub rpath: Vec<String>,
    pub needed_versions: Vec<SymbolVersion>,
    /// The oldest macOS that it runs on, in the order of `platforms`.
    pub oldest_macos: Vec<Option<Dotted>>,
    pub c_runtime: Option<CRuntime>,
    /// It exports the entry point of a Python extension module.
    pub python_module: bool,
    /// The modules that it has such an entry point for.
    pub python_names: Vec<String>,
    /// It calls Python's C API.
    pub uses_python: bool,
    pub gpu: Vec<Container>,
    /// Only a dynamically linked ELF file has this.
    pub dynamic: Option<Dynamic>,
    /// Where in the file it keeps its text constants and debug strings.
    pub strings: Vec<Range<u64>>,
}

impl Binary {
    pub fn is_elf_library(&self) -> bool {
        self.kind == Kind::Library && self.dynamic.is_some()
    }
}
