//! Reads what `inspect` is pointed at.

use std::path::Path;

use crate::base::archive::unpack;
use crate::base::cache::{Cache, Mode};
use crate::base::disk;
use crate::base::error::{Problem, Result};
use crate::base::owned::RECORD_NAME;
use crate::base::tree::{Blob, File, Tree};
use crate::format::binary;
use crate::format::binary::loader::InstalledPackage;
use crate::format::extras::{EXTRAS_FILE, Extras, is_extras_file};

pub struct Inspected {
    /// Named after its file or folder.
    pub package: InstalledPackage,
    /// Empty, unless it is one of our packages.
    pub extras: Extras,
    /// Holds an archive's files for as long as they are read.
    _scratch: Option<Cache>,
}

impl Inspected {
    pub fn open(path: &Path) -> Result<Self> {
        let name = disk::file_name(path);
        let mut scratch = None;

        let tree = if path.is_dir() {
            Tree::scan(path, &|path, _, _| {
                path.ends_with(".git") || path.ends_with(RECORD_NAME)
            })?
        } else if !path.is_file() {
            return Err(problem!("{} is no file or folder", path.display())
                .help("name a binary, a folder, a wheel, a conda package or a .deb")
                .usage());
        } else if let blob = Blob::of_file(path)?
            && unpack::is_archive(&blob)?
        {
            scratch
                .insert(Cache::open(Mode::Off)?)
                .unpacked(&blob, &name)?
        } else {
            single_binary(path, &name)?
        };
        Problem::all(binary::check(&tree))?;

        Ok(Self {
            extras: extras_in(&tree)?,
            package: InstalledPackage {
                name,
                tree,
                root: None,
            },
            _scratch: scratch,
        })
    }
}

fn single_binary(path: &Path, name: &str) -> Result<Tree> {
    let mut tree = Tree::default();
    tree.put(name, File::plain(Blob::of_file(path)?));
    Problem::all(binary::check(&tree))?;

    if binary::all(&tree).next().is_none() {
        bail!(
            "{} is no binary and no package", path.display();
            "name an ELF, Mach-O or PE file, a static library, a folder, a wheel, \
             a conda package or a .deb"
        );
    }

    Ok(tree)
}

fn extras_in(tree: &Tree) -> Result<Extras> {
    let in_conda_package = format!("info/{EXTRAS_FILE}");
    let is_extras = |name: &&String| is_extras_file(name) || **name == in_conda_package;
    let Some(name) = tree.keys().find(is_extras) else {
        return Ok(Extras::default());
    };

    // In someone else's package, a file of this name may hold anything.
    let text = tree.text(name)?.unwrap_or_default();
    Ok(serde_json::from_str(&text).unwrap_or_default())
}
