//! Debian packages: through the user's own apt, or straight from a named repository.

use std::collections::BTreeMap;
use std::io::Read;

use super::store::{self, Fetched};
use super::{AT_ONCE, Place};
use crate::archive::unpack::decompress;
use crate::cache::{Area, key};
use crate::context::Context;
use crate::digest::Sha256;
use crate::error::{Result, Within, list, suggest};
use crate::net::{self, Address};
use crate::platform::{Arch, Os, Target};
use crate::process::Program;
use crate::timestamp::Timestamp;
use crate::{disk, parallel};

const LIST_LIMIT: u64 = 1 << 30;

fn architecture(target: &Target) -> Result<&'static str> {
    match target.platform_or_host() {
        platform if platform.os != Os::Linux => {
            bail!("apt has no packages for {}", target.name; "give this target another `source`")
        }
        platform => Ok(if platform.arch == Arch::X86_64 { "amd64" } else { "arm64" }),
    }
}

/// Uses the user's sources with package lists of our own, so it needs no root and no foreign architecture set up.
pub fn fetch(cx: &Context, packages: &[String], target: &Target) -> Result<Vec<Fetched>> {
    let arch = architecture(target)?;
    let key = key(&("apt", arch));
    let (state, _lock) = (cx.cache.path(Area::Tools, key), cx.cache.lock(key)?);
    fs_err::create_dir_all(state.join("lists/partial"))?;
    let scratch = cx.cache.scratch()?;
    let apt = || {
        let (lists, cache) =
            (format!("Dir::State::Lists={}/lists", state.display()), format!("Dir::Cache={}", state.display()));
        let settings = [
            format!("APT::Architecture={arch}"),
            format!("APT::Architectures={arch}"),
            lists,
            cache,
            "Dir::State::status=/dev/null".into(),
            "APT::Sandbox::User=root".into(),
        ];
        Program::new("apt-get").arg("-qq").args(settings.map(|setting| format!("-o{setting}"))).inside(&scratch)
    };
    let download = || -> Result<Vec<Fetched>> {
        let listed = apt().args(["download", "--print-uris", "--"]).args(packages).read()?;
        let wanted =
            regex!(r"(?m)^'.*' (([^_ ]+)_([^_ ]+)_\S+) \d+ SHA256:(\w+)").captures_iter(&listed).map(|found| {
                let spec = format!("{}={}", &found[2], found[3].replace("%3a", ":"));
                Ok((found[1].to_string(), spec, found[4].parse()?))
            });
        let wanted: Vec<(String, String, Sha256)> = wanted.collect::<Result<_>>()?;
        if wanted.is_empty() {
            bail!("apt lists no file with a SHA-256 for {}", list(packages));
        }
        let missing: Vec<_> = wanted
            .iter()
            .filter(|(name, _, hash)| store::cached(cx, name, *hash).is_none())
            .map(|file| &file.1)
            .collect();
        if !missing.is_empty() {
            apt().args(["download", "--"]).args(missing).read()?;
        }
        let take = |(name, spec, hash): (String, String, Sha256)| {
            Ok(store::cached(cx, &name, hash)
                .map_or_else(|| store::adopt(cx, &scratch.join(&name), &name), Ok)?
                .asked_as(spec))
        };
        wanted.into_iter().map(take).collect()
    };
    let is_recent =
        cx.cache.recall(Area::Facts, key).is_some_and(|updated: u64| updated + 24 * 3600 > Timestamp::now().0);
    if let Some(Ok(files)) = is_recent.then(download) {
        return Ok(files);
    }
    // One source without this architecture fails the update, though the others' lists are good.
    let updated = apt().arg("update").read();
    let files = download().map_err(|failure| {
        let update = updated.err().into_iter().flat_map(|failure| failure.details.clone());
        problem!("apt cannot supply {} for {arch}", list(packages)).details(failure.details.clone()).details(update)
    })?;
    cx.cache.remember(Area::Facts, key, &Timestamp::now())?;
    Ok(files)
}

#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct AptRepository {
    pub address: Place,
    pub suite: Option<String>,
    pub component: String,
    pub with_depends: bool,
}

/// Names it in the lock, without its address.
impl std::fmt::Display for AptRepository {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let depends = if self.with_depends { " with depends" } else { "" };
        write!(f, "{}/{}{depends}", self.suite.as_deref().unwrap_or("."), self.component)
    }
}

type Paragraph<'a> = BTreeMap<&'a str, &'a str>;

