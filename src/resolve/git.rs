//! Git: the recipe's own repository, and checkouts of others.

use std::path::Path;

use super::{Place, Resolver, client};
use crate::cache::{Area, key};
use crate::error::{Kind, Result, Within};
use crate::lock::Resolved;
use crate::net;
use crate::process::Program;
use crate::timestamp::Timestamp;
use crate::tree::Tree;

#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct GitSpec {
    pub repository: Place,
    pub rev: String,
    /// The revision comes from the command line, so the lock has no say.
    #[serde(skip)]
    pub overridden: bool,
}

pub struct Commit {
    pub id: String,
    pub time: Timestamp,
}

/// git, in one folder, and deaf to settings that would change the files it writes.
pub fn git(folder: &Path) -> Program {
    let git = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"].into_iter().fold(Program::new("git"), Program::unset);
    git.inside(folder).args(["-c", "core.autocrlf=false", "-c", "core.eol=lf", "-c", "log.showSignature=false"])
}

/// Runs a git command that may ask a server, once. git has a limit of its own only for HTTP, once it is connected.
fn ask_server(git: Program) -> Result<String> {
    let git = git.set("LC_ALL", "C").set("GIT_HTTP_LOW_SPEED_LIMIT", "1");
    client::answer(git.set("GIT_HTTP_LOW_SPEED_TIME", client::patience_in_seconds()).finish(Some(net::patience()))?)
}

fn commit_in(folder: &Path, rev: &str) -> Result<Commit> {
    let printed = git(folder).args(["log", "-1", "--format=%H %ct", &format!("{rev}^{{commit}}"), "--"]).read()?;
    let (id, time) = printed.split_once(' ').unwrap_or_default();
    Ok(Commit { id: id.into(), time: Timestamp(time.parse().unwrap_or(0)) })
}

/// The commit that a folder is at. `None` outside a repository, and before its first commit.
pub fn head(folder: &Path) -> Result<Option<Commit>> {
    if !folder.ancestors().any(|folder| folder.join(".git").exists()) {
        return Ok(None);
    }
    let verified = git(folder).args(["rev-parse", "--quiet", "--verify", "HEAD"]);
    match commit_in(folder, "HEAD") {
        Err(_) if verified.finish(None)?.status.code() == Some(1) => Ok(None),
        commit => commit.map(Some),
    }
}

/// Whether tracked files differ from the commit.
pub fn is_dirty(folder: &Path) -> Result<bool> {
    Ok(!git(folder).args(["--no-optional-locks", "status", "--porcelain", "--untracked-files=no"]).read()?.is_empty())
}

pub fn commit_count(folder: &Path) -> Result<u64> {
    if head(folder)?.is_none() {
        bail!("a nightly's version counts commits, and the recipe is in no git repository"; "commit the recipe");
    }
    if git(folder).args(["rev-parse", "--is-shallow-repository"]).read()? == "true" {
        bail!("a nightly's version counts commits, and this clone is shallow";
            "run `git fetch --unshallow`; in Actions, check out with `fetch-depth: 0`");
    }
    git(folder)
        .args(["rev-list", "--count", "HEAD"])
        .read()?
        .parse()
        .map_err(|_| problem!("git did not count the commits"))
}

impl GitSpec {
    fn local(&self) -> Option<&Path> {
        Some(Path::new(self.repository.reached.expose())).filter(|path| path.is_dir())
    }

    /// Makes a repository in `folder` that has the revision, with as little history as the server allows.
    fn fetch(&self, folder: &Path, rev: &str) -> Result<Commit> {
        git(folder).args(["init", "--quiet"]).read()?;
        git(folder).args(["remote", "add", "--", "origin", self.repository.reached.expose()]).read()?;
        net::with_retries(|| {
            // A git that was killed for stalling leaves its lock.
            crate::disk::remove(&folder.join(".git/shallow.lock"))?;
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
            let list = ["ls-remote", "--", spec.repository.reached.expose(), rev, &format!("{rev}^{{}}")];
            let listed = net::with_retries(|| ask_server(git(&scratch).args(list)))?;
            let names =
                [format!("refs/tags/{rev}^{{}}"), format!("refs/tags/{rev}"), format!("refs/heads/{rev}"), rev.clone()];
            let found = names
                .iter()
                .find_map(|name| listed.lines().find_map(|line| line.strip_suffix(name)?.strip_suffix('\t')));
            found.map_or_else(|| Ok(spec.fetch(&scratch, rev)?.id), |id| Ok(id.into()))
        };
        let id = match if spec.overridden { None } else { self.lock.get(&request)? } {
            Some(Resolved::Commit(id)) if regex!("^[0-9a-f]{40,64}$").is_match(&id) => id,
            _ => find().within(format!("cannot find `{rev}` in {}", spec.repository.written))?,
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
        self.cx.cache.tree(Area::Sources, key(&("git", &id)), |pack| {
            self.cx.report.step(&format!("checking out {} at {}", spec.repository.written, spec.rev));
            let folder = self.cx.cache.scratch()?;
            spec.fetch(&folder, &id)?;
            git(&folder).args(["checkout", "--quiet", "--detach", &id]).read()?;
            // A repository from elsewhere must not be able to name folders of this machine as its submodules.
            let is_local = spec.local().is_some() || spec.repository.reached.expose().starts_with("file:");
            let files = if is_local { "protocol.file.allow=always" } else { "protocol.file.allow=never" };
            let update = ["-c", files, "submodule", "update", "--quiet", "--init", "--recursive", "--force"];
            net::with_retries(|| ask_server(git(&folder).args(update)))?;
            pack.add_tree(&Tree::scan(&folder, &|path, _, _| path.ends_with(".git"))?)
        })
    }
}
