//! What happens when the process ends: the last reports, and the status of a run that must fail.

use crate::leaks::{self, End};
use crate::report;
use crate::settings::OPTIONS;
use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io::Write;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// The status of a run that has findings and the option `fail`.
pub const FAILED_RUN: u8 = 66;
/// Names a file to which each process with a finding adds a byte, for the one that awaits them all.
pub const TALLY: &str = "RUR_VALIDATION_TALLY";

/// These hold the number of a process, as a forked child inherits them. This one has had a finding.
static FINDER: AtomicU32 = AtomicU32::new(0);
/// This one has started the layer, and not stopped it.
static USER: AtomicU32 = AtomicU32::new(0);

pub fn note_running(is_running: bool) {
    USER.store(if is_running { std::process::id() } else { 0 }, Relaxed);
}

/// False in a forked child, whose parent the drivers belong to.
pub fn is_running() -> bool {
    USER.load(Relaxed) == std::process::id()
}

pub fn note_finding() {
    let process = std::process::id();
    if FINDER.swap(process, Relaxed) != process
        && OPTIONS.fail
        && let Some(path) = std::env::var_os(TALLY)
    {
        // The file is gone if this process has outlived the run.
        _ = File::options().append(true).open(path).and_then(|mut file| file.write_all(b"!"));
    }
}

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), data: *mut c_void) -> c_int;
}

/// libsycl tears down in its own destructor, which may run before this one or after it. A handler
/// that is registered from here runs after all of them.
#[used]
#[unsafe(link_section = ".fini_array")]
static AMONG_DESTRUCTORS: extern "C" fn() = go_last;

extern "C" fn go_last() {
    if [&FINDER, &USER].iter().any(|it| it.load(Relaxed) == std::process::id()) {
        // SAFETY: the library is never unloaded, so the handler is there until the end.
        unsafe { on_exit(at_end, std::ptr::null_mut()) };
    }
}

extern "C" fn at_end(_: c_int, _: *mut c_void) {
    let process = std::process::id();
    if is_running() {
        leaks::report(End::Exit);
    }
    report::summary();
    if FINDER.load(Relaxed) != process {
        return;
    }
    if OPTIONS.fail {
        report::to_stderr("rur: validation has findings, and RUR_VALIDATION says to fail\n");
        // SAFETY: the process is ending, and `exit` cannot be called again to change its status.
        unsafe {
            libc::fflush(std::ptr::null_mut());
            libc::_exit(FAILED_RUN.into());
        }
    }
}
