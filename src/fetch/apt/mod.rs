//! Debian packages: through the user's own apt, or straight from a named repository.

mod architecture;
pub mod repository;
pub mod system;
