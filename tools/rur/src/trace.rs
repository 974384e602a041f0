//! `rur run --trace` and `rur report`.

use crate::launch::Variable;
use crate::terminal;
use anyhow::{Context, Result, ensure};
use rur_report::Summary;
use std::fs::File;
use std::io::BufReader;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct ReportOptions {
    /// A trace from `rur run --trace`
    #[arg(required_unless_present = "html")]
    file: Option<PathBuf>,
    /// Writes a page with a timeline, to PAGE or else to FILE with the extension .html
    #[arg(long, value_name = "PAGE")]
    html: Option<Option<PathBuf>>,
}

/// Empties `file`, so that the first process to start the runtime takes it. If that fails the
/// program runs without a trace, and this is the one message about it.
pub fn variable(file: &Path) -> Option<Variable> {
    let empty = || -> Result<PathBuf> {
        let is_pipe = file.metadata().is_ok_and(|facts| facts.file_type().is_fifo());
        ensure!(!is_pipe, "it is a pipe, and a trace needs a file");
        File::create(file)?;
        Ok(std::path::absolute(file)?)
    };
    let path = empty().inspect_err(|cause| {
        terminal::note(&format!(
            "cannot write the trace {file:?}: {cause}; the program runs without a trace"
        ))
    });
    Some(("RUR_TRACE", path.ok()?.into()))
}

pub fn report(ReportOptions { file, html }: ReportOptions) -> Result<ExitCode> {
    // In `--html FILE` the flag has taken the trace for its own value.
    let (file, html) = match file {
        Some(file) => (file, html),
        None => (html.flatten().context("name the trace to report on")?, Some(None)),
    };
    let read = || Summary::read(BufReader::with_capacity(1 << 16, File::open(&file)?));
    let summary = read().with_context(|| format!("cannot read {file:?}"))?;
    match html.map(|page| page.unwrap_or_else(|| file.with_extension("html"))) {
        Some(page) => {
            let is_trace =
                page.canonicalize().ok() == Some(file.canonicalize().unwrap_or_default());
            ensure!(!is_trace, "the page would overwrite the trace {file:?}");
            std::fs::write(&page, summary.html())
                .with_context(|| format!("cannot write {page:?}"))?;
            terminal::print(format!("Wrote {page:?}\n"))?;
        }
        None => terminal::print(summary.text())?,
    }
    Ok(ExitCode::SUCCESS)
}
