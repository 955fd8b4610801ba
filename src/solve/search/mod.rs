//! Runs PubGrub over lists of candidates, whatever their format, and explains a failure.

mod explain;
mod graph;
mod index;
mod provider;

pub use index::{Candidate, Dependencies, Dependency, Index, Relation};
pub use provider::solve;
