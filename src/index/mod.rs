//! Indexes: those of the output folder, a static site for a repository, and the commands that install from each.

pub mod folder;
pub mod install;
mod simple;
pub mod site;
