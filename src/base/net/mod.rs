//! HTTP, as blocking calls.

mod address;
mod connection;
mod download;
mod page;
mod request;

pub use address::{Address, below, file_url};
pub use connection::{AT_ONCE, block_on, client, describe, timeout, with_timeout};
pub use page::Page;
