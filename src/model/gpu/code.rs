//! A piece of GPU code, and the GPUs that can run it.

use std::fmt;

use super::capability::Gpu;
use super::driver;
use crate::model::version::Dotted;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum CodeKind {
    Cubin,
    /// With the major and minor version of its instruction set.
    Ptx(u16, u16),
    /// Such as the input of link-time optimisation, which no driver runs by itself.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Code {
    pub kind: CodeKind,
    /// The compute capability that it was compiled for.
    pub sm: u32,
    /// `a` for that capability alone, `f` for its family.
    pub suffix: Option<char>,
}

impl Code {
    pub fn is_ptx(&self) -> bool {
        matches!(self.kind, CodeKind::Ptx(..))
    }

    /// Whether the hardware can run it, given a driver that is new enough.
    pub fn fits(&self, gpu: Gpu) -> bool {
        let compiled_for = Gpu(self.sm);
        let is_exact = gpu == compiled_for;
        let is_as_new = gpu >= compiled_for;
        let is_in_family = is_as_new && gpu.major() == compiled_for.major();

        match self.kind {
            CodeKind::Other => false,
            _ if self.suffix == Some('a') => is_exact,
            // NVIDIA promises no binary compatibility between a Tegra and anything else.
            CodeKind::Cubin if gpu.is_tegra() || compiled_for.is_tegra() => is_exact,
            CodeKind::Cubin => is_in_family,
            CodeKind::Ptx(..) if self.suffix.is_some() => is_in_family,
            CodeKind::Ptx(..) => is_as_new,
        }
    }

    /// Whether a driver for this CUDA version can compile it.
    pub fn compiles_with(&self, cuda: Option<&Dotted>) -> bool {
        match (self.kind, cuda) {
            (CodeKind::Ptx(major, minor), Some(cuda)) => driver::compiles_ptx(cuda, major, minor),
            _ => true,
        }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = match self.kind {
            CodeKind::Cubin => "sm",
            CodeKind::Ptx(..) => "compute",
            CodeKind::Other => "lto",
        };

        write!(f, "{prefix}_{}", self.sm)?;
        if let Some(suffix) = self.suffix {
            write!(f, "{suffix}")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PTX: CodeKind = CodeKind::Ptx(8, 5);

    /// The GPUs, from Turing on, that run such code.
    fn runs_on(kind: CodeKind, sm: u32, suffix: Option<char>) -> Vec<u32> {
        let code = Code { kind, sm, suffix };

        let mut gpus = vec![75, 80, 86, 87, 89, 90, 100, 103, 110, 120];
        gpus.retain(|&gpu| code.fits(Gpu(gpu)));
        gpus
    }

    #[test]
    fn a_cubin_runs_on_the_later_gpus_of_its_family_but_never_across_tegra() {
        assert_eq!(runs_on(CodeKind::Cubin, 80, None), [80, 86, 89]);
        assert_eq!(runs_on(CodeKind::Cubin, 87, None), [87]);
    }

    #[test]
    fn ptx_runs_on_every_later_gpu() {
        assert_eq!(runs_on(PTX, 86, None), [86, 87, 89, 90, 100, 103, 110, 120]);
    }

    #[test]
    fn a_suffix_ties_code_to_one_gpu_or_one_family() {
        for kind in [CodeKind::Cubin, PTX] {
            assert_eq!(runs_on(kind, 90, Some('a')), [90]);
            assert_eq!(runs_on(kind, 100, Some('f')), [100, 103]);
        }
    }

    #[test]
    fn link_time_code_runs_nowhere() {
        assert!(runs_on(CodeKind::Other, 80, None).is_empty());
    }
}
