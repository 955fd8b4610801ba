//! What git, pip, conda and apt have in common as our clients: their timeout, and how they say
//! that a server failed.
//!
//! Their own retries are switched off, so that our one retry policy decides how often and how soon
//! to ask.

use crate::base::error::{Kind, Result};
use crate::base::net;
use crate::base::process::Finished;

/// [`net::timeout`], for a setting that takes whole seconds.
pub fn timeout_in_seconds() -> String {
    net::timeout().as_secs_f64().ceil().max(1.0).to_string()
}

/// What a client printed. Its failure is `Unreachable` if it blames the network or a server.
pub fn answer(finished: Finished) -> Result<String> {
    let is_unreachable = is_unreachable(&finished);

    match finished.into_stdout() {
        Err(failure) if is_unreachable => Err(failure.of_kind(Kind::Unreachable)),
        answer => answer,
    }
}

/// Whether a client has failed, and blames the network or a server.
pub fn is_unreachable(finished: &Finished) -> bool {
    !finished.status.success()
        && (blames_network(&finished.stderr) || blames_network(&finished.stdout))
}

/// Exit statuses do not tell a dead network from a missing package, so the wording has to.
pub fn blames_network(output: &str) -> bool {
    let signs = regex!(
        r"(?ix)
          # No connection was made.
          (could\ not|couldn't|unable\ to|failed\ to|failure)
            \ (resolv(e|ing)\ (host|proxy|')|connect|look\ up)
        | connection\ (timed\ out|reset|refused|closed|aborted|broken|failed)
        | network\ is\ unreachable | max\ retries\ exceeded

          # The server fell silent.
        | (operation|read)\ timed\ out | operation\ too\ slow | timeout\ was\ reached

          # The transfer broke off.
        | empty\ reply | recv\ failure | early\ EOF | unexpected\ disconnect | RPC\ failed
        | transfer\ closed | IncompleteRead | incomplete-download | hash\ sum\ mismatch

          # The server is in trouble.
        | (returned\ error:|HTTP(\ error)?|status:)\ (000|408|429|5\d\d)\b
        | \b(408|429|5\d\d)
            \ +(server\ error|internal|bad\ gateway|service\ unavailable|gateway|too\ many)"
    );

    signs.is_match(output)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failing_server_is_recognised_in_each_clients_words() {
        for output in [
            "fatal: unable to access 'x': The requested URL returned error: 503",
            "fatal: unable to access 'x': Could not resolve host: a.example",
            "Download error (7) Could not connect to server [x]",
            "Transfer finalized, status: 502 [x] 10 bytes",
            "ERROR: HTTP error 500 while getting x",
            "E: Failed to fetch x  503  Service Unavailable",
        ] {
            assert!(blames_network(output), "{output}");
        }
    }

    #[test]
    fn a_server_that_says_no_has_answered() {
        for output in [
            "fatal: couldn't find remote ref v9",
            "fatal: unable to access 'x': The requested URL returned error: 403",
            "ERROR: No matching distribution found for foo==503",
            "Could not solve for environment specs",
        ] {
            assert!(!blames_network(output), "{output}");
        }
    }
}
