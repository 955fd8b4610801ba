//! Packages from the user's own apt, with package lists that the cache keeps for a day.

mod client;
mod output;

use std::path::{Path, PathBuf};
use std::slice;

use self::client::Apt;
use self::output::ListedFile;
use super::architecture::debian_architecture;
use crate::base::cache::{Area, key};
use crate::base::context::Context;
use crate::base::digest::Sha256;
use crate::base::disk;
use crate::base::error::{Result, Within};
use crate::base::list::list;
use crate::base::retry::RetryPolicy;
use crate::base::timestamp::Timestamp;
use crate::model::target::Target;
use crate::service::store::{self, Fetched};

/// Lists are updated once they are this old, in seconds.
const LIST_LIFETIME: u64 = 24 * 3600;

pub fn fetch(cx: &Context, packages: &[String], target: &Target) -> Result<Vec<Fetched>> {
    let arch = debian_architecture(target)?;
    let fetcher = Fetcher {
        cx,
        apt: Apt::new(arch, cx.cache.scratch()?),
    };

    fetcher.fetch(packages).map_err(|failure| {
        problem!("apt cannot supply {} for {arch}", list(packages))
            .detail(&failure.message)
            .because(&failure)
    })
}

struct Fetcher<'a> {
    cx: &'a Context<'a>,
    apt: Apt,
}

impl Fetcher<'_> {
    fn fetch(&self, packages: &[String]) -> Result<Vec<Fetched>> {
        // Lists from before the user added a source would pass for that source having nothing.
        let sources = Sha256::of(self.apt.sources()?);
        let lists_key = key(&("apt lists", self.apt.arch, sources));
        let _lock = self.cx.cache.lock(key(&("apt", lists_key)))?;

        if self.are_recent(lists_key) {
            match self.download(&self.lists(lists_key)?, packages) {
                // A mirror drops a file soon after its lists have moved on.
                Err(failure) if !failure.kind.is_unanswered() => {}
                result => return result,
            }
        }

        self.cx.cache.discard(lists_key)?;
        self.download(&self.lists(lists_key)?, packages)
    }

    fn are_recent(&self, lists_key: Sha256) -> bool {
        let updated: Option<u64> = self.cx.cache.recall(Area::Facts, lists_key);

        updated.is_some_and(|time| time + LIST_LIFETIME > Timestamp::now().0)
    }

    /// The folder that holds the lists of all the user's sources.
    fn lists(&self, lists_key: Sha256) -> Result<PathBuf> {
        let cache = &self.cx.cache;

        cache.installed(lists_key, |state| {
            RetryPolicy::from_environment().run(|_| self.apt.update(state))?;
            cache.remember(Area::Facts, lists_key, &Timestamp::now())
        })
    }

    fn download(&self, state: &Path, packages: &[String]) -> Result<Vec<Fetched>> {
        let files = self.apt.files_for(state, packages)?;
        for request in packages {
            self.account_for(state, request, &files)?;
        }

        let missing: Vec<&str> = files
            .iter()
            .filter(|file| self.cached(file).is_none())
            .map(|file| file.spec.as_str())
            .collect();
        let folder = self.cx.cache.scratch()?;
        if !missing.is_empty() {
            RetryPolicy::from_environment().run(|_| self.apt.download(state, &missing, &folder))?;
        }

        files.iter().map(|file| self.take(file, &folder)).collect()
    }

    /// apt takes a virtual package's provider in its place, or passes over the name.
    fn account_for(&self, state: &Path, request: &String, files: &[ListedFile]) -> Result<()> {
        let name = request.split(['=', '/', ':']).next().unwrap_or_default();
        if files.iter().any(|file| file.package == name) {
            return Ok(());
        }

        let substitutes = self.apt.files_for(state, slice::from_ref(request))?;
        if substitutes.is_empty() {
            bail!("apt lists no file for {request}";
                "if it is a virtual package, name one that provides it");
        }

        let names = list(substitutes.iter().map(|file| &file.package));
        self.cx
            .report
            .step(&format!("for {request}, apt takes {names}"));
        Ok(())
    }

    fn cached(&self, file: &ListedFile) -> Option<Fetched> {
        store::cached_by_checksum(self.cx, &file.name, file.checksum.as_ref()?)
    }

    /// A file from the cache, or else from the folder that apt has downloaded to.
    fn take(&self, file: &ListedFile, folder: &Path) -> Result<Fetched> {
        let fetched = match self.cached(file) {
            Some(fetched) => fetched,
            None => self.adopt(file, &folder.join(&file.name))?,
        };

        Ok(fetched.asked_as(file.spec.clone()))
    }

    fn adopt(&self, file: &ListedFile, path: &Path) -> Result<Fetched> {
        // From a `file:` source, apt may make only a link.
        if path.is_symlink() {
            let original = disk::absolute(path);
            disk::remove(path)?;
            fs_err::copy(original, path)?;
        }

        let fetched = store::adopt(self.cx, path, &file.name).within(&file.name)?;
        if let Some(checksum) = &file.checksum {
            store::check(self.cx, &fetched, checksum, &"apt")?;
        }
        Ok(fetched)
    }
}
