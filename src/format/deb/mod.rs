//! Debian packages, and the repositories that list them.

pub mod packages;
