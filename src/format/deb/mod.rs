//! Debian packages, and the repositories that list them.

mod package;
mod package_list;
mod relation;
mod release;
mod selection;

pub use package::Package;
pub use package_list::PackageList;
pub use release::ReleaseFile;
pub use selection::Selection;
