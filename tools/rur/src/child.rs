//! Leaves the drivers to a child process, so that one that crashes or hangs gets an explanation.

#![allow(unsafe_code)]

use crate::terminal;
use anyhow::{Context, Result, bail};
use std::ffi::CStr;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Output, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

const NOTICE_AFTER: Duration = Duration::from_secs(10);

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

/// As in "Segmentation fault".
pub fn ending(status: ExitStatus) -> String {
    // SAFETY: it returns a C string, which only another call on this thread can replace.
    let name = |signal| unsafe { CStr::from_ptr(libc::strsignal(signal)) }.to_string_lossy().into();
    status.signal().map_or_else(|| status.to_string(), name)
}
