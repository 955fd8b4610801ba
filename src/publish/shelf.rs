//! One release on the server, and the careful ways of putting a file on it.

use serde_json::{Value, json};

use super::{Job, Upload};
use crate::base::digest::Sha256;
use crate::base::error::{Problem, Result};
use crate::base::net::{self, AT_ONCE, ATTEMPTS};
use crate::base::{disk, parallel};
use crate::service::github::{self, Asset, Failure, MOST_ASSETS, Release};

/// Each round of an index ends only because another job has changed it, so this bounds the jobs at once.
const INDEX_ROUNDS: u32 = 24;

pub(super) struct Shelf<'a> {
    job: &'a Job<'a>,
    pub release: Release,
    pub assets: Vec<Asset>,
}

/// What a name like `repodata.json.1a2b3c4d.part` stands for: the final name, the job, and `part` or `old`.
fn leftover(name: &str) -> Option<[&str; 3]> {
    regex!(r"^(.+)\.([0-9a-f]{8})\.(part|old)$")
        .captures(name)
        .map(|found| found.extract().1)
}

pub(super) fn other_bytes(name: &str, tag: &str) -> Problem {
    problem!("{name} is already published under {tag} with other bytes")
        .help("a published file never changes: raise the version, or set `build-number`")
}

impl<'a> Shelf<'a> {
    pub fn open(job: &'a Job, release: Release) -> Result<Self> {
        Ok(Self {
            assets: job.github.assets(&release)?,
            job,
            release,
        })
    }

    pub fn published(job: &'a Job, tag: &str) -> Result<Option<Self>> {
        job.github
            .published(tag)?
            .map(|release| Self::open(job, release))
            .transpose()
    }

    /// Creates a release. A create whose answer was lost may have worked, so `find` is asked before each retry.
    pub fn create(
        job: &'a Job,
        mut fields: Value,
        commit: Option<&str>,
        find: impl Fn() -> Result<Option<Release>>,
    ) -> Result<Self> {
        commit
            .into_iter()
            .for_each(|commit| fields["target_commitish"] = json!(commit));
        let mut attempt = 0;
        loop {
            match job.github.create(&fields) {
                Ok(release) => {
                    return Ok(Self {
                        job,
                        release,
                        assets: Vec::new(),
                    });
                }
                Err(Failure::Unsure(_) | Failure::Taken(_)) if attempt + 1 < ATTEMPTS => {
                    net::back_off(attempt)
                }
                Err(failure) => return Err(failure.into()),
            }
            if let Some(release) = find()? {
                return Self::open(job, release);
            }
            attempt += 1;
        }
    }

    /// A public release that is filled bit by bit, and is never "latest".
    pub fn create_rolling(
        job: &'a Job,
        tag: &str,
        body: &str,
        prerelease: bool,
        commit: Option<&str>,
    ) -> Result<Self> {
        let fields = json!({
            "tag_name": tag,
            "name": tag,
            "body": body,
            "draft": false,
            "prerelease": prerelease,
            "make_latest": "false",
        });
        Self::create(job, fields, commit, || job.github.published(tag))
    }

    pub fn refresh(&mut self) -> Result<()> {
        self.assets = self.job.github.assets(&self.release)?;
        Ok(())
    }

    pub fn named<'s>(&'s self, name: &'s str) -> impl Iterator<Item = &'s Asset> {
        self.assets
            .iter()
            .filter(move |asset| asset.is_whole() && asset.name.eq_ignore_ascii_case(name))
    }

    /// Where the server gives no digest, this downloads the asset.
    pub fn holds(&self, asset: &Asset, sha256: Sha256, size: u64) -> Result<bool> {
        let download = || self.job.github.address(&self.release, asset).sha256();
        Ok(asset.is_whole()
            && asset.size == size
            && asset
                .sha256()
                .map_or_else(download, |known| Ok(Some(known)))?
                == Some(sha256))
    }

    /// The uploads that are not here yet. `vouched` gives the hash that a published index has for a name.
    pub fn missing(
        &self,
        uploads: &[Upload],
        vouched: impl Fn(&str) -> Option<Sha256>,
    ) -> Result<Vec<Upload>> {
        let mut missing = Vec::new();
        for upload in uploads {
            let is_vouched = |asset: &Asset| {
                asset.sha256().is_none()
                    && asset.size == upload.size
                    && vouched(&upload.name) == Some(upload.sha256)
            };
            match self.named(&upload.name).next() {
                None => missing.push(upload.clone()),
                Some(asset)
                    if is_vouched(asset) || self.holds(asset, upload.sha256, upload.size)? => {}
                Some(_) => return Err(other_bytes(&upload.name, &self.release.tag_name)),
            }
        }
        let lasting = self
            .assets
            .iter()
            .filter(|asset| leftover(&asset.name).is_none_or(|[_, job, _]| job != self.job.id))
            .count();
        check_room(&self.release.tag_name, lasting, missing.len())?;
        Ok(missing)
    }

