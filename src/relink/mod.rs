//! Makes a prefix work wherever it is unpacked.

pub mod bundle;
mod cmake;
mod config_file;
pub mod exports;
pub mod layout;
mod pkgconfig;
pub mod placeholders;
mod prefix_paths;
mod script;
pub mod search;
pub mod text;
pub mod tools;
