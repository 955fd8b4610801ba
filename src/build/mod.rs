//! Runs a package's build in a folder of its own, and caches the result by the hash of all that
//! the build can see.
//!
//! A [`BuildRequest`] says what the recipe wants. [`BuildRequest::resolve`] adds what this machine
//! brings to it, which gives a `BuildSpec`, and [`run`] carries that out. Each build system is one
//! file in `systems/`.

pub mod activation;
mod collect;
mod destdir;
mod environment;
mod failure;
mod folders;
mod inputs;
pub mod jobs;
mod populate;
mod request;
mod run;
mod runner;
mod shell;
mod spec;
mod sysroot;
mod systems;
pub mod toolchain;
mod tools;
mod variables;
mod work;

pub use inputs::{BuildInputs, CondaPackage, Dependencies, DependencyPrefix, HashedTree};
pub use request::BuildRequest;
pub use run::run;
pub use runner::Runner;
pub use systems::system_name;
