//! Makes a prefix work wherever it is unpacked.

pub mod bundle;
mod cmake;
pub mod exports;
pub mod layout;
mod pkgconfig;
pub mod search;
pub mod text;
pub mod tools;
