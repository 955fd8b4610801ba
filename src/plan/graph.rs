//! Finds the nodes that a run needs, links them, and puts them in order.

use super::evaluate::Evaluator;
use super::{Input, Node, condition, sources};
use crate::base::error::{Problem, Result};
use crate::fetch::Spec;
use crate::model::platform::Platform;
use crate::model::requirement::match_spec;
use crate::model::target::Target;
use crate::model::version::Dotted;

struct Graph<'a> {
    evaluator: &'a Evaluator<'a>,
    targets: &'a [Target],
    nodes: Vec<Node>,
}

pub fn build<'a>(evaluator: &'a Evaluator<'a>, targets: &'a [Target]) -> Result<Vec<Node>> {
    let mut graph = Graph {
        evaluator,
        targets,
        nodes: Vec::new(),
    };
    let (mut roots, mut problems) = (Vec::new(), Vec::new());
    let chosen = &evaluator.choices.packages;
    for target in targets {
        for (name, _) in evaluator
            .recipe
            .packages()
            .iter()
            .filter(|(name, _)| chosen.is_empty() || chosen.contains(name))
        {
            let is_published = evaluator.key(name, target, "publish")? != Some(false);
            if is_published || !chosen.is_empty() {
                graph.add(name, target, None).map_or_else(
                    |problem| problems.push(problem),
                    |found| roots.extend(found),
                );
            }
        }
    }
    Problem::all(problems)?;
    if roots.is_empty() {
        return Err(problem!(
            "no package is built for {}",
            crate::base::list::list(targets.iter().map(|target| &target.name))
        )
        .help("check the packages' `targets` and `publish`")
        .usage());
    }
    let mut next = 0;
    while next < graph.nodes.len() {
        graph.link(next)?;
        next += 1;
    }
    let mut nodes = graph.nodes;
    while let Some(index) = roots.pop() {
        if !nodes[index].packed && nodes[index].keys.publish != Some(false) {
            nodes[index].packed = true;
            if let Some(hidden) = nodes[index]
                .siblings
                .iter()
                .map(|&sibling| &nodes[sibling])
                .find(|sibling| sibling.keys.publish == Some(false))
            {
                let problem = problem!(
                    "{} depends on {}, which is not published",
                    nodes[index].name,
                    hidden.name
                );
                return Err(nodes[index].blame("depends")(
                    problem.help("publish it, or move it to `build-depends`"),
                ));
            }
            roots.extend(nodes[index].siblings.clone());
        }
    }
    sorted(nodes)
}

impl<'a> Graph<'a> {
    /// The package's nodes for a target: the one for this Python if there is one, else all.
    fn add(
        &mut self,
        name: &'a str,
        target: &Target,
        python: Option<&Dotted>,
    ) -> Result<Vec<usize>> {
        let Some(target) = self.evaluator.home(name, target)? else {
            return Ok(Vec::new());
        };
        let mut pythons = self.evaluator.pythons(name, &target)?;
        if pythons.contains(&python.cloned()) {
            pythons = vec![python.cloned()];
        }
        let mut places = Vec::new();
        for python in pythons {
            let known = self.nodes.iter().position(|node| {
                node.name == name && node.target == target && node.python == python
            });
            places.push(known.unwrap_or(self.nodes.len()));
            if known.is_none() {
                self.nodes
                    .push(self.evaluator.node(name, &target, python.as_ref())?);
            }
        }
        Ok(places)
    }

    fn needed(
        &mut self,
        name: &'a str,
        target: &Target,
        python: Option<&Dotted>,
        at: &crate::recipe::Node,
    ) -> Result<Vec<usize>> {
        // What is for all targets can depend on something that differs by target, and then needs it for each.
        let targets = if target.platform.is_none() {
            self.targets
        } else {
            std::slice::from_ref(target)
        };
        let found = crate::base::list::distinct(
            targets
                .iter()
                .map(|target| self.add(name, target, python))
                .collect::<Result<Vec<_>>>()?
                .concat(),
        );
        if found.is_empty() {
            return Err(problem!("{name} is not built for {}", target.name)
                .help("widen its `targets`, or add a `when` here")
                .at(at.place()));
        }
        Ok(found)
    }

