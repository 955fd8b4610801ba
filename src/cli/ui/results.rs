//! Each command's result as text for people.

use super::{Show, table};
use crate::base::disk::text;
use crate::base::list::list;
use crate::base::report::bytes;
use crate::base::text::shell_word;
use crate::commands::cache::CacheUse;
use crate::commands::cut::Outcome;
use crate::commands::download::Downloaded;
use crate::commands::edit::Edited;
use crate::commands::init::Started;
use crate::commands::lock::Locked;
use crate::commands::plan::{Planned, Preview};
use crate::commands::verify::Verified;
use crate::model::lock::Resolved;
use crate::model::manifest::{Manifest, Status};
use crate::publish::prune::Pruned;

fn lines(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| line + "\n").collect()
}

fn heading(names: &[&str]) -> Vec<String> {
    names.iter().map(ToString::to_string).collect()
}

impl Show for Vec<String> {
    fn text(&self) -> String {
        lines(self.clone())
    }
}

pub fn package_rows(manifest: &Manifest) -> Vec<Vec<String>> {
    let rows = manifest.files.iter().map(|file| {
        let status = match file.test.status {
            Status::Untested => "not tested",
            Status::Partial => "partly tested",
            Status::Passed => "passed",
            Status::Failed => "failed",
        };
        let test = file
            .test
            .note
            .as_ref()
            .map_or(status.into(), |note| format!("{status}: {note}"));
        vec![
            file.file.clone(),
            bytes(file.size),
            list(&file.gpus),
            if file.slimmed > 0 {
                bytes(file.slimmed)
            } else {
                String::new()
            },
            test,
        ]
    });
    std::iter::once(heading(&["file", "size", "GPUs", "GPU code saved", "test"]))
        .chain(rows)
        .collect()
}

impl Show for Outcome {
    fn text(&self) -> String {
        if self.dry_run {
            return lines(
                self.steps.iter().map(|step| format!("would {step}")).chain(
                    self.steps
                        .is_empty()
                        .then(|| "the release is finished; there is nothing to do".into()),
                ),
            );
        }
        if self.manifest.files.is_empty() {
            return String::new();
        }
        let mut out = table(&package_rows(&self.manifest), true) + "\n";
        out += &lines(self.out.iter().map(|folder| {
            format!(
                "{} is in {}",
                self.manifest.release.version,
                folder.display()
            )
        }));
        out += &lines(self.url.iter().map(|url| {
            format!(
                "{} at {url}",
                if self.steps.is_empty() {
                    "It was already published"
                } else {
                    "Published"
                }
            )
        }));
        for install in &self.install {
            out += &format!(
                "\nInstall on {}:\n{}",
                list(&install.targets),
                lines(
                    install
                        .pip
                        .iter()
                        .chain(&install.conda)
                        .map(|command| format!("  {command}"))
                )
            );
        }
        out
    }
}

impl Show for Preview {
    fn text(&self) -> String {
        let row = |package: &Planned| {
            let formats = list(
                package
                    .formats
                    .iter()
                    .map(|format| format.extension().trim_start_matches('.')),
            );
            let made = package
                .build
                .map(String::from)
                .or(package.from.as_ref().map(|parent| format!("from {parent}")));
            let name = package
                .wheel
                .as_ref()
                .map_or(&package.name, |wheel| &wheel.name)
                .clone();
            vec![
                name,
                package.version.clone(),
                package.target.clone(),
                list(&package.python),
                made.unwrap_or_default(),
                if package.publish {
                    formats
                } else {
                    "not published".into()
                },
                list(&package.needs),
            ]
        };
        let rows: Vec<_> = std::iter::once(heading(&[
            "package", "version", "target", "Python", "build", "makes", "after",
        ]))
        .chain(self.packages.iter().map(row))
        .collect();
        let jobs = self.packages.iter().filter_map(|package| {
            package.jobs.as_ref().map(|jobs| {
                format!(
                    "{} gets {} of the jobs: {}",
                    package.name, jobs.count, jobs.why
                )
            })
        });
        let home = self
            .repository
            .as_ref()
            .map_or("The release is the output folder".into(), |repository| {
                format!("`cut` publishes to {repository} under {}", self.tag)
            });
        format!(
            "{}\n{}{home}.\n",
            table(&rows, true),
            lines(crate::base::list::distinct(jobs))
        )
    }
}

