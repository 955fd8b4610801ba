//! Symlinks in a tree: where they lead, the names that they give to files, and keeping them right
//! when files move.

use super::{Entry, File, Tree, link, path};
use crate::base::error::{Problem, Result};
use crate::base::memory;

/// How many links Linux follows in one path before it calls them a loop.
const MAX_HOPS: usize = 40;

/// Links that lead nowhere give no name, so the search for names needs a bound of its own.
const MAX_ALIASES: usize = 1_000_000;
const MAX_ALIAS_BYTES: u64 = 256 << 20;
/// Under a cap on memory, each byte of an alias is allowed this much of it.
const MEMORY_PER_ALIAS_BYTE: u64 = 16;

impl Tree {
    /// Where a path leads through all links. It may name nothing; it is `None` if it leaves the
    /// tree or loops.
    pub fn follow(&self, start: &str) -> Option<String> {
        // A stack, with the next part on top.
        let mut ahead: Vec<&str> = start.rsplit('/').collect();
        let mut here = String::new();
        let mut hops = 0;

        while let Some(part) = ahead.pop() {
            match part {
                "" | "." => continue,
                ".." if here.is_empty() => return None,
                ".." => {
                    go_up(&mut here);
                    continue;
                }
                name => go_down(&mut here, name),
            }

            if let Some(Entry::Link(target)) = self.get(&here) {
                if target.starts_with('/') || hops == MAX_HOPS {
                    return None;
                }
                hops += 1;
                go_up(&mut here);
                ahead.extend(target.rsplit('/'));
            }
        }
        Some(here)
    }

    /// The file that a path leads to.
    pub fn follow_to_file(&self, start: &str) -> Option<&File> {
        self.file(&self.follow(start)?)
    }

    /// Gives every entry a new path. Links keep pointing at what they pointed at.
    pub fn rename(&self, to: impl Fn(&str) -> String) -> Result<Tree> {
        let mut renamed = Tree::default();
        let mut clashes = Vec::new();

        for (old_path, entry) in self.iter() {
            let new_path = to(old_path);
            let new_entry = match self.first_hop(old_path, entry) {
                Some(old_target) => link(&new_path, &to(&old_target)),
                None => entry.clone(),
            };
            clashes.extend(renamed.add(new_path, new_entry).err());
        }

        Problem::all(clashes)?;
        Ok(renamed)
    }

    /// The path that a link names, which may be another link. `None` for a link that leaves the
    /// tree, and for a file.
    fn first_hop(&self, at: &str, entry: &Entry) -> Option<String> {
        let Entry::Link(target) = entry else {
            return None;
        };
        if target.starts_with('/') {
            return None;
        }

        let named = path::join(path::parent(at), target.trim_end_matches('/'));
        let folder = self.follow(path::parent(&named))?;
        path::resolve(&folder, path::name(&named))
    }

    /// Calls `take` with each name that this tree's links give to a file of `all`, and with that
    /// file's path. A link to a folder names all that is in it.
    pub fn each_alias(
        &self,
        all: &Tree,
        mut take: impl FnMut(&str, &str) -> Result<()>,
    ) -> Result<()> {
        let mut pending: Vec<PendingLink> =
            self.links().map(|(at, _)| PendingLink::new(at)).collect();
        let mut budget = AliasBudget::new();
        // The folders through whose links the current one was reached.
        let mut entered: Vec<String> = Vec::new();

        while let Some(PendingLink { alias, at, depth }) = pending.pop() {
            entered.truncate(depth);
            let Some(target) = all.follow(at) else {
                continue;
            };
            if all.file(&target).is_some() {
                take(&alias, &target)?;
                continue;
            }

            // A link to a folder above itself has no end, and adds no file.
            let is_circular = path::below(at, &target).is_some() || entered.contains(&target);
            if is_circular {
                continue;
            }

            for (inner_path, entry) in all.range(format!("{target}/")..) {
                let Some(rest) = path::below(inner_path, &target) else {
                    break;
                };
                let inner_alias = path::join(&alias, rest);
                budget.spend(&inner_alias, at)?;

                match entry {
                    Entry::File(_) => take(&inner_alias, inner_path)?,
                    Entry::Link(_) => pending.push(PendingLink {
                        alias: inner_alias,
                        at: inner_path,
                        depth: depth + 1,
                    }),
                }
            }
            entered.push(target);
        }
        Ok(())
    }
}

fn go_down(folder: &mut String, name: &str) {
    if !folder.is_empty() {
        folder.push('/');
    }
    folder.push_str(name);
}

fn go_up(folder: &mut String) {
    folder.truncate(path::parent(folder).len());
}

