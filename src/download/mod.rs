//! Puts downloaded packages into a folder: as they are, or unpacked into one prefix.

mod earlier;
mod unpack;

pub use earlier::adopt_unpacked;
pub use unpack::{Unpacked, unpack};
