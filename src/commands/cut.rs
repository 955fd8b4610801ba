//! `build`, `cut` and `test`: from a recipe to a finished, tested output folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::options::Options;
use super::pack;
use super::prepare::Stager;
use crate::base::context::Context;
use crate::base::digest::Sha256;
use crate::base::disk;
use crate::base::error::{Problem, Result};
use crate::base::list::distinct;
use crate::base::owned::{Content, Policy};
use crate::base::report::Findings;
use crate::fetch::Resolver;
use crate::install_test::Suite;
use crate::model::lock::Lock;
use crate::model::manifest::{FILE_NAME, Manifest};
use crate::pack::index;
use crate::pack::index::install::{self, Home, Install};
use crate::pack::{Folders, Made};
use crate::plan::Plan;
use crate::publish::{self, FinishedRelease, Published, Publisher};
use crate::recipe::Recipe;
use crate::stage::source::local::Avoided;

#[derive(Clone, Copy, Default)]
pub struct Steps {
    pub test: bool,
    pub publish: bool,
    /// Only builds the siblings that other builds run on this machine, into the cache.
    pub host_tools: bool,
}

/// What a run made or published.
#[derive(Serialize)]
pub struct Outcome {
    #[serde(flatten)]
    pub manifest: Manifest,
    pub out: Option<PathBuf>,
    /// The release's page, once it is published.
    pub url: Option<String>,
    pub install: Vec<Install>,
    /// What was done on the server or, in a dry run, all that would be done.
    pub steps: Vec<String>,
    pub dry_run: bool,
}

impl Outcome {
    pub(super) fn new(manifest: Manifest, out: Option<&Path>) -> Result<Self> {
        let install = out
            .map(|out| {
                install::commands(&manifest, Home::Folder(out), install::local_conda_client())
            })
            .transpose()?
            .unwrap_or_default();
        Ok(Self {
            manifest,
            out: out.map(PathBuf::from),
            url: None,
            install,
            steps: Vec::new(),
            dry_run: false,
        })
    }
}

impl From<Published> for Outcome {
    fn from(published: Published) -> Self {
        Self {
            manifest: published.manifest,
            out: None,
            url: published.url,
            install: published.install,
            steps: published.steps,
            dry_run: published.dry_run,
        }
    }
}

pub fn cut(options: &Options, steps: Steps) -> Result<Outcome> {
    let (recipe, cx) = (Recipe::load(&options.recipe)?, options.context()?);
    let resolver = options.resolver(&cx, &recipe)?;
    let mut plan = options.plan(&recipe, &resolver)?;
    let settings = options.publish_settings()?;
    let publisher = if steps.publish {
        Publisher::for_plan(&settings, &recipe, &plan)?
    } else {
        None
    };
    let out = disk::absolute(&options.out);
    // Most of what the folder will hold is known only after the build, but a manifest of someone else's is seen now.
    let survey = Policy {
        dry_run: true,
        ..options.policy()
    };
    index::folder::take(&cx, &out, survey)?.update(&[index::folder::without_manifest()])?;

    if options.dry_run {
        return Ok(Outcome {
            steps: dry_steps(&plan, steps, publisher.is_some()),
            dry_run: true,
            ..Outcome::new(Manifest::new(plan.release, Vec::new()), None)?
        });
    }
    let own_files = [recipe.file.clone(), Lock::beside(&recipe.file)];
    let others = own_files
        .iter()
        .cloned()
        .chain([crate::base::cache::default_root(), cx.cache.root.clone()])
        .collect();
    let stager = Stager {
        resolver: &resolver,
        recipe: &recipe,
        avoid: Avoided {
            out: out.clone(),
            others,
        },
    };
    let (wanted, mut findings) = (wanted(&plan, steps.host_tools), Findings::default());
    let staged = stager.run(&mut plan, &wanted, &mut findings)?;
    if steps.host_tools {
        return Outcome::new(Manifest::new(plan.release, Vec::new()), None);
    }
    let ready = pack::audit(&resolver, &recipe, &plan, &staged, &mut findings)?;
    judge(options, findings)?;

    resolver.note_inputs(&own_files);
    let mut folder = index::folder::take(
        &cx,
        &out,
        Policy {
            inputs: resolver.inputs(),
            ..options.policy()
        },
    )?;
    let out = folder.root().to_path_buf();
    let partial = folder.scratch()?;
    let made = pack::write(
        &cx,
        &recipe,
        &plan,
        &staged,
        ready,
        &Folders {
            finished: &out,
            partial: &partial,
        },
    )?;
    let (mut manifest, paths) = describe(&plan, made)?;
    index::folder::move_in(&cx, &mut folder, &manifest, &paths)?;
    drop(partial);

    let tested = if steps.test {
        test_all(
            &cx,
            &out,
            &mut manifest,
            Some((&recipe, &resolver)),
            &recipe.folder,
        )
    } else {
        Ok(())
    };
    index::folder::note_hashes(&cx, &out, &manifest)?;
    index::folder::write_manifest(&mut folder, &manifest)?;
    tested?;
    match publisher {
        Some(publisher) => {
            let published = publisher.publish(FinishedRelease::in_folder(&out, manifest))?;
            Ok(Outcome {
                out: Some(out),
                ..published.into()
            })
        }
        None => Outcome::new(manifest, Some(&out)),
    }
}

