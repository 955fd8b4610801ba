//! Reads what `apt-get` prints.

use percent_encoding::percent_decode_str;

use crate::base::digest::Checksum;
use crate::base::error::{Kind, Result};
use crate::base::secret::scrub;

/// A file that apt would download.
pub struct ListedFile {
    pub name: String,
    pub package: String,
    /// `NAME=VERSION`
    pub spec: String,
    /// `None` where the repository has only a weak hash, which apt then checks by itself.
    pub checksum: Option<Checksum>,
}

/// Reads the output of `download --print-uris`.
pub fn listed_files(printed: &str) -> Result<Vec<ListedFile>> {
    let lines = printed.lines().filter(|line| line.starts_with('\''));

    lines.map(ListedFile::parse).collect()
}

impl ListedFile {
    /// `'ADDRESS' NAME_VERSION_ARCH.deb SIZE KIND:HASH`, with the strongest hash that the
    /// repository lists, if any.
    fn parse(line: &str) -> Result<Self> {
        let pattern = regex!(
            r"(?x)^'.*'
            \ (?<file> (?<package>[^_\ ]+) _ (?<version>[^_\ ]+) _ \S+ )
            \ \d+
            (?: \ (?: SHA(?:256|512):(?<digits>\w+) | \S* ) )?$"
        );
        let Some(found) = pattern.captures(line) else {
            bail!(
                "apt lists a file in a form that we do not know: {}",
                scrub(line)
            );
        };

        let package = &found["package"];
        let version = percent_decode_str(&found["version"]).decode_utf8_lossy();
        let checksum = match found.name("digits") {
            Some(digits) => Some(Checksum::parse(digits.as_str())?),
            None => None,
        };

        Ok(Self {
            name: found["file"].into(),
            package: package.into(),
            spec: format!("{package}={version}"),
            checksum,
        })
    }
}

/// A list that `update` could not fetch.
pub struct FailedTransfer<'a> {
    pub source: &'a str,
    pub reason: &'a str,
}

pub fn failed_transfers(printed: &str) -> Vec<FailedTransfer<'_>> {
    regex!(r"(?m)^Err:\d+ (.*)\n +(.*)")
        .captures_iter(printed)
        .map(|found| {
            let (_, [source, reason]) = found.extract();
            FailedTransfer { source, reason }
        })
        .collect()
}

impl FailedTransfer<'_> {
    /// Whether the source has answered that the list is not there.
    pub fn is_absence(&self) -> bool {
        regex!(r"^(404|410) |^File not found|No such file or directory").is_match(self.reason)
    }

    pub fn kind(&self) -> Kind {
        if regex!(r"^40[0-7] |signature|not signed|NO_PUBKEY").is_match(self.reason) {
            Kind::Refused
        } else {
            Kind::Unreachable
        }
    }
}

/// Why apt has failed.
#[derive(Debug, PartialEq)]
pub enum Complaint<'a> {
    UnknownPackage(&'a str),
    /// The version may be the name of a release, as in `NAME/bookworm`.
    UnknownVersion {
        name: &'a str,
        version: &'a str,
    },
    NoCandidate(&'a str),
    WeakHashes {
        address: &'a str,
        hashes: Vec<&'a str>,
    },
    FailedFetch {
        address: &'a str,
        reason: &'a str,
    },
    Other(&'a str),
}

impl<'a> Complaint<'a> {
    /// The first error names the cause.
    pub fn read(stderr: &'a str) -> Self {
        let first_error = stderr.lines().find_map(|line| line.strip_prefix("E: "));
        let Some(error) = first_error.or(stderr.lines().next()) else {
            return Self::Other("it gave no reason");
        };

        if let Some(name) = error.strip_prefix("Unable to locate package ") {
            return Self::UnknownPackage(name);
        }
        if let Some(found) = regex!(r"^\w+ '(.*)' for '(.*)' was not found").captures(error) {
            let (_, [version, name]) = found.extract();
            return Self::UnknownVersion { name, version };
        }
        if let Some(found) = regex!(r"^Can't select .* from package '?([^\s']+)").captures(error) {
            let (_, [name]) = found.extract();
            return Self::NoCandidate(name);
        }
        if let Some(found) = regex!(r"^Failed to fetch (\S+) +(.*)").captures(error) {
            let (_, [address, reason]) = found.extract();
            return Self::of_fetch(address, reason, stderr);
        }
        Self::Other(error)
    }

    fn of_fetch(address: &'a str, reason: &'a str, stderr: &'a str) -> Self {
        if !reason.starts_with("Insufficient information") {
            return Self::FailedFetch { address, reason };
        }

        let hashes = regex!(r"\w+:\w+ \[weak\]").find_iter(stderr);
        Self::WeakHashes {
            address,
            hashes: hashes.map(|hash| hash.as_str()).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed_with(hash: &str) -> ListedFile {
        ListedFile::parse(&format!("'copy:/a.deb' a_1%3a2.0-1_all.deb 10 {hash}")).unwrap()
    }

    #[test]
    fn a_file_is_listed_whatever_its_hash() {
        let checksum =
            |kind, digits| listed_with(&format!("{kind}:{}", "a".repeat(digits))).checksum;

        assert!(matches!(checksum("SHA512", 128), Some(Checksum::Sha512(_))));
        assert!(matches!(checksum("SHA256", 64), Some(Checksum::Sha256(_))));
        assert_eq!(checksum("MD5Sum", 32), None);
        assert_eq!(listed_with("").spec, "a=1:2.0-1");
    }

    #[test]
    fn only_not_found_is_an_absence() {
        let failures = failed_transfers(
            "Err:1 http://a.example ./ Packages\n  404  Not Found\n\
             Err:2 http://b.example ./ InRelease\n  403  Forbidden\n\
             Err:3 http://c.example ./ InRelease\n  503  Service Unavailable\n",
        );

        let absences: Vec<bool> = failures.iter().map(FailedTransfer::is_absence).collect();
        assert_eq!(absences, [true, false, false]);
        assert_eq!(failures[1].kind(), Kind::Refused);
        assert_eq!(failures[2].kind(), Kind::Unreachable);
    }

    #[test]
    fn the_first_error_is_the_complaint() {
        let unknown = "W: old\nE: Unable to locate package a.b\nE: Couldn't find any by glob 'a.b'";
        let too_new = Complaint::UnknownVersion {
            name: "a",
            version: "2",
        };

        assert_eq!(Complaint::read(unknown), Complaint::UnknownPackage("a.b"));
        assert_eq!(
            Complaint::read("E: Version '2' for 'a' was not found"),
            too_new
        );
    }
}
