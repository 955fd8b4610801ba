//! The releases of one version: one for each label, and the plain tag with the manifest.

use serde_json::json;

use super::shelf::{Shelf, check_room, other_bytes};
use super::{Job, Parcel, Upload, index_names, labels};
use crate::base::error::{Result, Within};
use crate::base::text;
use crate::model::manifest::{self, Manifest};
use crate::service::github::{self, Failure, Release, labelled_tag};

struct Part<'a> {
    label: Option<&'a str>,
    tag: String,
    /// Its release, if that is public already.
    public: Option<Shelf<'a>>,
    missing: Vec<Upload>,
}

pub(super) struct Version<'a> {
    job: &'a Job<'a>,
    parcel: &'a Parcel,
    parts: Vec<Part<'a>>,
    /// Ours, with whatever part of this version is public already.
    whole: Manifest,
}

/// Our manifest with the published one. If we add nothing to that, it stays as it is.
fn with_published(shelf: &Shelf, ours: &Manifest) -> Result<(Manifest, Option<Manifest>)> {
    let name = index_names(&ours.release).0;
    if shelf.has_exactly(&name, text::json(ours).as_bytes())? {
        return Ok((ours.clone(), Some(ours.clone())));
    }
    let (mut whole, mut published) = (ours.clone(), None);
    for bytes in shelf.read(&name)? {
        let theirs = Manifest::parse(&bytes).within(format!("the published {name}"))?;
        if let Some(file) = whole.files.iter().find(|file| {
            theirs
                .hashes()
                .get(file.file.as_str())
                .is_some_and(|hash| *hash != file.sha256)
        }) {
            return Err(other_bytes(&file.file, &ours.release.tag));
        }
        let merged = theirs
            .clone()
            .merge(whole)
            .within("this release and the published one")?;
        whole = if merged.hashes() == theirs.hashes()
            && merged.release.targets == theirs.release.targets
        {
            theirs.clone()
        } else {
            merged
        };
        published = Some(theirs);
    }
    Ok((whole, published))
}

impl<'a> Version<'a> {
    /// Reads what the server has, and refuses what could not be finished.
    pub fn survey(job: &'a Job, parcel: &'a Parcel) -> Result<Self> {
        let (ours, mut parts) = (&parcel.manifest, Vec::new());
        for label in labels(ours) {
            let tag = labelled_tag(label, &ours.release.tag);
            parts.push(Part {
                label,
                public: Shelf::published(job, &tag)?,
                tag,
                missing: Vec::new(),
            });
        }
        let main = parts.last().and_then(|part| part.public.as_ref());
        let (whole, published) = main.map_or(Ok((ours.clone(), None)), |shelf| {
            with_published(shelf, ours)
        })?;
        for part in &mut parts {
            let uploads: Vec<Upload> = ours
                .under(part.label)
                .map(|file| parcel.upload(file))
                .collect();
            let vouched = |name: &str| published.as_ref()?.hashes().get(name).copied();
            part.missing = match &part.public {
                Some(shelf) => shelf.missing(&uploads, vouched)?,
                None => check_room(&part.tag, 0, uploads.len()).map(|()| uploads)?,
            };
        }
        if let Some(published) =
            published.filter(|published| !parcel.is_part && published.missing_targets().is_empty())
        {
            // A rebuild, with its `build-number`, is the one thing that may join a finished version unasked.
            let is_rebuild = |file: &&manifest::Artifact| {
                published.files.iter().any(|old| {
                    old.name == file.name
                        && old.version == file.version
                        && old.format == file.format
                        && old.platform == file.platform
                })
            };
            if let Some(new) = ours.files.iter().find(|file| {
                !published.hashes().contains_key(file.file.as_str()) && !is_rebuild(file)
            }) {
                bail!("{} is already published, without {}", ours.release.version, new.file;
                    "raise the version, or pass --partial to add to it");
            }
        }
        Ok(Self {
            job,
            parcel,
            parts,
            whole,
        })
    }

