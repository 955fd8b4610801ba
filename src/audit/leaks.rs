//! What we have built holds no path of the folder that it was built in.

use super::paths;
use crate::base::cache::Area;
use crate::base::context::Context;
use crate::base::disk;
use crate::base::error::{Problem, Result};
use crate::base::list::some_of;
use crate::base::tree::path::{self, Pattern};
use crate::format::binary;
use crate::model::staged::PLACEHOLDER;
use crate::plan::StagedUnit;

const HELP: &str = "pass $CFLAGS and $CXXFLAGS to the compiler, and find data relative to the \
                    binary; for conda alone, see `replace-prefix`";

pub fn check(cx: &Context, staged: StagedUnit) -> Result<Option<Problem>> {
    let spec = &staged.unit.spec;
    if spec.build.is_none() {
        return Ok(None);
    }

    let work_folder = disk::slashed(&cx.cache.folder(Area::Work));
    // A build from another cache folder is known by the end of its prefix.
    let end_of_prefix = format!("/b/{}", path::name(PLACEHOLDER));
    let telltales = [work_folder.as_str(), &end_of_prefix];
    let replaced_by_conda = Pattern::all(&spec.linking.replace_prefix)?;

    let mut leaking = Vec::new();
    for (name, file) in staged.package.tree.files() {
        let Some(binary) = binary::of(name, file) else {
            continue;
        };
        if replaced_by_conda
            .iter()
            .any(|pattern| pattern.matches(name))
        {
            continue;
        }

        let embedded = paths::embedded(&file.blob, binary, &telltales)?;
        if telltales
            .iter()
            .any(|telltale| embedded.contains(*telltale))
        {
            leaking.push(name);
        }
    }

    if leaking.is_empty() {
        return Ok(None);
    }

    let files = some_of(leaking, 3);
    Ok(Some(
        problem!("the path of the build folder is compiled into {files}").help(HELP),
    ))
}
