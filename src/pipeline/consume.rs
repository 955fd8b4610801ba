//! `download`: packages for any target, with their dependencies.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Options;
use crate::context::Context;
use crate::digest::Sha256;
use crate::error::{Result, distinct};
use crate::github::{Web, labelled_tag};
use crate::platform::{Format, Platform, Target, name_in};
use crate::resolve::catalog::{Catalog, release_of};
use crate::resolve::solve::{self, Wish};
use crate::resolve::{Fetched, metadata, pip, tools};
use crate::version::Dotted;
use crate::{disk, download, repodata};

#[derive(Default)]
pub struct Request {
    pub specs: Vec<String>,
    pub from: Vec<String>,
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
    request.python.as_ref().or(target.python.first()).cloned().map_or_else(tools::host_python_version, Ok)
}

fn targets(options: &Options) -> Result<Vec<Target>> {
    Ok(Some(options.targets()?).filter(|named| !named.is_empty()).unwrap_or(vec![options.choices.host.clone()]))
}

pub(super) fn catalogs(cx: &Context, from: &[String], target: &Target) -> Result<Vec<Catalog>> {
    from.iter().map(|source| Catalog::open(cx, source, target)).collect()
}

pub fn download(options: &Options, request: &Request) -> Result<Downloaded> {
    let (cx, targets, out) = (options.context()?, targets(options)?, disk::absolute(&options.out));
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
        solve::fetch(&cx, &catalogs(&cx, &request.from, target)?, specs, format, &wish)
    };
    let mut result = Downloaded { out: out.clone(), files: Vec::new(), cmake_prefix_path: Vec::new(), host_bin: None };
    let mut groups = Vec::new();
    for target in &targets {
        groups.push((
            fetch(&request.specs, target, options.choices.formats.first().copied())?,
            target.clone(),
            out.clone(),
        ));
    }
    if let Some(first) = groups[0].0.first().filter(|_| !request.host_tools.is_empty()) {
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
            .map(|name| if name_in(name).len() == name.len() { format!("{name}=={version}") } else { name.clone() })
            .collect();
        let host = Target::of(Platform::HOST);
        groups.push((
            fetch(&specs, &host, Format::of_file(&first.name))?,
            host,
            if request.unpack { out.join("host") } else { out.clone() },
        ));
        result.host_bin = request.unpack.then(|| out.join("host/bin"));
    }
    for (files, target, folder) in groups {
        for file in &files {
            result.files.push(Saved {
                file: file.name.clone(),
                sha256: file.sha256,
                size: fs_err::metadata(&file.path)?.len(),
                target: target.name.clone(),
            });
        }
        match (options.dry_run, request.unpack) {
            (true, _) => {}
            (_, true) => {
                let roots =
                    files.iter().map(|file| download::unpack(&cx, file, &folder)).collect::<Result<Vec<_>>>()?.concat();
                result.cmake_prefix_path.extend(distinct(roots).into_iter().filter(|_| folder == out));
            }
            (_, false) => save(&files, &folder)?,
        }
    }
    Ok(result)
}

/// Conda installs only from a channel, so its packages get one beside them.
fn save(files: &[Fetched], folder: &Path) -> Result<()> {
    for file in files.iter().filter(|file| disk::absolute(&folder.join(&file.name)) != file.path) {
        let scratch = disk::Scratch::inside(folder)?;
        fs_err::copy(&file.path, scratch.join("file"))?;
        fs_err::rename(scratch.join("file"), folder.join(&file.name))?;
    }
    if files.iter().all(|file| file.name.ends_with(".whl")) {
        return Ok(());
    }
    let packages = disk::children(folder)
        .into_iter()
        .filter(|path| Format::of_file(&disk::file_name(path)).is_some_and(Format::is_conda));
    let records = packages
        .map(|path| Ok((repodata::record_of_file(metadata::of_conda(&path)?.index, &path)?, path)))
        .collect::<Result<Vec<_>>>()?;
    repodata::write_channel(&folder.join("channel"), records.into_iter().map(|(record, path)| (path, record)), &[])
}

/// For each target, the `pip download` line that fetches the same wheels.
pub fn pip_lines(options: &Options, request: &Request) -> Result<Vec<String>> {
    let cx = options.context()?;
    let line = |target: &Target| {
        let mut words: Vec<String> = vec!["pip".into(), "download".into(), "--dest".into(), disk::text(&options.out)];
        let mut indexes = Vec::new();
        for source in &request.from {
            match release_of(source) {
                Some((repository, tag)) => words.extend([
                    "-f".into(),
                    Web::from_env(repository.parse()?)?
                        .address("expanded_assets", &labelled_tag(target.label.as_deref(), tag))
                        .into(),
                ]),
                None => match Catalog::open(&cx, source, target)?.index_for(&name_in(&request.specs[0]), target) {
                    Some(index) => indexes.push(index.to_string()),
                    None => words.extend(["-f".into(), source.clone()]),
                },
            }
        }
        words.extend(
            (!request.from.is_empty())
                .then(|| indexes.pop().map_or("--no-index".into(), |index| format!("--index-url={index}"))),
        );
        words.extend(
            pip::index_flags(&indexes)
                .chain(request.no_deps.then(|| "--no-deps".into()))
                .chain(request.prereleases.then(|| "--pre".into())),
        );
        words.extend(pip::target_flags(target, &python_of(request, target)?).into_iter().chain(request.specs.clone()));
        Ok(crate::text::shell_line(words))
    };
    targets(options)?.iter().map(line).collect()
}
