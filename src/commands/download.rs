//! `download`: packages for any target, with their dependencies.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::options::Options;
use crate::base::context::Context;
use crate::base::digest::Sha256;
use crate::base::disk;
use crate::base::error::Result;
use crate::base::list::distinct;
use crate::base::owned::{Entries, OwnedFolder, Part, Policy, Wanted};
use crate::base::secret::Redacted;
use crate::download;
use crate::format::conda::repodata;
use crate::format::metadata;
use crate::model::format::Format;
use crate::model::name::name_in;
use crate::model::platform::Platform;
use crate::model::target::Target;
use crate::model::version::Dotted;
use crate::pack::index::{self, channel};
use crate::service::catalog::{Catalog, release_of};
use crate::service::github::{Web, labelled_tag};
use crate::service::store::Fetched;
use crate::service::{pip, tools};
use crate::solve::{self, Wish};

#[derive(Default)]
pub struct Request {
    pub specs: Vec<String>,
    pub from: Vec<Redacted>,
    pub python: Option<Dotted>,
    pub no_deps: bool,
    pub prereleases: bool,
    pub unpack: bool,
    /// Packages for this machine, at the version of the first of `specs`.
    pub host_tools: Vec<String>,
}

#[derive(Serialize)]
pub struct Downloaded {
    pub out: PathBuf,
    pub files: Vec<Saved>,
    pub cmake_prefix_path: Vec<PathBuf>,
    /// Where the host's tools are.
    pub host_bin: Option<PathBuf>,
}

#[derive(Serialize)]
pub struct Saved {
    pub file: String,
    pub sha256: Sha256,
    pub size: u64,
    pub target: String,
}

fn python_of(request: &Request, target: &Target) -> Result<Dotted> {
    request
        .python
        .as_ref()
        .or(target.python.first())
        .cloned()
        .map_or_else(tools::host_python_version, Ok)
}

fn targets(options: &Options) -> Result<Vec<Target>> {
    Ok(Some(options.targets()?)
        .filter(|named| !named.is_empty())
        .unwrap_or(vec![options.choices.host.clone()]))
}

pub(super) fn catalogs(cx: &Context, from: &[Redacted], target: &Target) -> Result<Vec<Catalog>> {
    from.iter()
        .map(|source| Catalog::open(cx, source, target))
        .collect()
}

/// The folder of an unpacked prefix that holds this machine's tools.
const HOST_FOLDER: &str = "host";

/// The packages for one machine.
struct Group {
    files: Vec<Fetched>,
    target: Target,
    /// Where they are unpacked, from the output folder.
    prefix: &'static str,
}

pub fn download(options: &Options, request: &Request) -> Result<Downloaded> {
    let (cx, targets, out) = (
        options.context()?,
        targets(options)?,
        disk::absolute(&options.out),
    );
    if request.unpack && targets.len() > 1 {
        return Err(problem!("one prefix cannot hold several targets")
            .help("run once for each, with its own --out")
            .usage());
    }
    let fetch = |specs: &[String], target: &Target, format: Option<Format>| {
        let wish = Wish {
            target,
            python: python_of(request, target)?,
            with_depends: !request.no_deps,
            prereleases: request.prereleases,
            registry: true,
        };
        solve::fetch(
            &cx,
            &catalogs(&cx, &request.from, target)?,
            specs,
            format,
            &wish,
        )
    };
    let mut result = Downloaded {
        out: out.clone(),
        files: Vec::new(),
        cmake_prefix_path: Vec::new(),
        host_bin: None,
    };
    let mut groups = Vec::new();
    for target in &targets {
        let files = fetch(
            &request.specs,
            target,
            options.choices.formats.first().copied(),
        )?;
        groups.push(Group {
            files,
            target: target.clone(),
            prefix: "",
        });
    }
    if !request.host_tools.is_empty()
        && let Some(first) = groups[0].files.first()
    {
        // The host's build of that version has no label.
        let version = first.spec.split('=').nth(2).unwrap_or("");
        let version = targets[0]
            .label
            .as_ref()
            .and_then(|label| version.strip_suffix(label.as_str()))
            .map_or(version, |rest| rest.trim_end_matches(['.', '+']));
        let specs: Vec<String> = request
            .host_tools
            .iter()
            .map(|name| {
                if name_in(name).len() == name.len() {
                    format!("{name}=={version}")
                } else {
                    name.clone()
                }
            })
            .collect();
        let host = Target::of(Platform::HOST);
        let files = fetch(&specs, &host, Format::of_file(&first.name))?;
        groups.push(Group {
            files,
            target: host,
            prefix: HOST_FOLDER,
        });
        result.host_bin = request.unpack.then(|| out.join(HOST_FOLDER).join("bin"));
    }
    for Group { files, target, .. } in &groups {
        for file in files {
            result.files.push(Saved {
                file: file.name.clone(),
                sha256: file.sha256,
                size: fs_err::metadata(&file.path)?.len(),
                target: target.name.clone(),
            });
        }
    }

    let files = || groups.iter().flat_map(|group| &group.files);
    let inputs = files().map(|file| disk::absolute(&file.path)).collect();
    let mut folder = index::folder::take(
        &cx,
        &out,
        Policy {
            inputs,
            ..options.policy()
        },
    )?;
    if request.unpack {
        result.cmake_prefix_path = unpack(&cx, &groups, &mut folder)?;
    } else {
        let parts = saved(&files().collect::<Vec<_>>(), folder.root())?;
        folder.update(&parts)?;
    }
    Ok(result)
}

