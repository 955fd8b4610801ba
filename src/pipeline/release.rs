//! `publish`, `prune`, `verify` and `site`: the commands that face a repository.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Options;
use super::cut::{Outcome, conda_client};
use crate::error::{Problem, Result, Within};
use crate::github::GitHub;
use crate::index::install::{self, Home};
use crate::manifest::Manifest;
use crate::owned::{self, Policy};
use crate::plan::Plan;
use crate::publish::checks::{self, Allowances};
use crate::publish::prune::Pruned;
use crate::publish::{Parcel, all_manifests, verify};
use crate::recipe::Recipe;
use crate::resolve::catalog::release_of;
use crate::secret::Redacted;
use crate::{disk, index, publish};

/// A repository that has passed the checks.
pub struct Server<'a> {
    github: GitHub<'a>,
    private: bool,
    allow: Allowances,
}

fn connect<'a>(options: &Options<'a>, manifest: &Manifest, allow: Allowances) -> Result<Server<'a>> {
    let Some(repository) = options.choices.repository.as_ref().or(manifest.release.repository.as_ref()) else {
        return Err(problem!("no repository is named")
            .help("pass --repo OWNER/REPO, or set `repository` under [release]")
            .usage());
    };
    Problem::all(checks::token(repository).err().into_iter().chain(checks::offline(manifest, allow).err()))?;
    let github = GitHub::new(repository.parse()?, options.report)?;
    let private = checks::server(&github, manifest, options.dry_run)?.private;
    if manifest.release.commit.is_none() {
        options.report.step("the recipe is in no git repository, so a new tag goes on the default branch");
    }
    Ok(Server { github, private, allow })
}

pub(super) fn before_build<'a>(options: &Options<'a>, recipe: &Recipe, plan: &Plan) -> Result<Server<'a>> {
    let packed = || plan.nodes.iter().filter(|node| node.packed);
    let names = packed().filter_map(|node| checks::name(&format!("{}-{}", node.name, node.wheel_version())).err());
    let toolkits = packed()
        .filter(|node| node.is_toolkit() && !recipe.release.accept_nvidia_license)
        .map(|node| checks::nvidia_license(&node.name));
    Problem::all(names.chain(toolkits))?;
    let manifest = Manifest::new(plan.release.clone(), Vec::new());
    let server = connect(
        options,
        &manifest,
        Allowances { partial: options.allow.partial || !options.choices.packages.is_empty(), ..options.allow },
    )?;
    check_site(options, &server.github, None)?;
    checks::room(&server.github, &manifest, |label| {
        packed().filter(|node| node.target.label.as_deref() == label).map(|node| node.formats.len()).sum()
    })?;
    Ok(server)
}

impl Server<'_> {
    pub(super) fn publish(
        &self,
        options: &Options,
        paths: BTreeMap<String, PathBuf>,
        manifest: Manifest,
        out: Option<&Path>,
    ) -> Result<Outcome> {
        checks::offline(&manifest, self.allow)?;
        check_site(options, &self.github, Some(&manifest))?;
        let home = Home::Release { web: &self.github.web, private: self.private };
        let parcel = Parcel {
            notes: install::notes(&install::commands(&manifest, home, "conda")?),
            manifest,
            paths,
            is_part: self.allow.partial,
        };
        let steps = publish::publish(&self.github, options.report, &parcel, options.dry_run)?;
        write_site(options, &self.github)?;
        let url = (!options.dry_run).then(|| self.github.web.address("tag", &parcel.manifest.release.tag).into());
        let install = install::commands(&parcel.manifest, home, &conda_client())?;
        Ok(Outcome {
            manifest: parcel.manifest,
            out: out.map(PathBuf::from),
            url,
            install,
            steps,
            dry_run: options.dry_run,
        })
    }
}

fn write_site(options: &Options, github: &GitHub) -> Result<()> {
    update_site(options, github, None, options.policy())
}

/// Fails before the server is changed if the site could not be written afterwards.
fn check_site(options: &Options, github: &GitHub, coming: Option<&Manifest>) -> Result<()> {
    update_site(options, github, coming, Policy { dry_run: true, ..options.policy() })
}

