//! Clean environments, filled by pip or conda with the very files of the release.

mod conda;
mod pip;
mod refusal;

pub use conda::with_conda;
pub use pip::with_pip;
