//! CUDA's fat binaries: reading them, telling which GPUs they run on, and dropping entries from
//! them without moving an address.

mod container;
mod layout;
mod read;
mod slim;

pub use container::{Container, Entry, Linkage, Verdict, verdict};
pub(super) use read::read;
