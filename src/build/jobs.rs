//! How many compilers fit in memory at once.

use std::path::Path;

use crate::base::report::bytes;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Memory {
    /// `None` where the system does not say.
    pub free: Option<u64>,
    /// zram is memory itself, so it is not counted.
    pub swap_on_disk: u64,
}

#[derive(serde::Serialize)]
pub struct Jobs {
    pub count: usize,
    pub why: String,
    /// The swap to add before even one job fits.
    pub short_by: u64,
}

impl Memory {
    /// `root` is `/`, or a copy of its `proc` and `sys`.
    pub fn read(root: &Path) -> Self {
        let text = |path: &Path| std::fs::read_to_string(root.join(path)).unwrap_or_default();
        let field = |text: &str, name: &str| {
            text.lines().find_map(|line| {
                line.strip_prefix(name)?
                    .split_whitespace()
                    .next()?
                    .parse::<u64>()
                    .ok()
            })
        };
        let swap = text("proc/swaps".as_ref())
            .lines()
            .filter(|line| !line.starts_with("/dev/zram"))
            .filter_map(|line| {
                let mut sizes = line
                    .split_whitespace()
                    .skip(2)
                    .map(|number| number.parse::<u64>().ok());
                Some(sizes.next()??.saturating_sub(sizes.next()??) * 1024)
            })
            .sum();
        let mut memory = Self {
            free: field(&text("proc/meminfo".as_ref()), "MemAvailable:").map(|size| size * 1024),
            swap_on_disk: swap,
        };
        for group in crate::base::memory::cgroups(root) {
            // The kernel gives up cached files before it kills.
            let statistics =
                std::fs::read_to_string(group.folder.join("memory.stat")).unwrap_or_default();
            let cached = field(&statistics, group.cached).unwrap_or(0);
            let used = group.number(group.used).unwrap_or(0).saturating_sub(cached);

            let left = group
                .number(group.limit)
                .map(|limit| limit.saturating_sub(used));
            memory.free = memory.free.into_iter().chain(left).min();
            memory.swap_on_disk = memory
                .swap_on_disk
                .min(group.number("memory.swap.max").unwrap_or(u64::MAX));
        }
        memory
    }

    pub fn jobs(self, cores: usize, per_job: u64) -> Jobs {
        let Some(free) = self.free else {
            return Jobs {
                count: cores,
                why: format!("{cores} cores; free memory is unknown"),
                short_by: 0,
            };
        };
        let fitting = (free / per_job) as usize;
        let short_by = per_job.saturating_sub(free + self.swap_on_disk);
        let swap = match (fitting, short_by) {
            (0, 0) => format!(", which takes swap ({} on disk)", bytes(self.swap_on_disk)),
            (0, _) => format!(", so even one is {} short", bytes(short_by)),
            _ => String::new(),
        };
        Jobs {
            count: fitting.clamp(1, cores),
            why: format!(
                "{cores} cores, and {} of memory free at {} a job{swap}",
                bytes(free),
                bytes(per_job)
            ),
            short_by,
        }
    }
}

pub fn swap_advice(short_by: u64) -> String {
    let size = short_by.div_ceil(1 << 30).max(1);
    format!(
        "add at least {size} GiB of swap on disk (zram does not help): sudo fallocate -l {size}G /swapfile && sudo chmod 600 /swapfile && sudo mkswap /swapfile && sudo swapon /swapfile"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    const GIB: u64 = 1 << 30;

    #[test]
    fn free_memory_is_within_cgroup_limits_and_zram_counts_for_nothing() {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in [
            ("proc/meminfo", "MemTotal: 33554432 kB\nMemAvailable: 16777216 kB\n".to_string()),
            ("proc/swaps", "Filename Type Size Used Priority\n/dev/zram0 partition 8388608 0 5\n/swapfile file 3145728 1048576 -2\n".into()),
            ("proc/self/cgroup", "0::/outer/inner\n".into()),
            ("sys/fs/cgroup/outer/inner/memory.max", "max\n".into()),
            ("sys/fs/cgroup/outer/memory.max", format!("{}\n", 8 * GIB)),
            ("sys/fs/cgroup/outer/memory.current", format!("{}\n", 3 * GIB)),
            ("sys/fs/cgroup/outer/memory.stat", format!("anon 1\ninactive_file {GIB}\n")),
        ] {
            crate::base::disk::write(&root.path().join(path), text).unwrap();
        }
        assert_eq!(
            Memory::read(root.path()),
            Memory {
                free: Some(6 * GIB),
                swap_on_disk: 2 * GIB
            }
        );
    }

    #[test]
    fn swap_rescues_one_job_and_adds_no_more() {
        let jobs = |per_job| {
            Memory {
                free: Some(6 * GIB),
                swap_on_disk: 20 * GIB,
            }
            .jobs(4, per_job * GIB)
        };
        assert_eq!(
            [1, 2, 8, 30].map(|size| (jobs(size).count, jobs(size).short_by / GIB)),
            [(4, 0), (3, 0), (1, 0), (1, 4)]
        );
    }
}
