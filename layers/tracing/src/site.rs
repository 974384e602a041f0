//! Where in the program a command is submitted, as far as libsycl tells.

use crate::name::{quoted, text};
use dashmap::DashMap;
use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::sync::LazyLock;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};
use ur_api::layer::Locator;
use ur_api::sys::CodeLocation;

/// Commands from further places have none.
const MAX_SITES: usize = 1 << 14;
/// Of a file's name, and of a function's.
const MAX_NAME_BYTES: usize = 256;
/// Only escapes can make a site longer. It then has just its line.
pub const MAX_JSON_BYTES: usize = 640;

/// A JSON string, such as `"main.cpp:12 in step"`.
pub type Site = &'static str;
/// The names are a compiler's constants, so their addresses tell them apart.
type Key = (usize, usize, u32);

static LOCATOR: AtomicPtr<Locator> = AtomicPtr::new(std::ptr::null_mut());
static SITES: LazyLock<DashMap<Key, Site>> = LazyLock::new(DashMap::new);

thread_local! {
    /// By line, so that a launch takes no lock.
    static RECENT: [Cell<Option<(Key, Site)>>; 64] = const { [const { Cell::new(None) }; _] };
}

/// Other threads may still be using the earlier locator, so it is never freed.
pub fn ask(locator: Option<Locator>) {
    LOCATOR.store(locator.map_or(std::ptr::null_mut(), |it| Box::into_raw(Box::new(it))), Release);
}

/// The place of this thread's current call.
#[inline]
pub fn here() -> Option<Site> {
    // SAFETY: it holds null or a leaked box.
    let place = unsafe { LOCATOR.load(Acquire).as_ref() }?.locate();
    if place.lineNumber == 0 {
        return None;
    }
    let key = (place.sourceFile.addr(), place.functionName.addr(), place.lineNumber);
    RECENT.with(|recent| {
        let slot = &recent[place.lineNumber as usize % recent.len()];
        if slot.get().is_none_or(|(known, _)| known != key) {
            slot.set(learn(key, &place).map(|site| (key, site)));
        }
        slot.get().map(|(_, site)| site)
    })
}

#[cold]
fn learn(key: Key, place: &CodeLocation) -> Option<Site> {
    let name = |start: *const c_char| {
        // SAFETY: a locator's strings are null, or valid during the call.
        let bytes = if start.is_null() { c"" } else { unsafe { CStr::from_ptr(start) } }.to_bytes();
        // The end of a path says more than its start.
        text(&bytes[bytes.len().saturating_sub(MAX_NAME_BYTES)..])
    };
    let new = || {
        let words = describe(&name(place.sourceFile), place.lineNumber, &name(place.functionName));
        let fitting = Some(quoted(&words)).filter(|site| site.len() <= MAX_JSON_BYTES);
        &*fitting.unwrap_or_else(|| quoted(&describe("", place.lineNumber, ""))).leak()
    };
    let known = SITES.get(&key).map(|site| *site);
    known.or_else(|| (SITES.len() < MAX_SITES).then(|| *SITES.entry(key).or_insert_with(new)))
}

/// A SYCL program that is built with `NDEBUG` leaves out its files' names.
fn describe(file: &str, line: u32, function: &str) -> String {
    let place = if file.is_empty() { format!("line {line}") } else { format!("{file}:{line}") };
    if function.is_empty() { place } else { format!("{place} in {function}") }
}
