//! What every step is handed. No step changes it.

use crate::base::cache::Cache;
use crate::base::report::Report;
use crate::base::timestamp::Timestamp;

pub struct Context<'a> {
    pub cache: Cache,
    pub report: &'a dyn Report,
    pub threads: usize,
    /// The time of every packed file.
    pub time: Timestamp,
}
