//! Picks conda packages as conda on the target would.
//!
//! Our own search solves within the catalogs. Where the user's channels are needed too, the user's
//! conda solves for both together, since a choice among either can rule out one among the other.

mod catalogs;
mod fetch;
mod fit;
mod package;
mod with_channels;

pub use fetch::fetch;
