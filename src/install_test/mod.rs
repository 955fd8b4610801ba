//! Installs each package with the real installer, imports its modules, loads its libraries and runs
//! its test commands.
//!
//! `run` holds those steps in order. What this machine cannot prove is a *gap*, which makes the
//! result `partial`. Only a fault of the package makes it `failed`.

mod blame;
mod checks;
mod commands;
mod emulator;
mod environment;
mod install;
mod installation;
mod load;
mod loader_output;
mod outcome;
mod probe;
mod run;
mod suite;
mod trial;

pub use run::run;
