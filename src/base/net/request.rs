//! One GET request, and what each status of its reply means.

use std::fmt;

use reqwest::Response;
use reqwest::header::{ACCEPT, RANGE};

use super::address::Address;
use super::connection::{client, with_timeout};
use crate::base::error::{Kind, Problem, Result};
use crate::base::retry::{RateLimit, RetryPolicy};

impl Address {
    /// Asks for the bytes from `offset` on. `None` if the server has nothing at this address.
    pub(super) async fn get(&self, offset: u64) -> Result<Option<Response>> {
        let mut request = client()?
            .get(self.url.clone())
            .header(ACCEPT, self.accept.unwrap_or("*/*"));
        if let Some(token) = &self.token {
            request = request.bearer_auth(token.expose());
        }
        if offset > 0 {
            request = request.header(RANGE, format!("bytes={offset}-"));
        }

        let response = with_timeout(request.send())
            .await
            .map_err(|why| self.unreachable(why))?;

        match response.status().as_u16() {
            // 416 refuses the range, and the download that asked for it starts over.
            200..=299 | 416 => Ok(Some(response)),
            404 | 410 => Ok(None),
            408 | 500.. => Err(self.unreachable(response.status())),
            _ => Err(self.refusal(response).await),
        }
    }

    /// Waits out a rate limit first, so that the next attempt can work.
    async fn refusal(&self, response: Response) -> Problem {
        let status = response.status();
        let headers = response.headers().clone();
        let body = with_timeout(response.text()).await.unwrap_or_default();

        let policy = RetryPolicy::from_environment();
        let rate_limit =
            policy.rate_limit(status.as_u16(), &headers, &body, policy.first_attempt());
        if let Some(RateLimit::Wait(wait)) = rate_limit {
            tokio::time::sleep(wait).await;
            return self.unreachable("the server's rate limit does not lift");
        }

        let kind = match status.as_u16() {
            403 => Kind::Forbidden,
            _ => Kind::Refused,
        };
        problem!("cannot fetch {self}: {status}")
            .help("check the address, and its login")
            .of_kind(kind)
    }

    pub(super) async fn next_chunk(
        &self,
        response: &mut Response,
    ) -> Result<Option<impl AsRef<[u8]> + use<>>> {
        with_timeout(response.chunk())
            .await
            .map_err(|why| self.unreachable(why))
    }

    pub(super) fn unreachable(&self, why: impl fmt::Display) -> Problem {
        problem!("cannot fetch {self}: {why}")
            .help("check the network and run again; downloads resume")
            .of_kind(Kind::Unreachable)
    }

    pub(super) fn not_found(&self) -> Problem {
        problem!("{self} is not there").help("check the address")
    }
}
