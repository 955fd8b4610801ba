//! PyPI, or whatever stands in for it, through the user's own pip.

mod flags;
mod index;
mod program;
mod run;

pub use flags::{index_flags, shown_index_flags, target_flags};
pub use index::{download, versions};
pub use program::{pip, pip_as_on, venv};
pub use run::{run, run_install};
