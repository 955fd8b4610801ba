//! NVIDIA's redistributable archives, as a `redistrib_VERSION.json` lists them.
//!
//! The index has a table for each component, and in it one for each platform. That names an
//! archive, or holds a further table for each CUDA version.

use serde_json::Value;

use crate::base::context::Context;
use crate::base::digest::Checksum;
use crate::base::error::{Result, Within};
use crate::base::list::{list, suggest};
use crate::base::net::{AT_ONCE, Address};
use crate::base::parallel;
use crate::model::platform::{Arch, Os};
use crate::model::target::Target;
use crate::service::store::{self, Fetched};

struct Archive<'a> {
    /// From the index's folder.
    path: &'a str,
    sha256: &'a str,
}

pub fn fetch(
    cx: &Context,
    components: &[String],
    address: &Address,
    target: &Target,
) -> Result<Vec<Fetched>> {
    let index: Value = serde_json::from_slice(&address.required_page()?.body).within(address)?;

    parallel::map(AT_ONCE, components, |name| {
        let archive = find_archive(&index, name, target)?;
        let Some((file, _)) = address.follow(archive.path) else {
            bail!("NVIDIA's index has no usable path for {name}");
        };

        let checksum = Checksum::parse(archive.sha256)?;
        let fetched = store::fetch(cx, &file, &file.file_name(), Some(checksum))?;
        Ok(fetched.asked_as(name.clone()))
    })
}

fn find_archive<'a>(index: &'a Value, name: &str, target: &Target) -> Result<Archive<'a>> {
    let component = &index[name];
    if !component.is_object() {
        let problem = problem!("NVIDIA's index has no component `{name}`");
        return Err(problem.help(suggest(name, table_names(index))));
    }

    let platform = platform_key(target);
    let Some(offer) = for_platform(component, &platform) else {
        bail!("NVIDIA's index has no {name} for {platform}";
            "it is there for {}", list(table_names(component)));
    };

    let Some(archive) = archive_in(offer).or_else(|| for_cuda(offer, target)) else {
        bail!("NVIDIA's index has {name} only for {}", list(table_names(offer));
            "set the target's `cuda` to one of those");
    };
    Ok(archive)
}

/// In the index, `linux-aarch64` means a Jetson, and other ARM machines are `linux-sbsa`.
fn platform_key(target: &Target) -> String {
    let platform = target.platform_or_host();
    let is_arm_linux = platform.os == Os::Linux && platform.arch == Arch::Aarch64;

    if is_arm_linux && target.arm_variant() != Some("tegra") {
        "linux-sbsa".into()
    } else {
        platform.to_string()
    }
}

fn for_platform<'a>(component: &'a Value, platform: &str) -> Option<&'a Value> {
    match component.get(platform) {
        None if platform.starts_with("linux") => component.get("linux-all"),
        offer => offer,
    }
}

fn for_cuda<'a>(offer: &'a Value, target: &Target) -> Option<Archive<'a>> {
    let cuda = target.cuda.as_ref()?;
    let exact = format!("cuda{}.{}", cuda.major(), cuda.minor());
    let major = format!("cuda{}", cuda.major());

    archive_in(&offer[exact]).or_else(|| archive_in(&offer[major]))
}

fn archive_in(table: &Value) -> Option<Archive<'_>> {
    Some(Archive {
        path: table["relative_path"].as_str()?,
        sha256: table["sha256"].as_str()?,
    })
}

/// The keys of a table that hold further tables.
fn table_names(table: &Value) -> impl Iterator<Item = &str> {
    let entries = table.as_object().into_iter().flatten();

    entries
        .filter(|(_, value)| value.is_object())
        .map(|(name, _)| name.as_str())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn path_of(component: &str, target: &str) -> Result<String> {
        let archive = |path| json!({ "relative_path": path, "sha256": "" });
        let index = json!({
            "cudnn": {
                "linux-aarch64": { "cuda12": archive("tegra-12") },
                "linux-sbsa": { "cuda13": archive("sbsa-13"), "cuda13.0": archive("sbsa-13.0") },
            },
            "docs": { "linux-all": archive("docs") },
        });

        let target = Target::builtin(target)?;
        Ok(find_archive(&index, component, &target)?.path.into())
    }

    #[test]
    fn the_archive_fits_the_board_and_its_cuda() {
        assert_eq!(path_of("cudnn", "jetpack6").unwrap(), "tegra-12");
        assert_eq!(path_of("cudnn", "jetpack7").unwrap(), "sbsa-13.0");
        assert!(path_of("cudnn", "jetpack5").is_err());
    }

    #[test]
    fn an_archive_for_all_serves_only_linux() {
        assert_eq!(path_of("docs", "linux-x86_64").unwrap(), "docs");
        assert!(path_of("docs", "windows-x86_64").is_err());
    }
}
