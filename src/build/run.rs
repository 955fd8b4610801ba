//! Runs a build's script, again with fewer jobs if a compiler was killed for memory, and explains a failure.

use super::Folders;
use super::jobs::{Memory, swap_advice};
use crate::context::Context;
use crate::disk;
use crate::error::Result;
use crate::plan::Node;
use crate::process::{Env, Program, last_lines};
use crate::text::shell_word;

/// Conda's compilers, and our nvcc shim, set themselves up through activation scripts.
const ACTIVATE: &str = r#"for CONDA_PREFIX in "$BUILD_PREFIX" "$PREFIX"; do
  for script in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do
    if [ -f "$script" ]; then . "$script" || true; fi
  done
done
export CONDA_PREFIX
"#;

pub(super) fn with_retries(cx: &Context, node: &Node, script: &str, mut env: Env, folders: &Folders) -> Result<()> {
    let jobs = Memory::read("/".as_ref()).jobs(cx.threads, node.memory_per_job);
    if jobs.short_by > 0 {
        cx.report.warn(&problem!("{node} may run out of memory: {}", jobs.why).help(swap_advice(jobs.short_by)));
    }
    let (log, enter, file) =
        (folders.work.join("build.log"), folders.work.join("enter.sh"), folders.work.join("build.sh"));
    disk::write(&file, format!("{ACTIVATE}{script}\n"))?;
    let mut count = jobs.count;
    loop {
        env.extend(
            ["CPU_COUNT", "PARALLEL_LEVEL", "CMAKE_BUILD_PARALLEL_LEVEL", "CARGO_BUILD_JOBS", "MAX_JOBS"]
                .map(|name| (name.into(), count.to_string())),
        );
        env.insert("MAKEFLAGS".into(), format!("-j{count}"));
        cx.report.step(&format!(
            "building {node} with {count} job{}; its log is {}",
            if count == 1 { "" } else { "s" },
            log.display()
        ));
        let start = log.metadata().map_or(0, |found| found.len());
        let status = Program::script(&format!(". {}", shell_word(&disk::slashed(&file))))
            .only(&env)
            .inside(&folders.sources)
            .log(&log)?;
        if status.success() {
            return Ok(());
        }
        let whole = crate::tree::Blob::of_file(&log)?;
        let mut said = vec![0; (whole.size - start).min(4 << 20) as usize];
        whole.open()?.read_at(whole.size - said.len() as u64, &mut said)?;
        let said = String::from_utf8_lossy(&said);
        let signs = regex!(
            r"(?m)Killed signal terminated|internal compiler error: Killed|signal:? 9\b|\bKilled( .*)?$|\[code=(137|265)\]|Error 137|virtual memory exhausted|out of memory|C1060"
        );
        let ran_out = matches!(status.code(), None | Some(137)) || signs.is_match(&said);
        if ran_out && count > 1 {
            count /= 2;
            cx.report.step(&format!(
                "a compiler of {node} was killed, most likely for memory; trying again with fewer jobs"
            ));
            continue;
        }
        let variables: String =
            env.iter().map(|(name, value)| format!(" \\\n  {}", shell_word(&format!("{name}={value}")))).collect();
        let shell = shell_word(&format!("{ACTIVATE}cd \"$SRC_DIR\" && exec bash --norc \"$@\""));
        disk::write_script(
            &enter,
            &format!("#!/bin/sh\nexec env -i TERM=\"$TERM\"{variables} \\\n  bash -c {shell} bash \"$@\"\n"),
        )?;
        let problem = problem!("the build of {node} failed ({status})")
            .detail(lines_that_matter(&said))
            .detail(format!("the full log is {}", log.display()));
        let help = format!(
            "enter its environment with `sh {}`; its commands are in {}",
            shell_word(&disk::text(&enter)),
            file.display()
        );
        return Err(match ran_out {
            true => problem
                .detail("a compiler was killed even with one job")
                .detail(help)
                .help(swap_advice(if jobs.short_by > 0 { jobs.short_by } else { node.memory_per_job })),
            false => problem.help(help),
        });
    }
}

/// In a parallel build, the first error is often far from the end.
fn lines_that_matter(log: &str) -> String {
    let tail = last_lines(log, 12);
    let first = regex!(r"(?m)^.*(\berror\b[: ]|CMake Error|undefined reference|Error:|command not found)").find(log);
    match first.map(|found| last_lines(&log[found.start()..].lines().take(8).collect::<Vec<_>>().join("\n"), 8)) {
        Some(error) if !tail.contains(error.lines().next().unwrap_or("")) => format!("{error}\n...\n{tail}"),
        _ => tail,
    }
}