    fn link(&mut self, index: usize) -> Result<()> {
        let evaluator = self.evaluator;
        let Node {
            name,
            target,
            python,
            keys,
            at,
            ..
        } = &self.nodes[index];
        let (name, target, python, keys, at) = (
            name.clone(),
            target.clone(),
            python.clone(),
            keys.clone(),
            at.clone(),
        );
        let python = python.as_ref();
        if let Some(parent) = keys
            .from
            .as_deref()
            .and_then(|from| evaluator.sibling(from))
        {
            self.nodes[index].from = self
                .needed(parent, &target, python, at.near("from"))?
                .first()
                .copied();
        }
        for (other, _) in evaluator.recipe.packages() {
            if evaluator.lineage(other, &target)?.get(1) == Some(&name.as_str())
                && evaluator.home(other, &target)?.is_some()
            {
                let import_name =
                    Evaluator::import_name(other, evaluator.key(other, &target, "import-name")?);
                self.nodes[index].splits.push((
                    import_name,
                    evaluator.key(other, &target, "files")?.unwrap_or_default(),
                ));
            }
        }
        for (depend, at) in keys.depends.iter().zip(at.near("depends").items()) {
            let holds =
                condition::holds(depend.when.as_deref(), &target, python).map_err(at.blame())?;
            for sibling in depend
                .name
                .iter()
                .chain(&depend.wheel)
                .chain(&depend.conda)
                .filter_map(|text| evaluator.sibling(text))
                .filter(|_| holds)
            {
                let found = self.needed(sibling, &target, python, at)?;
                self.nodes[index].siblings.extend(found);
            }
        }
        let host = evaluator.recipe.target(&Platform::HOST.to_string())?;
        let mut conda = [Vec::new(), Vec::new()];
        for (depend, at) in keys
            .build_depends
            .iter()
            .zip(at.near("build-depends").items())
        {
            if !condition::holds(depend.when.as_deref(), &target, python).map_err(at.blame())? {
                continue;
            }
            let sibling = depend
                .name
                .as_deref()
                .and_then(|name| evaluator.sibling(name));
            match (
                &depend.release,
                sibling,
                depend.conda.as_ref().or(depend.name.as_ref()),
            ) {
                (_, _, None) => {
                    return Err(problem!("this names no package")
                        .help("give `name` or `conda`")
                        .at(at.place()));
                }
                (Some(from), _, Some(requirement)) => {
                    let what = Spec::Release {
                        from: sources::place(evaluator.recipe, from),
                        requirement: requirement.clone(),
                        with_depends: true,
                    };
                    self.nodes[index].build_inputs.push(Input {
                        what,
                        host: depend.host,
                    });
                }
                // A tool that builds itself first, as tablegen does, needs its host build only when it is crossed.
                (None, Some(sibling), _)
                    if depend.host
                        && !target.is_cross()
                        && evaluator
                            .lineage(sibling, &target)?
                            .contains(&name.as_str()) => {}
                (None, Some(sibling), _) => {
                    let found = self.needed(
                        sibling,
                        if depend.host { &host } else { &target },
                        python,
                        at,
                    )?;
                    self.nodes[index]
                        .build_siblings
                        .extend(found.into_iter().take(1).map(|what| Input {
                            what,
                            host: depend.host,
                        }));
                }
                (None, None, Some(spec)) => {
                    match_spec(spec).map_err(at.blame())?;
                    conda[usize::from(depend.host)].push(spec.clone());
                }
            }
        }
        for (specs, host) in conda
            .into_iter()
            .zip([false, true])
            .filter(|(specs, _)| !specs.is_empty())
        {
            let python = python.filter(|_| {
                host == target.is_cross()
                    && keys
                        .build
                        .as_ref()
                        .is_some_and(|build| build.isolation == Some(false))
            });
            let specs = specs
                .into_iter()
                .chain(python.map(|python| format!("python {python}.*")))
                .collect();
            self.nodes[index].build_inputs.push(Input {
                what: Spec::Conda {
                    specs,
                    with_depends: true,
                },
                host,
            });
        }
        Ok(())
    }
}

fn sorted(nodes: Vec<Node>) -> Result<Vec<Node>> {
    fn visit(
        nodes: &[Node],
        index: usize,
        path: &mut Vec<usize>,
        order: &mut Vec<usize>,
    ) -> Result<()> {
        if let Some(start) = path.iter().position(|&on_path| on_path == index) {
            let names: Vec<&str> = path[start..]
                .iter()
                .chain([&index])
                .map(|&index| nodes[index].name.as_str())
                .collect();
            let problem = problem!(
                "the packages need each other in a cycle: {}",
                names.join(" -> ")
            );
            return Err(problem
                .help("take one out of `depends` or `build-depends`")
                .at(nodes[index].at.place()));
        }
        if order.contains(&index) {
            return Ok(());
        }
        let node = &nodes[index];
        // A package may depend on its own split, which is made with it.
        let is_own_split = |other: usize| {
            std::iter::successors(nodes[other].from, |&parent| nodes[parent].from)
                .any(|parent| parent == index)
        };
        let siblings = node
            .siblings
            .iter()
            .copied()
            .filter(|&other| !is_own_split(other));
        path.push(index);
        for next in node
            .from
            .into_iter()
            .chain(node.build_siblings.iter().map(|input| input.what))
            .chain(siblings)
        {
            visit(nodes, next, path, order)?;
        }
        path.pop();
        order.push(index);
        // Splits follow at once, so that whatever is built against the whole finds them.
        for split in node
            .siblings
            .iter()
            .copied()
            .filter(|&other| is_own_split(other) && !path.contains(&other))
            .collect::<Vec<_>>()
        {
            visit(nodes, split, path, order)?;
        }
        Ok(())
    }
    let mut order = Vec::new();
    (0..nodes.len()).try_for_each(|index| visit(&nodes, index, &mut Vec::new(), &mut order))?;
    let place = |old: usize| order.iter().position(|&index| index == old).unwrap_or(old);
    let mut nodes: Vec<(usize, Node)> = nodes
        .into_iter()
        .enumerate()
        .map(|(old, node)| (place(old), node))
        .collect();
    nodes.sort_by_key(|(new, _)| *new);
    let relink = |(_, mut node): (usize, Node)| {
        let edges = node
            .siblings
            .iter_mut()
            .chain(&mut node.from)
            .chain(node.build_siblings.iter_mut().map(|input| &mut input.what));
        edges.for_each(|edge| *edge = place(*edge));
        node
    };
    Ok(nodes.into_iter().map(relink).collect())
}
