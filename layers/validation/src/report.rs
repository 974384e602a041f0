//! Prints each finding once, and counts its repeats.

#![deny(unsafe_code)]

use crate::ending;
use crate::finding::{Finding, Id};
use crate::settings::OPTIONS;
use crate::site::Site;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::Write;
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
    ending::note_finding();
    let &Finding { id, ref subject, ref text, ref history } = finding;
    let places = history.iter().map(|(_, site)| *site).chain([at]).collect();
    let mut key = Key { id, function: at.function, subject: subject.clone(), places };
    {
        let mut seen = lock(&SEEN);
        if seen.len() >= MOST_FINDINGS && !seen.contains_key(&key) {
            key = Key { subject: Cow::Borrowed(""), places: Vec::new(), ..key };
        }
        if let Some(repeats) = seen.get_mut(&key) {
            return *repeats += 1;
        }
        seen.insert(key, 0);
    }
    let level = if id == Id::Hazard { "warning" } else { "error" };
    let (name, function, text) = (id.name(), at.function, ur_api::text::line(text));
    let mut lines = format!("rur: {level} [{name}] {function}: {text}\n");
    if *at != Site::bare(function) {
        lines += &format!("    in {at}\n");
    }
    for (what, site) in history {
        lines += &format!("    {what} by {site}\n");
    }
    print(&lines);
}

/// Tells how often findings came again since this was last told.
pub fn repeats() {
    let mut counts = BTreeMap::<_, u64>::new();
    for (key, repeats) in lock(&SEEN).iter_mut().filter(|(_, repeats)| **repeats > 0) {
        *counts.entry((key.id.name(), key.function)).or_default() += std::mem::take(repeats);
    }
    for ((name, function), count) in counts {
        let times = if count == 1 { "time" } else { "times" };
        print(&format!("rur: note [{name}] {function}: repeated {count} more {times}\n"));
    }
}
