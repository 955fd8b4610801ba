//! Which GPUs and drivers a package's CUDA code runs on.

mod check;
mod summary;
mod toolkit;

pub use self::check::check;
pub use self::summary::{CodeSummary, Summary, summary};
