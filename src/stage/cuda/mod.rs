//! CUDA in a prefix: the toolkit's layout, the nvcc shim, and slimming.

mod shim;
mod slim;
mod toolkit;

pub use shim::add_shim;
pub use slim::slim;
pub use toolkit::lay_out_toolkit;
