//! The plain values that every step speaks of: targets, versions, requirements, manifests and locks.

pub mod fields;
pub mod format;
pub mod gpu;
pub mod libraries;
pub mod lock;
pub mod manifest;
pub mod manylinux;
pub mod moves;
pub mod name;
pub mod platform;
pub mod requirement;
pub mod staged;
pub mod tag;
pub mod target;
pub mod version;
