//! Wheels, and the indexes that list them.

pub mod simple;
