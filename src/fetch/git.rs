//! Checkouts of git sources, through the lock and the cache.

use crate::base::cache::{Area, key};
use crate::base::error::{Kind, Result, Within};
use crate::base::net;
use crate::base::timestamp::Timestamp;
use crate::base::tree::Tree;
use crate::fetch::{Place, Resolver};
use crate::model::lock::Resolved;
use crate::service::git::{Commit, ask_server, commit_in, git};
use std::path::Path;

#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct GitSpec {
    pub repository: Place,
    pub rev: String,
    /// The revision comes from the command line, so the lock has no say.
    #[serde(skip)]
    pub overridden: bool,
}

impl GitSpec {
    fn local(&self) -> Option<&Path> {
        Some(Path::new(self.repository.reached.expose())).filter(|path| path.is_dir())
    }

    /// Makes a repository in `folder` that has the revision, with as little history as the server allows.
    fn fetch(&self, folder: &Path, rev: &str) -> Result<Commit> {
        git(folder).args(["init", "--quiet"]).read()?;
        git(folder)
            .args([
                "remote",
                "add",
                "--",
                "origin",
                self.repository.reached.expose(),
            ])
            .read()?;
        net::with_retries(|| {
            // A git that was killed for stalling leaves its lock.
            crate::base::disk::remove(&folder.join(".git/shallow.lock"))?;
            match ask_server(git(folder).args(["fetch", "--quiet", "--depth=1", "origin", rev])) {
                Ok(_) => return commit_in(folder, "FETCH_HEAD"),
                Err(failure) if failure.kind == Kind::Unreachable => return Err(failure),
                // Not every server hands out a single commit, and none knows a short id.
                Err(_) => {}
            }
            ask_server(git(folder).args(["fetch", "--quiet", "--tags", "origin"]))?;
            commit_in(folder, rev)
        })
    }
}

impl Resolver<'_> {
    pub fn commit_id(&self, spec: &GitSpec) -> Result<String> {
        let rev = &spec.rev;
        let request = format!("git {} at {rev}", spec.repository.written);
        let find = || -> Result<String> {
            if let Some(folder) = spec.local() {
                return Ok(commit_in(folder, rev)?.id);
            }
            if regex!("^[0-9a-f]{40}$").is_match(rev) {
                return Ok(rev.clone());
            }
            let scratch = self.cx.cache.scratch()?;
            let list = [
                "ls-remote",
                "--",
                spec.repository.reached.expose(),
                rev,
                &format!("{rev}^{{}}"),
            ];
            let listed = net::with_retries(|| ask_server(git(&scratch).args(list)))?;
            let names = [
                format!("refs/tags/{rev}^{{}}"),
                format!("refs/tags/{rev}"),
                format!("refs/heads/{rev}"),
                rev.clone(),
            ];
            let found = names.iter().find_map(|name| {
                listed
                    .lines()
                    .find_map(|line| line.strip_suffix(name)?.strip_suffix('\t'))
            });
            found.map_or_else(|| Ok(spec.fetch(&scratch, rev)?.id), |id| Ok(id.into()))
        };
        let id = match if spec.overridden {
            None
        } else {
            self.lock.get(&request)?
        } {
            Some(Resolved::Commit(id)) if regex!("^[0-9a-f]{40,64}$").is_match(&id) => id,
            _ => find().within(format!(
                "cannot find `{rev}` in {}",
                spec.repository.written
            ))?,
        };
        self.lock.record(&request, Resolved::Commit(id.clone()));
        Ok(id)
    }

    pub fn commit(&self, spec: &GitSpec) -> Result<Commit> {
        let id = self.commit_id(spec)?;
        let memo = key(&("commit time", &id));
        let time = match (self.cx.cache.recall(Area::Facts, memo), spec.local()) {
            (Some(time), _) => Timestamp(time),
            (None, Some(folder)) => commit_in(folder, &id)?.time,
            (None, None) => spec.fetch(&self.cx.cache.scratch()?, &id)?.time,
        };
        self.cx.cache.remember(Area::Facts, memo, &time)?;
        Ok(Commit { id, time })
    }

    /// The files of the commit, with those of its submodules.
    pub fn checkout(&self, spec: &GitSpec) -> Result<Tree> {
        let id = self.commit_id(spec)?;
        self.cx
            .cache
            .tree(Area::Sources, key(&("git", &id)), |pack| {
                self.cx.report.step(&format!(
                    "checking out {} at {}",
                    spec.repository.written, spec.rev
                ));
                let folder = self.cx.cache.scratch()?;
                spec.fetch(&folder, &id)?;
                git(&folder)
                    .args(["checkout", "--quiet", "--detach", &id])
                    .read()?;
                // A repository from elsewhere must not be able to name folders of this machine as its submodules.
                let is_local =
                    spec.local().is_some() || spec.repository.reached.expose().starts_with("file:");
                let files = if is_local {
                    "protocol.file.allow=always"
                } else {
                    "protocol.file.allow=never"
                };
                let update = [
                    "-c",
                    files,
                    "submodule",
                    "update",
                    "--quiet",
                    "--init",
                    "--recursive",
                    "--force",
                ];
                net::with_retries(|| ask_server(git(&folder).args(update)))?;
                pack.add_tree(&Tree::scan(&folder, &|path, _, _| path.ends_with(".git"))?)
            })
    }
}
