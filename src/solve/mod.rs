//! Picks a consistent set of packages as an installer on the target would.

mod conda;
mod label;
mod packages;
mod search;
mod wheels;
mod wish;

pub use packages::{fetch, versions};
pub use wish::Wish;
