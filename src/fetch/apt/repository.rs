//! A named apt repository, read directly: its Release file, its list of packages, and the packages.

use std::io::Read;

use super::architecture;
use crate::base::archive::unpack::decompress;
use crate::base::context::Context;
use crate::base::digest::Checksum;
use crate::base::error::{Kind, Result, Within};
use crate::base::list::list;
use crate::base::net::{AT_ONCE, Address};
use crate::base::report::bytes;
use crate::base::{disk, memory, parallel};
use crate::fetch::Place;
use crate::format::deb::packages::{Package, Packages, Selection};
use crate::model::target::Target;
use crate::service::store::{self, Fetched};

const LIST_LIMIT: u64 = 1 << 30;
/// The smallest come first.
const LIST_NAMES: [&str; 5] = [
    "Packages.xz",
    "Packages.zst",
    "Packages.bz2",
    "Packages.gz",
    "Packages",
];
const WEAK_HASHES: &str =
    "apt does not trust MD5 or SHA-1 either; download the .deb files, and name them under `path`";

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
        let depends = if self.with_depends {
            " with depends"
        } else {
            ""
        };
        write!(
            f,
            "{}/{}{depends}",
            self.suite.as_deref().unwrap_or("."),
            self.component
        )
    }
}

impl AptRepository {
    pub fn fetch(
        &self,
        cx: &Context,
        requests: &[String],
        target: &Target,
        may_follow: bool,
    ) -> Result<Vec<Fetched>> {
        let arch = architecture(target)?;
        let root = Address::parse(&self.address.reached)?;
        let packages = Packages::parse(&self.list(cx, &root, arch)?, arch).within(&root)?;

        let selection = packages.select(requests, self.with_depends && may_follow)?;
        report(cx, &selection);
        parallel::map(AT_ONCE, selection.packages, |package| {
            download(cx, &root, package)
        })
    }

    /// The list of packages, checked against the hash that the Release file gives for it.
    fn list(&self, cx: &Context, root: &Address, arch: &str) -> Result<String> {
        let (base, folder) = match &self.suite {
            Some(suite) => (
                root.below(&format!("dists/{suite}")),
                format!("{}/binary-{arch}/", self.component),
            ),
            None => (root.clone(), String::new()),
        };
        let release = match base.below("InRelease").page() {
            Ok(Some(signed)) => signed,
            // Object stores forbid what is not there.
            Err(problem) if problem.kind != Kind::Forbidden => return Err(problem),
            _ => base.below("Release").required_page()?,
        };
        let release = String::from_utf8_lossy(&release.body).into_owned();

        let mut failure = if release.contains(&format!("{folder}Packages")) {
            problem!("{base} lists no SHA-256 or SHA-512 for {folder}Packages").help(WEAK_HASHES)
        } else {
            problem!("{base} lists no {folder}Packages").help("check `suite` and `component`")
        };
        for name in LIST_NAMES {
            let path = format!("{folder}{name}");
            let Some(checksum) = checksum_in(&release, &path) else {
                continue;
            };
            // A Release file lists forms that the server does not keep, and each form says the same.
            match store::fetch(cx, &base.below(&path), name, Some(checksum)) {
                Ok(file) => return read_list(&file),
                Err(problem) if problem.kind == Kind::WrongHash => return Err(problem),
                Err(_) if failure.kind.is_unanswered() => {}
                Err(problem) => failure = problem,
            }
        }
        Err(failure)
    }
}

/// The lines of the `SHA256` and `SHA512` fields are told apart by their length.
fn checksum_in(release: &str, path: &str) -> Option<Checksum> {
    let lines =
        regex!(r"(?m)^[ \t]+([0-9A-Fa-f]+)[ \t]+\d+[ \t]+(?:\./)?(\S+)").captures_iter(release);
    lines
        .filter(|line| &line[2] == path)
        .find_map(|line| Checksum::parse(&line[1]).ok())
}

fn read_list(file: &Fetched) -> Result<String> {
    let limit = memory::limit(LIST_LIMIT, 8);
    let mut text = Vec::new();
    decompress(fs_err::File::open(&file.path)?)?
        .take(limit + 1)
        .read_to_end(&mut text)
        .within(&file.name)?;
    if text.len() as u64 > limit {
        bail!(
            "{} unpacks to more than the limit of {}",
            file.name,
            bytes(limit)
        );
    }
    Ok(String::from_utf8_lossy(&text).replace("\r\n", "\n"))
}

fn report(cx: &Context, selection: &Selection) {
    selection
        .choices
        .iter()
        .for_each(|choice| cx.report.step(choice));
    if !selection.elsewhere.is_empty() {
        let problem = problem!(
            "`with-depends` leaves out what the repository lacks: {}",
            list(&selection.elsewhere)
        );
        cx.report.warn(
            &problem.help("if users' machines may lack one of them, add it as another source"),
        );
    }
    if !selection.unmet.is_empty() {
        let problem =
            problem!("`with-depends` leaves out what the repository has in no fitting version");
        cx.report.warn(
            &problem
                .details(selection.unmet.clone())
                .help("name versions that fit, as NAME=VERSION"),
        );
    }
}

fn download(cx: &Context, root: &Address, package: &Package) -> Result<Fetched> {
    let Some(path) = &package.filename else {
        bail!("the repository gives no Filename for {}", package.name)
    };
    let Some(checksum) = package.checksum.clone() else {
        bail!("the repository gives no SHA256 or SHA512 for {}", package.name; "{WEAK_HASHES}")
    };
    let file = store::fetch(
        cx,
        &root.below(path),
        &disk::file_name(path.as_ref()),
        Some(checksum),
    )?;
    Ok(file.asked_as(format!("{}={}", package.name, package.written_version)))
}
