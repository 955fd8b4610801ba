//! Knows the files of our own wheels in a prefix that was unpacked without a record.
//!
//! Only `download --unpack` puts such a wheel's `.dist-info` under `site-packages/` with no `INSTALLER` in it. Its
//! `RECORD` has the hash of each file. Nothing tells who unpacked any other package.

use std::path::Path;

use base64::Engine;

use super::unpack::part_name;
use crate::base::digest::Sha256;
use crate::base::disk;
use crate::base::owned::{Content, OwnedFolder};
use crate::base::tree::{SITE, path};
use crate::format::extras::{EXTRAS_FILE, Extras};

/// `prefix` is the prefix's path from the folder.
pub fn adopt_unpacked(folder: &mut OwnedFolder, prefix: &str) {
    let site = path::join(prefix, SITE);
    for info in disk::children(&folder.root().join(&site)) {
        let name = disk::file_name(&info);
        let record = format!("{site}/{name}/RECORD");
        if name.ends_with(".dist-info")
            && folder.recorded(&record).is_none()
            && !info.join("INSTALLER").exists()
        {
            adopt_wheel(folder, prefix, &info);
        }
    }
}

fn adopt_wheel(folder: &mut OwnedFolder, prefix: &str, info: &Path) -> Option<()> {
    let extras: Extras =
        serde_json::from_slice(&std::fs::read(info.join(EXTRAS_FILE)).ok()?).ok()?;
    let record = std::fs::read_to_string(info.join("RECORD")).ok()?;
    let part = part_name(prefix, disk::file_name(info).split('-').next()?);

    let files = record.lines().filter_map(|line| {
        let (name, sha256) = hashed_file(line)
            .or_else(|| Some((line.strip_suffix(",,")?.into(), Sha256::of(&record))))?;
        Some((extras.prefix_path(&name)?, Content::File(sha256)))
    });
    let links = extras
        .links
        .iter()
        .map(|(name, target)| (name.clone(), Content::Link(target.clone())));

    for (name, content) in files.chain(links) {
        let name = path::join(prefix, &path::inside(&name).ok()?);
        if folder
            .recorded(&name)
            .is_none_or(|recorded| *recorded == content)
        {
            folder.adopt(&part, &name, content);
        }
    }
    Some(())
}

/// A line of `RECORD`, as we write it.
fn hashed_file(line: &str) -> Option<(String, Sha256)> {
    let (name, rest) = line.rsplit_once(",sha256=")?;
    let hash = base64::prelude::BASE64_URL_SAFE_NO_PAD
        .decode(rest.split(',').next()?)
        .ok()?;
    let name = match name
        .strip_prefix('"')
        .and_then(|name| name.strip_suffix('"'))
    {
        Some(quoted) => quoted.replace("\"\"", "\""),
        None => name.into(),
    };
    Some((name, Sha256(hash.try_into().ok()?)))
}
