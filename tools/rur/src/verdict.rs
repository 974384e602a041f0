//! With `RUR_VALIDATION=fail`, `rur run` waits for the program and fails for a finding in any of its
//! processes. A process can fail only itself, and not if it ends by `_exit`.

#![allow(unsafe_code)]

use crate::{child, terminal};
use anyhow::{Context, Result};
use rur_validation::{FAILED_RUN, Options, TALLY};
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::ptr::null_mut;

/// Those that a user or a scheduler sends to a job.
const FORWARDED: [libc::c_int; 7] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGTERM,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGALRM,
];

/// A run within another leaves the verdict to that one.
pub fn is_wanted() -> bool {
    Options::from_environment(|_| {}).fail && std::env::var_os(TALLY).is_none()
}

/// The inner error is that of a program which cannot be started.
pub fn run(command: &mut Command) -> Result<io::Result<ExitCode>> {
    let tally = tempfile::NamedTempFile::with_prefix("rur-findings-")
        .context("cannot make the file in which RUR_VALIDATION=fail counts findings")?;
    let (awaited, before) = block(FORWARDED.into_iter().chain([libc::SIGCHLD]));
    child::keep_statuses();
    child::tie_to_this_thread(command);
    // SAFETY: it makes a system call only.
    unsafe {
        command.pre_exec(move || {
            libc::sigprocmask(libc::SIG_SETMASK, &before, null_mut());
            Ok(())
        })
    };
    let status = match command.env(TALLY, std::path::absolute(&tally)?).spawn() {
        Ok(mut child) => wait(&mut child, &awaited)?,
        Err(error) => return Ok(Err(error)),
    };
    let has_findings = tally.as_file().metadata()?.len() > 0;
    drop(tally);
    Ok(Ok(match (status.code(), status.signal()) {
        (Some(0), _) if has_findings => {
            terminal::note("a process has findings, and RUR_VALIDATION says to fail");
            FAILED_RUN.into()
        }
        (_, Some(signal)) => die_of(signal),
        (code, None) => (code.unwrap_or(1) as u8).into(),
    }))
}

/// Returns the set, and the mask from before.
fn block(signals: impl Iterator<Item = libc::c_int>) -> (libc::sigset_t, libc::sigset_t) {
    // SAFETY: zeros are an empty set, and the calls write only to these two.
    unsafe {
        let (mut set, mut before) = std::mem::zeroed();
        signals.for_each(|signal| _ = libc::sigaddset(&mut set, signal));
        libc::sigprocmask(libc::SIG_BLOCK, &set, &mut before);
        (set, before)
    }
}

fn wait(child: &mut Child, awaited: &libc::sigset_t) -> io::Result<ExitStatus> {
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        // SAFETY: zeros are a valid `siginfo_t`; the child has not been reaped, so its id is its own.
        unsafe {
            let mut about: libc::siginfo_t = std::mem::zeroed();
            let signal = libc::sigwaitinfo(awaited, &mut about);
            // The terminal's keys reach the child by themselves.
            let is_key = about.si_code == libc::SI_KERNEL && signal != libc::SIGHUP;
            if FORWARDED.contains(&signal) && !is_key {
                libc::kill(child.id() as libc::pid_t, signal);
            }
        }
    }
}

/// Ends as the program did, but leaves no core of its own.
fn die_of(signal: libc::c_int) -> ExitCode {
    let (set, _) = block([signal].into_iter());
    // SAFETY: these change only this process, which has nothing left to do.
    unsafe {
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
        libc::sigprocmask(libc::SIG_UNBLOCK, &set, null_mut());
    }
    (128 + signal as u8).into()
}
