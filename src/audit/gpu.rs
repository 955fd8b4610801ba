//! Which GPUs and drivers a package's CUDA code runs on.

use std::collections::BTreeMap;

use serde::Serialize;

use super::cannot_run;
use crate::base::list::{distinct, list};
use crate::base::report::Findings;
use crate::format::binary::Binary;
use crate::format::binary::fatbin::{self, Container, Verdict};
use crate::model::gpu::{self, Code, CodeKind, Gpu};
use crate::model::libraries;
use crate::model::platform::Platform;
use crate::model::target::{self, Target};
use crate::model::version::Dotted;

fn codes<'a>(containers: impl IntoIterator<Item = &'a Container>) -> Vec<Code> {
    let mut codes = distinct(
        containers
            .into_iter()
            .flat_map(|container| &container.entries)
            .map(|entry| entry.code),
    );
    codes.sort();
    codes
}

fn ptx_needs(code: &Code) -> Option<(Dotted, Option<&'static str>)> {
    let CodeKind::Ptx(major, minor) = code.kind else {
        return None;
    };
    gpu::ptx_needs(major, minor)
}

/// The CUDA that a binary is linked to.
fn linked(binary: &Binary) -> Option<Dotted> {
    binary
        .needed
        .iter()
        .chain(&binary.name)
        .find_map(|library| libraries::cuda_of(library))
}

/// With the runtime linked statically, the PTX still tells which toolkit wrote the code.
fn toolkit(binary: &Binary) -> Option<Dotted> {
    linked(binary).or_else(|| {
        codes(&binary.gpu)
            .iter()
            .filter_map(ptx_needs)
            .map(|needs| needs.0)
            .max()
    })
}

pub fn check(binaries: &[(&str, &Binary)], target: &Target, findings: &mut Findings) {
    let driver = target.driver_cuda();
    for &(name, binary) in binaries {
        if let Some((cuda, driver)) = target.cuda.as_ref().zip(driver) {
            let is_other = |own: &Dotted| {
                own.major() != cuda.major()
                    || (own.major() < 11 && own.0.len() > 1 && own.minor() != cuda.minor())
            };
            let wrong = linked(binary)
                .filter(is_other)
                .or(toolkit(binary).filter(|own| own.major() > driver.major()));
            if let Some(own) = wrong {
                let problem = cannot_run(&[name], target).detail(format!(
                    "it is built with CUDA {own}, and the target has CUDA {cuda}"
                ));
                findings.errors.push(problem.help(format!(
                    "build it with CUDA {cuda}, or set the target's `cuda`"
                )));
            }
        }
        let mut by_verdict: BTreeMap<Verdict, Vec<Gpu>> = BTreeMap::new();
        target.gpus.iter().for_each(|&gpu| {
            by_verdict
                .entry(fatbin::verdict(&binary.gpu, gpu, driver))
                .or_default()
                .push(gpu)
        });
        for (verdict, gpus) in by_verdict {
            let worst = binary.gpu.iter().filter(|container| {
                container.has_kernels
                    && fatbin::verdict(std::slice::from_ref(container), gpus[0], driver) == verdict
            });
            let (ptx, cubins): (Vec<Code>, Vec<Code>) =
                codes(worst).into_iter().partition(Code::is_ptx);
            let named = list(gpus.iter().map(|gpu| gpu.described()));
            let numbers = gpus
                .iter()
                .map(|gpu| gpu.0.to_string())
                .collect::<Vec<_>>()
                .join(";");
            let rebuild = format!(
                "build with CMAKE_CUDA_ARCHITECTURES={}",
                crate::base::text::shell_word(&numbers)
            );
            let or = |codes: &[Code], none: &str| {
                if codes.is_empty() {
                    none.into()
                } else {
                    list(distinct(codes.iter().map(Code::to_string)))
                }
            };
            match verdict {
                Verdict::Cubin => {}
                Verdict::Ptx => findings.warnings.push(
                    problem!("{name} runs on {named} only through PTX, which the driver must first compile")
                        .help(rebuild),
                ),
                Verdict::No => {
                    let held = format!(
                        "it holds {}, and {}; the target needs {named}",
                        or(&cubins, "no cubin"),
                        or(&ptx, "no PTX")
                    );
                    findings.errors.push(
                        cannot_run(&[name], target)
                            .detail(held)
                            .help(format!("{rebuild}, or take {} out of `targets`", target.name)),
                    );
                }
                Verdict::PtxTooNew => {
                    let needs = ptx.iter().map(|code| ptx_needs(code).map(|needs| needs.0)).min().flatten();
                    let needs =
                        needs.map_or("a CUDA newer than any that we know".into(), |cuda| format!("CUDA {cuda}"));
                    let why = format!(
                        "it has no cubin for {named}, and its PTX is too new: it needs a driver for {needs}, and the target has CUDA {}",
                        list(driver)
                    );
                    findings.errors.push(cannot_run(&[name], target).detail(why).help(format!(
                        "{rebuild}, or with CUDA {}; if users' drivers are newer, set the target's `driver`",
                        list(driver)
                    )));
                }
            }
        }
    }
}

