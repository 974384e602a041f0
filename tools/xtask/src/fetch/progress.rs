//! Runs a package client and shows its progress, on standard error only.

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

/// How much of a failed client's output the error repeats.
const LINES_IN_ERROR: usize = 15;

/// Runs `command`. A terminal shows its latest line beside a spinner; a log gets every line.
pub fn run(title: &str, command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let (reader, writer) = std::io::pipe()?;
    let child = command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).spawn();
    // The command holds the pipe's writing ends, and reading ends only once all are closed.
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = child.with_context(|| format!("cannot start {program}"))?;

    let style = ProgressStyle::with_template("{spinner} {prefix:.bold} [{elapsed}] {wide_msg}")?;
    let bar = ProgressBar::new_spinner().with_style(style).with_prefix(title.to_owned());
    bar.enable_steady_tick(Duration::from_millis(100));
    if bar.is_hidden() {
        eprintln!("{title}");
    }
    let mut lines = Vec::new();
    for line in BufReader::new(reader).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).trim().replace(char::is_control, " ");
        if line.is_empty() {
            continue;
        }
        if bar.is_hidden() {
            eprintln!("  {line}");
        }
        bar.set_message(line.clone());
        lines.push(line);
    }
    let status = child.wait()?;
    bar.finish_and_clear();
    let last_lines = lines[lines.len().saturating_sub(LINES_IN_ERROR)..].join("\n  ");
    ensure!(status.success(), "{program} failed ({status}):\n  {last_lines}");
    eprintln!("{title}: done in {} s", bar.elapsed().as_secs());
    Ok(())
}
