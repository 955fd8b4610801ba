//! Paths of the build machine that a binary's text constants and debug strings hold.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::base::error::Result;
use crate::base::tree::Blob;
use crate::format::binary::Binary;

/// Of each section, this much is read.
const MOST_READ: u64 = 32 << 20;
const BLOCK: u64 = 1 << 20;

/// The first few folders of each such path. It knows where builds usually happen, and `also` names more places.
pub fn embedded(blob: &Blob, binary: &Binary, also: &[&str]) -> Result<BTreeSet<String>> {
    const USUAL: &str = r"/(?:home|Users|root|tmp|builds?|work|workspace|project|src|io|__w|mnt|scratch)/|/opt/conda/conda-bld/|:[\\/](?:Users|a|b|bld|build|src)[\\/]";
    static START: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!("(?-u){USUAL}")).expect("a valid pattern"));
    let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || b"/\\:._+-~@".contains(byte);
    let (mut found, mut buffer, reader) = (BTreeSet::new(), Vec::new(), blob.open()?);
    for range in &binary.strings {
        for at in (range.start..range.end.min(range.start + MOST_READ)).step_by(BLOCK as usize) {
            // Blocks overlap, so that a path across a border is seen whole.
            buffer.resize((range.end - at).min(BLOCK + 512) as usize, 0);
            reader.read_at(at, &mut buffer)?;
            found.extend(
                also.iter()
                    .filter(|place| memchr::memmem::find(&buffer, place.as_bytes()).is_some())
                    .map(ToString::to_string),
            );
            for hit in START.find_iter(&buffer) {
                let start = hit.start()
                    - buffer[..hit.start()]
                        .iter()
                        .rev()
                        .take(2)
                        .take_while(is_part)
                        .count();
                let is_absolute = hit.start() - start == usize::from(hit.as_bytes()[0] == b':')
                    && (start > 0 || at == range.start);
                let text = String::from_utf8_lossy(
                    &buffer[start
                        ..start + buffer[start..].iter().take(256).take_while(is_part).count()],
                );
                let folder = regex!(r"^((?:\w:)?(?:[/\\][^/\\]+){2,4})[/\\]")
                    .captures(&text)
                    .filter(|_| is_absolute);
                found.extend(folder.map(|folder| folder[1].to_string()));
            }
        }
    }
    Ok(found)
}
