//! Runs a pip command that may ask an index, and tells what kind of failure it had.

use std::time::Duration;

use crate::base::disk::Scratch;
use crate::base::error::{Kind, Problem, Result};
use crate::base::net::{self, Address};
use crate::base::process::Program;
use crate::base::retry::RetryPolicy;
use crate::base::secret::{Redacted, scrub};
use crate::service::{catalog, client};

/// Returns what pip printed. `command` is called for each attempt.
pub fn run(mut command: impl FnMut() -> Result<Program>) -> Result<String> {
    RetryPolicy::from_environment().run(|_| run_once(command()?))
}

/// Runs a `pip install` into an environment.
pub fn run_install(command: impl Fn() -> Result<Program>) -> Result<()> {
    RetryPolicy::from_environment().run(|attempt| {
        let mut install = command()?;
        // A failed attempt may have installed a namesake from another index.
        if attempt.is_retry() {
            install = install.arg("--force-reinstall");
        }
        run_once(install).map(drop)
    })
}

fn run_once(pip: Program) -> Result<String> {
    let scratch = Scratch::new()?;
    let log = scratch.join("pip.log");
    let timeout = client::timeout_in_seconds();

    // The variables reach the pip that installs a source archive's build requirements too.
    let pip = pip
        .set("PIP_TIMEOUT", &timeout)
        .set("PIP_DEFAULT_TIMEOUT", &timeout)
        .args(["--timeout", &timeout, "--retries", "0", "--log"])
        .arg(&log);

    // pip's own timeout comes first, since it names the server. Ours is for the git that pip may
    // run.
    let our_patience = net::timeout() * 2 + Duration::from_secs(1);
    let finished = match pip.finish(Some(our_patience)) {
        Err(stall) if stall.kind == Kind::Unreachable => return Err(retold(&stall)),
        finished => finished?,
    };

    let logged = std::fs::read(&log).unwrap_or_default();
    check_no_index_was_skipped(&String::from_utf8_lossy(&logged))?;

    client::answer(finished).map_err(|failure| retold(&failure))
}

/// pip's failure in pip's own words, without the long command line that led to it.
fn retold(failure: &Problem) -> Problem {
    let pip_said = |words| failure.details.iter().any(|line| line.contains(words));
    let told = |message: &str| Problem::new(message).because(failure);

    if failure.kind.is_unanswered() {
        told("pip got no answer from a server").help("check the network, and run again")
    } else if pip_said("not a supported wheel on this platform") {
        told("pip does not take this wheel's tag on this machine")
            .of_kind(Kind::UnsupportedPlatform)
    } else if pip_said("DO NOT MATCH THE HASHES") || pip_said(".whl is invalid") {
        told("pip got a damaged file")
            .help("run again; if it is damaged on the index, tell those who keep that")
            .of_kind(Kind::Damaged)
    } else if pip_said("No matching distribution") {
        told("pip finds no release that fits")
            .help("check the name and the range, and that pip is set up with an index that has it")
            .of_kind(Kind::NotFound)
    } else {
        told("pip failed")
    }
}

/// pip passes over an index that fails, and takes a namesake from the next. Only its log tells.
fn check_no_index_was_skipped(log: &str) -> Result<()> {
    let unfetched = regex!(r"Could not fetch URL (\S+): (.*) - skipping");
    let unreadable =
        regex!(r"Skipping page (\S+) because (the \w+ request got Content-Type: \S+)\.");

    for skipped in unfetched
        .captures_iter(log)
        .chain(unreadable.captures_iter(log))
    {
        let (_, [url, reason]) = skipped.extract();
        let page = Address::parse(&Redacted::address(url))?;
        if is_absent(&page, url, reason)? {
            continue;
        }

        return Err(problem!("pip cannot read {page}")
            .detail(format!("{page}: {}", scrub(reason)))
            .detail("another index may have a package of the same name, so none was taken")
            .help(
                "run again when that index answers, \
                 or take it out of the recipe or of pip's settings",
            )
            .of_kind(kind_of(reason)));
    }
    Ok(())
}

/// Whether pip skipped a page only because the index does not have the project.
fn is_absent(page: &Address, logged_url: &str, reason: &str) -> Result<bool> {
    // pip's log hides a login, and with one, "forbidden" means just that.
    let has_login = logged_url.contains("****@");

    match http_status(reason) {
        // pip also says 404 of a local folder that it may not read.
        Some(404 | 410) => Ok(!reason.contains("PermissionError")),
        Some(403) if !has_login => catalog::is_unlisted_project(page),
        _ => Ok(false),
    }
}

fn kind_of(reason: &str) -> Kind {
    match http_status(reason) {
        None | Some(408 | 429 | 500..=599) => Kind::Unreachable,
        Some(_) => Kind::Refused,
    }
}

fn http_status(reason: &str) -> Option<u16> {
    let found = regex!(r"^(\d{3}) (?:Client|Server) Error").captures(reason)?;
    found[1].parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind_for_skipping(reason: &str) -> Option<Kind> {
        let log = format!("Could not fetch URL http://127.0.0.1:1/a/: {reason} - skipping");
        check_no_index_was_skipped(&log).err().map(|skip| skip.kind)
    }

    #[test]
    fn only_a_missing_page_may_be_skipped() {
        assert_eq!(kind_for_skipping("404 Client Error: Not Found"), None);
        assert_eq!(
            kind_for_skipping("401 Client Error: No"),
            Some(Kind::Refused)
        );
        assert_eq!(
            kind_for_skipping("502 Server Error: No"),
            Some(Kind::Unreachable)
        );
        assert_eq!(kind_for_skipping("timed out"), Some(Kind::Unreachable));
    }

    #[test]
    fn a_failure_keeps_pips_words_and_loses_its_command_line() {
        let said = "ERROR: No matching distribution found for a";
        let failure = Problem::new("`python -m pip download a` failed").detail(said);

        let told = retold(&failure);

        assert_eq!(told.kind, Kind::NotFound);
        assert_eq!(told.details, [said]);
        assert!(!told.message.contains("-m pip"));
    }
}
