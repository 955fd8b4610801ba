//! A named apt repository, read directly: its Release file, its list of packages, and the packages.

use std::io::Read;

use super::architecture::debian_architecture;
use crate::base::archive::unpack::decompress;
use crate::base::context::Context;
use crate::base::error::{Kind, Problem, Result, Within};
use crate::base::list::list;
use crate::base::net::{AT_ONCE, Address};
use crate::base::report::bytes;
use crate::base::{disk, memory, parallel};
use crate::fetch::locking::Query;
use crate::fetch::spec::AptRepository;
use crate::format::deb::{Package, PackageList, ReleaseFile, Selection};
use crate::model::target::Target;
use crate::service::store::{self, Fetched};

/// The most that a list of packages may unpack to.
const LIST_LIMIT: u64 = 1 << 30;
/// The smallest come first.
const LIST_NAMES: [&str; 5] = [
    "Packages.xz",
    "Packages.zst",
    "Packages.bz2",
    "Packages.gz",
    "Packages",
];
const WEAK_HASHES_HELP: &str =
    "apt does not trust MD5 or SHA-1 either; download the .deb files, and name them under `path`";

pub fn fetch(
    cx: &Context,
    repository: &AptRepository,
    query: &Query,
    target: &Target,
) -> Result<Vec<Fetched>> {
    let arch = debian_architecture(target)?;
    let root = Address::parse(&repository.address.reached)?;

    let list_file = ListLocation::new(repository, &root, arch).download(cx)?;
    let packages = PackageList::parse(&read_list(&list_file)?, arch).within(&root)?;

    let mut selection = Selection::of(&packages, query.specs)?;
    if repository.with_depends && !query.is_locked {
        selection.add_dependencies(&packages);
    }
    report(cx, &selection);

    parallel::map(AT_ONCE, selection.packages, |package| {
        download_package(cx, &root, package)
    })
}

/// Where a repository keeps the list of packages for an architecture.
struct ListLocation {
    /// The folder of the Release file.
    suite: Address,
    /// From there to the list. It is empty, or ends in `/`.
    folder: String,
}

impl ListLocation {
    fn new(repository: &AptRepository, root: &Address, arch: &str) -> Self {
        match &repository.suite {
            Some(suite) => Self {
                suite: root.below(&format!("dists/{suite}")),
                folder: format!("{}/binary-{arch}/", repository.component),
            },
            None => Self {
                suite: root.clone(),
                folder: String::new(),
            },
        }
    }

    /// The list, checked against the hash that the Release file gives for it.
    fn download(&self, cx: &Context) -> Result<Fetched> {
        let release = self.release_file()?;
        let mut failure = self.not_listed(&release);

        // A Release file lists forms that the server does not keep, and each form says the same.
        for name in LIST_NAMES {
            let path = format!("{}{name}", self.folder);
            let Some(checksum) = release.checksum(&path) else {
                continue;
            };

            match store::fetch(cx, &self.suite.below(&path), name, Some(checksum)) {
                Ok(file) => return Ok(file),
                Err(problem) if problem.kind == Kind::Damaged => return Err(problem),
                // "Not there", said of a later form, must not hide that the server failed.
                Err(_) if failure.kind.is_unanswered() => {}
                Err(problem) => failure = problem,
            }
        }
        Err(failure)
    }

    fn release_file(&self) -> Result<ReleaseFile> {
        let signed = match self.suite.below("InRelease").page() {
            // Object stores forbid what is not there.
            Err(problem) if problem.kind == Kind::Forbidden => None,
            page => page?,
        };
        let page = match signed {
            Some(page) => page,
            None => self.suite.below("Release").required_page()?,
        };

        ReleaseFile::parse(&page.body).within(&self.suite)
    }

    fn not_listed(&self, release: &ReleaseFile) -> Problem {
        let suite = &self.suite;
        let path = format!("{}Packages", self.folder);

        if release.has_weak_hash(&path) {
            problem!("{suite} lists no SHA-256 or SHA-512 for {path}").help(WEAK_HASHES_HELP)
        } else {
            problem!("{suite} lists no {path}").help("check `suite` and `component`")
        }
    }
}

fn read_list(file: &Fetched) -> Result<String> {
    let name = &file.name;
    let limit = memory::limit(LIST_LIMIT, 8);

    let mut text = Vec::new();
    decompress(fs_err::File::open(&file.path)?)?
        .take(limit + 1)
        .read_to_end(&mut text)
        .within(name)?;
    if text.len() as u64 > limit {
        bail!("{name} unpacks to more than the limit of {}", bytes(limit));
    }

    Ok(String::from_utf8_lossy(&text).replace("\r\n", "\n"))
}

/// Tells what was chosen for the user, and what was left out.
fn report(cx: &Context, selection: &Selection) {
    for choice in &selection.choices {
        cx.report.step(choice);
    }

    if !selection.absent.is_empty() {
        let names = list(&selection.absent);
        let warning = problem!("`with-depends` leaves out what the repository lacks: {names}")
            .help("if users' machines may lack one of them, add it as another source");
        cx.report.warn(&warning);
    }

    if !selection.unmet.is_empty() {
        let warning =
            problem!("`with-depends` leaves out what the repository has in no fitting version")
                .details(selection.unmet.clone())
                .help("name versions that fit, as NAME=VERSION");
        cx.report.warn(&warning);
    }
}

fn download_package(cx: &Context, root: &Address, package: &Package) -> Result<Fetched> {
    let name = &package.name;
    let Some(path) = &package.filename else {
        bail!("the repository gives no Filename for {name}");
    };
    let Some(checksum) = package.checksum.clone() else {
        bail!("the repository gives no SHA256 or SHA512 for {name}"; "{WEAK_HASHES_HELP}");
    };

    let file_name = disk::file_name(path.as_ref());
    let file = store::fetch(cx, &root.below(path), &file_name, Some(checksum))?;
    Ok(file.asked_as(format!("{name}={}", package.written_version)))
}
