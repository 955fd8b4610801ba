//! The Python side of a prefix: one `site-packages/`, its project's metadata, its ABI, its patches.

mod abi;
mod inherit;
mod patches;
mod site;

pub use abi::abi;
pub use patches::add_patches;
pub use site::normalise;
