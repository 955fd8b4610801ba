//! The GPU code of a binary, and what a driver would pick from it.

use crate::model::gpu::{Code, CodeKind, Gpu};
use crate::model::version::Dotted;

/// The code of one translation unit, for several GPUs. The driver picks one entry of each.
pub struct Container {
    pub entries: Vec<Entry>,
    /// nvcc's link step adds a container without kernels, which need not run anywhere.
    pub has_kernels: bool,
    pub(super) linkage: Linkage,
    /// Where it starts in the file.
    pub(super) at: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Linkage {
    /// The code is for the driver.
    Final,
    /// The code is input to a later link.
    Relocatable,
}

pub struct Entry {
    pub code: Code,
    /// With its header, as stored.
    pub size: u64,
    /// Where it starts in the file.
    pub(super) at: u64,
}

/// How a GPU gets to run some code. The order is from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    No,
    PtxTooNew,
    Ptx,
    Cubin,
}

impl Entry {
    /// How it runs on a GPU that it fits.
    fn verdict(&self, driver: Option<&Dotted>) -> Verdict {
        if self.code.kind == CodeKind::Cubin {
            Verdict::Cubin
        } else if self.code.compiles_with(driver) {
            Verdict::Ptx
        } else {
            Verdict::PtxTooNew
        }
    }
}

impl Container {
    /// What a driver for this CUDA would take: the newest cubin that fits, else the newest PTX that
    /// it knows.
    pub(super) fn pick(&self, gpu: Gpu, driver: Option<&Dotted>) -> Option<&Entry> {
        let preference = |entry: &&Entry| {
            let is_specific = entry.code.suffix.is_some();
            (entry.verdict(driver), entry.code.sm, is_specific)
        };

        let fitting = self.entries.iter().filter(|entry| entry.code.fits(gpu));
        fitting.max_by_key(preference)
    }

    fn verdict(&self, gpu: Gpu, driver: Option<&Dotted>) -> Verdict {
        match self.pick(gpu, driver) {
            Some(entry) => entry.verdict(driver),
            None => Verdict::No,
        }
    }
}

/// A binary runs as well as the worst of its containers does.
pub fn verdict(containers: &[Container], gpu: Gpu, driver: Option<&Dotted>) -> Verdict {
    containers
        .iter()
        .filter(|container| container.has_kernels)
        .map(|container| container.verdict(gpu, driver))
        .min()
        .unwrap_or(Verdict::Cubin)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The PTX of CUDA 12.5.
    const PTX: CodeKind = CodeKind::Ptx(8, 5);

    fn container(codes: &[(CodeKind, u32)]) -> Container {
        let entry = |&(kind, sm): &(CodeKind, u32)| Entry {
            code: Code {
                kind,
                sm,
                suffix: None,
            },
            size: 0,
            at: 0,
        };
        Container {
            entries: codes.iter().map(entry).collect(),
            has_kernels: true,
            linkage: Linkage::Final,
            at: 0,
        }
    }

    #[test]
    fn the_newest_cubin_that_fits_comes_before_any_ptx() {
        let container = container(&[(CodeKind::Cubin, 86), (CodeKind::Cubin, 80), (PTX, 89)]);

        let picked = |sm| Some(container.pick(Gpu(sm), None)?.code.to_string());

        assert_eq!(picked(89).as_deref(), Some("sm_86"));
        assert_eq!(picked(90).as_deref(), Some("compute_89"));
        assert_eq!(picked(75), None);
    }

    #[test]
    fn ptx_needs_a_driver_that_knows_its_version() {
        let containers = [container(&[(PTX, 80)])];

        let with_cuda = |minor| verdict(&containers, Gpu(87), Some(&Dotted::new(12, minor)));

        assert_eq!(with_cuda(5), Verdict::Ptx);
        assert_eq!(with_cuda(2), Verdict::PtxTooNew);
    }

    #[test]
    fn the_worst_container_with_kernels_decides() {
        let mut containers = [87, 90].map(|sm| container(&[(CodeKind::Cubin, sm)]));
        assert_eq!(verdict(&containers, Gpu(87), None), Verdict::No);

        containers[1].has_kernels = false;
        assert_eq!(verdict(&containers, Gpu(87), None), Verdict::Cubin);
    }
}
