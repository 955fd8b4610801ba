//! For each node and format: lay out, relocate, audit; and once all is sound, write.

use crate::audit::needs::{self, Needed};
use crate::audit::tag::{self, Floor};
use crate::audit::{self, names};
use crate::base::context::Context;
use crate::base::error::{Result, Within};
use crate::base::list::some_of;
use crate::base::report::Findings;
use crate::base::tree::path::Pattern;
use crate::base::tree::{SITE, Tree};
use crate::fetch::{Resolver, Spec};
use crate::format::binary;
use crate::format::binary::loader::{Installed, LibraryProviders};
use crate::format::extras::Extras;
use crate::model::format::Format;
use crate::model::lock::Lock;
use crate::model::name::name_in;
use crate::model::platform::Os;
use crate::model::requirement::Requirement;
use crate::model::staged::{StagedPackage, conda_site};
use crate::pack::about::About;
use crate::pack::{Contents, Folders, Made, conda, wheel};
use crate::plan::{Node, Plan};
use crate::recipe::Recipe;
use crate::relink::layout;
use crate::relink::search::relocate;

/// One node in one family of formats, ready to be written.
pub struct Ready {
    index: usize,
    /// Where conda keeps modules. `None` for a wheel.
    site: Option<String>,
    laid: Installed,
    extras: Extras,
    siblings: Vec<Installed>,
    needs: Vec<Needed>,
    floor: Option<Floor>,
}

fn lay_out(
    plan: &Plan,
    index: usize,
    staged: &[StagedPackage],
    site: Option<&str>,
) -> Result<(Installed, Extras)> {
    let (node, tree) = (&plan.nodes[index], &staged[index].tree);
    let siblings: Vec<_> = plan.closure([index])[1..]
        .iter()
        .map(|&sibling| (&plan.nodes[sibling], &staged[sibling].tree))
        .collect();
    site.map_or_else(
        || layout::wheel(node, tree, &siblings),
        |site| Ok((layout::conda(node, tree, site)?, Extras::default())),
    )
}

fn lay_out_siblings(
    plan: &Plan,
    index: usize,
    staged: &[StagedPackage],
    site: Option<&str>,
) -> Result<Vec<Installed>> {
    let node = &plan.nodes[index];
    let mut siblings = plan.closure([index]).split_off(1);
    // A sibling that is built for several Pythons or targets is installed once.
    siblings.retain(|&sibling| {
        plan.nodes[sibling]
            .formats
            .iter()
            .any(|format| format.is_conda() == site.is_some())
            && plan.nodes[sibling].name != node.name
    });
    siblings.dedup_by_key(|sibling| &plan.nodes[*sibling].name);
    siblings
        .into_iter()
        .map(|sibling| Ok(lay_out(plan, sibling, staged, site)?.0))
        .collect()
}

fn relocated(
    cx: &Context,
    node: &Node,
    staged: &StagedPackage,
    laid: &Installed,
    others: &[Installed],
    site: Option<&str>,
) -> Result<Tree> {
    let place = |absolute: &str| {
        let place = staged.origin.place(absolute, &staged.tree)?;
        Some(site.map_or_else(
            || layout::in_wheel(laid.root.as_deref().unwrap_or(""), &place),
            |site| layout::in_conda(node.target.os(), site, &place),
        ))
    };
    relocate(
        cx,
        &LibraryProviders::new(std::iter::once(laid).chain(others)),
        &place,
    )
}

/// A node as conda would install it, for another's build to use.
pub fn as_prefix(
    cx: &Context,
    plan: &Plan,
    index: usize,
    staged: &[StagedPackage],
    site: &str,
) -> Result<Tree> {
    let (laid, siblings) = (
        lay_out(plan, index, staged, Some(site))?.0,
        lay_out_siblings(plan, index, staged, Some(site))?,
    );
    relocated(
        cx,
        &plan.nodes[index],
        &staged[index],
        &laid,
        &siblings,
        Some(site),
    )
}

