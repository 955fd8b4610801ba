//! Wheels, and the indexes that list them.

pub mod dist_info;
pub mod html;
pub mod simple;
