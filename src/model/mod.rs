//! The plain values that every step speaks of: targets, versions, dependencies, manifests, locks.

pub mod dependency;
pub mod entry_point;
pub mod fields;
pub mod format;
pub mod gpu;
pub mod libraries;
pub mod lock;
pub mod manifest;
pub mod manylinux;
pub mod marker;
pub mod moves;
pub mod name;
pub mod platform;
pub mod requirement;
pub mod run_exports;
pub mod staged;
pub mod tag;
pub mod target;
pub mod variant;
pub mod version;
