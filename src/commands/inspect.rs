//! `inspect`: what a binary, a folder or anyone's package holds and needs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rayon::prelude::*;
use serde::Serialize;

use super::options::Options;
use crate::audit::needs::{self, Needed, Supplier};
use crate::audit::tag::{self, Floor};
use crate::audit::{self, gpu};
use crate::base::archive::unpack;
use crate::base::cache::{Cache, Mode};
use crate::base::disk;
use crate::base::error::{Problem, Result};
use crate::base::list::{distinct, list};
use crate::base::owned::RECORD_NAME;
use crate::base::report::Findings;
use crate::base::tree::{Blob, Entry, File, Tree, path};
use crate::format::binary::loader::{Installed, LibraryProviders};
use crate::format::binary::{self, Binary, Kind};
use crate::format::extras::{EXTRAS_FILE, Extras, is_extras_file};
use crate::model::platform::Platform;
use crate::model::tag::{Abi, WheelName, platforms};
use crate::model::target::Target;

#[derive(Serialize)]
pub struct Inspection {
    pub path: String,
    pub files: usize,
    pub size: u64,
    pub platforms: Vec<Platform>,
    /// The Python and ABI parts of the tag that it earns.
    pub python: String,
    #[serde(flatten)]
    pub floor: Floor,
    pub needs: Vec<Needed>,
    pub search_paths: BTreeSet<String>,
    pub build_paths: BTreeSet<String>,
    pub gpu: Option<gpu::Summary>,
    /// By kind of content.
    pub bytes: Vec<(String, u64)>,
    pub largest: Vec<(String, u64)>,
    pub binaries: Vec<Described>,
    pub verdicts: Vec<Verdict>,
}

#[derive(Serialize)]
pub struct Described {
    pub path: String,
    pub kind: Kind,
    pub platforms: Vec<Platform>,
    pub name: Option<String>,
    pub needed: Vec<String>,
    pub search_paths: Vec<String>,
    pub build_paths: BTreeSet<String>,
    pub gpu: Option<gpu::Summary>,
}

#[derive(Serialize)]
pub struct Verdict {
    pub target: String,
    pub runs: bool,
    #[serde(flatten)]
    pub findings: Findings,
}

pub fn inspect(options: &Options, given: &Path) -> Result<Inspection> {
    let (targets, name) = (options.targets()?, disk::file_name(given));
    if !given.is_dir() && !given.is_file() {
        return Err(problem!("{} is no file or folder", given.display())
            .help("name a binary, a folder, a wheel, a conda package or a .deb")
            .usage());
    }
    let file = given.is_file().then(|| Blob::of_file(given)).transpose()?;
    let scratch = file
        .as_deref()
        .map(unpack::is_archive)
        .transpose()?
        .unwrap_or(false)
        .then(|| Cache::open(Mode::Off))
        .transpose()?;
    let tree = match (&file, &scratch) {
        (Some(archive), Some(scratch)) => scratch.unpacked(archive, &name)?,
        (Some(blob), None) => {
            Tree::from_iter([(name.clone(), Entry::File(File::new(blob.clone(), false)))])
        }
        (None, _) => Tree::scan(given, &|path, _, _| {
            path.ends_with(".git") || path.ends_with(RECORD_NAME)
        })?,
    };
    Problem::all(binary::check(&tree))?;
    let binaries: Vec<(&str, &Binary)> = binary::all(&tree).collect();
    if file.is_some() && scratch.is_none() && binaries.is_empty() {
        bail!("{} is no binary and no package", given.display();
            "name an ELF, Mach-O or PE file, a static library, a folder, a wheel, a conda package or a .deb");
    }
    let extras = tree
        .keys()
        .find(|name| is_extras_file(name) || **name == format!("info/{EXTRAS_FILE}"))
        .map(|name| tree.text(name))
        .transpose()?
        .flatten();
    let extras: Extras = extras
        .and_then(|text| serde_json::from_str(&text).ok())
        .unwrap_or_default();
    let package = Installed {
        name: name.clone(),
        tree: tree.clone(),
        root: None,
    };
    let mut needs = needs::resolve(&LibraryProviders::new([&package]), &[]).0;
    for needed in needs
        .iter_mut()
        .filter(|needed| needed.supplier == Supplier::Nothing)
    {
        extras
            .supplied
            .get(&needed.library)
            .into_iter()
            .for_each(|from| {
                needed.supplier =
                    from.clone()
                        .map_or(Supplier::External, |package| Supplier::Dependency {
                            package,
                            path: String::new(),
                        })
            });
    }
    let describe = |&(name, binary): &(&str, &Binary)| {
        let build_paths = tree
            .file(name)
            .map(|file| audit::paths::embedded(&file.blob, binary, &[]))
            .transpose()?
            .unwrap_or_default();
        let (platforms, needed, search_paths) = (
            binary.platforms.clone(),
            binary.needed.clone(),
            binary.search.clone(),
        );
        Ok(Described {
            path: name.into(),
            kind: binary.kind,
            platforms,
            name: binary.name.clone(),
            needed,
            search_paths,
            build_paths,
            gpu: gpu::summary(&[binary]),
        })
    };
    let described: Vec<Described> = binaries.par_iter().map(describe).collect::<Result<_>>()?;
    let platforms = distinct(
        binaries
            .iter()
            .flat_map(|(_, binary)| binary.platforms.clone()),
    );
    let commonest = platforms.iter().max_by_key(|platform| {
        binaries
            .iter()
            .filter(|(_, binary)| binary.platforms.contains(platform))
            .count()
    });
    let modules = binaries.iter().find_map(|(name, _)| {
        Abi::of_module(name)
            .map(|abi| abi.to_string())
            .or(name.ends_with(".abi3.so").then(|| "cp3-abi3".into()))
    });
    Ok(Inspection {
        path: disk::text(given),
        files: tree.len(),
        size: tree.size(),
        python: modules.unwrap_or(Abi::None.to_string()),
        floor: commonest.map_or(
            Floor {
                tag: "any".into(),
                ..Floor::default()
            },
            |&platform| tag::floor(&tree, platform, &needs),
        ),
        platforms,
        search_paths: described
            .iter()
            .flat_map(|binary| binary.search_paths.clone())
            .collect(),
        build_paths: described
            .iter()
            .flat_map(|binary| binary.build_paths.clone())
            .collect(),
        gpu: gpu::summary(
            &binaries
                .iter()
                .map(|binary| binary.1)
                .filter(|binary| !binary.gpu.is_empty())
                .collect::<Vec<_>>(),
        ),
        bytes: by_kind(&tree),
        largest: largest(
            tree.files()
                .map(|(name, file)| (name.into(), file.blob.size)),
            5,
        ),
        verdicts: targets
            .iter()
            .map(|target| verdict(options, &tree, target, &name, &extras, &needs))
            .collect(),
        binaries: described,
        needs,
    })
}

