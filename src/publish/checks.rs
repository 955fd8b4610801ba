//! What would stop a publish, found before the slow part.

use crate::base::error::{Problem, Result};
use crate::base::list::list;
use crate::base::report::bytes;
use crate::model::manifest::{Manifest, Status};
use crate::service::github::{self, ASSET_LIMIT, Access, GitHub, labelled_tag};

#[derive(Clone, Copy, Default)]
pub struct Allowances {
    pub partial: bool,
    pub dirty: bool,
}

pub fn token(repository: &str) -> Result<()> {
    if github::token().is_none() {
        bail!("publishing to {repository} needs a token, and GITHUB_TOKEN is not set";
            "set GITHUB_TOKEN or GH_TOKEN, or pass --no-publish to stop at the output folder");
    }
    Ok(())
}

pub fn name(name: &str) -> Result<()> {
    if !github::keeps_name(name) {
        bail!("GitHub would rename {name}, and installers would then refuse it";
            "use only letters, digits, - _ + and single dots; a version cannot have an epoch");
    }
    Ok(())
}

pub fn nvidia_license(what: &str) -> Problem {
    problem!("{what} holds files of NVIDIA's toolkit, whose licence limits what may be passed on")
        .help("read the licence that comes with them; if it allows this release, set accept-nvidia-license = true under [release]")
}

/// What needs no server. Before a build, the manifest has no files yet.
pub fn offline(manifest: &Manifest, allow: Allowances) -> Result<()> {
    let (mut problems, missing) = (Vec::new(), manifest.missing_targets());
    if !missing.is_empty() && !allow.partial {
        problems.push(
            problem!("the release lacks {}, which the recipe names", list(missing))
                .help("build every target and `publish` the folders together, or pass --partial if a part is meant"),
        );
    }
    if manifest.release.dirty && !allow.dirty {
        problems.push(
            problem!(
                "the work tree has uncommitted changes, so the tag would not be on what was built"
            )
            .help("commit them, or pass --allow-dirty"),
        );
    }
    for file in &manifest.files {
        problems.extend(name(&file.file).err());
        problems.extend(
            file.needs_nvidia_license
                .then(|| nvidia_license(&file.file)),
        );
        if file.size >= ASSET_LIMIT {
            problems.push(
                problem!(
                    "{} has {}, and an asset must be under 2 GiB",
                    file.file,
                    bytes(file.size)
                )
                .help("split the package with `from`, or shrink it with `strip` or `cuda.slim`"),
            );
        }
        if file.test.status == Status::Failed {
            problems.push(
                problem!("{} has failed its test", file.file)
                    .details(file.test.note.clone())
                    .help("fix it, and cut again"),
            );
        }
    }
    Problem::all(problems)
}

/// The token's rights, and where the tags point.
pub fn server(github: &GitHub, manifest: &Manifest, dry_run: bool) -> Result<Access> {
    let (access, release, repository) =
        (github.access()?, &manifest.release, &github.web.repository);
    // A workflow's token is shown no rights at all, whatever it has, so only a trial tells.
    let is_denied = access.permissions["push"] == false
        && (access.permissions["pull"] == true
            || (!dry_run && github.is_denied_writing(&release.tag)));
    if is_denied || access.archived {
        bail!("the token cannot write to {repository}";
            "it needs the permission `contents: write`, on a repository that is not archived");
    }
    for tag in super::labels(manifest)
        .map(|label| labelled_tag(label, &release.tag))
        .filter(|_| !release.rolling)
    {
        let Some(built) = &release.commit else { break };
        if let Some(other) = github.commit_of_tag(&tag)?.filter(|other| other != built) {
            bail!("the tag {tag} points at {other}, and this release is built from {built}";
                "check out that tag, or raise the version");
        }
    }
    Ok(access)
}

/// Before a build: whether the version's release has room for at least this many more files.
pub fn room(
    github: &GitHub,
    manifest: &Manifest,
    files: impl Fn(Option<&str>) -> usize,
) -> Result<()> {
    for label in super::labels(manifest) {
        let tag = labelled_tag(label, &manifest.release.tag);
        let rolling = manifest
            .release
            .rolling
            .then(|| github.published(&tag))
            .transpose()?
            .flatten();
        let assets = rolling
            .map(|release| github.assets(&release))
            .transpose()?
            .unwrap_or_default();
        super::shelf::check_room(
            &tag,
            assets
                .iter()
                .filter(|asset| !asset.name.contains(&manifest.release.version))
                .count(),
            files(label),
        )?;
    }
    Ok(())
}
