//! GPUs, the code that each can run, and the drivers that the code needs.

mod capability;
mod code;
mod driver;

pub use capability::Gpu;
pub use code::{Code, CodeKind};
pub use driver::{cubin_driver, release_of_ptx};
