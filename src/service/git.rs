//! Git: the recipe's own repository, and checkouts of others.

use std::path::Path;

use crate::base::error::Result;
use crate::base::net;
use crate::base::process::Program;
use crate::base::timestamp::Timestamp;
use crate::service::client;

pub struct Commit {
    pub id: String,
    pub time: Timestamp,
}

/// git, in one folder, and deaf to settings that would change the files it writes.
pub fn git(folder: &Path) -> Program {
    let git = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"]
        .into_iter()
        .fold(Program::new("git"), Program::unset);
    git.inside(folder).args([
        "-c",
        "core.autocrlf=false",
        "-c",
        "core.eol=lf",
        "-c",
        "log.showSignature=false",
    ])
}

/// Runs a git command that may ask a server, once. git has a limit of its own only for HTTP, once it is connected.
pub fn ask_server(git: Program) -> Result<String> {
    let git = git.set("LC_ALL", "C").set("GIT_HTTP_LOW_SPEED_LIMIT", "1");
    client::answer(
        git.set("GIT_HTTP_LOW_SPEED_TIME", client::patience_in_seconds())
            .finish(Some(net::patience()))?,
    )
}

pub fn commit_in(folder: &Path, rev: &str) -> Result<Commit> {
    let printed = git(folder)
        .args([
            "log",
            "-1",
            "--format=%H %ct",
            &format!("{rev}^{{commit}}"),
            "--",
        ])
        .read()?;
    let (id, time) = printed.split_once(' ').unwrap_or_default();
    Ok(Commit {
        id: id.into(),
        time: Timestamp(time.parse().unwrap_or(0)),
    })
}

/// The commit that a folder is at. `None` outside a repository, and before its first commit.
pub fn head(folder: &Path) -> Result<Option<Commit>> {
    if !folder
        .ancestors()
        .any(|folder| folder.join(".git").exists())
    {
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
    Ok(!git(folder)
        .args([
            "--no-optional-locks",
            "status",
            "--porcelain",
            "--untracked-files=no",
        ])
        .read()?
        .is_empty())
}

pub fn commit_count(folder: &Path) -> Result<u64> {
    if head(folder)?.is_none() {
        bail!("a nightly's version counts commits, and the recipe is in no git repository"; "commit the recipe");
    }
    if git(folder)
        .args(["rev-parse", "--is-shallow-repository"])
        .read()?
        == "true"
    {
        bail!("a nightly's version counts commits, and this clone is shallow";
            "run `git fetch --unshallow`; in Actions, check out with `fetch-depth: 0`");
    }
    git(folder)
        .args(["rev-list", "--count", "HEAD"])
        .read()?
        .parse()
        .map_err(|_| problem!("git did not count the commits"))
}
