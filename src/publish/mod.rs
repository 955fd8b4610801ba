//! Takes a finished release to its destinations, and checks and prunes what is there.
//!
//! [`Publisher`] drives every destination through the `Destination` trait. A new host is one file
//! that implements it, and one line in `destinations.rs`. It learns its address from the manifest's
//! `Release`, since `publish` runs without a recipe.

pub mod checks;
mod credentials;
mod destination;
mod destinations;
mod finished;
pub mod github;
mod pins;
pub mod prune;
mod publisher;
mod settings;
pub mod verify;

pub use finished::{FinishedRelease, lock_folders};
pub use publisher::{Published, Publisher};
pub use settings::{Settings, Site};
