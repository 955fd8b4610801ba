//! For each node in order: fetch, build, stage.

use std::collections::BTreeMap;

use super::pack;
use crate::audit;
use crate::base::cache::Area;
use crate::base::error::{Result, Within};
use crate::base::list::{distinct, some_of};
use crate::base::net::AT_ONCE;
use crate::base::report::Findings;
use crate::base::tree::{Tree, path};
use crate::build::{
    self, BuildInputs, BuildRequest, Built, CondaPackage, Dependencies, DependencyPrefix,
    HashedTree, Runner,
};
use crate::fetch::{Resolver, Spec};
use crate::format::binary;
use crate::format::metadata::{self, strings};
use crate::model::name::name_in;
use crate::model::platform::{Os, Platform};
use crate::model::staged::{PLACEHOLDER, StagedPackage, conda_site};
use crate::model::target::Target;
use crate::plan::{Input, Node, Plan, patterns};
use crate::recipe::Recipe;
use crate::recipe::keys::Build;
use crate::relink::bundle::{Supplies, bundle};
use crate::relink::{exports, placeholders, text, tools};
use crate::service::store::Fetched;
use crate::stage::select::{self, OldNames};
use crate::stage::source::local::Avoided;
use crate::stage::{self, cuda, licenses, python, source};

pub struct Stager<'a> {
    pub resolver: &'a Resolver<'a>,
    pub recipe: &'a Recipe,
    pub avoid: Avoided,
}

/// The Python whose headers a cross build of bindings needs.
pub fn target_python(node: &Node) -> Option<Spec> {
    let python = node.python.as_ref().filter(|_| {
        node.target.is_cross() && node.target.os() == Some(Os::Linux) && node.keys.build.is_some()
    })?;
    Some(Spec::Conda {
        specs: vec![format!("python {python}.*")],
        with_depends: false,
    })
}

pub fn fetch_input(resolver: &Resolver, node: &Node, input: &Input<Spec>) -> Result<Vec<Fetched>> {
    let host = Target::of(Platform::HOST);
    resolver
        .archives(
            &input.what,
            if input.host { &host } else { &node.target },
            node.python.as_ref(),
        )
        .map_err(|problem| problem.near(node.at.near("build-depends").place()))
}

fn dependencies_of(inputs: &mut BuildInputs, host: bool) -> &mut Dependencies {
    if host {
        &mut inputs.for_host
    } else {
        &mut inputs.for_target
    }
}

