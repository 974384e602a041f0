//! Counts the kernels that have run without checks.

#![deny(unsafe_code)]

use crate::finding::shown_name;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Mutex;
use ur_api::kernel_name::demangled;
use ur_api::lock;

#[derive(Clone, Copy)]
pub enum Reason {
    NoSpirv,
    Module(rur_instrument::Error),
    Refused,
    Arguments,
    Updatable,
    NoMemory,
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::NoSpirv => "it was compiled ahead of time, from source or by native code",
            Self::Module(error) => return error.fmt(out),
            Self::Refused => "the driver refuses it with checks",
            Self::Arguments => "rur does not know all its arguments",
            Self::Updatable => "it is in a graph that can be updated",
            Self::NoMemory => "the device has no host USM for its report",
        })
    }
}

/// The kernels' names, by the reason.
static KERNELS: Mutex<BTreeMap<String, BTreeSet<String>>> = Mutex::new(BTreeMap::new());

pub fn note(name: String, reason: Reason) {
    lock(&KERNELS).entry(reason.to_string()).or_default().insert(name);
}

/// One line about those since this was last asked.
pub fn summary() -> Option<String> {
    let kernels = std::mem::take(&mut *lock(&KERNELS));
    let part = |(reason, names): (&String, &BTreeSet<String>)| {
        let others =
            if names.len() > 1 { format!(" and {} more", names.len() - 1) } else { String::new() };
        Some(format!("{}{others} ({reason})", shown_name(&demangled(names.first()?.as_bytes()))))
    };
    let parts = Vec::from_iter(kernels.iter().filter_map(part)).join("; ");
    match kernels.values().map(BTreeSet::len).sum() {
        0 => None,
        1 => Some(format!("1 kernel ran without checks: {parts}")),
        count => Some(format!("{count} kernels ran without checks: {parts}")),
    }
}
