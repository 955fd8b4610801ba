//! Proves from headers alone that files fit a target. Nothing here runs or changes a binary.

pub mod checks;
pub mod gpu;
pub mod names;
pub mod needs;
pub mod paths;
pub mod tag;
mod unknown_versions;

use std::collections::BTreeMap;

use crate::base::error::Problem;
use crate::base::list::{list, some_of};
use crate::base::report::Findings;
use crate::base::tree::{Tree, path};
use crate::format::binary::{self, Binary, CRuntime, Kind};
use crate::model::platform::Os;
use crate::model::target::Target;
use crate::model::{libraries, manylinux};

/// What does not depend on a format's layout: names, architecture, the system's age, and GPU code.
pub fn fit(tree: &Tree, target: &Target) -> Findings {
    let mut findings = Findings {
        errors: binary::check(tree),
        warnings: Vec::new(),
    };
    findings.errors.extend(names::check(tree, target.os()));
    let mut foreign: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    let mut own = Vec::new();
    for (name, binary) in binary::all(tree) {
        // Only a fat file may hold other architectures besides.
        let fits = target.platform.is_some_and(|platform| {
            binary.platforms == [platform]
                || (platform.os == Os::Macos && binary.platforms.contains(&platform))
        });
        if fits {
            own.push((name, binary))
        } else {
            foreign
                .entry(list(&binary.platforms))
                .or_default()
                .push(name)
        }
    }
    for (platform, names) in foreign {
        let help = format!(
            "build for {}, or name the target {platform}; list files that are only data under `foreign`",
            target.name
        );
        findings.errors.push(
            cannot_run(&names, target)
                .detail(format!("built for {platform}"))
                .help(help),
        );
    }
    match target.os() {
        Some(Os::Linux) => findings.errors.extend(too_new(tree, &own, target)),
        Some(Os::Macos) => macos(&own, target, &mut findings),
        Some(Os::Windows) => findings.warnings.extend(mixed_runtimes(&own)),
        None => {}
    }
    unknown_versions::check(tree, &own, target, &mut findings);
    gpu::check(&own, target, &mut findings);
    findings
}

fn cannot_run(names: &[&str], target: &Target) -> Problem {
    problem!("{} cannot run on {}", some_of(names, 20), target.name)
}

fn too_new(tree: &Tree, binaries: &[(&str, &Binary)], target: &Target) -> Vec<Problem> {
    let cxxabi = target.glibcxx.as_ref().and_then(manylinux::cxxabi_beside);
    let floors = [
        ("GLIBC", "glibc", &target.glibc),
        ("GLIBCXX", "libstdc++", &target.glibcxx),
        ("CXXABI", "libstdc++", &cxxabi),
    ];
    let held: Vec<&str> = binary::libraries(tree)
        .map(|(name, _)| path::name(name))
        .collect();
    let mut problems = Vec::new();
    for &(name, binary) in binaries {
        let mut named = Vec::new();
        for (family, library, has) in floors
            .iter()
            .filter_map(|(family, library, has)| Some((*family, *library, has.as_ref()?)))
        {
            let of_system = binary
                .needs
                .iter()
                .filter(|need| !held.contains(&need.library.as_str()));
            let versions = of_system.filter_map(|need| {
                manylinux::split(&need.version)
                    .filter(|found| found.0 == family)
                    .map(|found| (found.1, need))
            });
            if let Some((_, need)) = versions
                .max_by(|a, b| a.0.cmp(&b.0))
                .filter(|newest| newest.0 > *has && !named.contains(&library))
            {
                named.push(library);
                let symbol = need
                    .symbol
                    .as_ref()
                    .map_or(String::new(), |symbol| format!(" for {symbol}"));
                let problem = cannot_run(&[name], target).detail(format!(
                    "it needs {}{symbol}, and the target's {library} has {family}_{has}",
                    need.version
                ));
                problems.push(problem.help(format!("build against an older {library}, with the target's `toolchain` or in a `container`; or name a newer target")));
            }
        }
    }
    problems
}

fn macos(binaries: &[(&str, &Binary)], target: &Target, findings: &mut Findings) {
    for &(name, binary) in binaries {
        let oldest = binary
            .platforms
            .iter()
            .zip(&binary.macos)
            .find(|part| Some(*part.0) == target.platform)
            .and_then(|part| part.1.as_ref());
        if let Some((oldest, floor)) = oldest
            .zip(target.macos.as_ref())
            .filter(|(oldest, floor)| oldest > floor)
        {
            let problem = cannot_run(&[name], target).detail(format!(
                "it needs macOS {oldest}, and the target has {floor}"
            ));
            findings
                .errors
                .push(problem.help(format!("build with MACOSX_DEPLOYMENT_TARGET={floor}")));
        }
        let is_absolute = |library: &&String| {
            library.starts_with('/') && !libraries::is_system(Os::Macos, library)
        };
        let own = binary
            .name
            .iter()
            .filter(is_absolute)
            .map(|library| (library, "-id".to_string()));
        for (library, flag) in own.chain(binary.needed.iter().filter(is_absolute).map(|library| {
            (
                library,
                format!("-change {}", crate::base::text::shell_word(library)),
            )
        })) {
            let fix = format!(
                "install_name_tool {flag} {}",
                crate::base::text::shell_line([&format!("@rpath/{}", path::name(library)), name])
            );
            findings.warnings.push(
                problem!(
                    "{name} has the absolute install name {library}, which users' machines lack"
                )
                .help(format!("run `{fix}`, and sign it again")),
            );
        }
    }
}

fn mixed_runtimes(binaries: &[(&str, &Binary)]) -> Option<Problem> {
    let with = |runtime| {
        binaries
            .iter()
            .filter(move |(_, binary)| {
                binary.c_runtime == Some(runtime) && binary.kind != Kind::Object
            })
            .map(|(name, _)| name)
    };
    let (fixed, shared) = (
        some_of(with(CRuntime::Static), 3),
        some_of(with(CRuntime::Dynamic), 3),
    );
    (!fixed.is_empty() && !shared.is_empty()).then(|| {
        problem!(
            "the package mixes static and dynamic C runtimes, which share no heap and no files"
        )
        .detail(format!("static: {fixed}\ndynamic: {shared}"))
        .help("build all with /MD, or all with `static-runtime = true`")
    })
}
