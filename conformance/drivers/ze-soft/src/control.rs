//! What a test reads and sets beside the Level Zero API.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int};
use std::fmt::Write as _;
use std::io::Write as _;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

use crate::config::{config, each_setting, switch};
use crate::{engine, entry, faults, lock, objects};

/// A caller that breaks a rule in a loop should not flood the log.
const VIOLATIONS_SHOWN: u64 = 20;

static VIOLATIONS: Mutex<u64> = Mutex::new(0);

pub fn note_violation(message: String) {
    let mut count = lock(&VIOLATIONS);
    *count += 1;
    if *count <= VIOLATIONS_SHOWN {
        let _ = writeln!(std::io::stderr(), "ze-soft: violation: {message}");
    }
}

const KINDS: &[&str] = &[
    "allocation",
    "build_log",
    "command_list",
    "command_queue",
    "context",
    "event",
    "event_pool",
    "fence",
    "image",
    "imported_pointer",
    "kernel",
    "mapped_page",
    "module",
    "physical_memory",
    "reservation",
    "sampler",
];

fn counters() -> BTreeMap<String, u64> {
    let live = objects::live();
    let calls = entry::CALLS
        .iter()
        .chain(entry::private::CALLS)
        .map(|(name, count)| (name, count.load(Relaxed)));
    let mut counters = BTreeMap::from([
        ("calls".into(), calls.clone().map(|(_, count)| count).sum()),
        ("live".into(), live.values().sum()),
    ]);
    counters.insert("faults".into(), faults::settings().injected);
    counters.insert("pending".into(), engine::pending());
    counters.insert("violations".into(), *lock(&VIOLATIONS));
    counters.extend(calls.map(|(name, count)| (format!("calls.{name}"), count)));
    counters.extend(
        KINDS.iter().map(|kind| (format!("live.{kind}"), live.get(kind).copied().unwrap_or(0))),
    );
    counters
}

/// The counter of that name, or -1 if there is none.
///
/// # Safety
/// `name` is a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn zeSoftCount(name: *const c_char) -> i64 {
    // SAFETY: the caller's promise.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    counters().get(name.as_ref()).map_or(-1, |&count| count as i64)
}

/// Applies fault settings or `hold`. Returns 0, or -1 after printing what is wrong with them.
///
/// # Safety
/// `settings` is a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn zeSoftSet(settings: *const c_char) -> c_int {
    // SAFETY: the caller's promise.
    let settings = unsafe { CStr::from_ptr(settings) }.to_string_lossy();
    // The variable is read first, so that it does not overwrite these.
    config();
    let outcome = each_setting(&settings, |key, value| match (key, value) {
        ("hold", _) => switch(value).map(engine::hold),
        ("lose", "now") => {
            engine::lose_device();
            Ok(())
        }
        _ => faults::settings().set(key, value),
    });
    outcome.inspect_err(|message| eprintln!("ze-soft: zeSoftSet: {message}")).map_or(-1, |()| 0)
}

/// A library's destructor runs after the exit handlers, in which runtimes release their objects.
#[used]
#[unsafe(link_section = ".fini_array")]
static REPORT_AT_EXIT: extern "C" fn() = report;

extern "C" fn report() {
    let Some(path) = &config().report else { return };
    let mut line = String::from("ze-soft:");
    for (name, count) in
        counters().iter().filter(|(name, count)| **count != 0 || !name.contains('.'))
    {
        let _ = write!(line, " {name}={count}");
    }
    line.push('\n');
    let file = std::fs::File::options().append(true).create(true).open(path);
    if let Err(error) = file.and_then(|mut file| file.write_all(line.as_bytes())) {
        eprintln!("ze-soft: cannot write the report to {path:?}: {error}");
    }
}
