//! Hands a program the signal settings that `rur` itself was given.

#![allow(unsafe_code)]

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The signals that Rust's runtime and we change, and whether each was ignored before.
static IGNORED: [(libc::c_int, AtomicBool); 2] =
    [(libc::SIGPIPE, AtomicBool::new(false)), (libc::SIGCHLD, AtomicBool::new(false))];

// SAFETY: the section holds functions to call before `main`, and this one needs no runtime.
#[unsafe(link_section = ".init_array")]
#[used]
static BEFORE_MAIN: extern "C" fn() = remember;

extern "C" fn remember() {
    for (signal, is_ignored) in &IGNORED {
        // SAFETY: zeros are a valid `sigaction`, and without a new action the call only reads.
        let action = unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(*signal, std::ptr::null(), &mut action);
            action
        };
        is_ignored.store(action.sa_sigaction == libc::SIG_IGN, Relaxed);
    }
}

/// systemd, for one, starts services with `SIGPIPE` ignored.
pub fn pass_on(command: &mut Command) {
    let restore = || {
        for (signal, _) in IGNORED.iter().filter(|(_, is_ignored)| is_ignored.load(Relaxed)) {
            // SAFETY: it installs no handler.
            unsafe { libc::signal(*signal, libc::SIG_IGN) };
        }
        Ok(())
    };
    // SAFETY: `restore` makes system calls only.
    unsafe { command.pre_exec(restore) };
}
