//! What the search needs to know of a format's packages. `P` is that format's own type for one.

use crate::base::error::Result;

/// A build that could be chosen for a name.
pub struct Candidate<P> {
    pub package: P,
    pub version: String,
    /// What a message calls it: its file, where that is known.
    pub title: String,
    pub is_prerelease: bool,
    pub is_yanked: bool,
    /// Why the target cannot take it.
    pub unfit: Option<String>,
}

/// What the request, or a package, asks of another package.
pub struct Dependency<P> {
    pub name: String,
    pub extras: Vec<String>,
    /// As a message shows it.
    pub text: String,
    pub relation: Relation,
    pub admits: Box<dyn Fn(&P) -> bool>,
    pub allows_prerelease: bool,
    pub allows_yanked: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Relation {
    Requires,
    /// It limits the package's version, and does not ask for the package.
    Constrains,
}

pub enum Dependencies<P> {
    Known(Vec<Dependency<P>>),
    /// A closer look has shown why the package cannot be used.
    Unusable(String),
}

pub trait Index {
    type Package: Clone;

    /// Best first. `None` for a name that is not ours to pick.
    fn candidates(&self, name: &str) -> Result<Option<Vec<Candidate<Self::Package>>>>;

    fn dependencies(
        &self,
        package: &Self::Package,
        extra: Option<&str>,
    ) -> Result<Dependencies<Self::Package>>;
}