fn update_site(options: &Options, github: &GitHub, coming: Option<&Manifest>, policy: Policy) -> Result<()> {
    let Some(folder) = &options.site else { return Ok(()) };
    let private = github.access()?.private;

    if !policy.dry_run && index::recognise::is_output_folder(folder) {
        let problem = problem!("{} is an output folder, whose indexes now lead to the releases", folder.display());
        options
            .report
            .warn(&problem.help("give the site a folder of its own; `build` writes this one's indexes again"));
    }

    // The releases are read once the folder is ours, so that a slower run cannot put an older site back.
    let cx = options.context_without_cache()?;
    let mut site = index::folder::take(&cx, folder, policy)?;
    let manifests = all_manifests(github)?.into_iter().chain(coming.cloned()).collect();
    site.update(&index::site::parts(folder, &github.web, private, manifests)?)
}

pub fn publish(options: &Options, folders: &[PathBuf]) -> Result<Outcome> {
    // No build may replace a file between its check and its upload. The order keeps two runs from waiting for each other.
    let in_order: BTreeSet<PathBuf> = folders.iter().map(|folder| disk::absolute(folder)).collect();
    let _turns: Vec<_> = in_order.iter().map(|folder| owned::take_turn(options.report, folder)).collect();

    let (mut merged, mut paths) = (None::<Manifest>, BTreeMap::new());
    for folder in folders {
        let manifest = Manifest::load(folder)?;
        verify::files(folder, &manifest, options.threads)?;
        paths.extend(manifest.files.iter().map(|file| (file.file.clone(), folder.join(&file.file))));
        merged = Some(match merged {
            Some(merged) => {
                merged.merge(manifest).within(format!("{} and {}", folders[0].display(), folder.display()))?
            }
            None => manifest,
        });
    }
    let mut manifest = merged.ok_or_else(|| problem!("no folder is named").usage())?;
    manifest.release.repository = options.choices.repository.clone().or(manifest.release.repository);
    connect(options, &manifest, options.allow)?.publish(options, paths, manifest, None)
}

fn repository<'a>(options: &Options<'a>, recipe: Option<&Recipe>) -> Result<GitHub<'a>> {
    let named = options.choices.repository.as_ref().or(recipe.and_then(|recipe| recipe.release.repository.as_ref()));
    GitHub::new(
        named.ok_or_else(|| problem!("no repository is named").help("pass --repo OWNER/REPO").usage())?.parse()?,
        options.report,
    )
}

pub fn prune(options: &Options, keep: usize, tag: Option<String>) -> Result<Pruned> {
    let recipe = options.recipe_if_any()?;
    let (github, release) = (repository(options, recipe.as_ref())?, recipe.as_ref().map(|recipe| &recipe.release));
    checks::token(&github.web.repository.to_string())?;
    let rolling =
        release.filter(|release| release.rolling && !options.choices.nightly).and_then(|release| release.tag.clone());
    let tag = tag.or(rolling).or(release.and_then(|release| release.nightly_tag.clone())).unwrap_or("nightly".into());
    check_site(options, &github, None)?;
    let pruned = publish::prune::prune(&github, options.report, &tag, keep, options.dry_run)?;
    write_site(options, &github).map(|()| pruned)
}

pub fn site(options: &Options) -> Result<()> {
    write_site(options, &repository(options, options.recipe_if_any()?.as_ref())?)
}

#[derive(Serialize)]
pub struct Verified {
    pub source: String,
    pub versions: Vec<String>,
    pub files: usize,
}

pub fn verify(options: &Options, source: &Redacted) -> Result<Verified> {
    let source = source.public();
    // The address of a release's page says the same as OWNER/REPO@TAG.
    let page =
        regex!(r"^https?://.*/([\w.-]+/[\w.-]+)/releases/(?:tag|expanded_assets)/(.+)$").replace(source, "$1@$2");
    let manifests = match release_of(&page) {
        Some((repository, tag)) => {
            verify::release(&GitHub::new(repository.parse()?, options.report)?, options.report, tag)?
        }
        None => {
            let folder = disk::absolute(source.as_ref());
            let manifest = Manifest::load(&folder)?;
            verify::folder(&folder, &manifest, &index::folder::homes(&folder, &manifest), options.threads)?;
            vec![manifest]
        }
    };
    Ok(Verified {
        source: source.into(),
        versions: manifests.iter().map(|manifest| manifest.release.version.clone()).collect(),
        files: manifests.iter().map(|manifest| manifest.files.len()).sum(),
    })
}
