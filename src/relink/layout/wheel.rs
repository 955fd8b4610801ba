//! Where a wheel puts a prefix: in one folder of `site-packages`, beside the modules.

use crate::base::tree::{SITE_PACKAGES, Tree, path};

/// The wheel's folder for the prefix. `None` for a package that holds only Python's files.
///
/// It is the import name, unless a module of the user's or of Python's own has that name.
pub fn root_folder(import_name: &str, tree: &Tree) -> Option<String> {
    if tree
        .keys()
        .all(|name| path::below(name, SITE_PACKAGES).is_some())
    {
        return None;
    }

    let is_module_of_that_name = |name: &str| {
        name.strip_prefix(import_name)
            .is_some_and(|ending| regex!(r"^\.([\w-]+\.)?(py|so|pyd)$").is_match(ending))
    };
    let is_taken = is_standard_module(import_name)
        || tree
            .below(SITE_PACKAGES)
            .any(|(name, _)| is_module_of_that_name(name));

    if is_taken {
        Some(format!("{import_name}_prefix"))
    } else {
        Some(import_name.into())
    }
}

/// Those of Python's own modules that native packages are likely to be named like.
fn is_standard_module(name: &str) -> bool {
    let names = regex!(
        r"(?x)^( array | ast | base64 | bz2 | cmd | code | copy | crypt | csv | ctypes | curses
        | dbm | gettext | gzip | html | http | io | json | logging | lzma | math | mmap | os
        | platform | queue | random | re | readline | resource | select | signal | site | socket
        | sqlite3 | ssl | string | struct | sys | test | time | token | trace | types | uuid | xml
        | zlib | atexit | errno | faulthandler | gc | itertools | marshal | posix | pwd )$"
    );

    names.is_match(name)
}

/// Where a staged file is, from `site-packages`.
pub fn place(root: &str, staged: &str) -> String {
    match path::below(staged, SITE_PACKAGES) {
        Some(module) => module.into(),
        None => path::join(root, staged),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::tree::File;

    fn root_of(import_name: &str, files: &[&str]) -> Option<String> {
        let mut tree = Tree::default();
        for name in files {
            tree.put(*name, File::of_bytes(""));
        }

        root_folder(import_name, &tree)
    }

    #[test]
    fn the_prefix_takes_the_import_name_unless_a_module_has_it() {
        assert_eq!(
            root_of("foo", &["lib/a.so", "site-packages/foo/a.py"]).unwrap(),
            "foo"
        );
        assert_eq!(
            root_of("foo", &["lib/a.so", "site-packages/foo.py"]).unwrap(),
            "foo_prefix"
        );
        assert_eq!(root_of("zlib", &["lib/libz.so"]).unwrap(), "zlib_prefix");
        assert_eq!(root_of("foo", &["site-packages/foo.py"]), None);
    }

    #[test]
    fn modules_lie_beside_the_prefix() {
        assert_eq!(place("foo", "lib/a.so"), "foo/lib/a.so");
        assert_eq!(place("foo", "site-packages/bar/a.py"), "bar/a.py");
    }
}
