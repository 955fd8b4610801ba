//! Turns what a failed git printed into a sentence that says what to do.

use crate::base::error::{Kind, Problem};
use crate::service::client;

pub fn unreachable() -> Problem {
    problem!("git cannot reach the server")
        .help("check the address and the network, and run again")
        .of_kind(Kind::Unreachable)
}

/// Reads git's standard error, which is in English and has lost its secrets.
pub fn explain(stderr: &str) -> Problem {
    match explain_submodule(stderr) {
        Some(problem) => problem,
        None => explain_repository(stderr),
    }
}

fn explain_repository(stderr: &str) -> Problem {
    let is_missing = regex!(
        r"(?ix) does\ not\ appear\ to\ be\ a\ git\ repository | not\ a\ git\ repository
        | repository\ ('.*'\ )?(not\ found|does\ not\ exist) | repository\ not\ exported"
    );
    let wants_login = regex!(
        r"(?ix) authentication\ failed | could\ not\ read\ (username|password)
        | returned\ error:\ 40[137] | permission\ denied\ \( | host\ key\ verification\ failed"
    );
    let reason = first_reason(stderr);

    if client::blames_network(stderr) {
        unreachable().detail(reason)
    } else if wants_login.is_match(stderr) {
        problem!("the server does not let git in")
            .detail(reason)
            .help("check the address; for a private repository, give git a login or an SSH key")
            .of_kind(Kind::Refused)
    } else if is_missing.is_match(stderr) {
        problem!("there is no git repository there")
            .help("check the address or the path; a private repository also needs a login")
    } else if stderr.contains("dubious ownership") {
        problem!("git does not trust the repository, since another user owns it")
            .help("if you trust it, run `git config --global --add safe.directory FOLDER`")
    } else {
        problem!("git failed")
            .detail(reason)
            .help("check that git itself can read the repository, as with `git clone`")
    }
}

/// `None` unless git blames a submodule.
fn explain_submodule(stderr: &str) -> Option<Problem> {
    let has_no_address = regex!(r"No url found for submodule path '([^']+)'");
    if let Some(found) = has_no_address.captures(stderr) {
        let problem = problem!("the submodule `{}` is not in .gitmodules", &found[1]);
        return Some(problem.help("add it with `git submodule add`, or remove it with `git rm`"));
    }

    let lacks_commit = regex!(r"submodule path '([^']+)', but it did not contain (\w+)");
    if let Some(found) = lacks_commit.captures(stderr) {
        return Some(explain_submodule_commit(&found[1], &found[2], stderr));
    }

    let path = &regex!(r"Failed to clone '([^']+)'").captures(stderr)?[1];
    let cause = if stderr.contains("transport 'file' not allowed") {
        problem!("a repository on a server may not take a submodule from this machine")
            .help("give the submodule a server's address in .gitmodules")
    } else {
        explain_repository(stderr)
    };

    Some(match regex!(r"clone of '([^']+)'").captures(stderr) {
        Some(address) => cause.within(format!("the submodule `{path}`, from {}", &address[1])),
        None => cause.within(format!("the submodule `{path}`")),
    })
}

fn explain_submodule_commit(path: &str, id: &str, stderr: &str) -> Problem {
    // git uses the same words when the server failed, and then nothing is known of the commit.
    let cause = explain_repository(stderr);
    if cause.kind.is_unanswered() {
        return cause.within(format!("the submodule `{path}`"));
    }

    problem!("the submodule `{path}` is at the commit {id}, which its repository does not have")
        .help("push that commit, or move the submodule to one that is there")
}

/// git's first complaint names the cause. The rest are consequences and advice.
fn first_reason(stderr: &str) -> &str {
    let mut lines = stderr.lines().map(str::trim);
    let first = lines
        .find(|line| !line.is_empty() && !regex!(r"(?i)^(warning|hint):").is_match(line))
        .unwrap_or_default();

    first
        .trim_start_matches("fatal: ")
        .trim_start_matches("error: ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_repository_is_an_answer() {
        for stderr in [
            "fatal: '/a' does not appear to be a git repository\nfatal: Could not read from it.",
            "fatal: repository 'http://a.example/b/' not found",
            "fatal: not a git repository (or any of the parent directories): .git",
        ] {
            let problem = explain(stderr);

            assert_eq!(problem.message, "there is no git repository there");
            assert!(!problem.kind.is_unanswered());
        }
    }

    #[test]
    fn a_refused_login_and_a_dead_network_are_no_answers() {
        let refused = explain("fatal: Authentication failed for 'http://a.example/b/'");
        let dead = explain("warning: old\nfatal: Could not resolve host: a.example");

        assert_eq!(refused.kind, Kind::Refused);
        assert_eq!(dead.kind, Kind::Unreachable);
        assert_eq!(dead.details, ["Could not resolve host: a.example"]);
    }

    #[test]
    fn a_submodule_is_named_with_its_address() {
        let problem = explain(
            "fatal: repository '/b' does not exist\n\
             fatal: clone of '/b' into submodule path '/cache/work/lib/b' failed\n\
             Failed to clone 'lib/b'. Retry scheduled",
        );

        assert_eq!(
            problem.message,
            "the submodule `lib/b`, from /b: there is no git repository there"
        );
    }

    #[test]
    fn a_submodules_commit_is_missing_only_if_its_server_answered() {
        let ending = "fatal: Fetched in submodule path 'b', but it did not contain ca30b71.";

        let answered = explain(&format!("fatal: not our ref ca30b71\n{ending}"));
        let silent = explain(&format!("fatal: early EOF\n{ending}"));

        assert!(answered.message.contains("is at the commit ca30b71"));
        assert_eq!(silent.kind, Kind::Unreachable);
    }
}
