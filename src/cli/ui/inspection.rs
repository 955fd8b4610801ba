//! The short report of `inspect`.

use super::{Show, table};
use crate::audit::gpu::{CodeSummary, Summary};
use crate::audit::needs::Supplier;
use crate::base::list::{list, some_of};
use crate::base::report::bytes;
use crate::commands::inspect::Inspection;

impl Show for Inspection {
    fn text(&self) -> String {
        let floor = &self.floor;
        let floors = [
            ("glibc", &floor.glibc),
            ("GLIBCXX", &floor.glibcxx),
            ("macOS", &floor.macos),
        ];
        let cause = floor.forced_by.iter().map(|cause| {
            format!(
                "{} needs {}{}",
                cause.file,
                cause.needs,
                cause
                    .symbol
                    .as_ref()
                    .map_or(String::new(), |symbol| format!(" for {symbol}"))
            )
        });
        let sizes = |sizes: &[(String, u64)]| {
            list(
                sizes
                    .iter()
                    .map(|(name, size)| format!("{} {name}", bytes(*size))),
            )
        };
        let mut rows =
            vec![
                (
                    "holds",
                    format!(
                        "{} files, {} of them binaries, {}",
                        self.files,
                        self.binaries.len(),
                        bytes(self.size)
                    ),
                ),
                ("built for", list(&self.platforms)),
                (
                    "oldest system",
                    list(floors.iter().filter_map(|(name, version)| {
                        Some(format!("{name} {}", version.as_ref()?))
                    })),
                ),
                ("earns the tag", format!("{}-{}", self.python, floor.tag)),
                ("because", list(cause)),
            ];
        let from = |takes: fn(&Supplier) -> bool| {
            let named = self
                .needs
                .iter()
                .filter(|needed| takes(&needed.supplier))
                .map(|needed| match &needed.supplier {
                    Supplier::Dependency { package, .. } => {
                        format!("{} ({package})", needed.library)
                    }
                    _ => needed.library.clone(),
                });
            some_of(crate::base::list::distinct(named), 12)
        };
        rows.extend([
            (
                "from the system",
                from(|supplier| *supplier == Supplier::System),
            ),
            (
                "from itself",
                from(|supplier| matches!(supplier, Supplier::Package { .. })),
            ),
            (
                "from dependencies",
                from(|supplier| matches!(supplier, Supplier::Dependency { .. })),
            ),
            (
                "declared external",
                from(|supplier| *supplier == Supplier::External),
            ),
            (
                "from nothing here",
                from(|supplier| *supplier == Supplier::Nothing),
            ),
            ("search paths", some_of(&self.search_paths, 6)),
            ("build paths", some_of(&self.build_paths, 4)),
        ]);
        rows.extend(self.gpu.iter().flat_map(gpu_rows));
        rows.push(("bytes", sizes(&self.bytes)));
        rows.push((
            "largest",
            if self.files > 1 {
                sizes(&self.largest[..self.largest.len().min(3)])
            } else {
                String::new()
            },
        ));
        let rows: Vec<_> = rows
            .into_iter()
            .filter(|row| !row.1.is_empty())
            .map(|(name, value)| vec![format!("  {name}"), value])
            .collect();
        let mut out = format!("{}\n{}", self.path, table(&rows, false));
        for verdict in &self.verdicts {
            out += &format!(
                "\n{}: {}\n",
                verdict.target,
                if verdict.runs {
                    "can run"
                } else {
                    "cannot run"
                }
            );
            let levels = verdict
                .findings
                .errors
                .iter()
                .map(|problem| ("error", problem))
                .chain(
                    verdict
                        .findings
                        .warnings
                        .iter()
                        .map(|problem| ("warning", problem)),
                );
            out.extend(levels.map(|(level, problem)| format!("{level}: {problem}\n")));
        }
        out
    }
}

fn gpu_rows(gpu: &Summary) -> Vec<(&'static str, String)> {
    let codes = |codes: &[CodeSummary]| {
        list(codes.iter().map(|code| {
            format!(
                "{} ({}{})",
                code.arch,
                bytes(code.bytes),
                code.isa
                    .as_ref()
                    .map_or(String::new(), |isa| format!(", ISA {isa}"))
            )
        }))
    };
    let drivers = [
        ("cubins", &gpu.driver_for_cubins),
        ("PTX", &gpu.driver_for_ptx),
    ];
    let or_none = |text: String| if text.is_empty() { "none".into() } else { text };
    vec![
        ("CUDA", list(gpu.cuda_major)),
        ("cubins", or_none(codes(&gpu.cubins))),
        ("PTX", or_none(codes(&gpu.ptx))),
        ("runs on", list(&gpu.gpus)),
        ("through PTX on", list(&gpu.gpus_through_ptx)),
        ("Jetsons", or_none(list(&gpu.jetsons))),
        (
            "oldest driver",
            list(
                drivers
                    .iter()
                    .filter_map(|(kind, driver)| Some(format!("{} for {kind}", driver.as_ref()?))),
            ),
        ),
    ]
}
