//! Fetches packages for any target and puts them into a folder: as they are, or unpacked into one
//! prefix.

mod earlier;
mod pip_line;
mod prefix;
mod request;
mod save;
mod select;
mod unpack;

pub use pip_line::pip_line;
pub use prefix::unpack_all;
pub use request::Request;
pub use save::save;
pub use select::{Group, Purpose, select};