    pub fn steps(&self) -> Vec<String> {
        let (mut steps, rolling) = (Vec::new(), self.whole.release.rolling);
        for Part {
            tag,
            public,
            missing,
            ..
        } in &self.parts
        {
            steps.extend(
                public
                    .is_none()
                    .then(|| format!("create {tag}{}", if rolling { "" } else { " as a draft" })),
            );
            steps.extend(
                missing
                    .iter()
                    .map(|upload| format!("upload {} to {tag}", upload.name)),
            );
            steps.extend(
                (public.is_none() || !missing.is_empty())
                    .then(|| format!("write the indexes of {tag}")),
            );
        }
        steps.extend(
            self.parts
                .iter()
                .filter(|part| part.public.is_none() && !rolling)
                .map(|part| format!("publish {}", part.tag)),
        );
        steps
    }

    fn marker(&self) -> String {
        format!("<!-- l4trelease {} -->", self.job.id)
    }

    /// This job's draft for a tag. Its second drafts go, and so do those of other jobs that are long dead.
    fn tidy_drafts(
        &self,
        releases: Vec<Release>,
        tag: &str,
        keep_one: bool,
    ) -> Result<Option<Release>> {
        let mut drafts: Vec<Release> = releases
            .into_iter()
            .filter(|release| release.draft && release.tag_name == tag)
            .collect();
        drafts.sort_by_key(|draft| draft.id);
        let mut kept = None;
        for draft in drafts {
            let says = |text: &str| draft.body.as_ref().is_some_and(|body| body.contains(text));
            let is_dead = github::is_long_dead(
                [&draft.created_at, &draft.updated_at]
                    .into_iter()
                    .chain(draft.assets.iter().map(|asset| &asset.created_at)),
            );
            if says(&self.marker()) && keep_one && kept.is_none() {
                kept = Some(draft);
            } else if says(&self.marker()) || (says("<!-- l4trelease ") && is_dead) {
                self.job.github.delete_release(&draft)?;
            }
        }
        Ok(kept)
    }

    fn sums(whole: &Manifest, label: Option<&str>) -> String {
        manifest::sums(
            whole
                .under(label)
                .map(|file| (file.file.as_str(), file.sha256)),
        )
    }

