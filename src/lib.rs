//! l4trelease turns native libraries, headers and tools into wheels, conda packages and releases.
//!
//! Its interface is the command line, the recipe and the JSON output. The library offers [`main`] alone.

#[macro_use]
mod error;
#[macro_use]
mod text;

mod archive;
mod audit;
mod binary;
mod build;
mod bump;
mod cache;
mod ci;
mod cleanup;
mod cli;
mod context;
mod digest;
mod disk;
mod download;
mod github;
mod index;
mod init;
mod layout;
mod lock;
mod manifest;
mod memory;
mod net;
mod owned;
mod package;
mod parallel;
mod pipeline;
mod plan;
mod platform;
mod process;
mod publish;
mod recipe;
mod relocate;
mod repodata;
mod report;
mod resolve;
mod rules;
mod secret;
mod smoke;
mod source;
mod stage;
mod staged;
mod timestamp;
mod tree;
mod ui;
mod version;

/// Runs the command line of this process.
pub fn main() -> std::process::ExitCode {
    cli::main()
}

/// Property tests are seeded, so that a run can be repeated.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(87), failure_persistence: None, ..Config::default() }
}
