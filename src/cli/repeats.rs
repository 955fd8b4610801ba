//! Refuses a flag that is given twice where one of its values would be ignored.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use clap::parser::ValueSource;
use clap::{ArgMatches, Args, CommandFactory};

use super::args::{Cli, Shared};
use crate::base::error::Result;

/// A shared flag may stand before the command or after it. Where it stands in both places, clap
/// keeps only the later values.
pub fn check_shared_flags(arguments: &[OsString]) -> Result<()> {
    let has_flag_before_command = arguments
        .get(1)
        .is_some_and(|first| first.as_encoded_bytes().starts_with(b"-"));
    if !has_flag_before_command {
        return Ok(());
    }

    let up_to_command = clap::Command::new("l4trelease").allow_external_subcommands(true);
    let up_to_command = Shared::augment_args(up_to_command);

    let (Ok(before), Ok(kept)) = (
        up_to_command.clone().try_get_matches_from(arguments),
        Cli::command().try_get_matches_from(arguments),
    ) else {
        return Ok(());
    };

    for flag in up_to_command.get_arguments() {
        let id = flag.get_id().as_str();
        let kept = given_values(&kept, id);

        if given_values(&before, id)
            .iter()
            .any(|value| !kept.contains(value))
        {
            let name = flag.get_long().unwrap_or(id);
            return Err(
                problem!("--{name} is given both before and after the command")
                    .detail("the first would be ignored")
                    .help("put it after the command only")
                    .usage(),
            );
        }
    }

    Ok(())
}

fn given_values<'a>(matches: &'a ArgMatches, id: &str) -> Vec<&'a OsStr> {
    if matches.value_source(id) != Some(ValueSource::CommandLine) {
        return Vec::new();
    }

    matches.get_raw(id).into_iter().flatten().collect()
}

/// The values of `--rev`, by package.
pub fn one_rev_for_each(revs: &[(String, String)]) -> Result<BTreeMap<String, String>> {
    let mut by_package = BTreeMap::new();

    for (package, rev) in revs {
        if let Some(earlier) = by_package.insert(package.clone(), rev.clone())
            && earlier != *rev
        {
            return Err(
                problem!("--rev gives {package} two revisions: {earlier} and {rev}")
                    .help("give one")
                    .usage(),
            );
        }
    }

    Ok(by_package)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_refused(line: &str) -> bool {
        let arguments: Vec<OsString> = line.split(' ').map(OsString::from).collect();
        check_shared_flags(&arguments).is_err()
    }

    #[test]
    fn a_flag_on_both_sides_of_the_command_is_refused_if_a_value_is_lost() {
        assert!(is_refused("l4trelease --target a build --target b"));
        assert!(is_refused("l4trelease -r build build --recipe other"));

        assert!(!is_refused("l4trelease --target a --target b build -p foo"));
        assert!(!is_refused(
            "l4trelease --json --out a build --json --out a"
        ));
        assert!(!is_refused("l4trelease build --target a --target b"));
    }

    #[test]
    fn a_package_takes_one_revision() {
        let rev = |rev: &str| ("foo".to_string(), rev.to_string());

        assert!(one_rev_for_each(&[rev("v1"), rev("v1")]).is_ok());
        assert!(one_rev_for_each(&[rev("v1"), rev("v2")]).is_err());
    }
}