impl Show for Locked {
    fn text(&self) -> String {
        let entry = |(request, resolved): (&String, &Resolved)| match resolved {
            Resolved::Commit(commit) => format!("{request}: {commit}"),
            Resolved::Files(files) => {
                format!(
                    "{request}: {}",
                    crate::base::list::some_of(files.iter().map(|file| &file.file), 3)
                )
            }
        };
        lines(self.sources.iter().map(entry).chain([format!(
            "{} sources are locked in {}",
            self.sources.len(),
            self.file.display()
        )]))
    }
}

impl Show for Started {
    fn text(&self) -> String {
        let flag = if self
            .recipe
            .parent()
            .is_some_and(|folder| !folder.as_os_str().is_empty())
        {
            format!(" -r {}", shell_word(&text(&self.recipe)))
        } else {
            String::new()
        };
        format!(
            "Found {}. The recipe is {}:\n\n{}\nNext: l4trelease cut{flag}\n",
            self.found,
            self.recipe.display(),
            self.text
        )
    }
}

impl Show for Edited {
    fn text(&self) -> String {
        let changes =
            self.changes
                .iter()
                .map(|change| match change.old.as_deref().unwrap_or("unpinned") {
                    old if old == change.new => format!("{}: {old}, unchanged", change.name),
                    old => format!("{}: {old} -> {}", change.name, change.new),
                });
        lines(
            changes.chain(
                self.files
                    .iter()
                    .map(|file| format!("  {}", file.display())),
            ),
        )
    }
}

impl Show for Downloaded {
    fn text(&self) -> String {
        let rows: Vec<_> = self
            .files
            .iter()
            .map(|file| vec![file.file.clone(), bytes(file.size), file.target.clone()])
            .collect();
        let prefixes = self
            .cmake_prefix_path
            .iter()
            .map(|folder| text(folder))
            .collect::<Vec<_>>()
            .join(";");
        let cmake = (!prefixes.is_empty()).then(|| {
            format!(
                "For CMake: {}",
                shell_word(&format!("-DCMAKE_PREFIX_PATH={prefixes}"))
            )
        });
        table(&rows, false)
            + &lines(
                [format!("\nThey are in {}", self.out.display())]
                    .into_iter()
                    .chain(cmake)
                    .chain(
                        self.host_bin
                            .iter()
                            .map(|bin| format!("This machine's tools are in {}", bin.display())),
                    ),
            )
    }
}

impl Show for Verified {
    fn text(&self) -> String {
        format!(
            "{} is sound: {} files of {}, with their hashes, indexes and pins\n",
            self.source,
            self.files,
            list(&self.versions)
        )
    }
}

impl Show for Pruned {
    fn text(&self) -> String {
        let groups = [
            ("remove", &self.removed),
            ("keep", &self.kept),
            ("keep, since a kept package pins them", &self.pinned),
        ];
        lines(
            groups
                .into_iter()
                .filter(|group| !group.1.is_empty())
                .map(|(what, versions)| format!("{what}: {}", list(versions))),
        )
    }
}

impl Show for CacheUse {
    fn text(&self) -> String {
        let rows: Vec<_> = self
            .areas
            .iter()
            .map(|(name, size)| vec![name.clone(), bytes(*size)])
            .collect();
        table(&rows, false)
            + &lines(
                [format!(
                    "{} in {}",
                    bytes(self.bytes),
                    self.folder.display()
                )]
                .into_iter()
                .chain(self.freed.map(|freed| format!("{} freed", bytes(freed)))),
            )
    }
}
