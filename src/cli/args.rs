//! The commands and their flags. The comments here are the text of `--help` and of the command reference.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::base::secret::Redacted;
use crate::model::format::Format;
use crate::model::version::Dotted;

/// Turns native libraries, headers and tools into wheels, conda packages and GitHub releases.
#[derive(Parser)]
#[command(
    name = "l4trelease",
    version,
    max_term_width = 120,
    after_help = "Example:\n  l4trelease init && l4trelease cut"
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub shared: Shared,
}

#[derive(Args)]
#[command(next_help_heading = "Shared options")]
pub struct Shared {
    /// The recipe, or its folder
    #[arg(short, long, global = true, default_value = ".", value_name = "PATH")]
    pub recipe: PathBuf,
    /// The output folder
    #[arg(long, global = true, default_value = "dist", value_name = "DIR")]
    pub out: PathBuf,
    /// A target, in place of the recipe's; repeats
    #[arg(long, global = true, value_name = "NAME")]
    pub target: Vec<String>,
    /// A format, in place of the recipe's; repeats
    #[arg(long, global = true)]
    pub format: Vec<Format>,
    /// The most threads and compile jobs [default: the number of cores]
    #[arg(short, long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub jobs: Option<u16>,
    /// Neither reads nor fills the cache
    #[arg(long, global = true)]
    pub no_cache: bool,
    /// The repository, in place of the recipe's
    #[arg(long, global = true, value_name = "OWNER/REPO")]
    pub repo: Option<String>,
    /// Makes .dev versions with tracked dependencies, under a rolling tag
    #[arg(long, global = true)]
    pub nightly: bool,
    /// Treats the audit's warnings as errors
    #[arg(long, global = true)]
    pub strict: bool,
    /// Checks and lists each step, and writes nothing
    #[arg(long, global = true)]
    pub dry_run: bool,
    /// Replaces files that we cannot show to be ours
    #[arg(long, global = true)]
    pub overwrite: bool,
    /// Prints the result, or the errors, as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Args, Clone, Default)]
pub struct Selection {
    /// Only this package and what it needs; repeats
    #[arg(short, long, value_name = "NAME")]
    pub package: Vec<String>,
    /// Builds another revision of a package's git source; repeats
    #[arg(long, value_name = "PACKAGE=REV", value_parser = pair)]
    pub rev: Vec<(String, String)>,
    /// Fails if a source is not in the lock
    #[arg(long)]
    pub locked: bool,
}

#[derive(Args, Clone, Default)]
pub struct Publishing {
    /// Publishes although a target is missing, or adds to a published version
    #[arg(long)]
    pub partial: bool,
    /// Publishes although the work tree had uncommitted changes
    #[arg(long)]
    pub allow_dirty: bool,
    /// Also writes the static site for all releases into this folder
    #[arg(long, value_name = "DIR")]
    pub site: Option<PathBuf>,
}

fn address(text: &str) -> Result<Redacted, std::convert::Infallible> {
    Ok(Redacted::address(text))
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(package, rev)| (package.into(), rev.into()))
        .ok_or("write PACKAGE=REV")
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum CacheAction {
    Show,
    Clean,
    Path,
}

#[derive(Subcommand)]
pub enum Command {
    /// Writes a working recipe from what it finds in a folder
    #[command(after_help = "Example:\n  l4trelease init path/to/project")]
    Init {
        /// A CMake or Python project, an installed prefix, or a folder of .deb files
        #[arg(default_value = ".")]
        dir: PathBuf,
    },
    /// Shows what would be built and published
    #[command(after_help = "Example:\n  l4trelease plan --target jetpack6")]
    Plan {
        #[command(flatten)]
        selection: Selection,
        /// Fails unless this is the tag of the recipe's version
        #[arg(long)]
        tag: Option<String>,
    },
    /// Makes the packages and their indexes; neither tests nor publishes
    #[command(after_help = "Example:\n  l4trelease build --format wheel --package libfoo")]
    Build {
        #[command(flatten)]
        selection: Selection,
        /// Only builds the tools that cross builds run, into the cache
        #[arg(long)]
        host_tools: bool,
    },
    /// Builds, tests, indexes and, where a repository is named, publishes
    #[command(after_help = "Example:\n  l4trelease cut --repo acme/gpu-libs")]
    Cut {
        #[command(flatten)]
        selection: Selection,
        #[command(flatten)]
        publishing: Publishing,
        /// Stops at the output folder
        #[arg(long)]
        no_publish: bool,
        /// Leaves the packages untested, and says so in the manifest
        #[arg(long)]
        no_test: bool,
    },
    /// Runs a finished folder's tests on this machine
    #[command(after_help = "Example:\n  l4trelease test dist")]
    Test {
        /// An output folder
        dir: PathBuf,
    },
    /// Publishes finished output folders as one release
    #[command(after_help = "Example:\n  l4trelease publish dist-x86_64 dist-jetpack6")]
    Publish {
        /// Output folders of one version and commit
        #[arg(required = true)]
        dirs: Vec<PathBuf>,
        #[command(flatten)]
        publishing: Publishing,
    },
    /// Tells what a binary, folder or package holds and needs; with --target, exits 1 if it cannot run there
    #[command(after_help = "Example:\n  l4trelease inspect libcudf.so --target jetpack6")]
    Inspect {
        /// A binary, static library, folder, wheel, conda package or .deb
        path: PathBuf,
    },
    /// Fetches packages for any target, with their dependencies
    #[command(
        after_help = "Example:\n  l4trelease download mlir --from acme/mlir@latest --target linux-aarch64 --host-tools mlir-native-tools --unpack --out deps"
    )]
    Download {
        /// Requirements, or conda specs
        #[arg(required = true)]
        specs: Vec<String>,
        /// A folder, index, page of links, channel or OWNER/REPO@TAG; repeats [default: your pip or conda]
        #[arg(long, value_name = "SOURCE", value_parser = address)]
        from: Vec<Redacted>,
        /// The target's Python [default: the target's, else this machine's]
        #[arg(long, value_name = "3.X")]
        python: Option<Dotted>,
        /// Takes only what is named
        #[arg(long)]
        no_deps: bool,
        /// Takes pre-releases too
        #[arg(long)]
        pre: bool,
        /// Unpacks everything into one prefix
        #[arg(long)]
        unpack: bool,
        /// Also takes this package for this machine, at the same version; repeats
        #[arg(long, value_name = "NAME")]
        host_tools: Vec<String>,
        /// Only prints the `pip download` line for the target
        #[arg(long)]
        print_pip: bool,
    },
    /// Sets pins to the newest releases that they track, or to given versions
    #[command(after_help = "Example:\n  l4trelease pin dask==2025.9.1 distributed==2025.9.1")]
    Pin {
        /// Entries of [pins] [default: all]
        #[arg(value_name = "NAME[==VERSION]")]
        names: Vec<String>,
        /// Where to look; repeats [default: your pip]
        #[arg(long, value_name = "SOURCE", value_parser = address)]
        from: Vec<Redacted>,
    },
    /// Raises the version, in the recipe and in its version-files
    #[command(after_help = "Example:\n  l4trelease bump minor")]
    Bump {
        /// major, minor, patch, calver, or a version
        to: String,
    },
    /// Resolves every source, and records files, hashes and commits
    #[command(after_help = "Example:\n  l4trelease lock --target jetpack6")]
    Lock {
        /// Only this package and what it needs; repeats
        #[arg(short, long, value_name = "NAME")]
        package: Vec<String>,
    },
    /// Checks a release: its files, hashes, indexes and pins
    #[command(after_help = "Example:\n  l4trelease verify acme/gpu-libs@v1.4.0")]
    Verify {
        /// An output folder, or OWNER/REPO@TAG
        #[arg(value_parser = address)]
        source: Redacted,
    },
    /// Removes the oldest versions of a rolling tag
    #[command(after_help = "Example:\n  l4trelease prune --nightly --keep 14")]
    Prune {
        /// How many of the newest versions stay
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
        keep: u32,
        /// The rolling tag [default: the recipe's, else its nightly tag]
        #[arg(long)]
        tag: Option<String>,
        /// Also writes the static site for the kept releases into this folder
        #[arg(long, value_name = "DIR")]
        site: Option<PathBuf>,
    },
    /// Writes a static site with indexes of all the repository's releases
    #[command(after_help = "Example:\n  l4trelease site public --repo acme/gpu-libs")]
    Site {
        /// The folder to write
        dir: PathBuf,
    },
    /// Writes the GitHub Actions workflow
    #[command(after_help = "Example:\n  l4trelease ci --check")]
    Ci {
        /// Writes nothing, and fails if the workflow is not what the recipe gives
        #[arg(long)]
        check: bool,
    },
    /// Shows the cache's size, or cleans it
    #[command(after_help = "Example:\n  l4trelease cache clean")]
    Cache {
        /// What to do
        #[arg(default_value = "show")]
        action: CacheAction,
    },
    /// Prints the recipe's JSON Schema
    #[command(after_help = "Example:\n  l4trelease schema > l4trelease.schema.json")]
    Schema,
    /// Prints a shell's completions
    #[command(after_help = "Example:\n  source <(l4trelease completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}
