//! Hands `tracing`'s events to the logger that their `backend` field names.

#![deny(unsafe_code)]

use super::{LOGGERS, Logger};
use std::fmt::Debug;
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};
use ur_api::sys::{Backend, LoggerLevel};

/// Call it whenever a logger's level has changed.
pub fn install() {
    // It fails if ours is there already, or the program's own, which then gets the events.
    let _ = tracing::subscriber::set_global_default(Loggers);
    tracing::callsite::rebuild_interest_cache();
}

fn level_of(metadata: &Metadata) -> LoggerLevel {
    match *metadata.level() {
        Level::ERROR => LoggerLevel::ERROR,
        Level::WARN => LoggerLevel::WARN,
        Level::INFO => LoggerLevel::INFO,
        _ => LoggerLevel::DEBUG,
    }
}

struct Loggers;

#[derive(Default)]
struct Fields {
    backend: Backend,
    message: String,
}

impl Visit for Fields {
    fn record_u64(&mut self, field: &Field, value: u64) {
        if field.name() == "backend" {
            self.backend = Backend(value as u32);
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        if field.name() == "message" {
            self.message = format!("{value:?}");
        }
    }
}

impl Subscriber for Loggers {
    fn enabled(&self, metadata: &Metadata) -> bool {
        let is_ours = ["rur", "ur_"].iter().any(|prefix| metadata.target().starts_with(prefix));
        is_ours
            && metadata.is_event()
            && LOGGERS.iter().any(|it| level_of(metadata) >= it.lowest_level())
    }

    fn event(&self, event: &Event) {
        let mut fields = Fields::default();
        event.record(&mut fields);
        Logger::of(fields.backend).write(level_of(event.metadata()), &fields.message);
    }

    // No span is enabled.
    fn new_span(&self, _: &Attributes) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}
