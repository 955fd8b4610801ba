//! What a binary says of itself in its headers, for ELF, Mach-O, PE and static libraries.
//!
//! To read another format, add a file with a `read` function, and list that in `readers.rs`.

pub mod elf;
mod facts;
pub mod fatbin;
mod files;
mod input;
mod lazy_file;
pub mod loader;
mod macho;
mod pe;
mod readers;
mod static_library;

pub use facts::{Binary, CRuntime, Kind, SymbolVersion};
pub use files::{all, check, is_in_stubs, is_source_text, libraries, of};
pub use readers::read;
