//! The one retry policy: how often to ask a server again, how long to wait, and for which failures.

use std::time::Duration;

use http::HeaderMap;

use crate::base::error::{Kind, Problem};
use crate::base::process;
use crate::base::timestamp::Timestamp;

const ATTEMPTS: u32 = 6;
const FIRST_DELAY: Duration = Duration::from_millis(500);
const MOST_DOUBLINGS: u32 = 6;
/// GitHub's primary rate limit resets within the hour.
const LONGEST_WAIT: Duration = Duration::from_secs(3700);
/// A rate limit that names no time gets this many first delays, which is a minute by default.
const RATE_LIMIT_DELAYS: u32 = 120;

#[derive(Clone, Copy, Debug)]
pub struct RetryPolicy {
    attempts: u32,
    /// The pause after the first failed attempt. It doubles with each further one.
    first_delay: Duration,
}

/// One try at a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Attempt {
    /// How many attempts have failed before this one.
    failures: u32,
    is_last: bool,
}

impl Attempt {
    pub fn is_retry(self) -> bool {
        self.failures > 0
    }

    pub fn is_last(self) -> bool {
        self.is_last
    }
}

/// A failure that knows whether another attempt may work.
pub trait Retryable {
    fn is_worth_retrying(&self) -> bool;
}

impl Retryable for Problem {
    fn is_worth_retrying(&self) -> bool {
        self.kind == Kind::Unreachable
    }
}

/// What to do about a reply that a rate limit has refused.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RateLimit {
    Wait(Duration),
    /// The wait is too long, or no attempt is left.
    GiveUp,
}

impl RetryPolicy {
    /// Six attempts, with the first delay that `L4TRELEASE_RETRY_DELAY` gives.
    pub fn from_environment() -> Self {
        Self {
            attempts: ATTEMPTS,
            first_delay: process::seconds_variable("L4TRELEASE_RETRY_DELAY").unwrap_or(FIRST_DELAY),
        }
    }

    /// Runs a step until it works, fails for good, or has no attempt left.
    pub fn run<T, E: Retryable>(&self, step: impl FnMut(Attempt) -> Result<T, E>) -> Result<T, E> {
        self.run_if(E::is_worth_retrying, step)
    }

    /// Like [`Self::run`], for a step that has its own rule for which failures to retry.
    pub fn run_if<T, E>(
        &self,
        is_worth_retrying: impl Fn(&E) -> bool,
        mut step: impl FnMut(Attempt) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut attempt = self.first_attempt();
        loop {
            match step(attempt) {
                Err(failure) if !attempt.is_last && is_worth_retrying(&failure) => {}
                outcome => return outcome,
            }

            self.back_off(attempt.failures);
            attempt = self.attempt_after(attempt.failures + 1);
        }
    }

    pub fn first_attempt(&self) -> Attempt {
        self.attempt_after(0)
    }

    /// Every attempt in order, with no pause between them, for a loop that waits out rate limits.
    pub fn attempts(self) -> impl Iterator<Item = Attempt> {
        (0..self.attempts).map(move |failures| self.attempt_after(failures))
    }

    fn attempt_after(&self, failures: u32) -> Attempt {
        Attempt {
            failures,
            is_last: failures + 1 >= self.attempts,
        }
    }

    /// Pauses after a failure that had this many others before it.
    pub fn back_off(&self, earlier_failures: u32) {
        std::thread::sleep(self.delay(earlier_failures));
    }

    fn delay(&self, earlier_failures: u32) -> Duration {
        self.first_delay * (1 << earlier_failures.min(MOST_DOUBLINGS))
    }

