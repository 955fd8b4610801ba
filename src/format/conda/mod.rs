//! Conda packages, and the channels that list them.

pub mod repodata;
