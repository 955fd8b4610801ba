//! What would stop a publish to a repository, found before the slow part.

use super::layout;
use super::limits::{check_name, check_room};
use crate::base::error::{Problem, Result};
use crate::model::manifest::{Manifest, Release};
use crate::plan::Plan;
use crate::publish::settings::Settings;
use crate::service::github::{GitHub, RepositoryInfo, labelled_tag};

pub fn check_write_access(
    github: &GitHub,
    info: &RepositoryInfo,
    manifest: &Manifest,
    settings: &Settings,
) -> Result<()> {
    let is_denied = match (info.permits("push"), info.permits("pull")) {
        (Some(false), Some(true)) => true,
        // A workflow's token is shown no rights at all, whatever it has, so only a trial tells.
        (Some(false), _) => !settings.dry_run && github.is_denied_writing(&manifest.release.tag),
        _ => false,
    };

    if is_denied || info.archived {
        bail!("the token cannot write to {}", github.web.repository;
            "it needs the permission `contents: write`, on a repository that is not archived");
    }
    Ok(())
}

/// A tag that exists must be on the commit that is built. A rolling tag stays where it began.
pub fn check_tags(github: &GitHub, manifest: &Manifest) -> Result<()> {
    let release = &manifest.release;
    let Some(built) = &release.commit else {
        return Ok(());
    };
    if release.rolling {
        return Ok(());
    }

    for label in layout::labels(manifest) {
        let tag = labelled_tag(label, &release.tag);

        if let Some(tagged) = github.commit_of_tag(&tag)?
            && tagged != *built
        {
            bail!("the tag {tag} points at {tagged}, and this release is built from {built}";
                "check out that tag, or raise the version");
        }
    }
    Ok(())
}

/// Every file's name will start with its package's name and version.
pub fn check_planned_names(plan: &Plan) -> Result<()> {
    let packages = plan.packed().map(|unit| &unit.spec);
    let names = packages.map(|spec| format!("{}-{}", spec.name, spec.wheel_version()));

    Problem::all(names.filter_map(|name| check_name(&name).err()))
}

/// Whether the release of each label has room for at least its own planned files.
pub fn check_planned_room(github: &GitHub, plan: &Plan) -> Result<()> {
    let manifest = Manifest::new(plan.release.clone(), Vec::new());

    for label in layout::labels(&manifest) {
        let tag = labelled_tag(label, &plan.release.tag);
        let planned = plan
            .packed()
            .filter(|unit| unit.spec.target.label.as_ref() == label)
            .map(|unit| unit.spec.formats.len())
            .sum();

        let present = count_assets_of_other_versions(github, &tag, &plan.release)?;
        check_room(&tag, present, planned)?;
    }
    Ok(())
}

fn count_assets_of_other_versions(github: &GitHub, tag: &str, ours: &Release) -> Result<usize> {
    if !ours.rolling {
        return Ok(0);
    }
    let Some(release) = github.published(tag)? else {
        return Ok(0);
    };

    let mut assets = github.assets(&release)?;
    assets.retain(|asset| !asset.name.contains(&ours.version));
    Ok(assets.len())
}
