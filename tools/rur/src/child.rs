//! Leaves the drivers to a child process, so that one that crashes or hangs gets an explanation.

#![allow(unsafe_code)]

use crate::terminal;
use anyhow::{Context, Result, bail};
use rustix::process::{Resource, Rlimit, setrlimit};
use std::ffi::CStr;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Output, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

const NOTICE_AFTER: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(5);

/// This executable again. It dies with the thread that starts it.
pub fn command() -> Result<Command> {
    let executable = std::env::current_exe().context("cannot find the rur executable's path")?;
    let mut command = Command::new(executable);
    keep_statuses();
    tie_to_this_thread(command.stdin(Stdio::null()));
    Ok(command)
}

/// The command's process dies with the thread that starts it.
pub fn tie_to_this_thread(command: &mut Command) {
    let parent = std::process::id();
    let tie = move || {
        _ = rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL));
        let is_orphan = std::os::unix::process::parent_id() != parent;
        if is_orphan { Err(std::io::ErrorKind::Interrupted.into()) } else { Ok(()) }
    };
    // SAFETY: `tie` makes system calls only.
    unsafe { command.pre_exec(tie) };
}

/// An inherited `SIG_IGN` would discard a child's status.
pub fn keep_statuses() {
    // SAFETY: we have no handler to lose.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
}

/// Waits for as long as it takes, since a driver may only be slow. A crash is an error.
pub fn finish(command: &mut Command) -> Result<Output> {
    let child = command.spawn().context("cannot start a process for the drivers")?;
    let (running, ended) = mpsc::channel::<()>();
    let reminder = std::thread::spawn(move || {
        if ended.recv_timeout(NOTICE_AFTER) == Err(RecvTimeoutError::Timeout) {
            terminal::note("still listing the devices; if a driver hangs, `rur doctor` names it");
        }
    });
    let output = child.wait_with_output()?;
    drop(running);
    let _ = reminder.join();
    if output.status.signal().is_some() {
        bail!(
            "listing the devices crashed ({}); `rur doctor` names the driver",
            ending(output.status)
        );
    }
    Ok(output)
}

/// How a command ended, and what it wrote.
pub struct Captured {
    /// `None` if it was killed at the time limit.
    pub status: Option<ExitStatus>,
    pub output: File,
    pub errors: File,
}

pub fn capture(command: &mut Command, limit: Duration) -> Result<Captured> {
    // Not pipes: those fill up, and a driver's own child could keep them open.
    let scratch = || tempfile::tempfile().context("cannot make a temporary file");
    let (output, errors) = (scratch()?, scratch()?);
    command.stdout(output.try_clone()?).stderr(errors.try_clone()?);
    let mut child = command.spawn().context("cannot start a process for the drivers")?;
    let deadline = Instant::now() + limit;
    let status = loop {
        match child.try_wait()? {
            Some(status) => break Some(status),
            None if Instant::now() < deadline => std::thread::sleep(POLL),
            None => {
                // Without waiting: a process that is stuck in a kernel driver may never end.
                child.kill()?;
                break None;
            }
        }
    };
    Ok(Captured { status, output, errors })
}

/// The last lines of a captured file that fit in `most_bytes`. A line that is cut may start in the
/// middle of a private name, so it is left out.
pub fn tail(file: &mut File, most_bytes: u64) -> String {
    let start = file.metadata().map_or(0, |facts| facts.len().saturating_sub(most_bytes));
    let mut bytes = Vec::new();
    _ = file
        .seek(SeekFrom::Start(start))
        .and_then(|_| file.take(most_bytes).read_to_end(&mut bytes));
    let text = String::from_utf8_lossy(&bytes);
    if start == 0 { &text } else { text.split_once('\n').unwrap_or_default().1 }.into()
}

/// For a child whose driver may be about to crash.
pub fn forgo_core_file() {
    _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
}

/// As in "Segmentation fault".
pub fn ending(status: ExitStatus) -> String {
    // SAFETY: it returns a C string, which only another call on this thread can replace.
    let name = |signal| unsafe { CStr::from_ptr(libc::strsignal(signal)) }.to_string_lossy().into();
    status.signal().map_or_else(|| status.to_string(), name)
}
