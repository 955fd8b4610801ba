//! Writes and edits the user's own files: the recipe, its pins, its version and the workflow.

pub mod bump;
pub mod ci;
pub mod files;
pub mod init;
pub mod pin;
