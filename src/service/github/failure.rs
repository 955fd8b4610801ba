//! The API's replies, and what each kind of failure means for the caller.

use http::HeaderMap;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::base::error::{Problem, Result};
use crate::base::list::list;
use crate::base::retry::Retryable;

pub type Outcome<T> = Result<T, Failure>;

pub enum Failure {
    /// A 5xx, or a connection that dropped or stalled. The request may or may not have taken
    /// effect.
    Unsure(Problem),
    /// The name or the tag is taken.
    Taken(Problem),
    /// The release or the asset is not there.
    Gone(Problem),
    /// The token is wrong, or lacks a permission.
    Denied(Problem),
    /// Anything else. Another try would end the same way.
    Final(Problem),
}

impl Failure {
    /// Whether an earlier attempt to create something may have worked, though its answer was lost.
    pub fn may_exist_already(&self) -> bool {
        matches!(self, Failure::Unsure(_) | Failure::Taken(_))
    }

    /// Whether another job has changed the release since we listed it.
    pub fn is_lost_race(&self) -> bool {
        matches!(self, Failure::Taken(_) | Failure::Gone(_))
    }

    pub fn problem(&self) -> &Problem {
        match self {
            Failure::Unsure(problem)
            | Failure::Taken(problem)
            | Failure::Gone(problem)
            | Failure::Denied(problem)
            | Failure::Final(problem) => problem,
        }
    }
}

impl Retryable for Failure {
    fn is_worth_retrying(&self) -> bool {
        matches!(self, Failure::Unsure(_))
    }
}

/// A step that fails with a plain problem has had its own retries.
impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Failure::Final(problem)
    }
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        failure.problem().clone()
    }
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Reply {
    pub fn json<T: DeserializeOwned>(&self) -> Outcome<T> {
        serde_json::from_str(&self.body).map_err(|error| {
            let problem = problem!("the server's reply is not what its API promises: {error}");
            Failure::Unsure(problem.help("check GITHUB_API_URL"))
        })
    }

    /// The link to the next page of a list.
    pub fn next_page(&self) -> Option<&str> {
        let links = self.headers.get("link")?.to_str().ok()?;
        let next = regex!(r#"<([^>]+)>; *rel="next""#).captures(links)?;

        Some(next.get(1)?.as_str())
    }

    /// Itself if it is a success. `request` says in a message what was asked.
    pub fn successful(self, request: &str) -> Outcome<Self> {
        if self.status < 300 {
            return Ok(self);
        }

        let problem = self.problem(request);
        Err(match self.status {
            401 => Failure::Denied(
                problem.help("the token is wrong or has expired; set GITHUB_TOKEN to a valid one"),
            ),
            403 => Failure::Denied(
                problem.help("the token needs the permission `contents: write` on this repository"),
            ),
            404 => Failure::Gone(problem),
            408 | 500.. => Failure::Unsure(problem.help("run the same command again; it resumes")),
            409 => Failure::Taken(problem),
            422 => self.validation_failure(problem),
            _ => Failure::Final(problem),
        })
    }

    fn problem(&self, request: &str) -> Problem {
        let body: Value = serde_json::from_str(&self.body).unwrap_or_default();
        let message = body["message"].as_str().unwrap_or("");
        let errors = body["errors"].as_array().into_iter().flatten();

        problem!("{request}: the server answered {} {message}", self.status)
            .details(errors.map(describe_error))
    }

    /// The API gives one status to many refusals, and only the body tells them apart.
    fn validation_failure(&self, problem: Problem) -> Failure {
        let body = self.body.to_lowercase();

        match FINAL_REFUSALS.iter().find(|(word, _)| body.contains(word)) {
            Some((_, help)) => Failure::Final(problem.help(*help)),
            None if body.contains("already_exists") => Failure::Taken(problem),
            None => Failure::Final(problem),
        }
    }
}

/// A word in the body of a 422, and what the user can do about it.
const FINAL_REFUSALS: [(&str, &str); 4] = [
    (
        "immutable",
        "this repository freezes published releases: use a new version, without `rolling`, \
         and set `channel = false`",
    ),
    (
        "file_count",
        "the release is full; make room with `l4trelease prune --keep N`",
    ),
    (
        "\"size\"",
        "an asset must not be empty, and must be under 2 GiB; split the package with `from`",
    ),
    ("target_commitish", "push the commit that was built"),
];

fn describe_error(error: &Value) -> String {
    let keys = ["field", "code", "message"];
    list(keys.iter().filter_map(|key| error[key].as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(status: u16, body: &str) -> Failure {
        let reply = Reply {
            status,
            headers: HeaderMap::new(),
            body: body.into(),
        };
        reply.successful("POST /x").err().unwrap()
    }

    #[test]
    fn only_a_server_that_failed_is_asked_again() {
        assert!(failure(502, "<html>").is_worth_retrying());
        assert!(failure(408, "").is_worth_retrying());

        for status in [400, 401, 403, 404, 409, 422] {
            assert!(!failure(status, "").is_worth_retrying(), "{status}");
        }
    }

    #[test]
    fn a_taken_name_is_told_with_what_the_server_said() {
        let body =
            r#"{"message": "Invalid", "errors": [{"code": "already_exists", "field": "name"}]}"#;

        let failure = failure(422, body);

        assert!(matches!(failure, Failure::Taken(_)));
        assert_eq!(
            failure.problem().message,
            "POST /x: the server answered 422 Invalid"
        );
        assert_eq!(failure.problem().details, ["name, already_exists"]);
    }

    #[test]
    fn a_frozen_release_is_final_even_where_the_tag_is_taken_too() {
        let failure = failure(422, "already_exists, and Immutable");

        assert!(matches!(failure, Failure::Final(_)));
    }
}
