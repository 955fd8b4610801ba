//! Indexes: those of the output folder, a static site for a repository, and the commands that install from each.

pub mod channel;
pub mod folder;
pub mod install;
pub mod recognise;
pub mod site;
