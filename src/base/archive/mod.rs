//! Archive formats: reading other people's, and writing ours across all cores.

pub mod bzip2;
mod deflate;
pub mod guard;
pub mod pack;
pub mod tar;
pub mod unpack;
pub mod unzip;
pub mod zip;
