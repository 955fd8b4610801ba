//! Unpacks one downloaded package, ready to be renamed into a prefix.

mod conda;
mod contents;
mod package;
mod wheel;

pub use package::{part_name, unpack};
