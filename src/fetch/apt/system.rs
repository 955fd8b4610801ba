//! The user's own apt, with package lists of ours, so that it needs no root and no foreign architecture set up.

use std::path::{Path, PathBuf};

use super::architecture;
use crate::base::cache::{Area, key};
use crate::base::context::Context;
use crate::base::digest::{Checksum, Sha256};
use crate::base::disk::{self, Scratch};
use crate::base::error::{Kind, Result, Within};
use crate::base::list::list;
use crate::base::net;
use crate::base::process::Program;
use crate::base::secret::scrub;
use crate::base::timestamp::Timestamp;
use crate::model::target::Target;
use crate::service::client;
use crate::service::store::{self, Fetched};

/// Lists are updated once they are this old, in seconds.
const LISTS_LAST: u64 = 24 * 3600;

struct Apt<'a> {
    cx: &'a Context<'a>,
    arch: &'static str,
    scratch: Scratch,
}

/// A file that apt would download.
struct Listed {
    file: String,
    package: String,
    /// `NAME=VERSION`
    spec: String,
    /// `None` where the repository has only a weak hash, which apt then checks by itself.
    checksum: Option<Checksum>,
}

pub fn fetch(cx: &Context, packages: &[String], target: &Target) -> Result<Vec<Fetched>> {
    let apt = Apt {
        cx,
        arch: architecture(target)?,
        scratch: cx.cache.scratch()?,
    };
    apt.fetch(packages).map_err(|failure| {
        problem!("apt cannot supply {} for {}", list(packages), apt.arch)
            .detail(failure.message.clone())
            .because(&failure)
    })
}

