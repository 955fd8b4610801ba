//! `manifest.json`: the files of one release, and what is known of each.

use crate::base::stored::parse_versioned;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::base::digest::Sha256;
use crate::base::error::{Result, Within};
use crate::base::secret::Redacted;
use crate::model::format::Format;
use crate::model::name::name_in;
use crate::model::version::Dotted;

pub const FILE_NAME: &str = "manifest.json";
pub const SUMS_NAME: &str = "SHA256SUMS";
const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub format_version: u32,
    #[serde(flatten)]
    pub release: Release,
    pub files: Vec<Artifact>,
}

/// What the folders of one release must agree on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Release {
    pub version: String,
    pub tag: String,
    pub repository: Option<String>,
    pub commit: Option<String>,
    /// Tracked files differed from the commit.
    pub dirty: bool,
    pub prerelease: bool,
    pub rolling: bool,
    /// The repository's releases hold a conda channel.
    pub channel: bool,
    /// The targets that the recipe names.
    pub wanted_targets: Vec<String>,
    /// The targets whose packages are all here.
    pub targets: Vec<String>,
    /// What a test needs to know of each target that has files here.
    pub machines: BTreeMap<String, Machine>,
    pub indexes: Vec<Redacted>,
    pub channels: Vec<Redacted>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    pub base: String,
    pub cuda: Option<Dotted>,
    pub label: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Artifact {
    pub file: String,
    pub sha256: Sha256,
    pub size: u64,
    /// The recipe's name for the package.
    pub package: String,
    /// The name and version that an installer knows it by.
    pub name: String,
    pub version: String,
    pub format: Format,
    /// A wheel's whole tag, or a conda package's subdir.
    pub platform: String,
    /// More than one where their packages came out the same.
    pub targets: Vec<String>,
    pub label: Option<String>,
    /// It belongs in every label's index too.
    #[serde(default)]
    pub shared: bool,
    pub depends: Vec<String>,
    /// Those of its dependencies that the same recipe makes.
    #[serde(default)]
    pub siblings: Vec<String>,
    pub requires_python: Option<String>,
    /// The Python that it was built for.
    pub python: Option<String>,
    pub summary: Option<String>,
    #[serde(default)]
    pub gpus: Vec<String>,
    /// Bytes of GPU code that slimming dropped.
    #[serde(default)]
    pub slimmed: u64,
    /// It holds files of NVIDIA's toolkit, and the recipe has not accepted their licence.
    #[serde(default)]
    pub needs_nvidia_license: bool,
    /// A conda package's entry in repodata.
    pub record: Option<serde_json::Value>,
    pub test: Test,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Test {
    pub status: Status,
    /// Why it failed, or what was left out.
    pub note: Option<String>,
    pub commands: Vec<Redacted>,
    pub gpu_commands: Vec<Redacted>,
    /// The commands that have lost a login here, and so may work only in the run that read the recipe.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub without_login: Vec<String>,
    /// The wheel's module that has `load_library()`.
    pub module: Option<String>,
    /// The libraries to load, from the package's prefix.
    pub libraries: Vec<String>,
    /// Needed libraries that the machine has to supply.
    pub external: Vec<String>,
    /// A manifest may lack these, and they are then worked out from the package.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checks: Option<Checks>,
}

/// What the install test tries besides `libraries`. A wheel's paths start at `site-packages/`. A conda package's
/// start at its environment, with `site-packages/` for wherever that keeps modules.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Checks {
    /// Extension modules.
    pub modules: Vec<String>,
    /// Extension modules of the prefix, which may need a path of their own to be imported.
    pub loose_modules: Vec<String>,
    /// Files that are named like extension modules, and that have no entry point of their name.
    pub false_modules: Vec<String>,
    /// The other shared libraries, which may need symbols of a host.
    pub plugins: Vec<String>,
    /// Programs that the loader links. They are not run.
    pub programs: Vec<String>,
    /// What `test-skip` leaves out.
    pub skipped: Vec<String>,
    /// The part of `external` that the recipe declares.
    pub declared: Vec<String>,
    /// The rest of it, as far as a tested file needs it, and such a file.
    pub unsupplied: BTreeMap<String, String>,
}

impl Test {
    /// A machine that can do less than an earlier one says nothing new. But a result from before there were
    /// `checks` has proved less than it says.
    pub fn supersedes(&self, earlier: &Test) -> bool {
        let is_stricter = earlier.checks.is_none()
            && earlier.status == Status::Passed
            && self.status == Status::Partial;
        self.status >= earlier.status || self.status == Status::Passed || is_stricter
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Untested,
    /// It installed, and this machine could not run all the rest.
    Partial,
    Passed,
    Failed,
}

impl Artifact {
    /// Whether the indexes of a label, or the unlabelled ones, offer it.
    pub fn is_under(&self, label: Option<&str>) -> bool {
        self.shared || self.label.as_deref() == label
    }
}

impl Manifest {
    pub fn new(release: Release, mut files: Vec<Artifact>) -> Self {
        files.sort_by(|a, b| a.file.cmp(&b.file));
        Self {
            format_version: FORMAT_VERSION,
            release,
            files,
        }
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let manifest: Self = parse_versioned(bytes, FORMAT_VERSION)?;
        let is_plain = |name: &str| regex!(r"^[A-Za-z0-9][\w.+!-]*$").is_match(name);
        for file in &manifest.files {
            if let Some(name) = [&file.file, &file.platform]
                .into_iter()
                .chain(&file.targets)
                .chain(manifest.release.machines.keys())
                .chain(&file.label)
                .find(|name| !is_plain(name))
            {
                bail!("it names `{name}`, which is no plain file name");
            }
        }
        Ok(manifest)
    }

