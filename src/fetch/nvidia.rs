//! NVIDIA's redistributable archives, as a `redistrib_VERSION.json` lists them.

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

fn platform_key(target: &Target) -> String {
    match target.platform_or_host() {
        platform
            if platform.os == Os::Linux
                && platform.arch == Arch::Aarch64
                && target.arm_variant() != Some("tegra") =>
        {
            "linux-sbsa".into()
        }
        platform => platform.to_string(),
    }
}

pub fn fetch(
    cx: &Context,
    components: &[String],
    index: &Address,
    target: &Target,
) -> Result<Vec<Fetched>> {
    let listed: Value = serde_json::from_slice(&index.required_page()?.body).within(index)?;
    let tables = |value: &Value| -> Vec<String> {
        value
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| value.is_object())
            .map(|(name, _)| name.clone())
            .collect()
    };
    let platform = platform_key(target);
    parallel::map(AT_ONCE, components, |name| {
        let component = listed
            .get(name)
            .filter(|component| component.is_object())
            .ok_or_else(|| {
                problem!("NVIDIA's index has no component `{name}`")
                    .help(suggest(name, tables(&listed).iter().map(String::as_str)))
            })?;
        let Some(offer) = component.get(&platform).or(component
            .get("linux-all")
            .filter(|_| platform.starts_with("linux")))
        else {
            bail!("NVIDIA's index has no {name} for {platform}"; "it is there for {}", list(tables(component)))
        };
        let variants = target.cuda.iter().flat_map(|cuda| {
            [
                format!("cuda{}.{}", cuda.major(), cuda.minor()),
                format!("cuda{}", cuda.major()),
            ]
        });
        let leaf = std::iter::once(offer).chain(variants.filter_map(|variant| offer.get(variant)));
        let Some((path, sha256)) = leaf
            .into_iter()
            .find_map(|leaf| leaf["relative_path"].as_str().zip(leaf["sha256"].as_str()))
        else {
            bail!("NVIDIA's index has {name} only for {}", list(tables(offer));
                "set the target's `cuda` to one of those")
        };
        let (address, _) = index
            .follow(path)
            .ok_or_else(|| problem!("NVIDIA's index has no usable path for {name}"))?;
        Ok(store::fetch(
            cx,
            &address,
            &address.file_name(),
            Some(Checksum::parse(sha256)?),
        )?
        .asked_as(name.clone()))
    })
}