/// Audits every node that is packed, and adds what it finds to `findings`.
pub fn audit(
    resolver: &Resolver,
    recipe: &Recipe,
    plan: &Plan,
    staged: &[StagedPackage],
    findings: &mut Findings,
) -> Result<Vec<Ready>> {
    let mut all = Vec::new();
    for (index, node) in plan
        .nodes
        .iter()
        .enumerate()
        .filter(|(_, node)| node.packed)
    {
        let tree = &staged[index].tree;
        let mut own = audit::fit(tree, &node.target);
        own.errors.extend(names::check_links(
            tree,
            &plan
                .closure(node.siblings.clone())
                .into_iter()
                .map(|sibling| &staged[sibling].tree)
                .collect::<Vec<_>>(),
        ));
        for is_conda in
            crate::base::list::distinct(node.formats.iter().map(|format| format.is_conda()))
        {
            let site = is_conda.then(|| conda_site(node.target.os(), staged[index].abi.python()));
            match ready(resolver, recipe, plan, index, staged, site, &mut own) {
                Ok(ready) => all.push(ready),
                Err(problem) => own.errors.push(problem),
            }
        }
        findings.absorb(own, &node.to_string());
    }
    Ok(all)
}

fn ready(
    resolver: &Resolver,
    recipe: &Recipe,
    plan: &Plan,
    index: usize,
    all: &[StagedPackage],
    site: Option<String>,
    findings: &mut Findings,
) -> Result<Ready> {
    let (node, staged, is_sound) = (&plan.nodes[index], &all[index], findings.errors.is_empty());
    let (mut laid, extras) = lay_out(plan, index, all, site.as_deref())?;
    let siblings = lay_out_siblings(plan, index, all, site.as_deref())?;
    findings.errors.extend(
        siblings
            .iter()
            .filter_map(|sibling| names::check_overlap(&laid.tree, &sibling.tree, &sibling.name)),
    );
    if let Some(other) = siblings
        .iter()
        .find(|sibling| sibling.root.is_some() && sibling.root == laid.root)
    {
        bail!("it has the same import name as {}", other.name; "set `import-name` on one of them");
    }
    let (external, mut others) = (Pattern::all(&node.keys.external)?, siblings.clone());
    let resolve = |laid: &Installed, others: &[Installed]| {
        needs::resolve(
            &LibraryProviders::new(std::iter::once(laid).chain(others)),
            &external,
        )
    };
    for spec in third_party(
        node,
        &About::new(recipe, node, staged)?,
        &siblings,
        site.is_some(),
    )
    .into_iter()
    .filter(|_| is_sound)
    {
        if needs::unsupplied(&resolve(&laid, &others).0)
            .next()
            .is_some()
        {
            others.extend(look_inside(resolver, node, staged, &spec)?);
        }
    }
    if is_sound {
        laid.tree = relocated(resolver.cx, node, staged, &laid, &others, site.as_deref())?;
        // What is audited from here on is what will be written.
        findings.errors.extend(
            binary::check(&laid.tree).into_iter().chain(
                names::check(&laid.tree, node.target.os())
                    .into_iter()
                    .take(1),
            ),
        );
    }
    let (needs, unreached) = resolve(&laid, &others);
    findings
        .warnings
        .extend(needs::warnings(&needs).chain(unreached.into_iter().filter(|_| is_sound)));
    if node.target.os() == Some(Os::Windows) {
        findings.warnings.extend(
            names::check_windows_length(&laid.tree)
                .filter(|_| site.is_none() || !node.formats.contains(&Format::Wheel)),
        );
    }
    if site.is_none() && !staged.placeholders.is_empty() {
        let problem = problem!(
            "the install prefix is written in {}, and a wheel cannot update it",
            some_of(staged.placeholders.keys(), 3)
        );
        findings.warnings.push(
            problem.help("make the file find the prefix from its own place, or `exclude` it; conda does replace it"),
        );
    }
    // Conda's layout for Windows is its own, and a label's package is for its target alone.
    let is_tied = site.is_some()
        && (node.target.label.is_some()
            || (node.target.os() == Some(Os::Windows)
                && staged.tree.keys().any(|name| !name.starts_with(SITE))));
    let is_noarch = node.may_be_noarch && !is_tied && binary::all(&laid.tree).next().is_none();
    let floor = node
        .target
        .platform
        .filter(|_| !is_noarch)
        .map(|platform| match site {
            Some(_) => tag::floor(&laid.tree, platform, &needs),
            None => tag::wheel_floor(&laid.tree, &node.target, &needs, findings),
        });
    Ok(Ready {
        index,
        site,
        laid,
        extras,
        siblings,
        needs,
        floor,
    })
}

