//! The audit of anyone's files: what a binary, a folder or a package holds and needs.

mod open;
mod sizes;
mod survey;
mod verdict;

pub use survey::{InspectedBinary, Inspection};
pub use verdict::Verdict;
