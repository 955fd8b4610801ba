//! The pip and conda commands that install a release.

use std::path::Path;

use serde::Serialize;

use crate::base::error::Result;
use crate::base::list::distinct;
use crate::base::net;
use crate::base::text::shell_line;
use crate::model::manifest::{Artifact, Manifest, third_party};
use crate::model::name::name_in;
use crate::service::github::{Web, channel_tag, labelled_tag};

#[derive(Clone, Copy)]
pub enum Home<'a> {
    Folder(&'a Path),
    Release { web: &'a Web, private: bool },
}

#[derive(Serialize)]
pub struct Install {
    pub targets: Vec<String>,
    pub pip: Option<String>,
    pub conda: Option<String>,
}

struct Offer<'a> {
    manifest: &'a Manifest,
    home: Home<'a>,
    target: &'a str,
    label: Option<&'a str>,
    files: Vec<&'a Artifact>,
}

/// One entry for each set of targets that share their commands. `conda` is the client to name.
pub fn commands(manifest: &Manifest, home: Home, conda: &str) -> Result<Vec<Install>> {
    let (mut all, machines): (Vec<Install>, _) = (Vec::new(), &manifest.release.machines);
    for (target, machine) in machines
        .iter()
        .filter(|(_, machine)| machine.base != "any" || machines.len() == 1)
    {
        let offer = |is_conda| {
            let files = manifest
                .files
                .iter()
                .filter(|file| {
                    file.format.is_conda() == is_conda
                        && (file.shared || file.targets.contains(target))
                })
                .collect();
            Some(Offer {
                manifest,
                home,
                target,
                label: machine.label.as_deref(),
                files,
            })
            .filter(|offer| !offer.files.is_empty())
        };
        let (pip, conda) = (
            offer(false).map(|offer| offer.pip()).transpose()?,
            offer(true).map(|offer| offer.conda(conda)).transpose()?,
        );
        match all
            .iter_mut()
            .find(|known| known.pip == pip && known.conda == conda)
        {
            Some(known) => known.targets.push(target.clone()),
            None => all.extend((pip.is_some() || conda.is_some()).then(|| Install {
                targets: vec![target.clone()],
                pip,
                conda,
            })),
        }
    }
    Ok(all)
}

fn words(fixed: &str, more: impl IntoIterator<Item = String>) -> String {
    format!("{fixed} {}", shell_line(more))
}

