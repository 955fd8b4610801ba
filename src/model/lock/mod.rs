//! `l4trelease.lock`: what each source resolved to.
//! It holds names, hashes and commits, and no registry's address.

mod entry;
mod file;
mod stored;

pub use entry::{Locked, Resolved};
pub use file::Lock;
