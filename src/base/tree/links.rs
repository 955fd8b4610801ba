//! The names that links give to files.

use super::{Tree, path};
use crate::base::error::Result;

/// Links that lead nowhere give no name, so the search itself needs a bound too.
const MOST_STEPS: usize = 1_000_000;
const MOST_NAME_BYTES: u64 = 256 << 20;

/// A link that is still to be followed.
struct Open<'a> {
    /// The name by which it is reached.
    name: String,
    link: &'a str,
    /// How many of the folders entered on the way lie above it.
    depth: usize,
}

impl Tree {
    /// Calls `take` with each name that this tree's links give to a file of `all`, and with that file's path.
    /// A link to a folder names all that is in it.
    pub fn each_alias(
        &self,
        all: &Tree,
        mut take: impl FnMut(&str, &str) -> Result<()>,
    ) -> Result<()> {
        let mut open: Vec<Open> = self
            .links()
            .map(|(link, _)| Open {
                name: link.into(),
                link,
                depth: 0,
            })
            .collect();
        let mut entered: Vec<String> = Vec::new();
        let mut steps = 0;
        let mut name_bytes_left = crate::base::memory::limit(MOST_NAME_BYTES, 16);

        while let Some(Open { name, link, depth }) = open.pop() {
            entered.truncate(depth);
            let Some(real) = all.follow(link) else {
                continue;
            };
            if all.file(&real).is_some() {
                take(&name, &real)?;
                continue;
            }
            // A link to a folder above itself has no end, and adds no file.
            if path::below(link, &real).is_some() || entered.contains(&real) {
                continue;
            }

            let held = all
                .range(format!("{real}/")..)
                .take_while(|(whole, _)| path::below(whole, &real).is_some());
            for (whole, entry) in held {
                let alias = path::join(&name, &whole[real.len() + 1..]);
                steps += 1;
                name_bytes_left = name_bytes_left.saturating_sub(alias.len() as u64);
                if steps > MOST_STEPS || name_bytes_left == 0 {
                    bail!("the links to folders, such as {link}, give more names than the limit allows";
                        "`exclude` some of them; from an archive, unpack it yourself and name the folder");
                }
                match entry.file() {
                    Some(_) => take(&alias, whole)?,
                    None => open.push(Open {
                        name: alias,
                        link: whole,
                        depth: depth + 1,
                    }),
                }
            }
            entered.push(real);
        }
        Ok(())
    }
}