impl Offer<'_> {
    fn pins(&self, only_top: bool) -> Vec<String> {
        let is_needed = |file: &Artifact| {
            self.files.iter().any(|other| {
                other.siblings.contains(&file.name) && !file.siblings.contains(&other.name)
            })
        };
        distinct(
            self.files
                .iter()
                .filter(|file| !(only_top && is_needed(file)))
                .map(|file| format!("{}=={}", file.name, file.version)),
        )
    }

    fn in_folder(&self, folder: &Path, index: &str) -> Result<String> {
        Ok(net::file_url(
            &if self.label.is_some() {
                folder.join(self.target)
            } else {
                folder.into()
            }
            .join(index),
        )?
        .to_string())
    }

    fn tag(&self) -> String {
        labelled_tag(self.label, &self.manifest.release.tag)
    }

    /// A private repository's files need a token, which neither pip nor conda sends.
    fn download(&self, web: &Web, format: &str) -> String {
        let from = format!("{}@{}", web.repository, self.manifest.release.tag);
        words(
            "l4trelease download",
            self.pins(false).into_iter().chain(
                [
                    "--no-deps",
                    "--format",
                    format,
                    "--from",
                    &from,
                    "--target",
                    self.target,
                    "--out",
                    "packages",
                ]
                .map(String::from),
            ),
        )
    }

    fn pip(&self) -> Result<String> {
        // With an index in reach, pip may prefer a namesake there. So ours come first, and the rest in a second step.
        let has_others = !third_party(&self.files).is_empty();
        let install = if has_others {
            "pip install --no-deps"
        } else {
            "pip install"
        };
        let from = |flags: &[&str]| {
            words(
                install,
                flags
                    .iter()
                    .map(ToString::to_string)
                    .chain(self.pins(!has_others)),
            )
        };
        let first = match self.home {
            Home::Folder(folder) => from(&["--index-url", &self.in_folder(folder, "simple")?]),
            Home::Release { web, private: true } => {
                format!(
                    "{} && {}",
                    self.download(web, "wheel"),
                    from(&["--no-index", "-f", "packages"])
                )
            }
            Home::Release { web, .. } if web.is_gitea() => {
                let named = self.files.iter().map(|file| {
                    let marker = file
                        .python
                        .as_ref()
                        .filter(|_| !file.platform.contains("-abi3-"))
                        .map_or(String::new(), |python| {
                            format!(" ; python_version == \"{python}\"")
                        });
                    format!(
                        "{} @ {}{marker}",
                        file.name,
                        web.download(&self.tag(), &file.file)
                    )
                });
                words(install, named)
            }
            Home::Release { web, .. } => from(&[
                "--no-index",
                "-f",
                web.address("expanded_assets", &self.tag()).as_str(),
            ]),
        };
        let indexes = crate::service::pip::shown_index_flags(&self.manifest.release.indexes);
        Ok(if has_others {
            format!(
                "{first} && {}",
                words("pip install", indexes.chain(self.pins(true)))
            )
        } else {
            first
        })
    }

    fn conda(&self, client: &str) -> Result<String> {
        let others = third_party(&self.files);
        let channels = self
            .manifest
            .release
            .channels
            .iter()
            .filter(|_| !others.is_empty());
        let install = format!("{client} install --yes");
        let from = |own: Option<String>, specs: Vec<String>| {
            words(
                &format!("{install} --override-channels"),
                own.into_iter()
                    .chain(channels.clone().map(ToString::to_string))
                    .flat_map(|channel| ["-c".into(), channel])
                    .chain(specs),
            )
        };
        Ok(match self.home {
            Home::Folder(folder) => from(Some(self.in_folder(folder, "channel")?), self.pins(true)),
            Home::Release { web, private: true } => format!(
                "{} && {}",
                self.download(web, "conda"),
                from(Some("./packages/channel".into()), self.pins(true))
            ),
            Home::Release { web, .. } if self.manifest.release.channel && !web.is_gitea() => from(
                Some(
                    web.address("download", &channel_tag(self.label, ""))
                        .as_str()
                        .trim_end_matches('/')
                        .into(),
                ),
                self.pins(true),
            ),
            // Gitea cannot serve a channel, since it takes no `/` in a tag's address. Files are named one by one,
            // with a plain `+`, since micromamba crashes on `%2B`.
            Home::Release { web, .. } => {
                let python = self
                    .files
                    .iter()
                    .filter_map(|file| file.python.as_ref())
                    .max_by_key(|python| (python.len(), *python));
                let mut chosen: Vec<&Artifact> =
                    self.files
                        .iter()
                        .copied()
                        .filter(|file| {
                            !self.files.iter().any(|other| {
                                other.name == file.name && other.python.as_ref() == python
                            }) || file.python.as_ref() == python
                        })
                        .collect();
                chosen.dedup_by_key(|file| name_in(&file.name));
                let own = words(
                    &install,
                    chosen.iter().map(|file| {
                        web.download(&self.tag(), &file.file)
                            .as_str()
                            .replace("%2B", "+")
                    }),
                );
                if others.is_empty() {
                    own
                } else {
                    format!(
                        "{} && {own}",
                        from(None, third_party(&chosen).into_iter().cloned().collect())
                    )
                }
            }
        })
    }
}

/// The release notes, in Markdown. No text of the recipe's is in them but names and versions.
pub fn notes(installs: &[Install]) -> String {
    let section = |install: &Install| {
        let commands: Vec<&str> = install
            .pip
            .iter()
            .chain(&install.conda)
            .map(String::as_str)
            .collect();
        format!(
            "Install on `{}`:\n\n```sh\n{}\n```\n",
            install.targets.join("`, `"),
            commands.join("\n")
        )
    };
    installs.iter().map(section).collect::<Vec<_>>().join("\n")
}
