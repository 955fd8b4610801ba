//! What every step is handed. No step changes it.

use crate::cache::Cache;
use crate::report::Report;
use crate::timestamp::Timestamp;

pub struct Context<'a> {
    pub cache: Cache,
    pub report: &'a dyn Report,
    pub threads: usize,
    /// The time of every packed file.
    pub time: Timestamp,
}