/// A link that is still to be followed.
struct PendingLink<'a> {
    /// The name by which it is reached.
    alias: String,
    /// Its own path in the tree.
    at: &'a str,
    /// How many links to folders were passed on the way to it.
    depth: usize,
}

impl<'a> PendingLink<'a> {
    /// A link that is reached by its own name.
    fn new(at: &'a str) -> Self {
        Self {
            alias: at.into(),
            at,
            depth: 0,
        }
    }
}

/// Bounds the names that links to folders give, which can double with each level of links.
struct AliasBudget {
    aliases_left: usize,
    bytes_left: u64,
}

impl AliasBudget {
    fn new() -> Self {
        Self {
            aliases_left: MAX_ALIASES,
            bytes_left: memory::limit(MAX_ALIAS_BYTES, MEMORY_PER_ALIAS_BYTE),
        }
    }

    fn spend(&mut self, alias: &str, link: &str) -> Result<()> {
        let bytes = alias.len() as u64;
        if self.aliases_left == 0 || self.bytes_left <= bytes {
            bail!(
                "the links to folders, such as {link}, give more names than the limit allows";
                "`exclude` some of them; from an archive, unpack it yourself and name the folder"
            );
        }

        self.aliases_left -= 1;
        self.bytes_left -= bytes;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each row is a file, or a link written as `path -> target`.
    fn tree(rows: &[&str]) -> Tree {
        let entry = |row: &&str| match row.split_once(" -> ") {
            Some((at, target)) => (at.to_string(), Entry::Link(target.into())),
            None => (row.to_string(), Entry::File(File::of_bytes(*row))),
        };
        rows.iter().map(entry).collect()
    }

    fn aliases(tree: &Tree) -> Vec<String> {
        let mut found = Vec::new();
        tree.each_alias(tree, |alias, file| {
            found.push(format!("{alias} = {file}"));
            Ok(())
        })
        .unwrap();
        found.sort();
        found
    }

    #[test]
    fn a_path_is_followed_through_links_to_files_and_folders() {
        let tree = tree(&[
            "lib -> usr/lib",
            "usr/lib/a.so -> ./a.so.1",
            "usr/lib/a.so.1",
        ]);

        assert_eq!(tree.follow("lib/a.so").as_deref(), Some("usr/lib/a.so.1"));
        assert_eq!(tree.follow("lib/gone").as_deref(), Some("usr/lib/gone"));
    }

    #[test]
    fn two_dots_after_a_link_climb_from_its_target() {
        let tree = tree(&["lib -> usr/lib"]);

        assert_eq!(tree.follow("lib/../bin").as_deref(), Some("usr/bin"));
    }

    #[test]
    fn a_link_that_loops_or_leaves_the_tree_leads_nowhere() {
        let tree = tree(&["a -> b", "b -> a", "absolute -> /etc", "up -> ../x"]);

        for start in ["a", "absolute", "up"] {
            assert_eq!(tree.follow(start), None, "{start}");
        }
    }

    #[test]
    fn forty_links_in_a_row_are_followed_and_no_more() {
        let chain: Tree = (0..=MAX_HOPS)
            .map(|n| (n.to_string(), Entry::Link((n + 1).to_string())))
            .collect();

        assert_eq!(chain.follow("1").as_deref(), Some("41"));
        assert_eq!(chain.follow("0"), None);
    }

    #[test]
    fn renaming_keeps_each_hop_of_a_chain() {
        let tree = tree(&["lib/a -> b", "lib/b -> c", "lib/c", "lib/d -> /etc/d"]);

        let renamed = tree.rename(|path| path.replace("lib/b", "dev/b")).unwrap();

        assert_eq!(
            renamed.links().collect::<Vec<_>>(),
            [
                ("dev/b", "../lib/c"),
                ("lib/a", "../dev/b"),
                ("lib/d", "/etc/d")
            ]
        );
    }

    #[test]
    fn a_link_to_a_folder_names_all_that_is_in_it() {
        let tree = tree(&["lib/a -> b", "lib/b", "lib2/c", "lib64 -> lib"]);

        assert_eq!(
            aliases(&tree),
            ["lib/a = lib/b", "lib64/a = lib/b", "lib64/b = lib/b"]
        );
    }

    #[test]
    fn folders_that_link_to_each_other_are_entered_once() {
        let tree = tree(&["a/file", "a/self -> .", "a/to -> ../b", "b/back -> ../a"]);

        assert_eq!(
            aliases(&tree),
            ["a/to/back/file = a/file", "b/back/file = a/file"]
        );
    }
}
