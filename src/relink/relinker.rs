//! What the editor of a binary format is asked to do.

use std::sync::Arc;

use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::tree::Blob;
use crate::format::binary::Binary;
use crate::format::binary::loader::LibraryProviders;

/// Edits the binaries of one format, so that they find their libraries wherever they are installed.
pub trait Relinker: Sync {
    fn handles(&self, binary: &Binary) -> bool;

    /// The file's content after the edit, which is the same blob if it needs none.
    fn relink(&self, cx: &Context, file: &BinaryFile, install: &Install) -> Result<Arc<Blob>>;
}

pub struct BinaryFile<'a> {
    /// Its path as it is installed.
    pub name: &'a str,
    pub blob: &'a Arc<Blob>,
    pub binary: &'a Binary,
}

/// The surroundings in which a binary will be loaded.
pub struct Install<'a> {
    /// Its own package first, then those that are installed along with it.
    pub providers: &'a LibraryProviders<'a>,
    /// Says where an absolute folder of the build machine is now, if the package holds it.
    pub place_of: &'a (dyn Fn(&str) -> Option<String> + Sync),
}