fn largest(sizes: impl Iterator<Item = (String, u64)>, most: usize) -> Vec<(String, u64)> {
    let mut sizes: Vec<_> = sizes.filter(|size| size.1 > 0).collect();
    sizes.sort_by_key(|size| std::cmp::Reverse(size.1));
    sizes.truncate(most);
    sizes
}

fn by_kind(tree: &Tree) -> Vec<(String, u64)> {
    let mut totals: BTreeMap<&str, u64> = BTreeMap::new();
    for (name, file) in tree.files() {
        let binary = binary::of(name, file);
        let gpu: u64 = binary
            .iter()
            .flat_map(|binary| &binary.gpu)
            .flat_map(|container| &container.entries)
            .map(|entry| entry.size)
            .sum();
        let kind = match binary.map(|binary| binary.kind) {
            Some(Kind::Library) => "shared libraries",
            Some(Kind::Program) => "programs",
            Some(_) => "static libraries and objects",
            None if path::ancestors(name).any(|folder| path::name(folder) == "include") => {
                "headers"
            }
            None => "other files",
        };
        *totals.entry("GPU code").or_default() += gpu;
        *totals.entry(kind).or_default() += file.blob.size.saturating_sub(gpu);
    }
    largest(
        totals.into_iter().map(|(kind, size)| (kind.into(), size)),
        usize::MAX,
    )
}

fn verdict(
    options: &Options,
    tree: &Tree,
    target: &Target,
    name: &str,
    extras: &Extras,
    needs: &[Needed],
) -> Verdict {
    let mut findings = audit::fit(tree, target);
    findings.warnings.extend(needs::warnings(needs));
    let tags = name.parse::<WheelName>().map_or(Vec::new(), |wheel| {
        distinct(
            wheel
                .tags
                .iter()
                .filter_map(|tag| tag.rsplit('-').next().map(String::from)),
        )
    });
    if findings.errors.is_empty()
        && !tags.is_empty()
        && !tags
            .iter()
            .any(|tag| tag == "any" || platforms(target).contains(tag))
    {
        findings.errors.push(
            problem!("pip on {} refuses the tag {}", target.name, list(tags))
                .help("repack it, and it gets the tag that its binaries earn"),
        );
    }
    if let Some(label) = extras
        .label
        .as_ref()
        .filter(|label| target.label.as_ref().is_some_and(|own| own != *label))
    {
        findings.warnings.push(problem!(
            "it is labelled {label}, and {} has the label {}",
            target.name,
            list(&target.label)
        ));
    }
    Verdict {
        target: target.name.clone(),
        runs: findings.errors.is_empty() && (!options.strict || findings.warnings.is_empty()),
        findings,
    }
}
