//! How lower layers talk to the user without printing.

use crate::base::error::Problem;

pub trait Report: Sync {
    fn step(&self, message: &str);
    fn warn(&self, problem: &Problem);
    /// Starts a measured task, which ends when the result is dropped.
    fn task(&self, label: &str, bytes: u64) -> Progress;
}

/// Takes the number of bytes that are done so far.
pub type Progress = std::sync::Arc<dyn Fn(u64) + Send + Sync>;

/// What an audit found. Errors stop a release; warnings do so under `--strict`.
#[derive(Clone, Default, serde::Serialize)]
pub struct Findings {
    pub errors: Vec<Problem>,
    pub warnings: Vec<Problem>,
}

impl Findings {
    pub fn absorb(&mut self, other: Findings, subject: &str) {
        self.errors.extend(
            other
                .errors
                .into_iter()
                .map(|problem| problem.within(subject)),
        );
        self.warnings.extend(
            other
                .warnings
                .into_iter()
                .map(|problem| problem.within(subject)),
        );
    }
}

pub fn bytes(count: u64) -> String {
    indicatif::DecimalBytes(count).to_string()
}
