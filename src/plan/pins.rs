//! `[pins]`: third-party versions that the packages share.

use pep440_rs::{Version, VersionSpecifiers};

use crate::base::error::{Problem, Result};
use crate::recipe::Recipe;
use crate::recipe::keys::Pin;

/// A release depends on exact versions, each within what it tracks.
pub fn check_pins(recipe: &Recipe) -> Result<()> {
    let at = recipe.root.near("pins");

    let problems = recipe.pins.iter().filter_map(|(name, pin)| {
        let problem = check_pin(name, pin).err()?;
        Some(problem.at(at.near(name).place()))
    });

    Problem::all(problems)
}

fn check_pin(name: &str, pin: &Pin) -> Result<()> {
    let help = format!("run `l4trelease pin {name}`");

    let track = pin.track.as_deref().unwrap_or_default();
    let Ok(range) = track.parse::<VersionSpecifiers>() else {
        bail!("`{track}` is no version range"; "write it like \">=2025.9.1\"")
    };

    let Some(exact) = &pin.pin else {
        bail!("{name} is not pinned, and a release pins every name"; "{help}")
    };
    let Ok(version) = exact.parse::<Version>() else {
        bail!("`{exact}` is no version"; "{help}")
    };
    if !range.contains(&version) {
        bail!("{name} is pinned to {exact}, outside its track {track}"; "{help}");
    }

    Ok(())
}

/// The range that a release depends on: the exact version, else the track.
pub fn release_range(pin: &Pin) -> Option<String> {
    exact_range(pin).or_else(|| track_range(pin))
}

/// The range that a nightly depends on: the track, else the exact version.
pub fn nightly_range(pin: &Pin) -> Option<String> {
    track_range(pin).or_else(|| exact_range(pin))
}

fn exact_range(pin: &Pin) -> Option<String> {
    Some(format!("=={}", pin.pin.as_ref()?.replace(' ', "")))
}

fn track_range(pin: &Pin) -> Option<String> {
    Some(pin.track.as_ref()?.replace(' ', ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pin(exact: Option<&str>, track: Option<&str>) -> Pin {
        Pin {
            pin: exact.map(String::from),
            track: track.map(String::from),
            conda: None,
        }
    }

    #[test]
    fn a_release_takes_the_pin_and_a_nightly_takes_the_track() {
        let both = pin(Some("2.1"), Some(">=2, <3"));

        assert_eq!(release_range(&both).unwrap(), "==2.1");
        assert_eq!(nightly_range(&both).unwrap(), ">=2,<3");
        assert_eq!(nightly_range(&pin(Some("2.1"), None)).unwrap(), "==2.1");
    }

    #[test]
    fn a_release_needs_a_pin_within_the_track() {
        let refusal = |pin| check_pin("dask", &pin).unwrap_err().message.clone();

        assert!(check_pin("dask", &pin(Some("2.1"), Some(">=2"))).is_ok());
        assert!(refusal(pin(None, Some(">=2"))).contains("is not pinned"));
        assert!(refusal(pin(Some("1.9"), Some(">=2"))).contains("outside its track"));
    }
}
