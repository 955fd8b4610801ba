//! The versions of packages, and those of the systems that they run on.

mod dotted;
mod package;

pub use dotted::Dotted;
pub use package::Version;
