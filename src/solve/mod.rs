//! Picks a consistent set of packages as an installer on the target would.

mod conda;
mod label;
mod packages;
mod search;
mod settings;
mod wheels;

pub use packages::{fetch, versions};
pub use settings::Settings;