impl AptRepository {
    /// The list of packages, checked against the hash that the Release file gives for it.
    fn packages(&self, cx: &Context, arch: &str) -> Result<String> {
        let root = self.address.url()?;
        let (base, folder) = match &self.suite {
            Some(suite) => (net::below(&root, &format!("dists/{suite}")), format!("{}/binary-{arch}/", self.component)),
            None => (root, String::new()),
        };
        let page = |name| Address::from(net::below(&base, name));
        let release = page("InRelease").page()?.map_or_else(|| page("Release").required_page(), Ok)?;
        let release = String::from_utf8_lossy(&release.body).into_owned();
        let listed: Vec<_> = regex!(r"(?m)^ +([0-9a-f]{64}) +\d+ +(\S+)").captures_iter(&release).collect();
        let mut failure =
            problem!("{} lists no {folder}Packages", net::shown(&base)).help("check `suite` and `component`");
        for name in ["Packages.xz", "Packages.gz", "Packages"] {
            let Some(entry) = listed.iter().find(|entry| entry[2] == format!("{folder}{name}")) else { continue };
            match store::fetch(cx, &net::below(&base, &entry[2]).into(), name, Some(entry[1].parse()?)) {
                Ok(file) => {
                    let mut text = Vec::new();
                    decompress(fs_err::File::open(file.path)?)?.take(LIST_LIMIT).read_to_end(&mut text).within(name)?;
                    return Ok(String::from_utf8_lossy(&text).replace("\r\n", "\n"));
                }
                Err(problem) if problem.message.contains("wrong hash") => return Err(problem),
                Err(problem) => failure = problem,
            }
        }
        Err(failure)
    }

    pub fn fetch(&self, cx: &Context, packages: &[String], target: &Target, may_follow: bool) -> Result<Vec<Fetched>> {
        let arch = architecture(target)?;
        let text = self.packages(cx, arch)?;
        let paragraphs =
            text.split("\n\n").map(|text| text.lines().filter_map(|line| line.split_once(": ")).collect::<Paragraph>());
        let mut offered: BTreeMap<&str, Vec<(debversion::Version, Paragraph)>> = BTreeMap::new();
        for paragraph in paragraphs
            .filter(|paragraph| paragraph.get("Architecture").is_some_and(|found| [arch, "all"].contains(found)))
        {
            if let (Some(name), Some(Ok(version))) =
                (paragraph.get("Package"), paragraph.get("Version").map(|version| version.parse()))
            {
                offered.entry(name).or_default().push((version, paragraph));
            }
        }
        let newest = |relation: &str| {
            let found = regex!(r"^\s*([^\s=(:]+)(?::\w+)?\s*\(?([<>=]*)\s*([^\s)]*)").captures(relation)?;
            let bound = found[3].parse::<debversion::Version>().ok();
            let fits = |version: &debversion::Version| match (&bound, &found[2]) {
                (Some(bound), "=") => version == bound,
                (Some(bound), ">=") => version >= bound,
                (Some(bound), "<=") => version <= bound,
                (Some(bound), ">>") => version > bound,
                (Some(bound), "<<") => version < bound,
                _ => true,
            };
            offered
                .get(&found[1])?
                .iter()
                .filter(|offer| fits(&offer.0))
                .max_by_key(|offer| &offer.0)
                .map(|offer| &offer.1)
        };
        let mut picked: Vec<&Paragraph> = Vec::new();
        for wanted in packages {
            let name = wanted.split('=').next().unwrap_or("");
            picked.push(newest(wanted).ok_or_else(|| {
                let versions =
                    offered.get(name).map(|offers| format!("it has {}", list(offers.iter().map(|offer| &offer.0))));
                problem!("the repository has no {wanted} for {arch}")
                    .help(versions.unwrap_or_else(|| suggest(name, offered.keys().copied())))
            })?);
        }
        let mut next = 0;
        while let Some(paragraph) = picked.get(next).filter(|_| self.with_depends && may_follow) {
            let depends = paragraph.get("Depends").copied().unwrap_or("");
            for found in depends.split(',').filter_map(|choices| choices.split('|').find_map(newest)) {
                if !picked.iter().any(|known| known["Package"] == found["Package"]) {
                    picked.push(found);
                }
            }
            next += 1;
        }
        parallel::map(AT_ONCE, picked, |paragraph| {
            let field = |name| {
                paragraph
                    .get(name)
                    .copied()
                    .ok_or_else(|| problem!("the repository gives no {name} for {}", paragraph["Package"]))
            };
            let file = field("Filename")?.trim_start_matches("./");
            let fetched = store::fetch(
                cx,
                &net::below(&self.address.url()?, file).into(),
                &disk::file_name(file.as_ref()),
                Some(field("SHA256")?.parse()?),
            )?;
            Ok(fetched.asked_as(format!("{}={}", paragraph["Package"], paragraph["Version"])))
        })
    }
}
