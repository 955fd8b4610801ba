//! Reads ELF files, and edits their RPATH in place.

mod dynamic;
mod edit;
mod read;
mod symbols;

pub use edit::Dynamic;
pub(super) use read::read;
pub use symbols::exported_symbols;
