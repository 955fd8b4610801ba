//! Keeps what we hold of other people's files within a cap on this process's memory.

use std::path::Path;
use std::sync::LazyLock;

/// `usual`, or one part in `parts` of the cap if that is less. Parsed data takes a multiple of its own size.
pub fn limit(usual: u64, parts: u64) -> u64 {
    static CAP: LazyLock<Option<u64>> =
        LazyLock::new(|| resource_limit().into_iter().chain(cgroup_limit()).min());
    CAP.map_or(usual, |cap| usual.min(cap / parts))
}

/// What `ulimit -v` or `ulimit -d` has set.
#[cfg(unix)]
fn resource_limit() -> Option<u64> {
    let of = |resource| {
        let mut limit = libc::rlimit {
            rlim_cur: 0,
            rlim_max: 0,
        };
        // SAFETY: getrlimit writes only to the struct that it is given.
        let is_read = unsafe { libc::getrlimit(resource, &mut limit) } == 0;
        (is_read && limit.rlim_cur != libc::RLIM_INFINITY).then_some(limit.rlim_cur)
    };
    of(libc::RLIMIT_AS)
        .into_iter()
        .chain(of(libc::RLIMIT_DATA))
        .min()
}

#[cfg(not(unix))]
fn resource_limit() -> Option<u64> {
    None
}

fn cgroup_limit() -> Option<u64> {
    let limits = cgroups("/".as_ref())
        .into_iter()
        .filter_map(|group| group.number(group.limit));
    limits.min()
}

/// A control group that holds this process, and the names that its version has for each figure.
pub struct Cgroup {
    pub folder: std::path::PathBuf,
    pub limit: &'static str,
    pub used: &'static str,
    /// The line of `memory.stat` that counts cached files.
    pub cached: &'static str,
}

impl Cgroup {
    /// `None` for a figure that is missing, or `max`.
    pub fn number(&self, name: &str) -> Option<u64> {
        std::fs::read_to_string(self.folder.join(name))
            .ok()?
            .trim()
            .parse()
            .ok()
    }
}

/// Our own group and all above it. `root` is `/`, or a copy of its `proc` and `sys`.
pub fn cgroups(root: &Path) -> Vec<Cgroup> {
    let mut groups = Vec::new();
    for line in std::fs::read_to_string(root.join("proc/self/cgroup"))
        .unwrap_or_default()
        .lines()
    {
        let (base, group, [limit, used, cached]) = match line.splitn(3, ':').collect::<Vec<_>>()[..]
        {
            [_, "", group] => (
                "sys/fs/cgroup",
                group,
                ["memory.max", "memory.current", "inactive_file "],
            ),
            [_, "memory", group] => {
                let names = [
                    "memory.limit_in_bytes",
                    "memory.usage_in_bytes",
                    "total_inactive_file ",
                ];
                ("sys/fs/cgroup/memory", group, names)
            }
            _ => continue,
        };
        let above = Path::new(group.trim_start_matches('/')).ancestors();
        groups.extend(above.map(|group| Cgroup {
            folder: root.join(base).join(group),
            limit,
            used,
            cached,
        }));
    }
    groups
}
