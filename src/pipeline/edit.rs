//! `init`, `pin`, `bump` and `ci`: the commands that write to a user's project. Each writes all its files or none.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Options;
use super::consume::catalogs;
use crate::error::{Result, Within, suggest};
use crate::platform::normal_name;
use crate::recipe::edit::Editor;
use crate::recipe::{FILE_NAME, Recipe};
use crate::resolve::requirement::Requirement;
use crate::resolve::solve::{self, Wish};
use crate::resolve::tools;
use crate::timestamp::Timestamp;
use crate::{bump, ci, disk, init, text};

#[derive(Serialize)]
pub struct Started {
    pub recipe: PathBuf,
    pub found: &'static str,
    pub text: String,
}

pub fn init(options: &Options, folder: &Path) -> Result<Started> {
    let recipe = Recipe::locate(folder);
    if !folder.is_dir() {
        return Err(problem!("{} is no folder", folder.display())
            .help("name the folder that holds your project or your files")
            .usage());
    }
    if recipe.exists() {
        bail!("{} is there already", recipe.display(); "edit it, or remove it to start again");
    }
    let guess = init::guess(&options.context()?, &disk::absolute(folder))?;
    write(options, &[(folder.join(FILE_NAME), guess.recipe().into())])?;
    Ok(Started { recipe, found: guess.found, text: guess.recipe() })
}

fn write(options: &Options, files: &[(PathBuf, Vec<u8>)]) -> Result<()> {
    if options.dry_run {
        Ok(())
    } else {
        disk::write_all(&files.iter().map(|(path, bytes)| (path.as_path(), &bytes[..])).collect::<Vec<_>>())
    }
}

#[derive(Serialize)]
pub struct Change {
    pub name: String,
    pub old: Option<String>,
    pub new: String,
}

#[derive(Serialize)]
pub struct Edited {
    pub changes: Vec<Change>,
    pub files: Vec<PathBuf>,
}

pub fn pin(options: &Options, specs: &[String], from: &[String]) -> Result<Edited> {
    let (recipe, cx) = (Recipe::load(&options.recipe)?, options.context()?);
    if recipe.pins.is_empty() {
        return Err(problem!("the recipe has no [pins]")
            .help("add, for example:\n    [pins]\n    dask = { track = \">=2025.9.1\" }")
            .usage());
    }
    let (mut names, mut wanted) = (Vec::new(), Vec::new());
    for spec in if specs.is_empty() { recipe.pins.keys().cloned().collect() } else { specs.to_vec() } {
        let given: Requirement = spec.parse().map_err(crate::error::Problem::usage)?;
        let Some((name, pin)) = recipe.pins.iter().find(|(name, _)| normal_name(name) == given.name) else {
            return Err(problem!("[pins] has no `{}`", given.written_name)
                .help(suggest(&given.name, recipe.pins.keys().map(String::as_str)))
                .usage());
        };
        let track: Requirement = format!("{name}{}", pin.track.as_deref().unwrap_or("")).parse()?;
        if given.is_exact() && !given.versions.iter().all(|exact| track.versions.contains(exact.version())) {
            bail!("{given} is outside the track {}", track.range(); "change its `track` in the recipe first");
        }
        wanted.push(format!("{name}{}", [given.range(), track.range()].join(",").trim_matches(',')));
        names.push(name);
    }
    let first = options
        .choices
        .targets
        .iter()
        .chain(&recipe.release.targets)
        .map(|name| recipe.target(name))
        .next()
        .transpose()?;
    let target = first.filter(|target| target.platform.is_some()).unwrap_or(options.choices.host.clone());
    let (catalogs, python) =
        (catalogs(&cx, from, &target)?, target.python.first().cloned().map_or_else(tools::host_python_version, Ok)?);
    let wish = Wish { target: &target, python, with_depends: false, prereleases: false, registry: true };
    let newest = solve::versions(&cx, &catalogs, &wanted, &wish)?;
    let version = |name: &String| newest.iter().find(|found| found.0 == normal_name(name)).map(|found| found.1.clone());
    let together: Vec<String> = recipe
        .pins
        .iter()
        .filter_map(|(name, pin)| Some(format!("{name}=={}", version(name).or(pin.pin.clone())?)))
        .collect();
    solve::versions(&cx, &catalogs, &together, &Wish { with_depends: true, ..wish }).map_err(|problem| {
        problem
            .within("the pins cannot be installed together")
            .help("give versions that fit, as in `l4trelease pin NAME==VERSION ...`; the recipe is unchanged")
    })?;
    let changes: Vec<Change> = names
        .into_iter()
        .filter_map(|name| Some(Change { name: name.clone(), old: recipe.pins[name].pin.clone(), new: version(name)? }))
        .collect();
    let mut editor = Editor::open(&recipe.file)?;
    changes
        .iter()
        .filter(|change| change.old.as_ref() != Some(&change.new))
        .for_each(|change| editor.set_pin(&change.name, &change.new));
    write(options, &[(recipe.file.clone(), editor.bytes())])?;
    Ok(Edited { changes, files: vec![recipe.file] })
}

pub fn bump(options: &Options, how: &str) -> Result<Edited> {
    let recipe = Recipe::load(&options.recipe)?;
    let written: String = recipe.root.near("release").near("version").read()?;
    let (literal, template) = bump::literal_part(&written);
    let old = literal.trim_start_matches(['v', 'V']);
    let new = bump::next(literal, how, Timestamp::now())?;
    let whole = format!("{}{new}{template}", &literal[..literal.len() - old.len()]);
    let mut editor = Editor::open(&recipe.file)?;
    editor.set_version(&whole);
    let mut files = vec![(recipe.file.clone(), editor.bytes())];
    for name in &recipe.release.version_files {
        let (text, encoding) = text::decode(&fs_err::read(recipe.path(name))?).within(name)?;
        files.push((recipe.path(name), encoding.encode(&bump::in_file(name, &text, old, &new).within(name)?)));
    }
    write(options, &files)?;
    Ok(Edited {
        changes: vec![Change { name: "version".into(), old: Some(written), new: whole }],
        files: files.into_iter().map(|file| file.0).collect(),
    })
}

pub fn ci(options: &Options, check: bool) -> Result<Edited> {
    let files = ci::files(&Recipe::load(&options.recipe)?)?;
    let read =
        |path: &Path| std::fs::read(path).ok().and_then(|bytes| text::decode(&bytes).ok()).map(|decoded| decoded.0);
    let stale: Vec<&PathBuf> =
        files.iter().filter(|(path, text)| read(path).as_ref() != Some(text)).map(|file| &file.0).collect();
    if check && !stale.is_empty() {
        return Err(problem!("the generated workflow does not match the recipe")
            .details(stale.iter().map(|path| disk::text(path)))
            .help("run `l4trelease ci`, and commit the result"));
    }
    if let Some(own) = stale.iter().find(|path| read(path).is_some_and(|text| !text.contains(ci::MARK))) {
        bail!("{} is not generated by l4trelease", own.display(); "rename it, so that it is not overwritten");
    }
    if !check {
        write(options, &files.iter().map(|(path, text)| (path.clone(), text.clone().into())).collect::<Vec<_>>())?;
    }
    Ok(Edited { changes: Vec::new(), files: files.into_iter().map(|file| file.0).collect() })
}
