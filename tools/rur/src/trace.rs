//! `rur run --trace` and `rur report`.

use crate::launch::Variable;
use crate::terminal;
use anyhow::{Context, Result, bail, ensure};
use rur_report::{MAX_TRACES, Report, Summary};
use std::fs::{File, TryLockError};
use std::io::{self, BufReader, ErrorKind};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use ur_api::output::{self, FileKind};
use ur_api::rank::Rank;

const PAGE: FileKind =
    FileKind { name: "a page of `rur report`", start: rur_report::PAGE_START, marker: "" };

#[derive(clap::Args)]
pub struct ReportOptions {
    /// A trace from `rur run --trace`, or those of several processes or ranks
    #[arg(required_unless_present = "html", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Writes a page with a timeline, to PAGE or else to the first FILE with the extension .html
    #[arg(long, value_name = "PAGE")]
    html: Option<Option<PathBuf>>,
    /// Prints the findings and the wall time as JSON
    #[arg(long, conflicts_with = "html")]
    json: bool,
}

/// Makes `file` ready for the first process that starts the runtime.
///
/// A file that is no trace is a mistake on the command line, and an error. If the file only cannot
/// be written, the program runs without a trace, and this is the one message about it.
pub fn variable(file: &Path) -> Result<Option<Variable>> {
    let file = &Rank::of_this_process().map_or(file.to_owned(), |rank| rank.own_file(file));
    match prepare(file) {
        Ok(path) => Ok(Some(("RUR_TRACE", path.into()))),
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
            bail!("cannot write the trace {file:?}: {cause}")
        }
        Err(cause) => {
            terminal::note(&format!(
                "cannot write the trace {file:?}: {cause}; the program runs without a trace"
            ));
            Ok(None)
        }
    }
}

/// Empties an earlier trace, unless its process still writes it and so holds its lock.
fn prepare(path: &Path) -> io::Result<PathBuf> {
    if path.metadata().is_ok_and(|facts| facts.file_type().is_fifo()) {
        return Err(io::Error::other("it is a pipe, and a trace needs a file"));
    }
    output::TRACE.check_replaceable(path)?;
    let file = File::options().write(true).create(true).truncate(false).open(path)?;
    if file.metadata()?.len() > 0 {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => terminal::note(&format!(
                "another process is writing {path:?}; this run's trace goes beside it"
            )),
            // Some file systems have no locks.
            _ => file.set_len(0)?,
        }
    }
    std::path::absolute(path)
}

pub fn report(ReportOptions { mut files, mut html, json }: ReportOptions) -> Result<ExitCode> {
    // In `--html FILE` the flag has taken the trace for its own value.
    let is_trace = |it: &mut PathBuf| {
        let has = |extension| it.extension().is_some_and(|it| it.eq_ignore_ascii_case(extension));
        files.is_empty() || (has("json") || has("gz")) && it.exists()
    };
    if let Some(trace) = html.as_mut().and_then(|page| page.take_if(is_trace)) {
        files.insert(0, trace);
    }
    ensure!(!files.is_empty(), "name the trace to report on");
    let count = files.len();
    ensure!(count <= MAX_TRACES, "{count} traces are over the limit of {MAX_TRACES}");
    let read = |file: &PathBuf| {
        let read = || Summary::read(BufReader::with_capacity(1 << 16, File::open(file)?), count);
        read().with_context(|| format!("cannot read {file:?}"))
    };
    let report = Report::new(files.iter().map(read).collect::<Result<_>>()?)?;
    match html.map(|page| page.unwrap_or_else(|| files[0].with_extension("html"))) {
        Some(page) => {
            PAGE.write(&page, &report.html()).with_context(|| format!("cannot write {page:?}"))?;
            terminal::print(format!("Wrote {page:?}\n"))?;
        }
        None if json => terminal::print_json(&report.json())?,
        None => terminal::print(report.text())?,
    }
    Ok(ExitCode::SUCCESS)
}
