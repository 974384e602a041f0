//! `rur cache`

use crate::terminal::{self, Page, Style};
use anyhow::{Context, Result, anyhow};
use rur_adapter_common::cache::{LIMIT, Store, Usage, VARIABLE, chosen_folder};
use serde::Serialize;
use std::path::Path;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Options {
    #[arg(value_enum, ignore_case = true, default_value_t = Task::Show)]
    task: Task,
    /// Prints one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Task {
    /// Says where the cache is, and how much it holds
    Show,
    /// Removes every program from it
    Clear,
}

#[derive(Default, Serialize)]
struct Report {
    format: u32,
    folder: Option<String>,
    /// Why nothing can be added.
    problem: Option<String>,
    programs: u64,
    bytes: u64,
    limit_bytes: u64,
    removed_programs: u64,
    removed_bytes: u64,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let folder = chosen_folder().map_err(|error| anyhow!("{}", error.message()))?;
    let report = folder.map(|folder| examine(&folder, options.task)).transpose()?;
    let report = Report { format: 1, limit_bytes: LIMIT, ..report.unwrap_or_default() };
    match options.json {
        true => terminal::print_json(&report)?,
        false => page(&report, options.task).print()?,
    }
    Ok(ExitCode::SUCCESS)
}

fn examine(folder: &Path, task: Task) -> Result<Report> {
    let store = Store::new(folder.into(), LIMIT);
    let removed = match task {
        Task::Clear => store.clear().with_context(|| format!("cannot clear {folder:?}"))?,
        Task::Show => Usage::default(),
    };
    let usage = store.usage();
    let problem =
        store.check_writable().err().as_ref().or(usage.as_ref().err()).map(ToString::to_string);
    let Usage { programs, bytes } = usage.unwrap_or_default();
    Ok(Report {
        folder: Some(folder.to_string_lossy().into()),
        problem,
        programs,
        bytes,
        removed_programs: removed.programs,
        removed_bytes: removed.bytes,
        ..Report::default()
    })
}

fn page(report: &Report, task: Task) -> Page {
    let mut page = Page::new();
    let Some(folder) = &report.folder else {
        page.line(&format!("The cache is off. Set {VARIABLE} to a folder to switch it on."));
        return page;
    };
    let size = |bytes: u64| format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20));
    let mut row =
        |name: &str, text: &str| _ = page.styled(Style::Bold, &format!("{name:<10}")).line(text);
    row("Folder", folder);
    if task == Task::Clear {
        row("Removed", &format!("{} ({})", report.removed_programs, size(report.removed_bytes)));
    }
    row("Programs", &report.programs.to_string());
    row("Size", &format!("{} of {} MiB", size(report.bytes), LIMIT >> 20));
    if let Some(problem) = &report.problem {
        row("Problem", &format!("cannot add to the folder: {problem}. Set {VARIABLE} to another."));
    }
    page
}
