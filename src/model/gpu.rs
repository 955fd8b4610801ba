//! GPUs, the code that each can run, and the drivers that PTX needs.

use std::fmt;
use std::str::FromStr;

use crate::base::error::{Problem, Result};
use crate::model::version::Dotted;

/// A compute capability: 87 is 8.7.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Gpu(pub u32);

const JETSONS: [(u32, &str); 6] = [
    (53, "Nano and TX1"),
    (62, "TX2"),
    (72, "Xavier"),
    (87, "Orin"),
    (101, "Thor"),
    (110, "Thor"),
];

#[rustfmt::skip]
const DISCRETE: [(u32, &str); 17] = [
    (35, "Kepler"), (37, "Kepler"), (50, "Maxwell"), (52, "Maxwell"), (60, "Pascal"), (61, "Pascal"), (70, "Volta"),
    (75, "Turing"), (80, "Ampere"), (86, "Ampere"), (88, "Ampere"), (89, "Ada"), (90, "Hopper"), (100, "Blackwell"),
    (103, "Blackwell"), (120, "Blackwell"), (121, "Blackwell"),
];

impl Gpu {
    pub fn all() -> Vec<Gpu> {
        let mut all: Vec<Gpu> = DISCRETE
            .iter()
            .chain(&JETSONS)
            .map(|&(sm, _)| Gpu(sm))
            .collect();
        all.retain(|gpu| ![88, 101].contains(&gpu.0));
        all.sort();
        all
    }

    pub fn jetson_board(self) -> Option<&'static str> {
        JETSONS
            .iter()
            .find(|(sm, _)| *sm == self.0)
            .map(|(_, name)| *name)
    }

    /// `sm_87 (Orin)`.
    pub fn described(self) -> String {
        let name = DISCRETE
            .iter()
            .chain(&JETSONS)
            .find(|(sm, _)| *sm == self.0);
        name.map_or(self.to_string(), |(_, name)| format!("{self} ({name})"))
    }
}

impl FromStr for Gpu {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self> {
        let found = regex!(r"^(?:sm_?)?(\d{1,2})\.?(\d)[af]?$").captures(text.trim());
        let sm = found.and_then(|found| format!("{}{}", &found[1], &found[2]).parse().ok());
        sm.map(Gpu)
            .ok_or_else(|| problem!("`{text}` names no GPU; write it like sm_87"))
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}", self.0)
    }
}

serde_as_text!(Gpu);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum CodeKind {
    Cubin,
    /// With the version of its instruction set.
    Ptx(u16, u16),
    /// Such as the input of link-time optimisation, which no driver runs by itself.
    Other,
}

/// One piece of GPU code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Code {
    pub kind: CodeKind,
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
        let same_family = gpu.0 / 10 == self.sm / 10 && gpu.0 >= self.sm;
        match (self.kind, self.suffix) {
            (CodeKind::Other, _) => false,
            (_, Some('a')) => gpu.0 == self.sm,
            // NVIDIA promises no binary compatibility between a Tegra and anything else.
            (CodeKind::Cubin, _)
                if gpu.jetson_board().or(Gpu(self.sm).jetson_board()).is_some() =>
            {
                gpu.0 == self.sm
            }
            (CodeKind::Cubin, _) | (_, Some(_)) => same_family,
            (CodeKind::Ptx(..), None) => gpu.0 >= self.sm,
        }
    }

    /// Whether a driver for this CUDA version can compile it. An instruction set that we do not know is too new
    /// for every CUDA that we do know.
    pub fn known_to(&self, cuda: Option<&Dotted>) -> bool {
        let (CodeKind::Ptx(major, minor), Some(cuda)) = (self.kind, cuda) else {
            return true;
        };
        match ptx_needs(major, minor) {
            Some((needed, _)) => needed <= *cuda,
            None => (major, minor) < PTX[0].0 || *cuda > Dotted::known(PTX[PTX.len() - 1].1),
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
        write!(
            f,
            "{prefix}_{}{}",
            self.sm,
            self.suffix.map(String::from).unwrap_or_default()
        )
    }
}

/// PTX version, the CUDA that brought it, and that CUDA's Linux desktop driver.
#[rustfmt::skip]
const PTX: [((u16, u16), &str, Option<&str>); 24] = [
    ((6, 3), "10.0", Some("410.48")), ((6, 4), "10.1", Some("418.39")), ((6, 5), "10.2", Some("440.33")),
    ((7, 0), "11.0", Some("450.51.05")), ((7, 1), "11.1", Some("455.23")), ((7, 2), "11.2", Some("460.27.03")),
    ((7, 3), "11.3", Some("465.19.01")), ((7, 4), "11.4", Some("470.42.01")), ((7, 5), "11.5", Some("495.29.05")),
    ((7, 6), "11.6", Some("510.39.01")), ((7, 7), "11.7", Some("515.43.04")), ((7, 8), "11.8", Some("520.61.05")),
    ((8, 0), "12.0", Some("525.60.13")), ((8, 1), "12.1", Some("530.30.02")), ((8, 2), "12.2", Some("535.54.03")),
    ((8, 3), "12.3", Some("545.23.06")), ((8, 4), "12.4", Some("550.54.14")), ((8, 5), "12.5", Some("555.42.02")),
    ((8, 6), "12.7", None), ((8, 7), "12.8", Some("570.26")), ((8, 8), "12.9", Some("575.51.03")),
    ((9, 0), "13.0", Some("580.65.06")), ((9, 1), "13.1", Some("590.44.01")), ((9, 2), "13.2", Some("595.45.04")),
];

/// The CUDA version and the driver that a PTX version needs, if we know it.
pub fn ptx_needs(major: u16, minor: u16) -> Option<(Dotted, Option<&'static str>)> {
    PTX.iter()
        .find(|row| row.0 == (major, minor))
        .map(|row| (Dotted::known(row.1), row.2))
}

/// The oldest driver that runs the cubins of a CUDA version. Before 11, each minor needs its own.
pub fn cubin_driver(cuda: &Dotted) -> Option<&'static str> {
    match cuda.major() {
        11 => Some("450.80.02"),
        12 => Some("525"),
        13 => Some("580"),
        _ => PTX.iter().find(|row| Dotted::known(row.1) == *cuda)?.2,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_runs_where_nvidia_says_it_does() {
        let ptx = CodeKind::Ptx(8, 5);
        for (kind, sm, suffix, runs, fails) in [
            (
                CodeKind::Cubin,
                80,
                None,
                &[80, 86, 89][..],
                &[75, 87, 90][..],
            ),
            (CodeKind::Cubin, 87, None, &[87], &[86, 89]),
            (CodeKind::Cubin, 90, Some('a'), &[90], &[100]),
            (CodeKind::Cubin, 100, Some('f'), &[100, 103], &[110, 120]),
            (ptx, 80, None, &[80, 87, 120], &[75]),
            (ptx, 100, Some('f'), &[103], &[120]),
            (ptx, 90, Some('a'), &[90], &[100]),
        ] {
            let code = Code { kind, sm, suffix };
            assert!(runs.iter().all(|&gpu| code.fits(Gpu(gpu))), "{code}");
            assert!(!fails.iter().any(|&gpu| code.fits(Gpu(gpu))), "{code}");
        }
    }

    #[test]
    fn an_unknown_ptx_version_is_not_guessed() {
        assert!(ptx_needs(9, 9).is_none());
        assert!(
            !Code {
                kind: CodeKind::Ptx(9, 9),
                sm: 80,
                suffix: None
            }
            .known_to(Some(&Dotted::new(13, 0)))
        );
    }
}
