//! From arguments to a pipeline, and from its result to the exit status.

mod args;
mod ui;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use self::args::{CacheAction, Cli, Command, Publishing, Selection, Shared};
use self::ui::Ui;
use crate::base::error::{Problem, Result};
use crate::base::report::Report;
use crate::base::timestamp::Timestamp;
use crate::commands::cut::{self, Steps};
use crate::commands::options::Options;
use crate::commands::{self, download, inspect};
use crate::model::target::Target;
use crate::plan::Choices;
use crate::publish::checks::Allowances;

pub fn main() -> ExitCode {
    let Cli { command, shared } = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(usage) => return show_usage(&usage),
    };
    crate::base::cleanup::handle_interrupts();
    let ui = Ui::new(shared.json);
    if shared.dry_run {
        ui.step("this is a dry run: nothing is written, whatever the result says");
    }

    match options(&command, shared, &ui).and_then(|options| run(command, &options, &ui)) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(problem) => fail(&ui, problem),
    }
}

fn show_usage(usage: &clap::Error) -> ExitCode {
    let ui = Ui::new(false);
    match ui.print_usage(usage) {
        Ok(()) => ExitCode::from(usage.exit_code() as u8),
        Err(problem) => fail(&ui, problem),
    }
}

fn fail(ui: &Ui, problem: Problem) -> ExitCode {
    let status = if problem.usage { 2 } else { 1 };
    ui.fail(problem);
    ExitCode::from(status)
}

fn options<'a>(command: &Command, shared: Shared, ui: &'a Ui) -> Result<Options<'a>> {
    let selection = match command {
        Command::Plan { selection, .. }
        | Command::Build { selection, .. }
        | Command::Cut { selection, .. } => selection.clone(),
        Command::Lock { package } => Selection {
            package: package.clone(),
            ..Selection::default()
        },
        _ => Selection::default(),
    };
    let publishing = match command {
        Command::Cut { publishing, .. } | Command::Publish { publishing, .. } => publishing.clone(),
        Command::Prune { site, .. } => Publishing {
            site: site.clone(),
            ..Publishing::default()
        },
        Command::Site { dir } => Publishing {
            site: Some(dir.clone()),
            ..Publishing::default()
        },
        _ => Publishing::default(),
    };
    let threads = shared.jobs.map_or_else(
        || std::thread::available_parallelism().map_or(1, usize::from),
        usize::from,
    );
    let _ = rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build_global();
    let read =
        |path: &str| String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned();
    let source_date = std::env::var_os("SOURCE_DATE_EPOCH").filter(|value| !value.is_empty());
    let choices = Choices {
        targets: shared.target,
        formats: shared.format,
        packages: selection.package,
        revs: selection.rev.into_iter().collect(),
        repository: shared.repo,
        nightly: shared.nightly,
        host: Target::detect(
            &read("/etc/nv_tegra_release"),
            &read("/proc/device-tree/compatible"),
        ),
        source_date: source_date
            .map(|value| Timestamp::from_source_date_epoch(&value.to_string_lossy()))
            .transpose()?,
    };
    Ok(Options {
        report: ui,
        recipe: shared.recipe,
        out: shared.out,
        choices,
        threads,
        no_cache: shared.no_cache,
        locked: selection.locked,
        strict: shared.strict,
        dry_run: shared.dry_run,
        overwrite: shared.overwrite,
        allow: Allowances {
            partial: publishing.partial,
            dirty: publishing.allow_dirty,
        },
        site: publishing.site,
    })
}

/// False where the command worked, and its answer is "no".
fn run(command: Command, options: &Options, ui: &Ui) -> Result<bool> {
    match command {
        Command::Init { dir } => ui.show(&commands::init::init(options, &dir)?),
        Command::Plan { tag, .. } => ui.show(&commands::plan::plan(options, tag.as_deref())?),
        Command::Build { host_tools, .. } => ui.finish(&cut::cut(
            options,
            Steps {
                host_tools,
                ..Steps::default()
            },
        )?),
        Command::Cut {
            no_publish,
            no_test,
            ..
        } => ui.finish(&cut::cut(
            options,
            Steps {
                test: !no_test,
                publish: !no_publish,
                host_tools: false,
            },
        )?),
        Command::Test { dir } => ui.finish(&cut::test(options, &dir)?),
        Command::Publish { dirs, .. } => {
            ui.finish(&commands::publish::publish(options, &dirs)?.into())
        }
        Command::Inspect { path } => {
            let inspection = inspect::inspect(options, &path)?;
            ui.show(&inspection)?;
            return Ok(inspection.verdicts.iter().all(|verdict| verdict.runs));
        }
        Command::Download {
            specs,
            from,
            python,
            no_deps,
            pre,
            unpack,
            host_tools,
            print_pip,
        } => {
            let request = download::Request {
                specs,
                from,
                python,
                no_deps,
                prereleases: pre,
                unpack,
                host_tools,
            };
            if print_pip {
                ui.show(&download::pip_lines(options, &request)?)
            } else {
                ui.show(&download::download(options, &request)?)
            }
        }
        Command::Pin { names, from } => ui.show(&commands::pin::pin(options, &names, &from)?),
        Command::Bump { to } => ui.show(&commands::bump::bump(options, &to)?),
        Command::Lock { .. } => ui.show(&commands::lock::lock(options)?),
        Command::Verify { source } => ui.show(&commands::verify::verify(options, &source)?),
        Command::Prune { keep, tag, .. } => {
            ui.show(&commands::prune::prune(options, keep as usize, tag)?)
        }
        Command::Site { dir } => ui.show(
            &commands::site::site(options)
                .map(|()| vec![crate::base::disk::text(&dir.join("index.html"))])?,
        ),
        Command::Ci { check } => ui.show(&commands::ci::ci(options, check)?),
        Command::Cache {
            action: CacheAction::Path,
        } => ui.show(&vec![crate::base::disk::text(
            &commands::cache::cache_folder(options)?,
        )]),
        Command::Cache { action } => ui.show(&commands::cache::cache(
            options,
            action == CacheAction::Clean,
        )?),
        Command::Schema => ui.print(&crate::base::text::json(
            &crate::recipe::schema::json_schema(),
        )),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "l4trelease", &mut script);
            ui.print(&String::from_utf8_lossy(&script))
        }
    }?;
    Ok(true)
}
