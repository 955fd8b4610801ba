//! `publish`, `prune`, `verify` and `site`: the commands that face a repository.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::cut::{Outcome, conda_client};
use super::options::Options;
use crate::base::error::{Problem, Result};
use crate::base::owned::Policy;
use crate::model::manifest::Manifest;
use crate::pack::index;
use crate::pack::index::install::{self, Home};
use crate::plan::Plan;
use crate::publish::checks::{self, Allowances};
use crate::publish::{self, Parcel, all_manifests};
use crate::recipe::Recipe;
use crate::service::github::GitHub;

/// A repository that has passed the checks.
pub struct Server<'a> {
    github: GitHub<'a>,
    private: bool,
    allow: Allowances,
}

pub(super) fn connect<'a>(
    options: &Options<'a>,
    manifest: &Manifest,
    allow: Allowances,
) -> Result<Server<'a>> {
    let Some(repository) = options
        .choices
        .repository
        .as_ref()
        .or(manifest.release.repository.as_ref())
    else {
        return Err(problem!("no repository is named")
            .help("pass --repo OWNER/REPO, or set `repository` under [release]")
            .usage());
    };
    Problem::all(
        checks::token(repository)
            .err()
            .into_iter()
            .chain(checks::offline(manifest, allow).err()),
    )?;
    let github = GitHub::new(repository.parse()?, options.report)?;
    let private = checks::server(&github, manifest, options.dry_run)?.private;
    if manifest.release.commit.is_none() {
        options
            .report
            .step("the recipe is in no git repository, so a new tag goes on the default branch");
    }
    Ok(Server {
        github,
        private,
        allow,
    })
}

pub(super) fn before_build<'a>(
    options: &Options<'a>,
    recipe: &Recipe,
    plan: &Plan,
) -> Result<Server<'a>> {
    let packed = || plan.nodes.iter().filter(|node| node.packed);
    let names = packed()
        .filter_map(|node| checks::name(&format!("{}-{}", node.name, node.wheel_version())).err());
    let toolkits = packed()
        .filter(|node| node.is_toolkit() && !recipe.release.accept_nvidia_license)
        .map(|node| checks::nvidia_license(&node.name));
    Problem::all(names.chain(toolkits))?;
    let manifest = Manifest::new(plan.release.clone(), Vec::new());
    let server = connect(
        options,
        &manifest,
        Allowances {
            partial: options.allow.partial || !options.choices.packages.is_empty(),
            ..options.allow
        },
    )?;
    check_site(options, &server.github, None)?;
    checks::room(&server.github, &manifest, |label| {
        packed()
            .filter(|node| node.target.label.as_deref() == label)
            .map(|node| node.formats.len())
            .sum()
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
        let home = Home::Release {
            web: &self.github.web,
            private: self.private,
        };
        let parcel = Parcel {
            notes: install::notes(&install::commands(&manifest, home, "conda")?),
            manifest,
            paths,
            is_part: self.allow.partial,
        };
        let steps = publish::publish(&self.github, options.report, &parcel, options.dry_run)?;
        write_site(options, &self.github)?;
        let url = (!options.dry_run).then(|| {
            self.github
                .web
                .address("tag", &parcel.manifest.release.tag)
                .into()
        });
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

pub(super) fn write_site(options: &Options, github: &GitHub) -> Result<()> {
    update_site(options, github, None, options.policy())
}

/// Fails before the server is changed if the site could not be written afterwards.
pub(super) fn check_site(
    options: &Options,
    github: &GitHub,
    coming: Option<&Manifest>,
) -> Result<()> {
    update_site(
        options,
        github,
        coming,
        Policy {
            dry_run: true,
            ..options.policy()
        },
    )
}

fn update_site(
    options: &Options,
    github: &GitHub,
    coming: Option<&Manifest>,
    policy: Policy,
) -> Result<()> {
    let Some(folder) = &options.site else {
        return Ok(());
    };
    let private = github.access()?.private;

    if !policy.dry_run && crate::format::output_folder::is_output_folder(folder) {
        let problem = problem!(
            "{} is an output folder, whose indexes now lead to the releases",
            folder.display()
        );
        options
            .report
            .warn(&problem.help(
                "give the site a folder of its own; `build` writes this one's indexes again",
            ));
    }

    // The releases are read once the folder is ours, so that a slower run cannot put an older site back.
    let cx = options.context_without_cache()?;
    let mut site = index::folder::take(&cx, folder, policy)?;
    let manifests = all_manifests(github)?
        .into_iter()
        .chain(coming.cloned())
        .collect();
    site.update(&index::site::parts(
        folder,
        &github.web,
        private,
        manifests,
    )?)
}

pub(super) fn repository<'a>(options: &Options<'a>, recipe: Option<&Recipe>) -> Result<GitHub<'a>> {
    let named = options
        .choices
        .repository
        .as_ref()
        .or(recipe.and_then(|recipe| recipe.release.repository.as_ref()));
    GitHub::new(
        named
            .ok_or_else(|| {
                problem!("no repository is named")
                    .help("pass --repo OWNER/REPO")
                    .usage()
            })?
            .parse()?,
        options.report,
    )
}