/// Returns the folders to put on `CMAKE_PREFIX_PATH`.
fn unpack(cx: &Context, groups: &[Group], folder: &mut OwnedFolder) -> Result<Vec<PathBuf>> {
    let scratch = folder.scratch()?;
    let mut parts = Vec::new();
    let mut target_roots = Vec::new();

    for Group { files, prefix, .. } in groups {
        download::adopt_unpacked(folder, prefix);
        for file in files {
            let aside = scratch.join(parts.len().to_string());
            fs_err::create_dir(&aside)?;
            let download::Unpacked { part, roots } =
                download::unpack(cx, file, &aside, folder.root(), prefix)?;
            parts.push(part);
            if *prefix != HOST_FOLDER {
                target_roots.extend(roots);
            }
        }
    }
    folder.update(&parts)?;
    Ok(distinct(target_roots))
}

/// The files as they are. Conda installs only from a channel, so its packages get one beside them.
fn saved(files: &[&Fetched], folder: &Path) -> Result<Vec<Part>> {
    let copies: Entries = files
        .iter()
        .map(|file| {
            (
                file.name.clone(),
                Wanted::Copy(file.path.clone(), file.sha256),
            )
        })
        .collect();
    let is_conda = |name: &str| Format::of_file(name).is_some_and(Format::is_conda);
    let mut parts = vec![Part::adding("downloads", copies)];
    if !files.iter().any(|file| is_conda(&file.name)) {
        return Ok(parts);
    }

    let earlier = disk::children(folder)
        .into_iter()
        .map(|path| (disk::file_name(&path), path));
    let all: BTreeMap<String, PathBuf> = earlier
        .chain(
            files
                .iter()
                .map(|file| (file.name.clone(), file.path.clone())),
        )
        .collect();
    let packages = all
        .into_iter()
        .filter(|(name, path)| is_conda(name) && path.is_file())
        .map(|(name, path)| {
            let record = repodata::record_of_file(metadata::of_conda(&path)?.index, &path)?;
            Ok(channel::Package { name, path, record })
        });
    parts.push(channel::part(
        "channel",
        packages.collect::<Result<Vec<_>>>()?,
        &[],
    )?);
    Ok(parts)
}

/// For each target, the `pip download` line that fetches the same wheels.
pub fn pip_lines(options: &Options, request: &Request) -> Result<Vec<String>> {
    let cx = options.context()?;
    let line = |target: &Target| {
        let mut words: Vec<String> = vec![
            "pip".into(),
            "download".into(),
            "--dest".into(),
            disk::text(&options.out),
        ];
        let mut indexes = Vec::new();
        for source in &request.from {
            match release_of(source.public()) {
                Some((repository, tag)) => words.extend([
                    "-f".into(),
                    Web::from_env(repository.parse()?)?
                        .address(
                            "expanded_assets",
                            &labelled_tag(target.label.as_deref(), tag),
                        )
                        .into(),
                ]),
                None => match Catalog::open(&cx, source, target)?
                    .index_for(&name_in(&request.specs[0]), target)?
                {
                    Some(index) => indexes.push(Redacted::address(&index.to_string())),
                    None => words.extend(["-f".into(), source.to_string()]),
                },
            }
        }
        words.extend((!request.from.is_empty()).then(|| {
            indexes
                .pop()
                .map_or("--no-index".into(), |index| format!("--index-url={index}"))
        }));
        words.extend(
            pip::shown_index_flags(&indexes)
                .chain(request.no_deps.then(|| "--no-deps".into()))
                .chain(request.prereleases.then(|| "--pre".into())),
        );
        words.extend(
            pip::target_flags(target, &python_of(request, target)?)
                .into_iter()
                .chain(request.specs.clone()),
        );
        Ok(crate::base::text::shell_line(words))
    };
    targets(options)?.iter().map(line).collect()
}
