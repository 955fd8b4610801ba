//! Finds the sentences in what a failed conda printed, which may be JSON or a log.

use itertools::Itertools;
use serde::Deserialize;

use crate::base::process::last_lines;
use crate::base::secret::scrub;

const MOST_LINES: usize = 30;

/// What a client prints of a failure under `--json`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct JsonFailure {
    /// From conda.
    message: Option<String>,
    /// From mamba 2.
    log_history: Vec<LogEntry>,
    /// From any mamba. They say less than its log.
    solver_problems: Vec<String>,
}

#[derive(Deserialize)]
struct LogEntry {
    level: String,
    message: String,
}

/// Why a client failed, in its own words and without secrets.
pub fn explain(stdout: &str, stderr: &str) -> String {
    // conda ends each report of its progress with a NUL.
    let last_report = stdout.rsplit('\0').next().unwrap_or_default().trim();

    let mut accounts = Vec::new();
    if last_report.starts_with('{') {
        let failure: JsonFailure = serde_json::from_str(last_report).unwrap_or_default();
        accounts.push(failure.logged_errors());
        accounts.push(failure.message.clone().unwrap_or_default());
        accounts.push(without_log_noise(stderr));
        accounts.push(failure.solver_problems.join("\n"));
    } else {
        accounts.push(without_log_noise(stderr));
        accounts.push(without_log_noise(stdout));
    }

    let best = accounts.iter().find(|account| !account.trim().is_empty());
    best.map(|account| shortened(&scrub(account)))
        .unwrap_or_default()
}

impl JsonFailure {
    fn logged_errors(&self) -> String {
        self.log_history
            .iter()
            .filter(|entry| matches!(entry.level.as_str(), "error" | "critical"))
            .map(|entry| &entry.message)
            .join("\n")
    }
}

/// The end of a log, less mamba's tracing and the level and logger that start each of its entries.
fn without_log_noise(log: &str) -> String {
    let tracing = regex!(r"(?m)^(?:trace|debug|info) +libmamba .*$");
    let entry_start = regex!(r"(?m)^(?:warning|error|critical) +libmamba ");

    let log = tracing.replace_all(log, "");
    last_lines(&entry_start.replace_all(&log, ""), MOST_LINES)
}

/// mamba says its first line again at the end.
fn shortened(account: &str) -> String {
    account
        .lines()
        .filter(|line| !line.trim().is_empty())
        .unique()
        .take(MOST_LINES)
        .join("\n")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn mambas_json_gives_its_errors_once() {
        let entry =
            |level, message| json!({ "level": level, "message": message, "location": "a.cpp" });
        let printed = json!({
            "log_history": [
                entry("warning", "no shards"),
                entry("error", "Could not solve\n  a does not exist"),
                entry("critical", "Could not solve"),
            ],
            "solver_problems": ["unsupported request"],
        });

        assert_eq!(
            explain(&printed.to_string(), ""),
            "Could not solve\n  a does not exist"
        );
    }

    #[test]
    fn condas_json_gives_its_message() {
        let printed =
            "{\"progress\": 1}\n\0{\"message\": \"a is not available\", \"error\": \"E\"}";

        assert_eq!(explain(printed, ""), "a is not available");
    }

    #[test]
    fn an_older_mamba_has_only_its_solvers_problems() {
        let printed = r#"{"solver_problems": ["nothing provides a"], "success": false}"#;

        assert_eq!(explain(printed, ""), "nothing provides a");
    }

    #[test]
    fn a_log_loses_its_tracing_and_json_that_we_cannot_read_is_not_shown() {
        let log = "trace    libmamba Computing\ncritical libmamba No space left\n";

        assert_eq!(explain("{ \"cut", log), "No space left");
        assert_eq!(explain("Linking a", log), "No space left");
    }
}
