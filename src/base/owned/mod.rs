//! Every write to a folder of the user's: output folders, sites, downloads and unpacked prefixes.
//!
//! A file there is ours only while it has the content that the folder's record gives for it. An
//! update is first surveyed, and is refused as a whole if anything else is in its way. Then each
//! file arrives by a rename.

mod apply;
mod conflicts;
mod folder;
mod part;
mod placement;
mod record;
mod state;
mod survey;

pub use folder::{OwnedFolder, listed, lock_folder};
pub use part::{Entries, Part, Wanted};
pub use record::{Content, RECORD_NAME};
pub use state::Policy;
