//! Checks an output folder against its manifest: files, hashes, indexes, and siblings' pins.
//!
//! A destination checks its own releases, with the same rule for indexes.

mod folder;
mod listing;

pub use folder::{files, folder};
pub(super) use listing::Listing;
