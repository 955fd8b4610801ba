//! The next version, and where other files state the version.

use crate::base::error::Result;
use crate::base::timestamp::Timestamp;
use crate::model::version::Version;

/// Splits a version into what is written out and the template that may follow it.
pub fn literal_part(written: &str) -> (&str, &str) {
    written.split_at(
        regex!(r"[.+_-]?\{[{%]")
            .find(written)
            .map_or(written.len(), |template| template.start()),
    )
}

/// `how` is `major`, `minor`, `patch`, `calver` or a version. Zeros and a leading `v` stay as they are written.
pub fn next(written: &str, how: &str, today: Timestamp) -> Result<String> {
    let Some(place) = ["major", "minor", "patch", "calver"]
        .iter()
        .position(|name| *name == how)
    else {
        how.parse::<Version>().map_err(|problem| {
            problem
                .help("give major, minor, patch, calver or a version")
                .usage()
        })?;
        return Ok(how.trim_start_matches(['v', 'V']).into());
    };
    let version: Version = written.parse()?;
    let (mut numbers, texts) = (version.numbers().to_vec(), version.written_numbers());
    numbers.resize(numbers.len().max(if place == 3 { 2 } else { place + 1 }), 0);
    let mut widths: Vec<usize> = (0..numbers.len())
        .map(|index| {
            texts
                .get(index)
                .filter(|text| text.starts_with('0'))
                .map_or(0, |text| text.len())
        })
        .collect();
    // In 25.10.00, the zeros of the patch show that the month has two digits too.
    if widths.get(2) == Some(&2) {
        widths[1] = 2;
    }
    let place = if place == 3 {
        let now = |pattern| today.format(pattern).parse::<u64>().unwrap_or(0);
        let month = [now(if numbers[0] > 999 { "%Y" } else { "%y" }), now("%m")];
        if !(1..=12).contains(&numbers[1]) || numbers[0] < 10 {
            bail!("{written} is no calendar version"; "start one with `l4trelease bump {}.{}.0`", month[0], month[1]);
        }
        if numbers[..2] < month[..] {
            numbers = month
                .into_iter()
                .chain(std::iter::repeat(0))
                .take(numbers.len())
                .collect();
            None
        } else {
            numbers.resize(numbers.len().max(3), 0);
            Some(2)
        }
    } else {
        Some(place)
    };
    // A pre-release already stands for the version after the bump.
    if let Some(place) = place.filter(|&place| {
        !version.is_prerelease() || numbers[place + 1..].iter().any(|&number| number > 0)
    }) {
        numbers[place] = numbers[place].saturating_add(1);
        numbers[place + 1..].fill(0);
    }
    let parts = numbers.iter().enumerate().map(|(index, number)| {
        format!(
            "{number:0width$}",
            width = widths.get(index).copied().unwrap_or(0)
        )
    });
    Ok(regex!(r"^[vV]?(\d+!)?")
        .find(written)
        .map_or("", |start| start.as_str())
        .trim_start_matches(['v', 'V'])
        .to_string()
        + &parts.collect::<Vec<_>>().join("."))
}

/// A file's text with the new version where it states its own.
pub fn in_file(name: &str, text: &str, old: &str, new: &str) -> Result<String> {
    let replace = |range: std::ops::Range<usize>, with: &str| {
        format!("{}{with}{}", &text[..range.start], &text[range.end..])
    };
    let cmake = regex!(r#"(?ims)^\s*project\s*\([^)]*?\bVERSION\s+"?([\d.]+)"#)
        .captures(text)
        .filter(|_| name.ends_with("CMakeLists.txt"));
    let toml = regex!(
        r#"(?mx)^\[(?:project|package|workspace\.package|tool\.poetry)\].*\n
        (?:(?:[^\[\n].*)?\n)*? version\s*=\s*["']([^"']+)"#
    )
    .captures(text)
    .filter(|_| name.ends_with(".toml"));
    if let Some(found) = cmake.and_then(|found| found.get(1)) {
        // CMake takes only the numbers.
        return Ok(replace(
            found.range(),
            &new.parse::<Version>()?.written_numbers().join("."),
        ));
    }
    if let Some(found) = toml.and_then(|found| found.get(1)) {
        return Ok(replace(found.range(), new));
    }
    let is_old = |found: &regex::Match| {
        found.as_str() == old || text.trim().trim_start_matches('v') == found.as_str()
    };
    let mut places: Vec<_> = regex!(r"\d[\w.!+-]*\w|\d")
        .find_iter(text)
        .filter(is_old)
        .map(|found| found.range())
        .collect();
    if places.len() > 1 {
        places.retain(|place| {
            text[..place.start]
                .rsplit('\n')
                .next()
                .is_some_and(|line| line.to_lowercase().contains("version"))
        });
    }
    match &places[..] {
        [place] => Ok(replace(place.clone(), new)),
        [] => {
            bail!("it does not state the version {old}";
                "correct it, or take it out of `version-files`; no file was changed")
        }
        _ => {
            bail!("it states {old} several times, so it is unclear which is the version";
                "edit it yourself, and take it out of `version-files`")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bumps_keep_the_way_a_version_is_written() {
        let march_2026 = Timestamp(1_773_000_000);
        for (old, how, new) in [
            ("1.4.2", "major", "2.0.0"),
            ("v1.4.2", "minor", "1.5.0"),
            ("1.4", "patch", "1.4.1"),
            ("1.5.0rc1", "minor", "1.5.0"),
            ("25.10.00", "patch", "25.10.01"),
            ("25.10.00", "calver", "26.03.00"),
            ("2025.9.1", "calver", "2026.3.0"),
            ("26.03.00", "calver", "26.03.01"),
            ("1.0", "v2.0.0-rc.1", "2.0.0-rc.1"),
        ] {
            assert_eq!(next(old, how, march_2026).unwrap(), new);
        }
        assert!(
            next("1.4.2", "calver", march_2026).is_err()
                && next("1.4.2", "majr", march_2026).is_err()
        );
    }
}
