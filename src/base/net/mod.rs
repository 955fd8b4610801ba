//! HTTP, as blocking calls.

mod address;
mod connection;
mod download;
mod page;
mod request;

pub use address::{Address, below, file_url};
pub use connection::{AT_ONCE, block_on, client, describe, patience, patiently, with_retries};
pub use page::Page;
use std::time::Duration;

use http::HeaderMap;

use crate::base::retry::{RateLimit, RetryPolicy};

pub const ATTEMPTS: u32 = 6;
/// GitHub's primary rate limit resets within the hour.
pub const LONGEST_WAIT: Duration = Duration::from_secs(3700);
pub fn back_off(attempt: u32) {
    RetryPolicy::from_environment().back_off(attempt);
}
/// How long a rate limit asks us to wait. `None` if this reply is no rate limit.
pub fn rate_limit(status: u16, headers: &HeaderMap, body: &str, attempt: u32) -> Option<Duration> {
    let policy = RetryPolicy::from_environment();
    let attempt = policy.attempts().nth(attempt as usize)?;
    match policy.rate_limit(status, headers, body, attempt)? {
        RateLimit::Wait(wait) => Some(wait),
        RateLimit::GiveUp => Some(Duration::MAX),
    }
}
