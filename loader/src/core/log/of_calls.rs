//! `UR_LOG_TRACING`: where the tracing layer's lines go. They have no prefix, and the level `info`.

#![deny(unsafe_code)]

use super::settings::{Output, Settings};
use super::{notice, open};
use crate::core::fork;
use rur_adapter_common::lock;
use std::io::Write;
use std::sync::Mutex;
use ur_api::sys::LoggerLevel;

const VARIABLE: &str = "UR_LOG_TRACING";

static STREAM: Mutex<Option<Box<dyn Write + Send>>> = Mutex::new(None);

/// Whether there is a log. libsycl sets the variable just before init, so it is read at each.
pub fn start(is_default: bool) -> bool {
    let output = match std::env::var_os(VARIABLE).filter(|value| !value.is_empty()) {
        Some(value) => Settings::parse(&value)
            .map(|settings| (settings.level <= LoggerLevel::INFO).then_some(settings.output)),
        None => Ok(is_default.then_some(Output::Stderr)),
    };
    let stream = output.and_then(|output| output.map(open).transpose()).unwrap_or_else(|cause| {
        notice(&format!("{VARIABLE} is ignored: {cause}"));
        None
    });
    let is_on = stream.is_some();
    *lock(&STREAM) = stream;
    rur_tracing::log::send_to(is_on.then_some(write));
    is_on
}

fn write(line: &str) {
    let line = ur_api::text::line(line) + "\n";
    // A thread that held the lock at a fork never lets go of it in the child.
    let slot = if fork::is_child() { STREAM.try_lock().ok() } else { Some(lock(&STREAM)) };
    let Some(mut slot) = slot else { return };
    let Some(stream) = slot.as_mut() else { return };
    if let Err(cause) = stream.write_all(line.as_bytes()).and_then(|()| stream.flush()) {
        *slot = None;
        notice(&format!("cannot write the log of calls: {cause}; the program runs on without it"));
    }
}
