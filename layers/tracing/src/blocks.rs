//! Traces of a part of a program, as the Python module makes them.
//!
//! A queue can profile only from its creation. So the layer stands by from the start: queues
//! profile and allocations are noted, while calls and commands are recorded only within a block.

#![deny(unsafe_code)]

use crate::writer::Writer;
use crate::{calls, process};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use ur_api::{Result, ensure, error};

static STANDS_BY: AtomicBool = AtomicBool::new(false);
static IS_RECORDING: AtomicBool = AtomicBool::new(false);
/// The process that has a block open, or zero. A forked child does not go on with its parent's.
static OWNER: AtomicU32 = AtomicU32::new(0);

/// Call it before the layers are stacked.
pub fn stand_by() {
    STANDS_BY.store(true, SeqCst);
}

pub fn stands_by() -> bool {
    STANDS_BY.load(SeqCst)
}

/// Whether calls and commands go to a file now.
#[inline]
pub(crate) fn is_recording() -> bool {
    process::path().is_some() || IS_RECORDING.load(SeqCst)
}

/// It takes no lock, so a forked child may call it.
pub(crate) fn stop_recording() {
    if IS_RECORDING.swap(false, SeqCst) {
        calls::close_file();
    }
}

pub fn begin(path: &Path) -> Result<()> {
    ensure!(process::path().is_none(), INVALID_OPERATION, "the whole process is traced already");
    ensure!(
        stands_by(),
        INVALID_OPERATION,
        "SYCL had started before rur was asked to be ready for a trace"
    );
    let this = std::process::id();
    ensure!(OWNER.swap(this, SeqCst) != this, INVALID_OPERATION, "another block is being traced");
    let wanted = path.to_owned();
    let opened = process::start().then(|| process::ask(move |writer| writer.begin_block(&wanted)));
    let opened = opened.flatten().filter(|_| !process::has_failed());
    opened
        .unwrap_or_else(|| Err(std::io::Error::other("tracing has failed in this process")))
        .map_err(|cause| error!(INVALID_VALUE, "cannot write the trace {path:?}: {cause}"))
        .inspect_err(|_| OWNER.store(0, SeqCst))?;
    IS_RECORDING.store(true, SeqCst);
    calls::open_file();
    Ok(())
}

/// Records nothing more, and returns how many of the block's commands have not ended.
pub fn stop_and_count() -> usize {
    stop_recording();
    process::ask(Writer::unfinished).unwrap_or(0)
}

/// Closes the file. It waits for no command.
pub fn end() {
    if OWNER.load(SeqCst) == std::process::id() {
        stop_recording();
        process::ask(Writer::end_block);
        OWNER.store(0, SeqCst);
    }
}
