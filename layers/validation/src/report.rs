//! Prints each finding once, and counts its repeats.

#![deny(unsafe_code)]

use crate::finding::{Finding, Id};
use crate::kernels::{races, unchecked};
use crate::settings::OPTIONS;
use crate::site::Site;
use crate::{ending, suppressions};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, Once};
use ur_api::lock;

/// Beyond so many different findings, one is a repeat of any with its id and function.
const MOST_FINDINGS: usize = 1000;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    id: Id,
    function: &'static str,
    subject: Cow<'static, str>,
    places: Vec<&'static Site>,
}

/// For each finding, how many repeats have not been told yet.
static SEEN: Mutex<BTreeMap<Key, u64>> = Mutex::new(BTreeMap::new());

static SUPPRESSED: AtomicU64 = AtomicU64::new(0);

pub fn to_stderr(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}

/// One write to a file that is opened for it, so that processes can share a log.
fn print(text: &str) {
    let Some(path) = &OPTIONS.log else { return to_stderr(text) };
    let file = ur_api::output::open_log(path);
    if let Err(error) = file.and_then(|mut file| file.write_all(text.as_bytes())) {
        static TOLD: Once = Once::new();
        TOLD.call_once(|| to_stderr(&format!("rur: cannot write findings to {path:?}: {error}\n")));
        to_stderr(text);
    }
}

pub fn finding(at: &'static Site, finding: &Finding) {
    if suppressions::RULES.iter().any(|rule| rule.matches(at, finding)) {
        SUPPRESSED.fetch_add(finding.count, Relaxed);
        return;
    }
    ending::note_finding();
    let &Finding { id, ref subject, ref text, ref history, count, .. } = finding;
    let places = history.iter().map(|(_, site)| *site).chain([at]).collect();
    let mut key = Key { id, function: at.function, subject: subject.clone(), places };
    {
        let mut seen = lock(&SEEN);
        if seen.len() >= MOST_FINDINGS && !seen.contains_key(&key) {
            key = Key { subject: Cow::Borrowed(""), places: Vec::new(), ..key };
        }
        if let Some(repeats) = seen.get_mut(&key) {
            return *repeats += count;
        }
        seen.insert(key, count - 1);
    }
    let level = if matches!(id, Id::Hazard | Id::KernelRace) { "warning" } else { "error" };
    let (name, function, text) = (id.name(), at.function, ur_api::text::line(text));
    let mut lines = format!("rur: {level} [{name}] {function}: {text}\n");
    if let Some(line) = &finding.line {
        lines += &format!("    at {}\n", ur_api::text::line(line));
    }
    if at.is_located() {
        lines += &format!("    in {at}\n");
    }
    for (what, site) in history {
        lines += &format!("    {what} by {site}\n");
    }
    print(&lines);
}

/// Tells how often findings came again, and what was not checked or shown, since this was last told.
pub fn summary() {
    repeats();
    let suppressed = match SUPPRESSED.swap(0, Relaxed) {
        0 => None,
        1 => Some("1 finding is suppressed".into()),
        count => Some(format!("{count} findings are suppressed")),
    };
    for note in [unchecked::summary(), races::summary(), suppressed].into_iter().flatten() {
        print(&format!("rur: note: {}\n", ur_api::text::line(&note)));
    }
}

fn repeats() {
    let mut counts = BTreeMap::<_, u64>::new();
    for (key, repeats) in lock(&SEEN).iter_mut().filter(|(_, repeats)| **repeats > 0) {
        *counts.entry((key.id.name(), key.function)).or_default() += std::mem::take(repeats);
    }
    for ((name, function), count) in counts {
        let times = if count == 1 { "time" } else { "times" };
        print(&format!("rur: note [{name}] {function}: repeated {count} more {times}\n"));
    }
}