    fn filled_draft(&self, part: &Part) -> Result<Shelf<'a>> {
        let (release, find) = (&self.whole.release, || {
            self.tidy_drafts(self.job.github.releases()?, &part.tag, true)
        });
        let fields = json!({
            "tag_name": part.tag,
            "name": part.tag,
            "body": format!("{}\n{}", self.parcel.notes, self.marker()),
            "draft": true,
            "prerelease": release.prerelease,
            "make_latest": "false",
        });
        let shelf = find()?.map_or_else(
            || Shelf::create(self.job, fields, release.commit.as_deref(), find),
            |draft| Shelf::open(self.job, draft),
        )?;
        let ((manifest_name, sums_name), sums) =
            (index_names(release), Self::sums(&self.whole, part.label));
        let indexes = [
            (sums_name, sums),
            (
                manifest_name,
                if part.label.is_none() {
                    text::json(&self.whole)
                } else {
                    String::new()
                },
            ),
        ];
        let indexes = indexes
            .iter()
            .filter(|(_, text)| !text.is_empty())
            .map(|(name, text)| self.job.upload_of(name, text.as_bytes()));
        shelf.fill_draft(
            &part
                .missing
                .iter()
                .cloned()
                .map(Ok)
                .chain(indexes)
                .collect::<Result<Vec<_>>>()?,
        )?;
        Ok(shelf)
    }

    pub fn publish(&mut self) -> Result<()> {
        let (job, release) = (self.job, self.whole.release.clone());
        for part in self
            .parts
            .iter_mut()
            .filter(|part| release.rolling && part.public.is_none())
        {
            let shelf = Shelf::create_rolling(
                job,
                &part.tag,
                &self.parcel.notes,
                release.prerelease,
                release.commit.as_deref(),
            )?;
            part.missing = shelf.missing(&part.missing, |_| None)?;
            part.public = Some(shelf);
        }
        // First everything is uploaded and checked, for every label. Only then does any of it become public.
        let (mut drafts, mut staged) = (Vec::new(), Vec::new());
        for part in &self.parts {
            drafts.push(
                part.public
                    .is_none()
                    .then(|| self.filled_draft(part))
                    .transpose()?,
            );
            staged.push(
                part.public
                    .as_ref()
                    .map_or(Ok(Vec::new()), |shelf| shelf.stage(&part.missing))?,
            );
        }
        let is_finished = self.parts.iter().any(|part| part.public.is_some()) && !release.rolling;
        for (index, (draft, staged)) in drafts.into_iter().zip(staged).enumerate() {
            match draft {
                Some(draft) => self.release(draft, index)?,
                None => self.extend(index, &staged)?,
            }
        }
        if is_finished {
            let recent = job.github.recent_releases()?;
            self.parts.iter().try_for_each(|part| {
                self.tidy_drafts(recent.clone(), &part.tag, false).map(drop)
            })?;
        }
        Ok(())
    }

    fn release(&self, draft: Shelf, index: usize) -> Result<()> {
        let (part, release) = (&self.parts[index], &self.whole.release);
        let is_latest = part.label.is_none() && !release.prerelease;
        let mut fields = json!({
            "draft": false,
            "tag_name": part.tag,
            "prerelease": release.prerelease,
            "make_latest": is_latest.to_string(),
        });
        release
            .commit
            .iter()
            .for_each(|commit| fields["target_commitish"] = json!(commit));
        match self.job.github.update(&draft.release, &fields) {
            Err(Failure::Taken(_)) => {
                // Another job has published this tag meanwhile. Ours joins it, by the rules for a public release.
                self.job.github.delete_release(&draft.release)?;
                let mut again = Self::survey(self.job, self.parcel)?;
                let Part {
                    public: Some(shelf),
                    missing,
                    ..
                } = &again.parts[index]
                else {
                    bail!("the server refuses the tag {}", part.tag)
                };
                let staged = shelf.stage(missing)?;
                again.extend(index, &staged)
            }
            done => Ok(done?),
        }
    }

    /// In a public release, the packages get their names first, and the manifest comes last.
    fn extend(&mut self, index: usize, staged: &[github::Asset]) -> Result<()> {
        let Part {
            public: Some(shelf),
            missing,
            label,
            ..
        } = &mut self.parts[index]
        else {
            return Ok(());
        };
        let ((manifest_name, sums_name), ours) = (index_names(&self.whole.release), &self.whole);
        shelf.reveal(missing, staged)?;
        let sums = |shelf: &Shelf| -> Result<Vec<u8>> {
            let own = Self::sums(ours, *label);
            let published = if shelf.has_exactly(&sums_name, own.as_bytes())? {
                Vec::new()
            } else {
                shelf.read(&sums_name)?
            };
            let all = own + &String::from_utf8_lossy(&published.concat());
            let lines: std::collections::BTreeMap<&str, &str> = all
                .split_inclusive('\n')
                .filter_map(|line| Some((line.split_once("  ")?.1, line)))
                .collect();
            Ok(lines.into_values().collect::<String>().into())
        };
        if ours.under(*label).next().is_some() {
            shelf.update_index(&sums_name, sums)?;
        }
        if label.is_none() {
            shelf.update_index(&manifest_name, |shelf| {
                Ok(text::json(&with_published(shelf, ours)?.0).into())
            })?;
        }
        // The notes of a rolling tag show how to install its newest version.
        let version = |name: &str| {
            regex!(r"^(?:manifest|SHA256SUMS)-(.+?)(?:\.json)?$").captures(name)?[1]
                .parse::<pep440_rs::Version>()
                .ok()
        };
        let is_newest = ours.release.rolling
            && shelf
                .assets
                .iter()
                .filter_map(|asset| version(&asset.name))
                .max()
                <= version(&manifest_name);
        if is_newest
            && !self.parcel.is_part
            && shelf.release.body.as_ref() != Some(&self.parcel.notes)
        {
            self.job
                .github
                .update(&shelf.release, &json!({ "body": self.parcel.notes }))?;
        }
        shelf.sweep()
    }
}
