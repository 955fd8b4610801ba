//! Every binary is for the target's system and processor.

use std::collections::BTreeMap;

use super::subject::{Subject, cannot_run};
use crate::base::list::list;
use crate::base::report::Findings;

pub fn check(subject: &Subject, findings: &mut Findings) {
    let mut by_platform: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for (name, binary) in &subject.strays {
        by_platform
            .entry(list(&binary.platforms))
            .or_default()
            .push(name);
    }

    for (platform, names) in by_platform {
        let help = format!(
            "build for {}, or name the target {platform}; \
             list files that are only data under `foreign`",
            subject.target.name
        );

        findings.errors.push(
            cannot_run(&names, subject.target)
                .detail(format!("built for {platform}"))
                .help(help),
        );
    }
}
