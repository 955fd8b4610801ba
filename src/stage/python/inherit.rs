//! Reads what a Python project's own `.dist-info` says, for our packages to say again.

use crate::base::error::Result;
use crate::base::tree::{SITE_PACKAGES, Tree};
use crate::format::extras::EXTRAS_FILE;
use crate::model::entry_point::EntryPoint;
use crate::model::fields::{self, Fields};
use crate::model::staged::Inherited;
use crate::model::tag::Abi;
use crate::model::version::Dotted;

/// `metadata` is the `.dist-info` folder, and `prefix` is the tree that it came from.
pub fn read(metadata: &Tree, prefix: &Tree) -> Result<Inherited> {
    let text_of = |name| metadata.text(name).map(Option::unwrap_or_default);

    let core_metadata = text_of("METADATA")?;

    let mut entry_points = EntryPoint::parse_all(&text_of("entry_points.txt")?);
    let is_our_wheel = metadata.contains_key(EXTRAS_FILE);
    if is_our_wheel {
        entry_points.retain(|point| !needs_lost_module(point, prefix));
    }

    Ok(Inherited {
        fields: Fields::parse(&core_metadata),
        description: fields::description(&core_metadata),
        entry_points,
        abi: abi_of_tag(&text_of("WHEEL")?),
    })
}

/// One of our own wheels gives its prefix back without the Python that we generated for it.
fn needs_lost_module(point: &EntryPoint, prefix: &Tree) -> bool {
    let is_generated = point.group == "cmake.prefix" || point.object.contains("._l4trelease:");
    let package = point.object.split('.').next().unwrap_or_default();

    is_generated && !prefix.contains_key(&format!("{SITE_PACKAGES}/{package}/_l4trelease.py"))
}

/// The ABI in the text of a `WHEEL` file.
fn abi_of_tag(wheel_file: &str) -> Abi {
    let tag = regex!(r"(?m)^Tag: cp3(?<minor>\d+)-(?<abi>abi3|cp)");
    let Some(found) = tag.captures(wheel_file) else {
        return Abi::None;
    };

    let python = Dotted::new(3, found["minor"].parse().unwrap_or(0));
    match &found["abi"] {
        "abi3" => Abi::Stable(python),
        _ => Abi::exact(&python),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wheels_tag_gives_its_abi() {
        let abi = |tag| abi_of_tag(&format!("Wheel-Version: 1.0\nTag: {tag}\n")).to_string();

        assert_eq!(abi("cp39-abi3-linux_x86_64"), "cp39-abi3");
        assert_eq!(abi("cp37-cp37m-linux_x86_64"), "cp37-cp37m");
        assert_eq!(abi("py3-none-any"), "py3-none");
    }
}
