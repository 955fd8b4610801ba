//! Which GPUs and drivers a package's CUDA code runs on.

mod check;
mod summary;
mod toolkit;

pub use self::check::check_subject;
pub use self::summary::{CodeSummary, Summary, summary, summary_of_tree};