    pub fn load(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE_NAME);
        if !path.is_file() {
            bail!("{} has no {FILE_NAME}, so it is no finished release", folder.display();
                "run `l4trelease cut` or `build` to its end");
        }
        Self::parse(&fs_err::read(&path)?).within(path.display())
    }

    /// The labels of its targets, in order.
    pub fn labels(&self) -> Vec<&str> {
        let labels: BTreeSet<&str> = self
            .release
            .machines
            .values()
            .filter_map(|machine| machine.label.as_deref())
            .collect();
        labels.into_iter().collect()
    }

    pub fn under<'a>(
        &'a self,
        label: Option<&'a str>,
    ) -> impl Iterator<Item = &'a Artifact> + Clone {
        self.files.iter().filter(move |file| file.is_under(label))
    }

    pub fn missing_targets(&self) -> Vec<&String> {
        self.release
            .wanted_targets
            .iter()
            .filter(|target| !self.release.targets.contains(target))
            .collect()
    }

    /// A file and the siblings that an installer would take with it for a target.
    pub fn closure<'a>(
        &'a self,
        first: &'a Artifact,
        target: &str,
        python: Option<&str>,
    ) -> Vec<&'a Artifact> {
        let (mut all, mut next) = (vec![first], 0);
        while let Some(file) = all.get(next) {
            for name in file.depends.iter().map(|depend| name_in(depend)) {
                let fitting = self.files.iter().filter(|other| {
                    name_in(&other.name) == name
                        && other.format.is_conda() == first.format.is_conda()
                });
                let fitting = fitting
                    .filter(|other| other.shared || other.targets.iter().any(|own| own == target));
                let best = fitting.max_by_key(|other| {
                    (
                        other.python.as_deref() == python,
                        other.format == first.format,
                    )
                });
                all.extend(best.filter(|_| !all.iter().any(|known| name_in(&known.name) == name)));
            }
            next += 1;
        }
        all
    }

    /// The two as one release. They must agree on what they are, and on every file that both have.
    pub fn merge(mut self, other: Manifest) -> Result<Self> {
        let (ours, theirs) = (&mut self.release, other.release);
        let facts = |release: &Release| {
            [
                ("version", Some(release.version.clone())),
                ("tag", Some(release.tag.clone())),
                ("commit", release.commit.clone()),
            ]
        };
        if let Some(((what, one), (_, another))) = facts(ours)
            .into_iter()
            .zip(facts(&theirs))
            .find(|(one, another)| one != another)
        {
            let [one, another] = [one, another].map(|value| value.unwrap_or("none".into()));
            bail!("they disagree on the {what}: {one} and {another}";
                "build every target from one commit of one recipe");
        }
        let union = |own: &mut Vec<String>, more: Vec<String>| {
            *own = BTreeSet::from_iter(own.drain(..).chain(more))
                .into_iter()
                .collect()
        };
        ours.dirty |= theirs.dirty;
        ours.machines.extend(theirs.machines);
        union(&mut ours.targets, theirs.targets);
        for file in other.files {
            match self
                .files
                .iter_mut()
                .find(|own| own.file.eq_ignore_ascii_case(&file.file))
            {
                None => self.files.push(file),
                Some(own) if own.sha256 == file.sha256 => {
                    union(&mut own.targets, file.targets);
                    if file.test.status > own.test.status {
                        own.test = file.test;
                    }
                }
                Some(own) => {
                    bail!("{} has other bytes for {} than for {}", file.file, own.targets.join(", "), file.targets.join(", ");
                    "if it differs by target, set `noarch = false`; if not, build it once with targets = [\"any\"]")
                }
            }
        }
        Ok(Self::new(self.release, self.files))
    }

    pub fn hashes(&self) -> BTreeMap<&str, Sha256> {
        self.files
            .iter()
            .map(|file| (file.file.as_str(), file.sha256))
            .collect()
    }
}

/// What these files need that is none of them, and is no virtual package.
pub fn third_party<'a>(files: &[&'a Artifact]) -> Vec<&'a String> {
    let is_own = |depend: &str| {
        files
            .iter()
            .any(|file| name_in(&file.name) == name_in(depend))
    };
    let depends = files.iter().flat_map(|file| &file.depends);
    crate::base::list::distinct(depends.filter(|depend| {
        !depend.starts_with("__") && !depend.contains("extra ==") && !is_own(depend)
    }))
}

/// The text that `sha256sum --check` reads.
pub fn sums<'a>(files: impl IntoIterator<Item = (&'a str, Sha256)>) -> String {
    files
        .into_iter()
        .map(|(name, sha256)| format!("{sha256}  {name}\n"))
        .collect()
}
