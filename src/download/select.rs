//! Picks and fetches the packages for each target, and the tools for this machine.

use super::request::Request;
use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::secret::Redacted;
use crate::model::format::Format;
use crate::model::name::name_in;
use crate::model::platform::Platform;
use crate::model::target::Target;
use crate::model::variant::Variant;
use crate::service::catalog::Catalog;
use crate::service::conda::System;
use crate::service::store::Fetched;
use crate::solve::{self, Settings};

/// The packages for one machine.
pub struct Group {
    pub files: Vec<Fetched>,
    pub target: Target,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Target,
    /// Tools that a cross build runs on this machine.
    HostTools,
}

impl Purpose {
    /// Where such packages are unpacked, from the output folder.
    pub fn prefix(self) -> &'static str {
        match self {
            Purpose::Target => "",
            Purpose::HostTools => "host",
        }
    }
}

pub fn open_catalogs(cx: &Context, from: &[Redacted], target: &Target) -> Result<Vec<Catalog>> {
    from.iter()
        .map(|source| Catalog::open(cx, source, target))
        .collect()
}

/// A group for each target, and then one for the host's tools if there are any.
pub fn select(
    cx: &Context,
    request: &Request,
    targets: &[Target],
    format: Option<Format>,
) -> Result<Vec<Group>> {
    let mut groups = Vec::new();
    for target in targets {
        groups.push(Group {
            files: fetch(cx, request, &request.specs, target, System::Target, format)?,
            target: target.clone(),
            purpose: Purpose::Target,
        });
    }

    if !request.host_tools.is_empty()
        && let Some(first) = groups.first()
    {
        let tools = select_host_tools(cx, request, first)?;
        groups.extend(tools);
    }
    Ok(groups)
}

fn fetch(
    cx: &Context,
    request: &Request,
    specs: &[String],
    target: &Target,
    system: System,
    format: Option<Format>,
) -> Result<Vec<Fetched>> {
    let settings = Settings {
        target,
        python: request.python_for(target)?,
        system,
        with_depends: !request.no_deps,
        prereleases: request.prereleases,
        registry: true,
    };
    let catalogs = open_catalogs(cx, &request.from, target)?;

    solve::fetch(cx, &catalogs, specs, format, &settings)
}

/// The tools, in the version and the format of the first package that was asked for.
fn select_host_tools(cx: &Context, request: &Request, first: &Group) -> Result<Option<Group>> {
    let file_for = |spec: &String| {
        let name = name_in(spec);
        first.files.iter().find(|file| name_in(&file.spec) == name)
    };
    let Some(leader) = request
        .specs
        .iter()
        .find_map(file_for)
        .or(first.files.first())
    else {
        return Ok(None);
    };

    let version = unlabelled_version(&leader.spec, first.target.label.as_ref());
    let specs: Vec<String> = request
        .host_tools
        .iter()
        .map(|tool| at_version(tool, version))
        .collect();

    let host = Target::of(Platform::HOST);
    let format = Format::of_file(&leader.name);
    Ok(Some(Group {
        files: fetch(cx, request, &specs, &host, System::ThisMachine, format)?,
        target: host,
        purpose: Purpose::HostTools,
    }))
}

/// The version in `NAME==VERSION` or `NAME==VERSION=BUILD`. The host's build of it has no label.
fn unlabelled_version<'a>(exact_spec: &'a str, label: Option<&Variant>) -> &'a str {
    let version = exact_spec.split('=').nth(2).unwrap_or_default();

    match label.and_then(|label| version.strip_suffix(label.as_str())) {
        Some(before_label) => before_label.trim_end_matches(['.', '+']),
        None => version,
    }
}

/// A tool that is named with a range of its own keeps it.
fn at_version(tool: &str, version: &str) -> String {
    let is_bare_name = name_in(tool).len() == tool.len();

    if is_bare_name {
        format!("{tool}=={version}")
    } else {
        tool.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hosts_version_is_the_targets_without_its_label() {
        let variant = Variant::new("jp6.cu126");
        let label = Some(&variant);

        assert_eq!(unlabelled_version("a==1.0+jp6.cu126", label), "1.0");
        assert_eq!(unlabelled_version("a==1.0+abc.jp6.cu126", label), "1.0+abc");
        assert_eq!(unlabelled_version("a==1.0=h1_0", label), "1.0");
    }

    #[test]
    fn only_a_bare_name_takes_that_version() {
        assert_eq!(at_version("a_tools", "1.0"), "a_tools==1.0");
        assert_eq!(at_version("a-tools>=2", "1.0"), "a-tools>=2");
    }
}
