//! Picks wheels as pip on the target would.

mod fit;
mod requirement;
mod solver;
mod wheel;

pub use solver::WheelSolver;