#[derive(Serialize)]
pub struct CodeSummary {
    pub arch: String,
    pub count: usize,
    pub bytes: u64,
    /// The version of PTX's instruction set.
    pub isa: Option<String>,
}

#[derive(Serialize)]
pub struct Summary {
    pub cubins: Vec<CodeSummary>,
    pub ptx: Vec<CodeSummary>,
    pub cuda_major: Option<u32>,
    pub gpus: Vec<Gpu>,
    pub gpus_through_ptx: Vec<Gpu>,
    pub jetsons: Vec<String>,
    /// The oldest Linux desktop driver, or "unknown".
    pub driver_for_cubins: Option<String>,
    pub driver_for_ptx: Option<String>,
}

pub fn summary(binaries: &[&Binary]) -> Option<Summary> {
    let mut totals: BTreeMap<Code, (usize, u64)> = BTreeMap::new();
    for entry in binaries
        .iter()
        .flat_map(|binary| &binary.gpu)
        .flat_map(|container| &container.entries)
    {
        let total = totals.entry(entry.code).or_default();
        *total = (total.0 + 1, total.1 + entry.size);
    }
    if totals.is_empty() {
        return None;
    }
    let described = |takes: fn(&Code) -> bool| -> Vec<CodeSummary> {
        let isa = |code: &Code| {
            if let CodeKind::Ptx(major, minor) = code.kind {
                Some(format!("{major}.{minor}"))
            } else {
                None
            }
        };
        totals
            .iter()
            .filter(|total| takes(total.0))
            .map(|(code, &(count, bytes))| CodeSummary {
                arch: code.to_string(),
                count,
                bytes,
                isa: isa(code),
            })
            .collect()
    };
    let verdict = |gpu, driver: Option<&Dotted>| {
        binaries
            .iter()
            .map(|binary| fatbin::verdict(&binary.gpu, gpu, driver))
            .min()
            .unwrap_or(Verdict::No)
    };
    let with = |wanted| {
        Gpu::all()
            .into_iter()
            .filter(|&gpu| verdict(gpu, None) == wanted)
            .collect()
    };
    let cuda = binaries.iter().filter_map(|binary| toolkit(binary)).max();
    let is_on = |platform: Option<Platform>| {
        binaries
            .iter()
            .all(|binary| platform.is_some_and(|platform| binary.platforms.contains(&platform)))
    };
    let mut jetsons = Vec::new();
    for target in target::jetpacks().filter(|target| is_on(target.platform)) {
        for &gpu in &target.gpus {
            let (mut findings, named): (_, Vec<_>) = (
                Findings::default(),
                binaries.iter().map(|&binary| ("", binary)).collect(),
            );
            check(
                &named,
                &Target {
                    gpus: vec![gpu],
                    ..target.clone()
                },
                &mut findings,
            );
            jetsons.extend(
                findings
                    .errors
                    .is_empty()
                    .then(|| format!("{} on {}", gpu.jetson_board().unwrap_or(""), target.name)),
            );
        }
    }
    let (cubins, newest_ptx) = (
        described(|code| code.kind == CodeKind::Cubin),
        totals.keys().filter(|code| code.is_ptx()).max(),
    );
    let or_unknown = |driver: Option<&str>| driver.unwrap_or("unknown").to_string();
    Some(Summary {
        driver_for_cubins: (!cubins.is_empty())
            .then(|| or_unknown(cuda.as_ref().and_then(gpu::cubin_driver))),
        driver_for_ptx: newest_ptx
            .map(|code| or_unknown(ptx_needs(code).and_then(|needs| needs.1))),
        cubins,
        ptx: described(Code::is_ptx),
        cuda_major: cuda.map(|cuda| cuda.major()),
        gpus: with(Verdict::Cubin),
        gpus_through_ptx: with(Verdict::Ptx),
        jetsons,
    })
}