    /// `None` if the reply is no rate limit.
    pub fn rate_limit(
        &self,
        status: u16,
        headers: &HeaderMap,
        body: &str,
        attempt: Attempt,
    ) -> Option<RateLimit> {
        if !matches!(status, 403 | 429) {
            return None;
        }

        let wait = match self.requested_wait(headers) {
            Some(wait) => wait,
            // 403 is also a plain refusal.
            None if status == 403 && !body.to_lowercase().contains("rate limit") => return None,
            None => self.delay(attempt.failures) * RATE_LIMIT_DELAYS,
        };

        if attempt.is_last || wait > LONGEST_WAIT {
            Some(RateLimit::GiveUp)
        } else {
            Some(RateLimit::Wait(wait))
        }
    }

    /// The wait that `Retry-After` names, or else the time until a spent quota resets.
    fn requested_wait(&self, headers: &HeaderMap) -> Option<Duration> {
        let number = |name| headers.get(name)?.to_str().ok()?.parse::<u64>().ok();

        if let Some(seconds) = number("retry-after") {
            return Some(Duration::from_secs(seconds));
        }
        if number("x-ratelimit-remaining") != Some(0) {
            return None;
        }

        let seconds = number("x-ratelimit-reset")?.saturating_sub(Timestamp::now().0);
        Some(Duration::from_secs(seconds).saturating_add(self.first_delay))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const AT_ONCE: RetryPolicy = RetryPolicy {
        attempts: 3,
        first_delay: Duration::ZERO,
    };
    const DEFAULT: RetryPolicy = RetryPolicy {
        attempts: ATTEMPTS,
        first_delay: FIRST_DELAY,
    };

    fn attempts_made(kind: Kind) -> usize {
        let mut count = 0;
        let outcome: Result<(), Problem> = AT_ONCE.run(|_| {
            count += 1;
            Err(Problem::new("failed").of_kind(kind))
        });

        assert_eq!(outcome.unwrap_err().kind, kind);
        count
    }

    fn limit(status: u16, headers: &[(&'static str, &str)], failures: u32) -> Option<RateLimit> {
        let mut map = HeaderMap::new();
        for (name, value) in headers {
            map.insert(*name, value.parse().unwrap());
        }
        DEFAULT.rate_limit(status, &map, "", DEFAULT.attempt_after(failures))
    }

    fn wait(seconds: f64) -> Option<RateLimit> {
        Some(RateLimit::Wait(Duration::from_secs_f64(seconds)))
    }

    #[test]
    fn only_an_unreachable_server_is_asked_again() {
        assert_eq!(attempts_made(Kind::Unreachable), 3);
        assert_eq!(attempts_made(Kind::Refused), 1);
        assert_eq!(attempts_made(Kind::Other), 1);
    }

    #[test]
    fn the_delay_doubles_up_to_a_limit() {
        let delays = [0, 1, 2, 6, 40].map(|failures| DEFAULT.delay(failures).as_millis());

        assert_eq!(delays, [500, 1000, 2000, 32_000, 32_000]);
    }

    #[test]
    fn a_rate_limit_is_waited_out_as_the_server_asks() {
        let spent = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "1")];

        assert_eq!(limit(429, &[("retry-after", "7")], 0), wait(7.0));
        assert_eq!(limit(403, &spent, 0), wait(0.5));
    }

    #[test]
    fn a_rate_limit_that_names_no_time_gets_a_minute_and_doubling() {
        assert_eq!(limit(429, &[], 0), wait(60.0));
        assert_eq!(limit(429, &[], 2), wait(240.0));
    }

    #[test]
    fn a_rate_limit_that_lasts_is_given_up_on() {
        let for_a_day = [("retry-after", "86400")];

        assert_eq!(limit(429, &for_a_day, 0), Some(RateLimit::GiveUp));
        assert_eq!(limit(429, &[], ATTEMPTS - 1), Some(RateLimit::GiveUp));
    }

    #[test]
    fn a_plain_refusal_is_no_rate_limit() {
        assert_eq!(limit(403, &[], 0), None);
        assert_eq!(limit(401, &[("retry-after", "7")], 0), None);
    }
}
