//! Finds where a file states the project's version.

use std::ops::Range;

use crate::base::error::Result;
use crate::model::version::Version;

/// A file's text with the new version where it states its own.
pub fn replace_version(name: &str, text: &str, old: &str, new: &str) -> Result<String> {
    let replaced = |place: Range<usize>, version: &str| {
        format!("{}{version}{}", &text[..place.start], &text[place.end..])
    };

    if name.ends_with("CMakeLists.txt")
        && let Some(place) = in_cmake_project(text)
    {
        // CMake takes only the numbers.
        let numbers = new.parse::<Version>()?.written_numbers().join(".");
        return Ok(replaced(place, &numbers));
    }
    if name.ends_with(".toml")
        && let Some(place) = in_toml_project(text)
    {
        return Ok(replaced(place, new));
    }

    Ok(replaced(only_mention(text, old)?, new))
}

/// `project(NAME VERSION ...)`
fn in_cmake_project(text: &str) -> Option<Range<usize>> {
    let project = regex!(r#"(?ims)^\s*project\s*\([^)]*?\bVERSION\s+"?([\d.]+)"#);

    Some(project.captures(text)?.get(1)?.range())
}

/// The `version` in the project's own table of a pyproject.toml or a Cargo.toml.
fn in_toml_project(text: &str) -> Option<Range<usize>> {
    let project = regex!(
        r#"(?mx)
        ^\[(?:project|package|workspace\.package|tool\.poetry)\].*\n
        (?:(?:[^\[\n].*)?\n)*?  # any lines but the head of another table
        version\s*=\s*["']([^"']+)"#
    );

    Some(project.captures(text)?.get(1)?.range())
}

fn only_mention(text: &str, old: &str) -> Result<Range<usize>> {
    // A file that holds nothing but a version is meant, whichever version that is.
    let file_on_disk = text.trim().trim_start_matches('v');
    let mut mentions: Vec<Range<usize>> = regex!(r"\d[\w.!+-]*\w|\d")
        .find_iter(text)
        .filter(|word| word.as_str() == old || word.as_str() == file_on_disk)
        .map(|word| word.range())
        .collect();

    if mentions.len() > 1 {
        mentions.retain(|mention| is_called_version(&text[..mention.start]));
    }

    match mentions.as_slice() {
        [mention] => Ok(mention.clone()),
        [] => bail!("it does not state the version {old}";
            "correct it, or take it out of `version-files`; no file was changed"),
        _ => bail!("it states {old} several times, so it is unclear which is the version";
            "edit it yourself, and take it out of `version-files`"),
    }
}

/// Whether the text before a number says "version" on the same line.
fn is_called_version(before: &str) -> bool {
    let line = before.rsplit('\n').next().unwrap_or_default();

    line.to_lowercase().contains("version")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bumped(name: &str, text: &str) -> Result<String> {
        replace_version(name, text, "1.4.2", "1.5.0rc1")
    }

    #[test]
    fn cmake_gets_only_the_numbers_and_only_in_project() {
        let text = "cmake_minimum_required(VERSION 1.4.2)\nproject(a\n  VERSION 1.4.2)";

        assert_eq!(
            bumped("CMakeLists.txt", text).unwrap(),
            "cmake_minimum_required(VERSION 1.4.2)\nproject(a\n  VERSION 1.5.0)"
        );
    }

    #[test]
    fn toml_changes_only_in_the_projects_own_table() {
        let text = "[tool.x]\nversion = '1.4.2'\n[project]\nname = 'a'\n\nversion = '1.4.2'";

        assert_eq!(
            bumped("pyproject.toml", text).unwrap(),
            "[tool.x]\nversion = '1.4.2'\n[project]\nname = 'a'\n\nversion = '1.5.0rc1'"
        );
    }

    #[test]
    fn another_file_needs_one_clear_mention() {
        assert_eq!(bumped("VERSION", "v0.9\n").unwrap(), "v1.5.0rc1\n");
        assert_eq!(
            bumped("a.h", "// since 1.4.2\nVERSION 1.4.2").unwrap(),
            "// since 1.4.2\nVERSION 1.5.0rc1"
        );
        assert!(bumped("a.h", "needs 11.4.2 and 1.4.20").is_err());
        assert!(bumped("a.h", "version 1.4.2\nversion 1.4.2").is_err());
    }
}