impl Apt<'_> {
    fn fetch(&self, packages: &[String]) -> Result<Vec<Fetched>> {
        // Lists from before a change to the user's sources would pass for a source that has nothing.
        let sources = self
            .command(&self.scratch)?
            .args(["update", "--print-uris"])
            .read()?;
        let lists = key(&("apt lists", self.arch, Sha256::of(sources)));
        let _lock = self.cx.cache.lock(key(&("apt", lists)))?;

        let updated: Option<u64> = self.cx.cache.recall(Area::Facts, lists);
        if updated.is_some_and(|time| time + LISTS_LAST > Timestamp::now().0) {
            match self.download(&self.lists(lists)?, packages) {
                // A mirror drops a file soon after its lists have moved on.
                Err(failure) if !failure.kind.is_unanswered() => {}
                done => return done,
            }
        }
        self.cx.cache.discard(lists)?;
        self.download(&self.lists(lists)?, packages)
    }

    fn command(&self, state: &Path) -> Result<Program> {
        fs_err::create_dir_all(state.join("lists/partial"))?;
        let patience = client::patience_in_seconds();
        let settings = [
            format!("APT::Architecture={}", self.arch),
            format!("APT::Architectures={}", self.arch),
            "APT::Sandbox::User=root".into(),
            format!("Dir::State::Lists={}/lists", state.display()),
            "Dir::State::status=/dev/null".into(),
            format!("Dir::Cache={}", self.scratch.display()),
            "Acquire::Retries=0".into(),
            format!("Acquire::http::Timeout={patience}"),
            format!("Acquire::https::Timeout={patience}"),
            format!("Acquire::ftp::Timeout={patience}"),
        ];
        let apt = Program::new("apt-get")
            .arg("-q")
            .args(settings.map(|setting| format!("-o{setting}")));
        Ok(apt.set("LC_ALL", "C").inside(&self.scratch))
    }

    /// The folder that holds the lists of all the user's sources.
    fn lists(&self, key: Sha256) -> Result<PathBuf> {
        self.cx.cache.installed(key, |state| {
            net::with_retries(|| self.update(state))?;
            self.cx.cache.remember(Area::Facts, key, &Timestamp::now())
        })
    }

    /// apt goes on without a source that fails, and takes a namesake from the next. A source that lacks this
    /// architecture fails too, though, so each failure is judged by its reason.
    fn update(&self, state: &Path) -> Result<()> {
        let finished = self.command(state)?.arg("update").finish(None)?;
        let printed = scrub(&finished.stdout);
        let failures: Vec<_> = regex!(r"(?m)^Err:\d+ (.*)\n +(.*)")
            .captures_iter(&printed)
            .collect();

        let is_absent = |why: &str| {
            regex!(r"^(404|410) |^File not found|No such file or directory").is_match(why)
        };
        if let Some(failure) = failures.iter().find(|failure| !is_absent(&failure[2])) {
            let is_refused =
                regex!(r"^40[0-7] |signature|not signed|NO_PUBKEY").is_match(&failure[2]);
            return Err(problem!("{}: {}", &failure[1], &failure[2])
                .detail("another source may have a package of the same name, so none was taken")
                .help("run again when that source answers, or take it out of apt's sources")
                .of_kind(if is_refused {
                    Kind::Refused
                } else {
                    Kind::Unreachable
                }));
        }
        if failures.is_empty() {
            finished.into_stdout().map(drop)
        } else {
            Ok(())
        }
    }

    fn list(&self, state: &Path, packages: &[String]) -> Result<Vec<Listed>> {
        let printed = self
            .command(state)?
            .args(["download", "--print-uris", "--"])
            .args(packages)
            .read()?;
        printed
            .lines()
            .filter(|line| line.starts_with('\''))
            .map(parse_line)
            .collect()
    }

    /// apt takes a virtual package's provider in its place, or passes over the name.
    fn account_for(&self, state: &Path, packages: &[String], listed: &[Listed]) -> Result<()> {
        for wanted in packages {
            let name = wanted.split(['=', '/', ':']).next().unwrap_or("");
            if listed.iter().any(|file| file.package == name) {
                continue;
            }
            let instead = self.list(state, std::slice::from_ref(wanted))?;
            if instead.is_empty() {
                bail!("apt lists no file for {wanted}"; "if it is a virtual package, name one that provides it");
            }
            self.cx.report.step(&format!(
                "for {wanted}, apt takes {}",
                list(instead.iter().map(|file| &file.package))
            ));
        }
        Ok(())
    }

    fn download(&self, state: &Path, packages: &[String]) -> Result<Vec<Fetched>> {
        let listed = self.list(state, packages)?;
        self.account_for(state, packages, &listed)?;

        let cached = |file: &Listed| store::cached_by(self.cx, &file.file, file.checksum.as_ref()?);
        let missing: Vec<&String> = listed
            .iter()
            .filter(|file| cached(file).is_none())
            .map(|file| &file.spec)
            .collect();
        let folder = self.cx.cache.scratch()?;
        if !missing.is_empty() {
            let download = || {
                self.command(state)?
                    .inside(&folder)
                    .args(["download", "--"])
                    .args(&missing)
                    .finish(None)
            };
            net::with_retries(|| client::answer(download()?))?;
        }

        let take = |file: &Listed| {
            let fetched = cached(file).map_or_else(|| self.adopt(&folder, file), Ok)?;
            Ok(fetched.asked_as(file.spec.clone()))
        };
        listed.iter().map(take).collect()
    }

    fn adopt(&self, folder: &Path, file: &Listed) -> Result<Fetched> {
        let path = folder.join(&file.file);
        // From a `file:` source, apt may make only a link.
        if path.is_symlink() {
            let original = disk::absolute(&path);
            disk::remove(&path)?;
            fs_err::copy(original, &path)?;
        }
        let fetched = store::adopt(self.cx, &path, &file.file).within(&file.file)?;
        file.checksum
            .iter()
            .try_for_each(|checksum| store::check(self.cx, &fetched, checksum, &"apt"))?;
        Ok(fetched)
    }
}

/// `'ADDRESS' NAME_VERSION_ARCH.deb SIZE KIND:HASH`, with the strongest hash that the repository lists, if any.
fn parse_line(line: &str) -> Result<Listed> {
    let Some(found) =
        regex!(r"^'.*' (([^_ ]+)_([^_ ]+)_\S+) \d+(?: (?:SHA(?:256|512):(\w+)|\S*))?$")
            .captures(line)
    else {
        bail!(
            "apt lists a file in a form that we do not know: {}",
            scrub(line)
        )
    };
    let version = percent_encoding::percent_decode_str(&found[3]).decode_utf8_lossy();
    Ok(Listed {
        file: found[1].into(),
        package: found[2].into(),
        spec: format!("{}={version}", &found[2]),
        checksum: found
            .get(4)
            .map(|digits| Checksum::parse(digits.as_str()))
            .transpose()?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_listed_whatever_its_hash() {
        let line = |hash: String| {
            parse_line(&format!("'copy:/a.deb' a_1%3a2.0-1_all.deb 10 {hash}")).unwrap()
        };

        assert!(matches!(
            line(format!("SHA512:{}", "a".repeat(128))).checksum,
            Some(Checksum::Sha512(_))
        ));
        assert!(matches!(
            line(format!("SHA256:{}", "a".repeat(64))).checksum,
            Some(Checksum::Sha256(_))
        ));
        assert_eq!(line(format!("MD5Sum:{}", "a".repeat(32))).checksum, None);
        assert_eq!(line(String::new()).spec, "a=1:2.0-1");
    }
}