fn wanted(plan: &Plan, only_host_tools: bool) -> Vec<usize> {
    let tools = plan
        .nodes
        .iter()
        .flat_map(|node| &node.build_siblings)
        .filter(|input| input.host)
        .map(|input| input.what);
    let mut wanted = if only_host_tools {
        distinct(tools)
    } else {
        (0..plan.nodes.len()).collect()
    };
    let mut next = 0;
    while let Some(node) = wanted.get(next).map(|&index| &plan.nodes[index]) {
        wanted = distinct(
            wanted
                .into_iter()
                .chain(node.siblings.clone())
                .chain(node.from)
                .chain(node.build_siblings.iter().map(|input| input.what)),
        );
        next += 1;
    }
    wanted
}

fn dry_steps(plan: &Plan, steps: Steps, publishes: bool) -> Vec<String> {
    let mut all = Vec::new();
    for node in &plan.nodes {
        all.push(format!(
            "{} {node}",
            if node.keys.build.is_some() {
                "build"
            } else {
                "stage"
            }
        ));
        all.extend(node.packed.then(|| {
            format!(
                "audit, pack{} {node}",
                if steps.test { " and test" } else { "" }
            )
        }));
    }
    all.push("write the indexes and the manifest".into());
    all.extend(publishes.then(|| {
        format!(
            "upload, check and publish {} on {}",
            plan.release.tag,
            plan.release.repository.as_deref().unwrap_or("")
        )
    }));
    all
}

fn judge(options: &Options, Findings { errors, warnings }: Findings) -> Result<()> {
    let (warnings, strict) = distinct(warnings)
        .into_iter()
        .partition::<Vec<_>, _>(|_| !options.strict);
    warnings
        .iter()
        .for_each(|warning| options.report.warn(warning));
    Problem::all(
        errors.into_iter().chain(
            strict
                .into_iter()
                .map(|warning| warning.detail("this is an error because of --strict")),
        ),
    )
}

/// The manifest of the packages, and where each of them is for now.
fn describe(plan: &Plan, made: Vec<Made>) -> Result<(Manifest, BTreeMap<String, PathBuf>)> {
    let mut manifest = Manifest::new(plan.release.clone(), Vec::new());
    let mut paths = BTreeMap::new();
    for Made { artifact, path } in made {
        paths.insert(artifact.file.clone(), path);
        manifest = manifest.merge(Manifest::new(plan.release.clone(), vec![artifact]))?;
    }
    Ok((manifest, paths))
}

fn test_all(
    cx: &Context,
    folder: &Path,
    manifest: &mut Manifest,
    recipe: Option<(&Recipe, &Resolver)>,
    recipe_folder: &Path,
) -> Result<()> {
    let toolchain = |name: &String| {
        recipe.and_then(|(recipe, _)| {
            Some((
                name.clone(),
                recipe.builder(&recipe.target(name).ok()?).toolchain,
            ))
        })
    };
    let (indexes, channels) = recipe.map_or(
        (&manifest.release.indexes, &manifest.release.channels),
        |(_, resolver)| (&resolver.indexes, &resolver.channels),
    );
    let toolchains = manifest
        .release
        .machines
        .keys()
        .filter_map(toolchain)
        .collect();
    let results = Suite {
        cx,
        folder,
        manifest,
        recipe_folder: recipe_folder.into(),
        toolchains,
        indexes: indexes.clone(),
        channels: channels.clone(),
    }
    .run()?;
    let mut failures = Vec::new();
    for (file, (test, failure)) in manifest.files.iter_mut().zip(results) {
        if test.supersedes(&file.test) {
            file.test = test;
        }
        failures.extend(failure);
    }
    Problem::all(failures)
}

/// Runs a finished folder's tests on this machine, and records the results in its manifest.
pub fn test(options: &Options, folder: &Path) -> Result<Outcome> {
    let (cx, folder, recipe) = (
        options.context()?,
        disk::absolute(folder),
        options.recipe_if_any()?,
    );
    let _turn = crate::base::owned::take_turn(options.report, &folder);
    let mut manifest = Manifest::load(&folder)?;
    publish::verify::files(&folder, &manifest, cx.threads)?;
    if options.dry_run {
        let tests = manifest
            .files
            .iter()
            .map(|file| format!("test {}", file.file));
        let steps = tests
            .chain(["write the results to the manifest".into()])
            .collect();
        return Ok(Outcome {
            steps,
            dry_run: true,
            ..Outcome::new(manifest, Some(&folder))?
        });
    }

    // It has been read as a manifest of ours, however it was saved.
    let mut owned = index::folder::take(&cx, &folder, options.policy())?;
    owned.adopt(
        FILE_NAME,
        FILE_NAME,
        Content::File(Sha256::of_file(&folder.join(FILE_NAME))?),
    );

    let resolver = recipe
        .as_ref()
        .map(|recipe| options.resolver(&cx, recipe))
        .transpose()?;
    let recipe_folder = recipe
        .as_ref()
        .map_or(disk::absolute(".".as_ref()), |recipe| recipe.folder.clone());
    let tested = test_all(
        &cx,
        &folder,
        &mut manifest,
        recipe.as_ref().zip(resolver.as_ref()),
        &recipe_folder,
    );
    index::folder::write_manifest(&mut owned, &manifest)?;
    tested.and_then(|()| Outcome::new(manifest, Some(&folder)))
}
