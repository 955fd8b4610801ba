//! All printing. Results go to stdout; progress and messages go to stderr.

mod actions;
mod inspection;
mod results;

use std::io::{IsTerminal, Write};
use std::sync::{Arc, Mutex, PoisonError};

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use serde_json::{Value, json};

use crate::base::error::{Problem, Result, Within};
use crate::base::process::variable;
use crate::base::report::{Progress, Report, bytes};
use crate::base::secret::scrub;
use crate::commands::cut::Outcome;

/// A command's result, which people read as text and programs as JSON.
pub trait Show: Serialize {
    fn text(&self) -> String;
}

pub struct Ui {
    json: bool,
    color: bool,
    /// Only on a terminal.
    bars: Option<MultiProgress>,
    warnings: Mutex<Vec<Problem>>,
}

/// Text from files and logs must not steer a terminal, or a workflow.
fn tame(text: &str) -> String {
    let text = regex!(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f]").replace_all(text, "");
    scrub(&if actions::is_inside() {
        actions::defuse(&text)
    } else {
        text.into()
    })
}

/// Messages quote what users and other programs wrote, which no type vouches for.
fn scrub_json(value: &mut Value) {
    match value {
        Value::String(text) => *text = scrub(text),
        Value::Array(items) => items.iter_mut().for_each(scrub_json),
        Value::Object(fields) => fields.values_mut().for_each(scrub_json),
        _ => {}
    }
}

/// Rust's own stdout takes a descriptor that is not open for writing for one that has been written to.
fn write_stdout(bytes: &[u8]) -> std::io::Result<()> {
    #[cfg(unix)]
    let mut stdout =
        std::fs::File::from(std::os::fd::AsFd::as_fd(&std::io::stdout()).try_clone_to_owned()?);
    #[cfg(not(unix))]
    let mut stdout = std::io::stdout();

    stdout.write_all(bytes)?;
    stdout.flush()
}

impl Ui {
    pub fn new(json: bool) -> Self {
        let is_terminal =
            std::io::stderr().is_terminal() && variable("TERM").as_deref() != Some("dumb");
        Self {
            json,
            color: is_terminal && variable("NO_COLOR").is_none(),
            bars: is_terminal.then(MultiProgress::new),
            warnings: Mutex::default(),
        }
    }

    /// A reader that has gone away, such as `head`, is no failure.
    pub fn print(&self, text: &str) -> Result<()> {
        match write_stdout(text.as_bytes()) {
            Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
            written => {
                written.map_err(|error| problem!("cannot write the result to stdout: {error}"))
            }
        }
    }

    /// Prints clap's help, its version, or its complaint, which quotes the arguments.
    pub fn print_usage(&self, usage: &clap::Error) -> Result<()> {
        let text = usage.render();
        if usage.use_stderr() {
            self.say(scrub(&text.to_string()).trim_end());
            Ok(())
        } else if self.color && std::io::stdout().is_terminal() {
            self.print(&text.ansi().to_string())
        } else {
            self.print(&text.to_string())
        }
    }

    fn say(&self, line: &str) {
        let write = || drop(std::io::stderr().write_all(format!("{line}\n").as_bytes()));
        self.bars
            .as_ref()
            .map_or_else(write, |bars| bars.suspend(write));
    }

    fn problem(&self, level: &str, color: u8, problem: &Problem) {
        let label = if self.color {
            format!("\x1b[1;{color}m{level}\x1b[0m")
        } else {
            level.into()
        };
        self.say(&format!("{label}: {}", tame(&problem.to_string())));
        if actions::is_inside() {
            self.say(&actions::annotation(level, problem));
        }
    }

    fn print_json(&self, mut value: Value) -> Result<()> {
        if let Some(object) = value.as_object_mut() {
            object.insert(
                "warnings".into(),
                json!(*self.warnings.lock().unwrap_or_else(PoisonError::into_inner)),
            );
        }
        scrub_json(&mut value);
        self.print(&crate::base::text::json(&value))
    }

    pub fn show(&self, result: &impl Show) -> Result<()> {
        if self.json {
            self.print_json(
                serde_json::to_value(result).within("the result cannot be written as JSON")?,
            )
        } else {
            self.print(&tame(&result.text()))
        }
    }

    /// Shows what a run made, and hands it on to the workflow that it is in.
    pub fn finish(&self, outcome: &Outcome) -> Result<()> {
        self.show(outcome)?;
        if actions::is_inside() && !outcome.dry_run {
            actions::hand_on(outcome)
        } else {
            Ok(())
        }
    }

    pub fn fail(&self, problem: Problem) {
        let problems = problem.flatten();
        problems
            .iter()
            .take(100)
            .for_each(|problem| self.problem("error", 31, problem));
        problems
            .len()
            .checked_sub(101)
            .into_iter()
            .for_each(|rest| {
                self.say(&format!(
                    "and {} more errors; --json lists them all",
                    rest + 1
                ))
            });
        if self.json {
            // The run has failed already, and stderr has said why.
            let _ = self.print_json(json!({ "errors": problems }));
        }
    }
}

impl Report for Ui {
    fn step(&self, message: &str) {
        self.say(&tame(message));
    }

    fn warn(&self, problem: &Problem) {
        // A source is read for each target, and says the same each time.
        let mut warnings = self.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        if !warnings.contains(problem) {
            self.problem("warning", 33, problem);
            warnings.push(problem.clone());
        }
    }

    fn task(&self, label: &str, total: u64) -> Progress {
        let Some(bars) = &self.bars else {
            self.step(&format!("{label} ({})", bytes(total)));
            return Arc::new(|_| ());
        };
        let style = ProgressStyle::with_template(
            "{wide_msg} [{bar:20}] {decimal_bytes:>9} of {decimal_total_bytes}, {eta} left",
        );
        let bar = ProgressBar::new(total).with_style(
            style
                .unwrap_or(ProgressStyle::default_bar())
                .progress_chars("=> "),
        );
        let bar = bars.add(
            bar.with_message(tame(label))
                .with_finish(ProgressFinish::AndClear),
        );
        bar.tick();
        Arc::new(move |done| bar.set_position(done.min(total)))
    }
}

/// Rows as aligned columns. A column with nothing under its heading is left out.
fn table(rows: &[Vec<String>], has_heading: bool) -> String {
    let count = rows.iter().map(Vec::len).max().unwrap_or(0);
    let cells = |column: usize| rows.iter().filter_map(move |row| row.get(column));
    let used = (0..count).filter(|&column| {
        cells(column)
            .skip(usize::from(has_heading))
            .any(|cell| !cell.is_empty())
    });
    let widths: Vec<(usize, usize)> = used
        .map(|column| {
            (
                column,
                cells(column)
                    .map(|cell| cell.chars().count())
                    .max()
                    .unwrap_or(0),
            )
        })
        .collect();
    let line = |row: &Vec<String>| {
        widths
            .iter()
            .map(|&(column, width)| {
                format!("{:width$}  ", row.get(column).map_or("", String::as_str))
            })
            .collect::<String>()
    };
    rows.iter()
        .map(|row| format!("{}\n", line(row).trim_end()))
        .collect()
}
