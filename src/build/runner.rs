//! What running a build takes besides its spec. None of it can change the result.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use crate::base::cache::Cache;
use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::report::Report;
use crate::base::tree::Tree;
use crate::model::moves::Moves;
use crate::model::target::Target;
use crate::service::conda;

/// Works out where the rules of `build.stage` send a tree's files. It comes from the caller, who
/// can point at the recipe's line when a rule matches nothing.
type MatchStageRules<'a> = &'a dyn Fn(&Tree, &BTreeMap<String, String>) -> Result<Moves>;

/// It displays as the name of what is built.
pub struct Runner<'a> {
    /// Private, since it also holds the timestamp, which a build must take from its spec.
    cx: &'a Context<'a>,
    title: String,
    pub(super) memory_per_job: u64,
    pub(super) match_stage_rules: MatchStageRules<'a>,
}

impl<'a> Runner<'a> {
    pub fn new(
        cx: &'a Context<'a>,
        title: String,
        memory_per_job: u64,
        match_stage_rules: MatchStageRules<'a>,
    ) -> Self {
        Self {
            cx,
            title,
            memory_per_job,
            match_stage_rules,
        }
    }

    pub(super) fn cache(&self) -> &Cache {
        &self.cx.cache
    }

    pub(super) fn report(&self) -> &dyn Report {
        self.cx.report
    }

    pub(super) fn threads(&self) -> usize {
        self.cx.threads
    }

    pub(super) fn install_conda_packages(
        &self,
        prefix: &Path,
        target: &Target,
        files: &[PathBuf],
    ) -> Result<()> {
        conda::install(self.cx, prefix, target, files)
    }
}

impl fmt::Display for Runner<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.title)
    }
}
