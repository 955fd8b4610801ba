//! A dependency, as pip and as conda spell it.

use std::fmt;
use std::str::FromStr;

use pep440_rs::{Operator, VersionSpecifiers};
use pep508_rs::{MarkerEnvironment, MarkerEnvironmentBuilder, MarkerTree, VersionOrUrl};
use rattler_conda_types::{MatchSpec, ParseStrictness};

use crate::base::error::{Problem, Result};
use crate::model::platform::Os;
use crate::model::target::Target;
use crate::model::version::Dotted;

#[derive(Clone, Debug, PartialEq)]
pub struct Requirement {
    /// As indexes compare it.
    pub name: String,
    pub written_name: String,
    pub extras: Vec<String>,
    pub versions: VersionSpecifiers,
    /// As written, so that a local version keeps its letters.
    range: String,
    marker: MarkerTree,
    written_marker: Option<String>,
}

impl FromStr for Requirement {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self> {
        let wrong = |why: String| {
            problem!("`{text}` is no requirement: {why}")
                .help("write it like numpy>=1.24; for a spec that only conda takes, use { conda = \"...\" }")
        };
        let parsed: pep508_rs::Requirement = text
            .parse()
            .map_err(|error: pep508_rs::Pep508Error| wrong(error.message.to_string()))?;
        let versions = match parsed.version_or_url {
            Some(VersionOrUrl::Url(_)) => return Err(wrong("it names an address".into())),
            Some(VersionOrUrl::VersionSpecifier(versions)) => versions,
            None => VersionSpecifiers::empty(),
        };
        let parts = regex!(r"(?s)^\s*([\w.-]+)\s*(?:\[[^\]]*\])?([^;]*)(?:;(.*))?$")
            .captures(text)
            .ok_or_else(|| wrong("it has no name".into()))?;
        Ok(Self {
            name: parsed.name.to_string(),
            written_name: parts[1].into(),
            extras: parsed.extras.iter().map(ToString::to_string).collect(),
            versions,
            range: regex!(r"[\s()]").replace_all(&parts[2], "").into(),
            marker: parsed.marker,
            written_marker: parts.get(3).map(|marker| {
                regex!(r"\s+")
                    .replace_all(marker.as_str().trim(), " ")
                    .into()
            }),
        })
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let extras = if self.extras.is_empty() {
            String::new()
        } else {
            format!("[{}]", self.extras.join(","))
        };
        write!(f, "{}{extras}{}", self.written_name, self.range)?;
        self.written_marker
            .iter()
            .try_for_each(|marker| write!(f, "; {marker}"))
    }
}

impl Requirement {
    pub fn range(&self) -> &str {
        &self.range
    }

    /// The same extras and marker, on another name and range.
    pub fn changed(&self, name: &str, range: &str) -> Result<Self> {
        Self {
            written_name: name.into(),
            range: range.into(),
            ..self.clone()
        }
        .to_string()
        .parse()
    }

    pub fn is_exact(&self) -> bool {
        self.versions
            .iter()
            .any(|part| matches!(part.operator(), Operator::Equal | Operator::ExactEqual))
    }

    pub fn names_prerelease(&self) -> bool {
        self.versions
            .iter()
            .any(|part| part.any_prerelease() && *part.operator() != Operator::NotEqual)
    }

    /// Whether an installer on the target, asked for this extra, would follow it.
    pub fn applies(&self, target: &Target, python: &Dotted, extra: Option<&str>) -> bool {
        let extras: Vec<_> = extra
            .and_then(|extra| extra.parse().ok())
            .into_iter()
            .collect();
        markers(target, python).is_some_and(|markers| self.marker.evaluate(&markers, &extras))
    }

    pub fn conda(&self, name: &str) -> String {
        format!("{} {}", name.to_lowercase(), conda_range(&self.range))
            .trim_end()
            .into()
    }
}

pub fn conda_range(range: &str) -> String {
    regex!(r"==([^,]*\*)")
        .replace_all(&range.replace("===", "==").replace(' ', ""), "$1")
        .into()
}

pub fn match_spec(text: &str) -> Result<(String, MatchSpec)> {
    let spec = MatchSpec::from_str(
        crate::base::secret::Redacted::text(text).expose(),
        ParseStrictness::Lenient,
    )
    .map_err(|error| problem!("`{text}` is no conda spec: {error}"))?;
    let name = spec
        .name
        .as_exact()
        .filter(|_| !text.starts_with('-'))
        .ok_or_else(|| problem!("`{text}` names no conda package"))?;
    Ok((name.as_normalized().into(), spec))
}

fn markers(target: &Target, python: &Dotted) -> Option<MarkerEnvironment> {
    let platform = target.platform_or_host();
    let (os_name, platform_system, sys_platform, platform_machine) = match platform.os {
        Os::Linux => ("posix", "Linux", "linux", platform.arch_name()),
        Os::Macos => ("posix", "Darwin", "darwin", platform.arch_name()),
        Os::Windows => ("nt", "Windows", "win32", "AMD64"),
    };
    let short = format!("{}.{}", python.major(), python.minor());
    let full = if python.0.len() > 2 {
        python.to_string()
    } else {
        format!("{short}.0")
    };
    let builder = MarkerEnvironmentBuilder {
        implementation_name: "cpython",
        implementation_version: &full,
        platform_python_implementation: "CPython",
        platform_release: if target.jetpack.is_some() {
            "tegra"
        } else {
            ""
        },
        platform_version: "",
        python_full_version: &full,
        python_version: &short,
        os_name,
        platform_machine,
        platform_system,
        sys_platform,
    };
    builder.try_into().ok()
}

/// Whether a conda spec takes this version and build string.
pub fn admits(spec: &MatchSpec, version: &str, build: Option<&str>) -> bool {
    spec.version.as_ref().is_none_or(|range| {
        version
            .parse::<rattler_conda_types::Version>()
            .is_ok_and(|version| range.matches(&version))
    }) && spec
        .build
        .as_ref()
        .zip(build)
        .is_none_or(|(pattern, build)| pattern.matches(build))
}
