//! Which Pythons can load the extension modules of a package.

use itertools::Itertools;

use crate::base::error::Result;
use crate::base::list::list;
use crate::base::tree::SITE_PACKAGES;
use crate::format::binary::{self, Binary};
use crate::model::staged::StagedPackage;
use crate::model::tag::Abi;
use crate::model::version::Dotted;
use crate::plan::PackageSpec;

/// A module whose file name states its Python.
struct NamedModule<'a> {
    name: &'a str,
    abi: Abi,
}

pub fn abi(package: &StagedPackage, spec: &PackageSpec) -> Result<Abi> {
    let modules: Vec<&str> = binary::all(&package.tree)
        .filter(|(name, binary)| is_extension_module(name, binary))
        .map(|(name, _)| name)
        .collect();
    if modules.is_empty() {
        return Ok(Abi::None);
    }

    let one_for_each_abi: Vec<NamedModule> = modules
        .iter()
        .filter_map(|name| {
            Some(NamedModule {
                name,
                abi: Abi::of_module(name)?,
            })
        })
        .unique_by(|module| module.abi.clone())
        .collect();

    match &one_for_each_abi[..] {
        [] => abi_of_unnamed(&modules, package, spec),
        [module] => abi_of_named(module, spec),
        several => bail!(
            "one package cannot hold modules for several Pythons: {}",
            list(several.iter().map(|module| module.name));
            "list the versions under `python`, and pick each one's files with {{{{ python }}}}"
        ),
    }
}

fn is_extension_module(name: &str, binary: &Binary) -> bool {
    name.ends_with(".pyd")
        || name.ends_with(".abi3.so")
        || Abi::of_module(name).is_some()
        || (binary.python_module && name.starts_with(SITE_PACKAGES))
}

fn abi_of_named(module: &NamedModule, spec: &PackageSpec) -> Result<Abi> {
    let name = module.name;

    if spec.abi3 {
        bail!(
            "`abi3` is set, and {name} is for one Python alone";
            "build it with Py_LIMITED_API, so that it is named .abi3.so"
        );
    }
    if let Some(python) = &spec.python
        && module.abi.python() != Some(python)
    {
        bail!("{name} is not for Python {python}"; "build it with $PYTHON, or change `python`");
    }

    Ok(module.abi.clone())
}

/// Where no file name tells, the recipe does, or the wheel that the files came from, or the target.
fn abi_of_unnamed(modules: &[&str], package: &StagedPackage, spec: &PackageSpec) -> Result<Abi> {
    let inherited = &package.inherited.abi;
    let python = spec
        .python
        .as_ref()
        .or(inherited.python())
        .or(spec.target.python.first());

    let is_stable = spec.abi3
        || matches!(inherited, Abi::Stable(_))
        || modules.iter().all(|name| name.ends_with(".abi3.so"));

    match python {
        Some(python) if is_stable => Ok(Abi::Stable(python.clone())),
        Some(python) => Ok(Abi::exact(python)),
        // The generated Python runs from 3.6 on.
        None if is_stable => Ok(Abi::Stable(Dotted::new(3, 6))),
        None => bail!(
            "the name of {} does not say which Python it is for", modules[0];
            "set python = \"3.X\", and `abi3` if it uses the stable ABI"
        ),
    }
}