    /// Uploads under a name that is ours alone, and checks the result. Whatever else holds that name goes.
    fn put(&self, upload: &Upload, name: &str) -> Result<Asset> {
        let (github, mut listed, mut attempt) = (self.job.github, None::<Vec<Asset>>, 0);
        let mut progress = None;
        loop {
            let mut kept = None;
            for asset in listed
                .as_ref()
                .unwrap_or(&self.assets)
                .iter()
                .filter(|asset| asset.name.eq_ignore_ascii_case(name))
            {
                if kept.is_none() && self.holds(asset, upload.sha256, upload.size)? {
                    kept = Some(asset.clone());
                } else {
                    github.delete_asset(&self.release, asset)?;
                }
            }
            if let Some(kept) = kept {
                return Ok(kept);
            }
            let progress = progress.get_or_insert_with(|| {
                self.job
                    .report
                    .task(&format!("uploading {}", upload.name), upload.size)
            });
            let failure = match github.upload(&self.release, name, &upload.path, progress.clone()) {
                Ok(asset) if asset.name != name => {
                    github.delete_asset(&self.release, &asset)?;
                    bail!("the server has renamed {name} to {}", asset.name;
                        "use a name and a version of letters, digits and single dots");
                }
                Ok(asset) if self.holds(&asset, upload.sha256, upload.size)? => return Ok(asset),
                Ok(_) => problem!("{} arrived damaged", upload.name)
                    .help("run the same command again; it resumes"),
                Err(Failure::Unsure(problem) | Failure::Taken(problem)) => problem,
                Err(failure) => return Err(failure.into()),
            };
            attempt += 1;
            if attempt == ATTEMPTS {
                return Err(failure);
            }
            self.job
                .report
                .step(&format!("{}; trying again", failure.message));
            net::back_off(attempt - 1);
            listed = Some(github.assets(&self.release)?);
        }
    }

    /// Makes a draft hold exactly these files.
    pub fn fill_draft(&self, uploads: &[Upload]) -> Result<()> {
        parallel::map(AT_ONCE, uploads, |upload| self.put(upload, &upload.name))?;
        let stray = self
            .assets
            .iter()
            .filter(|asset| !uploads.iter().any(|upload| upload.name == asset.name));
        stray
            .into_iter()
            .try_for_each(|asset| self.job.github.delete_asset(&self.release, asset))
    }

    fn aside(&self, name: &str, kind: &str) -> String {
        format!("{name}.{}.{kind}", self.job.id)
    }

    /// Uploads to a public release under names that no installer takes.
    pub fn stage(&self, uploads: &[Upload]) -> Result<Vec<Asset>> {
        parallel::map(AT_ONCE, uploads, |upload| {
            self.put(upload, &self.aside(&upload.name, "part"))
        })
    }

    /// Gives staged files their real names.
    pub fn reveal(&mut self, uploads: &[Upload], staged: &[Asset]) -> Result<()> {
        let github = self.job.github;
        for (upload, asset) in uploads.iter().zip(staged) {
            let problem = match github.rename(&self.release, asset, &upload.name) {
                Ok(()) => continue,
                Err(Failure::Taken(problem) | Failure::Gone(problem)) => problem,
                Err(failure) => return Err(failure.into()),
            };
            self.refresh()?;
            // Another job may have published the same file meanwhile, or another tool left half of one.
            match self
                .assets
                .iter()
                .find(|other| other.name.eq_ignore_ascii_case(&upload.name))
            {
                Some(other) if self.holds(other, upload.sha256, upload.size)? => {}
                Some(other) if other.is_whole() => {
                    return Err(other_bytes(&upload.name, &self.release.tag_name));
                }
                Some(other) if github::is_long_dead([&other.created_at]) => {
                    github.delete_asset(&self.release, other)?;
                    github.rename(&self.release, asset, &upload.name)?;
                }
                Some(_) => {
                    bail!("another job is uploading {}", upload.name;
                        "run again when it has ended; a half-made asset counts as dead after a day")
                }
                None => return Err(problem),
            }
        }
        if uploads.is_empty() {
            Ok(())
        } else {
            self.refresh()
        }
    }