impl Stager<'_> {
    /// Stages the nodes that are `wanted`. The others stay empty.
    pub fn run(
        &self,
        plan: &mut Plan,
        wanted: &[usize],
        findings: &mut Findings,
    ) -> Result<Vec<StagedPackage>> {
        // All downloads come first and side by side, so that a wrong address fails before hours of building.
        let nodes = wanted.iter().map(|&index| &plan.nodes[index]);
        crate::base::parallel::map(AT_ONCE, nodes, |node| {
            source::fetch(self.resolver, node).within(node)
        })?;
        let (mut staged, mut wholes) = (
            vec![StagedPackage::default(); plan.nodes.len()],
            BTreeMap::<usize, (StagedPackage, OldNames)>::new(),
        );
        for index in (0..plan.nodes.len()).filter(|index| wanted.contains(index)) {
            let node = &plan.nodes[index];
            let mut step = || -> Result<StagedPackage> {
                let (whole, old) = self.whole(
                    plan,
                    index,
                    &staged,
                    node.from.and_then(|parent| wholes.get(&parent)),
                    findings,
                )?;
                wholes.extend(
                    (!node.splits.is_empty()).then(|| (index, (whole.clone(), old.clone()))),
                );
                self.finish(
                    plan,
                    index,
                    whole,
                    &old,
                    &staged,
                    node.from
                        .and_then(|parent| wholes.get(&parent))
                        .map(|parent| &parent.0.tree),
                )
            };
            staged[index] = step().within(node)?;
            if node.keys.build.is_some() {
                findings.absorb(
                    self.leaked_paths(node, &staged[index].tree)?,
                    &node.to_string(),
                );
            }
            self.join_family(plan, index, &staged);
        }
        Ok(staged)
    }

    /// All that the sources and the build give, moved and with its text anchored, before anything is left out.
    fn whole(
        &self,
        plan: &Plan,
        index: usize,
        done: &[StagedPackage],
        parent: Option<&(StagedPackage, OldNames)>,
        findings: &mut Findings,
    ) -> Result<(StagedPackage, OldNames)> {
        let node = &plan.nodes[index];
        let mut staged = match parent {
            Some((parent, old)) => {
                let inherited = crate::model::staged::Inherited {
                    abi: parent.inherited.abi.clone(),
                    ..Default::default()
                };
                StagedPackage {
                    tree: select::split(&parent.tree, old, node)?,
                    inherited,
                    ..parent.clone()
                }
            }
            None => source::gather(self.resolver, self.recipe, node, &self.avoid)?,
        };
        let sources = if node.keys.license_files.is_empty() {
            Tree::default()
        } else {
            parent.map_or(&staged.tree, |parent| &parent.0.tree).clone()
        };
        if let Some(keys) = &node.keys.build {
            let (inputs, exported) = self.inputs(plan, index, staged.tree, done)?;
            let Built { tree, key, warning } = self.build(node, keys, inputs)?;
            findings
                .warnings
                .extend(warning.map(|warning| warning.within(node)));
            staged = StagedPackage {
                tree,
                build: Some(key),
                exported,
                licenses: staged.licenses,
                ..StagedPackage::default()
            };
        }
        if parent.is_none() {
            if node.keys.cuda.toolkit {
                cuda::lay_out_toolkit(&mut staged, node)?;
            }
            python::normalise(&mut staged, node)?;
        }
        licenses::gather(&mut staged, &sources, self.recipe, node)?;
        if parent.is_some() && node.keys.r#move.is_empty() {
            return Ok((
                staged,
                parent.map(|parent| parent.1.clone()).unwrap_or_default(),
            ));
        }
        let old = select::apply_moves(&mut staged, node)?;
        if !node.is_toolkit() {
            text::anchor(&mut staged, &old)?;
        }
        Ok((staged, old))
    }

    fn finish(
        &self,
        plan: &Plan,
        index: usize,
        mut staged: StagedPackage,
        old: &OldNames,
        done: &[StagedPackage],
        parent: Option<&Tree>,
    ) -> Result<StagedPackage> {
        let (cx, node) = (self.resolver.cx, &plan.nodes[index]);
        let taken = select::keep(&mut staged.tree, old, node)?;
        if staged.tree.is_empty() && !node.sources.is_empty() && taken.is_empty() {
            return Err(node.blame("source")(
                problem!("the package would hold no file")
                    .help("check its `source`, `files` and `exclude`"),
            ));
        }
        let lost = if node.is_toolkit() {
            Default::default()
        } else {
            exports::mend(&mut staged.tree, &taken)?
        };
        if !lost.is_empty() {
            cx.report.step(&format!("{node}: its CMake exports name {}, which it does not hold; find_package works, and those targets cannot be used", some_of(lost, 3)));
        }
        let siblings: Vec<&Tree> = plan
            .closure(node.siblings.clone())
            .into_iter()
            .map(|sibling| &done[sibling].tree)
            .collect();
        if let Some(folder) = &node.keys.patches {
            python::add_patches(&mut staged.tree, &self.recipe.path(folder), node)
                .map_err(node.blame("patches"))?;
        }
        if node.keys.cuda.nvcc_shim {
            cuda::add_shim(
                &mut staged.tree,
                node,
                siblings.iter().any(|tree| tree.contains_key("bin/nvcc")),
            )
            .map_err(node.blame("cuda"))?;
        }
        stage::mark(&mut staged.tree, node)?;
        if !binary::check(&staged.tree).is_empty() {
            // The audit names them, along with all else that is wrong.
            return Ok(staged);
        }
        stage::complete(&mut staged.tree);
        if node.keys.strip {
            let triple = node.builder.toolchain.triple.as_deref();
            tools::strip(cx, &mut staged.tree, &node.target, triple)?;
        }
        if !node.keys.bundle.is_empty() {
            let mut built_with: Vec<Tree> = parent.into_iter().cloned().collect();
            built_with.extend(
                plan.closure(
                    node.build_siblings
                        .iter()
                        .filter(|input| !input.host)
                        .map(|input| input.what),
                )
                .into_iter()
                .map(|sibling| done[sibling].tree.clone()),
            );
            for input in node.build_inputs.iter().filter(|input| !input.host) {
                built_with.extend(
                    fetch_input(self.resolver, node, input)?
                        .iter()
                        .map(|file| source::prefix_of(cx, file))
                        .collect::<Result<Vec<_>>>()?,
                );
            }
            bundle(
                cx,
                &mut staged.tree,
                node,
                self.recipe,
                &Supplies {
                    built_with,
                    siblings,
                },
            )
            .map_err(|problem| problem.near(node.at.near("bundle").place()))?;
        }
        staged.slimmed = if node.keys.cuda.slim {
            cuda::slim(&mut staged.tree, node)
        } else {
            0
        };
        staged
            .placeholders
            .retain(|name, _| staged.tree.contains_key(name));
        placeholders::mark_binaries(&mut staged, &node.keys.replace_prefix, &node.formats)
            .map_err(node.blame("replace-prefix"))?;
        if let (true, Some(lost)) = (node.packed, placeholders::check_unmarked(&staged)) {
            cx.report.warn(&lost.within(&node.name));
        }
        for pattern in audit::checks::idle_patterns(&node.keys.test_skip, &staged.tree)? {
            let idle = problem!("`{pattern}` of `test-skip` matches no file of {node}");
            cx.report.warn(
                &idle
                    .help("give a file's path or name, or a module's name")
                    .near(node.at.near("test-skip").place()),
            );
        }
        staged.abi = python::abi(&staged, node)?;
        Ok(staged)
    }

    /// Runs a node's build, or takes its result from the cache.
    fn build(&self, node: &Node, table: &Build, inputs: BuildInputs) -> Result<Built> {
        let cx = self.resolver.cx;
        let request = BuildRequest {
            name: &node.name,
            version: &node.version,
            build_number: node.keys.build_number,
            target: &node.target,
            python: node.python.as_ref(),
            abi3: node.keys.abi3,
            relocate: node.relocates(),
            replace_prefix: &node.keys.replace_prefix,
            table,
            toolchain: &node.builder.toolchain,
            inputs,
            may_bring_compiler: !node.build_inputs.is_empty(),
            indexes: &self.resolver.indexes,
            channels: &self.resolver.channels,
        };
        let spec = request.resolve(cx)?;

        let stage_key = node.at.near("build").near("stage");
        let match_stage_rules = |tree: &Tree, rules: &BTreeMap<String, String>| {
            patterns::destinations(tree, rules, stage_key)
        };
        let runner = Runner::new(
            cx,
            node.to_string(),
            node.memory_per_job,
            &match_stage_rules,
        );
        build::run(&spec, &runner)
    }

    /// What a build is given, and the conda specs that its build-depends export.
    fn inputs(
        &self,
        plan: &Plan,
        index: usize,
        sources: Tree,
        done: &[StagedPackage],
    ) -> Result<(BuildInputs, Vec<String>)> {
        let (cx, node) = (self.resolver.cx, &plan.nodes[index]);
        let mut inputs = BuildInputs {
            sources: HashedTree::new(sources)?,
            for_target: Dependencies::default(),
            for_host: Dependencies::default(),
            target_python: None,
            recipe_files: None,
        };
        let mut exported = Vec::new();
        for host in [false, true] {
            let named = node
                .build_siblings
                .iter()
                .filter(|input| input.host == host)
                .map(|input| input.what);
            for sibling in plan
                .closure(named.chain(node.siblings.iter().copied().filter(|_| !host)))
                .into_iter()
                .filter(|&sibling| sibling < index)
            {
                let site = conda_site(plan.nodes[sibling].target.os(), node.python.as_ref());
                let files = pack::as_prefix(cx, plan, sibling, done, &site)?;
                let prefix = DependencyPrefix {
                    files: HashedTree::new(files)?,
                    with_placeholder: done[sibling].placeholders.keys().cloned().collect(),
                    build_key: done[sibling].build,
                };
                dependencies_of(&mut inputs, host).prefixes.push(prefix);
            }
        }
        for Input { what, host } in &node.build_siblings {
            let sibling = &plan.nodes[*what];
            let strong = sibling
                .keys
                .cuda
                .nvcc_shim
                .then(|| sibling.conda_depends.clone());
            exported.extend(
                sibling
                    .keys
                    .run_exports
                    .clone()
                    .filter(|_| !host || strong.is_some())
                    .or(strong)
                    .unwrap_or_default(),
            );
        }
        for input in &node.build_inputs {
            for file in fetch_input(self.resolver, node, input)? {
                let (is_named, host) = (
                    |specs: &[String]| {
                        specs
                            .iter()
                            .any(|spec| name_in(spec) == name_in(&file.spec))
                    },
                    input.host,
                );
                let is_direct = matches!(&input.what, Spec::Conda { specs, .. } if is_named(specs))
                    || matches!(&input.what, Spec::Release { requirement, .. } if is_named(std::slice::from_ref(requirement)));
                if is_direct && !file.name.ends_with(".whl") && name_in(&file.spec) != "python" {
                    let exports = metadata::of_conda(&file.path)?.run_exports;
                    exported.extend(
                        ["strong", "weak"]
                            .into_iter()
                            .take(if host { 1 } else { 2 })
                            .flat_map(|kind| strings(&exports[kind])),
                    );
                }
                let dependencies = dependencies_of(&mut inputs, host);
                match input.what {
                    Spec::Conda { .. } => dependencies.conda.push(CondaPackage {
                        sha256: file.sha256,
                        path: file.path,
                    }),
                    _ => dependencies.prefixes.push(DependencyPrefix {
                        files: HashedTree::new(source::prefix_of(cx, &file)?)?,
                        with_placeholder: Vec::new(),
                        build_key: None,
                    }),
                }
            }
        }
        if let Some(spec) = target_python(node)
            && let Some(file) = self.resolver.archives(&spec, &node.target, None)?.first()
        {
            let mut headers = file.tree(cx)?;
            headers.retain(|name, _| name.starts_with("include/"));
            inputs.target_python = Some(HashedTree::new(headers)?);
        }
        if node.at.near("build").mentions("RECIPE_DIR") {
            let files = source::local::scan(cx, &self.recipe.folder, &self.avoid, &[])?;
            inputs.recipe_files = Some(HashedTree::new(files)?);
        }
        Ok((inputs, distinct(exported)))
    }

    fn leaked_paths(&self, node: &Node, tree: &Tree) -> Result<Findings> {
        let (work, kept) = (
            crate::base::disk::slashed(&self.resolver.cx.cache.folder(Area::Work)),
            path::Pattern::all(&node.keys.replace_prefix)?,
        );
        // A build from another cache folder is known by the end of its prefix.
        let prefix = format!("/b/{}", path::name(PLACEHOLDER));
        let mut leaking = Vec::new();
        for (name, file) in tree
            .files()
            .filter(|(name, _)| !kept.iter().any(|pattern| pattern.matches(name)))
        {
            let found = binary::of(name, file)
                .map(|binary| audit::paths::embedded(&file.blob, binary, &[&work, &prefix]))
                .transpose()?;
            leaking.extend(
                found
                    .into_iter()
                    .flatten()
                    .any(|folder| folder == work || folder == prefix)
                    .then_some(name),
            );
        }
        let help = "pass $CFLAGS and $CXXFLAGS to the compiler, and find data relative to the binary; for conda alone, see `replace-prefix`";
        let warning = (!leaking.is_empty()).then(|| {
            problem!(
                "the path of the build folder is compiled into {}",
                some_of(leaking, 3)
            )
            .help(help)
        });
        Ok(Findings {
            warnings: warning.into_iter().collect(),
            ..Findings::default()
        })
    }

    /// A split and its parent depend on each other only where one needs a library of the other's.
    fn join_family(&self, plan: &mut Plan, index: usize, staged: &[StagedPackage]) {
        let Some(parent) = plan.nodes[index].from else {
            return;
        };
        let family: Vec<usize> = (0..index)
            .filter(|&other| other == parent || plan.nodes[other].from == Some(parent))
            .collect();
        let holds = |holder: usize, library: &str| {
            binary::libraries(&staged[holder].tree)
                .any(|(name, _)| path::name(name) == path::name(library))
        };
        for (user, holder) in family
            .into_iter()
            .flat_map(|other| [(index, other), (other, index)])
        {
            let (own, tree) = (plan.closure([user]), &staged[user].tree);
            let needed = distinct(binary::all(tree).flat_map(|(_, binary)| &binary.needed));
            let library = needed.into_iter().find(|library| {
                holds(holder, library) && !own.iter().any(|&known| holds(known, library))
            });
            let link = tree.links().map(|link| link.0).find(|link| {
                tree.follow(link)
                    .is_some_and(|real| !tree.has(&real) && staged[holder].tree.has(&real))
            });
            if let Some(why) = library.map(String::as_str).or(link).filter(|_| {
                !own.contains(&holder) && plan.nodes[holder].keys.publish != Some(false)
            }) {
                self.resolver.cx.report.step(&format!(
                    "{} depends on {}, for {why}",
                    plan.nodes[user], plan.nodes[holder].name
                ));
                plan.add_sibling(user, holder);
            }
        }
    }
}
