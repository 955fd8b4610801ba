//! `bundle`: copies libraries in, with what they need, under names that no other package has.

mod find;
mod place;

use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::tree::Tree;
use crate::model::platform::Os;
use crate::plan::PackageSpec;
use crate::recipe::Recipe;

pub use find::Supplies;

pub fn bundle(
    cx: &Context,
    tree: &mut Tree,
    spec: &PackageSpec,
    recipe: &Recipe,
    supplies: &Supplies,
) -> Result<()> {
    if spec.target.os() != Some(Os::Linux) {
        bail!(
            "`bundle` works on Linux libraries alone";
            "add the library as another `source`, for this target"
        );
    }

    let copies = find::libraries_to_copy(tree, spec, recipe, supplies)?;
    place::add_copies(cx, tree, spec, copies)
}
