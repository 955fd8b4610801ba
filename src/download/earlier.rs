//! Knows the files of our own wheels in a prefix that was unpacked without a record.
//!
//! Only `download --unpack` puts such a wheel's `.dist-info` under `site-packages/` with no
//! `INSTALLER` in it. Its `RECORD` has the hash of each file. Nothing tells who unpacked any other
//! package.

use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

use super::unpack::part_name;
use crate::base::digest::Sha256;
use crate::base::disk;
use crate::base::owned::{Content, OwnedFolder};
use crate::base::tree::{SITE_PACKAGES, path};
use crate::format::extras::{EXTRAS_FILE, Extras};

/// Enters those files in the folder's record. `prefix` is the prefix's path from the folder.
pub fn adopt_unpacked(folder: &mut OwnedFolder, prefix: &str) {
    let site = path::join(prefix, SITE_PACKAGES);

    for dist_info in disk::children(&folder.root().join(&site)) {
        let name = disk::file_name(&dist_info);
        let is_unrecorded = name.ends_with(".dist-info")
            && folder.recorded(&format!("{site}/{name}/RECORD")).is_none();

        if is_unrecorded && !dist_info.join("INSTALLER").exists() {
            adopt_wheel(folder, prefix, &dist_info);
        }
    }
}

fn adopt_wheel(folder: &mut OwnedFolder, prefix: &str, dist_info: &Path) {
    let Some(files) = files_of_wheel(dist_info) else {
        return;
    };
    let folder_name = disk::file_name(dist_info);
    let package = folder_name.split('-').next().unwrap_or_default();
    let part = part_name(prefix, package);

    for (name, content) in files {
        // No wheel of ours names a path outside the prefix.
        let Ok(inside) = path::inside(&name) else {
            return;
        };
        let name = path::join(prefix, &inside);

        if folder
            .recorded(&name)
            .is_none_or(|recorded| *recorded == content)
        {
            folder.adopt(&part, &name, content);
        }
    }
}

/// What unpacking the wheel wrote, by paths from the prefix. `None` if the wheel is not ours.
fn files_of_wheel(dist_info: &Path) -> Option<Vec<(String, Content)>> {
    let extras = std::fs::read(dist_info.join(EXTRAS_FILE)).ok()?;
    let extras: Extras = serde_json::from_slice(&extras).ok()?;
    let record = std::fs::read_to_string(dist_info.join("RECORD")).ok()?;

    let files = record.lines().filter_map(|line| {
        let (member, sha256) = parse_record_line(line, &record)?;
        Some((extras.prefix_path(&member)?, Content::File(sha256)))
    });
    let links = extras
        .links
        .iter()
        .map(|(name, target)| (name.clone(), Content::Link(target.clone())));

    Some(files.chain(links).collect())
}

/// A line of `record`, as we write it.
fn parse_record_line(line: &str, record: &str) -> Option<(String, Sha256)> {
    // `RECORD` lists itself, without a hash.
    if let Some(name) = line.strip_suffix(",,") {
        return Some((name.into(), Sha256::of(record)));
    }

    let (name, hash_and_size) = line.rsplit_once(",sha256=")?;
    let hash = hash_and_size.split(',').next()?;
    let hash = BASE64_URL_SAFE_NO_PAD.decode(hash).ok()?;

    Some((unquote(name), Sha256(hash.try_into().ok()?)))
}

/// A field of a CSV line.
fn unquote(field: &str) -> String {
    match field
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
    {
        Some(quoted) => quoted.replace("\"\"", "\""),
        None => field.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_of_record_gives_a_name_and_its_hash() {
        let sha256 = Sha256::of("content");
        let line = format!(
            r#""a,""b"".h",sha256={},7"#,
            BASE64_URL_SAFE_NO_PAD.encode(sha256.0)
        );

        assert_eq!(
            parse_record_line(&line, ""),
            Some((r#"a,"b".h"#.into(), sha256))
        );
        assert_eq!(
            parse_record_line("RECORD,,", "content"),
            Some(("RECORD".into(), sha256))
        );
    }
}
