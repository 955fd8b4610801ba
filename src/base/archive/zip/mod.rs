//! Writes zip files as strictly as PyPI wants them, from chunks that are deflated in parallel.

mod chunks;
mod record;
mod writer;

pub use record::Record;
pub use writer::ZipWriter;
