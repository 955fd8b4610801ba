//! A repository's `Release` or `InRelease` file, which gives the hashes of its lists.

use deb822_fast::{Deb822, Paragraph};

use crate::base::digest::Checksum;
use crate::base::error::Result;

const STRONG_HASHES: [&str; 2] = ["SHA256", "SHA512"];
const WEAK_HASHES: [&str; 2] = ["MD5Sum", "SHA1"];

pub struct ReleaseFile(Deb822);

/// A line `HASH SIZE PATH`.
struct Entry<'a> {
    digits: &'a str,
    path: &'a str,
}

impl ReleaseFile {
    /// A signature is passed over, not checked.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let text = String::from_utf8_lossy(bytes).replace("\r\n", "\n");

        match without_signature(&text).trim().parse() {
            Ok(paragraphs) => Ok(Self(paragraphs)),
            Err(_) => bail!("its Release file is no Debian control file"; "check the address"),
        }
    }

    /// The SHA-256 or SHA-512 of a file, by its path from the Release file's folder.
    pub fn checksum(&self, path: &str) -> Option<Checksum> {
        self.entries(&STRONG_HASHES)
            .filter(|entry| entry.path == path)
            .find_map(|entry| Checksum::parse(entry.digits).ok())
    }

    /// Whether it gives an MD5 or a SHA-1 for a file, compressed or not.
    pub fn has_weak_hash(&self, path: &str) -> bool {
        self.entries(&WEAK_HASHES)
            .any(|entry| entry.path.starts_with(path))
    }

    fn entries<'a>(&'a self, fields: &'a [&str]) -> impl Iterator<Item = Entry<'a>> {
        let values =
            |paragraph: &'a Paragraph| fields.iter().filter_map(|name| paragraph.get(name));

        self.0
            .iter()
            .flat_map(values)
            .flat_map(str::lines)
            .filter_map(Entry::parse)
    }
}

impl<'a> Entry<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let mut words = line.split_whitespace();
        let digits = words.next()?;
        let _size = words.next()?;
        let path = words.next()?.trim_start_matches("./");

        Some(Self { digits, path })
    }
}

/// `InRelease` wraps the same text in an OpenPGP header and a signature.
fn without_signature(text: &str) -> &str {
    let signed = regex!(
        r"(?s)^\s*-----BEGIN PGP SIGNED MESSAGE-----.*?\n\n(.*?)\n-----BEGIN PGP SIGNATURE-----"
    );

    match signed.captures(text).and_then(|found| found.get(1)) {
        Some(message) => message.as_str(),
        None => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signed_file_gives_the_hash_of_each_list() {
        let digits = "a".repeat(64);
        let text = format!(
            "-----BEGIN PGP SIGNED MESSAGE-----\r\nHash: SHA512\r\n\r\n\
             Suite: r36.4\r\nSHA256:\r\n {digits}    10 ./main/Packages.gz\r\n\
             -----BEGIN PGP SIGNATURE-----\r\n\r\nabc\r\n-----END PGP SIGNATURE-----\r\n"
        );

        let release = ReleaseFile::parse(text.as_bytes()).unwrap();

        let checksum = release.checksum("main/Packages.gz").unwrap();
        assert_eq!(checksum.to_string(), digits);
        assert_eq!(release.checksum("main/Packages"), None);
    }

    #[test]
    fn an_md5_is_no_checksum() {
        let text = format!("MD5sum:\n {} 10 Packages.gz\n", "a".repeat(32));

        let release = ReleaseFile::parse(text.as_bytes()).unwrap();

        assert_eq!(release.checksum("Packages.gz"), None);
        assert!(release.has_weak_hash("Packages"));
    }
}
