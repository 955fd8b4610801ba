//! Fills a build's folders, and afterwards takes what the build has added to its prefix.

use super::{Folders, Inputs, copy_in};
use crate::base::context::Context;
use crate::base::disk;
use crate::base::error::Result;
use crate::base::list::some_of;
use crate::base::secret::Secret;
use crate::base::tree::path::{self, Pattern};
use crate::base::tree::{Blob, Edit, Entry, Patch, SITE, Tree};
use crate::format::binary;
use crate::model::platform::Platform;
use crate::model::staged::{PLACEHOLDER, padded};
use crate::model::target::Target;
use crate::plan::Node;
use crate::recipe::keys::Build;
use crate::service::conda;

/// Returns what the prefix holds before the build.
pub(super) fn prepare(
    cx: &Context,
    node: &Node,
    inputs: &Inputs,
    folders: &Folders,
) -> Result<Tree> {
    copy_in(&inputs.sources, &folders.sources)?;
    fs_err::create_dir_all(&folders.build)?;
    for (tree, name) in [
        (&inputs.recipe_files, "recipe"),
        (&inputs.target_python, "python"),
    ] {
        tree.iter()
            .try_for_each(|tree| copy_in(tree, &folders.work.join(name)))?;
    }
    for (host, folder, target) in [
        (false, &folders.prefix, &node.target),
        (true, &folders.tools, &Target::of(Platform::HOST)),
    ] {
        let packages: Vec<_> = inputs
            .conda
            .iter()
            .filter(|input| input.host == host)
            .map(|input| input.what.path.clone())
            .collect();
        if !packages.is_empty() {
            conda::install(cx, folder, target, &packages)?;
        }
        fs_err::create_dir_all(folder)?;
        for staged in inputs
            .prefixes
            .iter()
            .filter(|input| input.host == host)
            .map(|input| &input.what)
        {
            let mut tree = staged.tree.clone();
            for name in staged.placeholders.keys() {
                staged.tree.text(name)?.into_iter().for_each(|text| {
                    tree.replace(
                        name,
                        Blob::of_bytes(text.replace(PLACEHOLDER, &disk::slashed(folder))),
                    )
                });
            }
            copy_in(&tree, folder)?;
        }
    }
    Tree::scan(&folders.prefix, &|_, _, _| false)
}

pub(super) fn collect(
    cx: &Context,
    node: &Node,
    build: &Build,
    before: &Tree,
    elsewhere: &[String],
    folders: &Folders,
) -> Result<Tree> {
    let mut tree = Tree::scan(&folders.prefix, &|path, _, _| path.ends_with("__pycache__"))?;
    tree.retain(|name, entry| match (before.get(name), entry) {
        (Some(Entry::File(old)), Entry::File(new)) => {
            old.blob.whole_file() != new.blob.whole_file()
        }
        (Some(Entry::Link(old)), Entry::Link(new)) => old != new,
        _ => true,
    });
    for wheel in disk::children(&folders.work.join("wheel")) {
        let files = cx.cache.unpacked_file(&wheel, &disk::file_name(&wheel))?;
        tree.merge(
            files
                .0
                .into_iter()
                .map(|(name, entry)| (path::join(SITE, &name), entry))
                .collect(),
        )?;
    }
    if !build.stage.is_empty() {
        let patterns = Pattern::all(&build.stage.keys().cloned().collect::<Vec<_>>())?;
        let sources = Tree::scan(&folders.sources, &|_, name, is_folder| {
            !is_folder && !patterns.iter().any(|pattern| pattern.matches(name))
        })?;
        let moves = crate::plan::patterns::destinations(
            &sources,
            &build.stage,
            node.at.near("build").near("stage"),
        )?;
        tree.merge(sources.rename(|name| moves.apply(name))?)?;
    }
    if tree.is_empty() && !elsewhere.is_empty() {
        bail!("the build of {node} installs only outside its prefix: {}", some_of(elsewhere, 5);
            "{}", super::cmake::ELSEWHERE_HELP);
    }
    if tree.is_empty() {
        bail!("the build of {node} installed nothing";
            "install into $PREFIX, or name files under `stage`; its folder is {}", folders.work.display());
    }
    forget_folders(cx, node, &mut tree, folders)?;
    Ok(tree)
}

/// Fails if the build has written one of the secrets that it was given into its result.
pub(super) fn check_for_secrets(cx: &Context, tree: &Tree, secrets: &[Secret]) -> Result<()> {
    let mut leaking = Vec::new();
    for secret in secrets {
        let holds = crate::base::parallel::map(cx.threads, tree.files(), |(name, file)| {
            Ok((!file.blob.find_all(secret.expose().as_bytes())?.is_empty()).then_some(name))
        })?;
        leaking.extend(holds.into_iter().flatten());
    }
    if !leaking.is_empty() {
        bail!("the build has written a token or a login into {}", some_of(crate::base::list::distinct(leaking), 5);
            "a package is public: keep the build from installing its variables or its settings");
    }
    Ok(())
}

/// Takes the work folder's path out of what was built.
fn forget_folders(cx: &Context, node: &Node, tree: &mut Tree, folders: &Folders) -> Result<()> {
    let (prefix, work, replaced) = (
        disk::slashed(&folders.prefix),
        disk::slashed(&folders.work),
        Pattern::all(&node.keys.replace_prefix)?,
    );
    let changed = crate::base::parallel::map(cx.threads, tree.files(), |(name, file)| {
        let blob = match file.blob.text()? {
            Some(text) if text.contains(&work) => {
                Blob::of_bytes(text.replace(&prefix, PLACEHOLDER).replace(&work, "/build"))
            }
            None if replaced.iter().any(|pattern| pattern.matches(name))
                && binary::of(name, file).is_some() =>
            {
                let edit = |at| Edit {
                    at,
                    with: Patch::Bytes(padded(PLACEHOLDER).into()),
                };
                let edits = file
                    .blob
                    .find_all(prefix.as_bytes())?
                    .into_iter()
                    .map(edit)
                    .collect();
                if prefix.len() != padded(PLACEHOLDER).len() {
                    bail!("the path of the build folder is too long for `replace-prefix` in {name}";
                        "set L4TRELEASE_CACHE to a shorter one");
                }
                file.blob.edited(edits)
            }
            _ => return Ok(None),
        };
        Ok(Some((name.to_string(), blob)))
    })?;
    changed
        .into_iter()
        .flatten()
        .for_each(|(name, blob)| tree.replace(&name, blob));
    Ok(())
}