    /// What an index holds: the published one, or else the one that an unfinished replacement has set aside.
    pub fn read(&self, name: &str) -> Result<Vec<Vec<u8>>> {
        let set_aside = self.assets.iter().filter(|asset| {
            leftover(&asset.name).is_some_and(|[own, _, kind]| own == name && kind == "old")
        });
        let assets: Vec<&Asset> = if self.named(name).next().is_some() {
            self.named(name).collect()
        } else {
            set_aside.collect()
        };
        let pages = assets
            .into_iter()
            .map(|asset| self.job.github.address(&self.release, asset).page());
        Ok(pages
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .map(|page| page.body)
            .collect())
    }

    pub fn has_exactly(&self, name: &str, bytes: &[u8]) -> Result<bool> {
        match self.named(name).collect::<Vec<_>>()[..] {
            [asset] => self.holds(asset, Sha256::of(bytes), bytes.len() as u64),
            _ => Ok(false),
        }
    }

    /// Lists and replaces until the index is what `make` gives for the latest listing.
    ///
    /// The old index is renamed by its id before the new one takes its name. So of two jobs that started from the
    /// same one, only one succeeds, and the other starts over from the result.
    pub fn update_index(
        &mut self,
        name: &str,
        make: impl Fn(&Self) -> Result<Vec<u8>>,
    ) -> Result<()> {
        for round in 0..INDEX_ROUNDS {
            let bytes = make(self)?;
            if self.has_exactly(name, &bytes)? {
                return Ok(());
            }
            match self.swap(&self.job.upload_of(name, &bytes)?) {
                Ok(()) => {}
                Err(Failure::Taken(_) | Failure::Gone(_)) => net::back_off(round.min(3)),
                Err(failure) => return Err(failure.into()),
            }
            self.refresh()?;
        }
        bail!("{name} under {} keeps changing", self.release.tag_name; "run again when the other jobs have ended")
    }

    fn swap(&self, upload: &Upload) -> Result<(), Failure> {
        let (github, aside) = (self.job.github, self.aside(&upload.name, "old"));
        let new = self.put(upload, &self.aside(&upload.name, "part"))?;
        let old: Vec<&Asset> = self.named(&upload.name).collect();
        for asset in self
            .assets
            .iter()
            .filter(|asset| asset.name == aside && !old.is_empty())
        {
            github.delete_asset(&self.release, asset)?;
        }
        let swapped = old
            .iter()
            .try_for_each(|asset| github.rename(&self.release, asset, &aside))
            .and_then(|()| github.rename(&self.release, &new, &upload.name));
        match (&swapped, old.first()) {
            (Ok(()), _) => old
                .iter()
                .try_for_each(|asset| github.delete_asset(&self.release, asset))?,
            (Err(Failure::Taken(_) | Failure::Gone(_)), _) | (_, None) => {}
            // If this fails too, the old index keeps its other name until the next run.
            (Err(_), Some(asset)) => drop(github.rename(&self.release, asset, &upload.name)),
        }
        swapped
    }

    /// Deletes leftovers that are this job's own, or long dead. An index that was set aside stays until it has an heir.
    pub fn sweep(&self) -> Result<()> {
        let is_litter = |asset: &&Asset| match leftover(&asset.name) {
            Some([name, _, "old"]) if self.named(name).next().is_none() => false,
            Some([_, job, _]) if job == self.job.id => true,
            None if asset.is_whole() => false,
            _ => github::is_long_dead([&asset.created_at]),
        };
        self.assets
            .iter()
            .filter(is_litter)
            .try_for_each(|asset| self.job.github.delete_asset(&self.release, asset))
    }
}

/// Two indexes, and one more while one is replaced, need room too.
pub(super) fn check_room(tag: &str, present: usize, new: usize) -> Result<()> {
    if new > 0 && present + new + 3 > MOST_ASSETS {
        bail!("{tag} has no room: it holds {present} assets, this adds {new} and their indexes, and the limit is {MOST_ASSETS}";
            "make room with `l4trelease prune --keep N`, or release fewer files at once");
    }
    Ok(())
}

impl Job<'_> {
    pub(super) fn upload_of(&self, name: &str, bytes: &[u8]) -> Result<Upload> {
        let sha256 = Sha256::of(bytes);
        let path = self.scratch.join(sha256.short(16)).join(name);
        disk::write(&path, bytes)?;
        Ok(Upload {
            name: name.into(),
            path,
            sha256,
            size: bytes.len() as u64,
        })
    }
}