/// The dependencies that are no siblings, in the order in which to look inside them for a library.
fn third_party(node: &Node, about: &About, siblings: &[Installed], is_conda: bool) -> Vec<Spec> {
    let is_other = |depend: &String| {
        !siblings
            .iter()
            .any(|sibling| name_in(&sibling.name) == name_in(depend))
    };
    if is_conda {
        let specs: Vec<String> = node
            .conda_depends
            .iter()
            .filter(|depend| is_other(depend) && !depend.starts_with("__"))
            .cloned()
            .collect();
        return specs
            .into_iter()
            .map(|spec| Spec::Conda {
                specs: vec![spec],
                with_depends: false,
            })
            .collect();
    }
    let python = node.marker_python();
    let requirements = about
        .requirements(node)
        .into_iter()
        .filter(is_other)
        .filter_map(|text| text.parse::<Requirement>().ok());
    let applying =
        requirements.filter(|requirement| requirement.applies(&node.target, &python, None));
    applying
        .map(|requirement| Spec::Pypi {
            requirements: vec![format!("{}{}", requirement.name, requirement.range())],
            sdist: false,
        })
        .collect()
}

/// A dependency's files. If no index or channel has it, the libraries that it might supply count as unsupplied.
fn look_inside(
    resolver: &Resolver,
    node: &Node,
    staged: &StagedPackage,
    spec: &Spec,
) -> Result<Vec<Installed>> {
    let lock = Lock::empty(resolver.lock.file.clone());
    let mut loose = Resolver::new(
        resolver.cx,
        lock,
        resolver.indexes.clone(),
        resolver.channels.clone(),
    );
    loose.reuses_answers = true;
    let open = || -> Result<Vec<Installed>> {
        let files = loose.archives(
            spec,
            &node.target,
            staged.abi.python().or(node.python.as_ref()),
        )?;
        files
            .iter()
            .map(|file| {
                Ok(Installed {
                    name: name_in(&file.spec),
                    tree: file.tree(resolver.cx)?,
                    root: None,
                })
            })
            .collect()
    };
    match open() {
        Err(problem) if problem.kind.is_unanswered() => {
            Err(problem.within("cannot look for libraries in a dependency"))
        }
        Err(problem) => {
            resolver.cx.report.step(&format!(
                "{node}: cannot look for libraries in a dependency: {}",
                problem.message
            ));
            Ok(Vec::new())
        }
        found => found,
    }
}

pub fn write(
    cx: &Context,
    recipe: &Recipe,
    plan: &Plan,
    staged: &[StagedPackage],
    ready: Vec<Ready>,
    folders: &Folders,
) -> Result<Vec<Made>> {
    let mut made = Vec::new();
    for (
        number,
        Ready {
            index,
            site,
            laid,
            extras,
            siblings,
            needs,
            floor,
        },
    ) in ready.into_iter().enumerate()
    {
        let (node, staged) = (&plan.nodes[index], &staged[index]);
        let contents = Contents {
            node,
            staged,
            about: &About::new(recipe, node, staged)?,
            laid: &laid,
            needs: &needs,
            floor,
            siblings: &siblings,
        };
        // Two targets may give a file of one name, which is compared afterwards.
        let partial = folders.partial.join(number.to_string());
        fs_err::create_dir_all(&partial)?;
        let folders = Folders {
            partial: &partial,
            ..*folders
        };
        let Some(site) = site else {
            made.push(wheel::write(cx, &contents, extras, &folders).within(node)?);
            continue;
        };
        for &format in node.formats.iter().filter(|format| format.is_conda()) {
            let placeholders = staged.placeholders.iter().map(|(name, placeholder)| {
                (
                    layout::in_conda(node.target.os(), &site, name),
                    placeholder.clone(),
                )
            });
            made.push(
                conda::write(
                    cx,
                    &contents,
                    format,
                    &site,
                    placeholders.collect(),
                    &folders,
                )
                .within(node)?,
            );
        }
    }
    Ok(made)
}
