//! What a layer is: a table in, a table out. It knows no adapter.

use crate::sys::{CodeLocation, CodeLocationCallback, Table};
use std::cell::Cell;
use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub struct Layer {
    /// Any of these enables it. Each may stand for a part of its work.
    pub names: &'static [&'static str],
    /// Runs at each first `urLoaderInit`. Handles of an earlier round may still be in use, and
    /// other threads may still be inside the table that it returned then.
    pub wrap: fn(below: &'static Table, setup: &Setup) -> &'static Table,
    /// Runs at the last `urLoaderTearDown`. The layer stays in place, for exit handlers.
    pub stop: fn(),
}

/// What the application asked of the loader.
#[derive(Clone, Default)]
pub struct Setup {
    /// The names of all layers that are on.
    pub enabled: Vec<&'static str>,
    pub locator: Option<Locator>,
}

/// Tells where in the program the current call comes from.
#[derive(Clone, Copy)]
pub struct Locator {
    callback: unsafe extern "C" fn(*mut c_void) -> CodeLocation,
    data: usize,
}

impl Locator {
    /// # Safety
    /// `callback` must be null, or callable with `data` on any thread while the runtime is used.
    pub unsafe fn new(callback: CodeLocationCallback, data: *mut c_void) -> Option<Self> {
        Some(Self { callback: callback.0?, data: data.expose_provenance() })
    }

    pub fn parts(self) -> (CodeLocationCallback, *mut c_void) {
        (CodeLocationCallback(Some(self.callback)), self.data as *mut c_void)
    }

    /// Its strings are null, or valid until the current call returns.
    #[inline]
    pub fn locate(self) -> CodeLocation {
        // SAFETY: `new` was promised this.
        unsafe { (self.callback)(self.data as *mut c_void) }
    }
}

static USER_WAIT: OnceLock<fn(usize)> = OnceLock::new();

#[doc(hidden)]
pub fn offer_wait_for_users(wait: fn(usize)) {
    USER_WAIT.get_or_init(|| wait);
}

/// Waits for the commands that name an allocation, as its free would. It is for a layer that puts
/// the free off.
#[doc(hidden)]
pub fn wait_for_users(start: usize) {
    USER_WAIT.get().inspect(|wait| wait(start));
}

static BLOCK_WATCHER: OnceLock<fn(usize)> = OnceLock::new();

/// Has `watcher` told of each block of USM just before it leaves its context's pool, after which
/// its address may become any other memory.
#[doc(hidden)]
pub fn watch_blocks(watcher: fn(usize)) {
    BLOCK_WATCHER.get_or_init(|| watcher);
}

#[doc(hidden)]
pub fn note_that_block_leaves(start: usize) {
    BLOCK_WATCHER.get().inspect(|watcher| watcher(start));
}

static HAS_RED_ZONES: AtomicBool = AtomicBool::new(false);
thread_local!(static RED_ZONE: Cell<usize> = const { Cell::new(0) });

/// Has the pool leave `bytes` unused after the USM that `allocate` asks it for. No query shows them.
#[doc(hidden)]
pub fn with_red_zone<T>(bytes: usize, allocate: impl FnOnce() -> T) -> T {
    HAS_RED_ZONES.store(true, Relaxed);
    RED_ZONE.set(bytes);
    let result = allocate();
    RED_ZONE.set(0);
    result
}

#[doc(hidden)]
#[inline]
pub fn red_zone() -> usize {
    if HAS_RED_ZONES.load(Relaxed) { RED_ZONE.get() } else { 0 }
}

/// A thread that starts meanwhile takes none of the program's signals, nor dies of `SIGXFSZ`.
pub fn without_signals<T>(act: impl FnOnce() -> T) -> T {
    // SAFETY: a set is plain data, and both are writable.
    unsafe {
        let (mut all, mut before) = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let outcome = act();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        outcome
    }
}
