//! The events of the file, one to a line, as `docs/tracing.md` describes them.
//!
//! Later releases must read what this writes: add members and kinds, and change none. A call takes
//! about 110 bytes, and a launch 450 and its place in the source.

#![deny(unsafe_code)]

use super::file::TraceFile;
use super::header::run_delay;
use super::line::{Line, Short};
use crate::clock::{self, Scale, Ticks};
use crate::name::{MAX_JSON_BYTES, quoted};
use crate::record::{Call, Pool};
use crate::site;
use ur_api::counters::cache_hits;
use ur_api::reflect::Signature;
use ur_api::sys::{Code, SIGNATURES};

/// Small enough to stay in the processor's cache until it is written.
const BATCH_BYTES: usize = 128 << 10;
/// Room for the longest event.
const EVENT_BYTES: usize = MAX_JSON_BYTES + site::MAX_JSON_BYTES + 1024;
const _: () = assert!(EVENT_BYTES <= super::file::PAGE, "a kill could tear a longer event");

pub struct Json {
    /// Without one, events are dropped.
    pub file: Option<TraceFile>,
    pub scale: Scale,
    /// The first `length` hold events.
    bytes: Vec<u8>,
    length: usize,
    /// From the quote after an event's phase to the colon before its thread.
    ids: Short,
    /// Each function's name, up to the colon before the time.
    functions: Vec<Short>,
    /// When the counter last changed.
    counted: u64,
    /// The cache's hits when the file began, and how many since then it tells of.
    cache_hits: (u64, u64),
    /// The main thread's, from before the time that the file covers.
    pub earlier_run_delay: u64,
}

impl Json {
    pub fn new(file: Option<TraceFile>, scale: Scale) -> Self {
        let ids = Short::new(&format!(r#"","pid":{},"tid":"#, std::process::id()));
        let function = |it: &Signature| Short::new(&format!(r#"{}","ts":"#, it.c_name));
        let functions = SIGNATURES.iter().map(function).collect();
        let bytes = vec![0; BATCH_BYTES + EVENT_BYTES];
        Self {
            file,
            scale,
            bytes,
            length: 0,
            ids,
            functions,
            counted: 0,
            cache_hits: (cache_hits(), 0),
            earlier_run_delay: 0,
        }
    }

    /// `members` writes those after the thread, each with its comma.
    #[inline(always)]
    pub fn event(&mut self, phase: &str, thread: i32, members: impl FnOnce(Line) -> Line) {
        self.make_room();
        let line = Line::new(&mut self.bytes, self.length).raw(",\n{\"ph\":\"").raw(phase);
        self.length = members(line.short(&self.ids).number(thread as u64)).raw("}").end;
    }

    #[inline(always)]
    fn make_room(&mut self) {
        if self.length >= BATCH_BYTES {
            self.flush();
        }
    }

    pub fn name_thread(&mut self, thread: i32, name: &str) {
        self.event("M", thread, |line| {
            line.raw(r#","name":"thread_name","args":{"name":"#).raw(&quoted(name)).raw("}")
        });
    }

    pub fn calls(&mut self, thread: i32, calls: &[Call]) {
        if calls.is_empty() {
            return;
        }
        let (pid, scale) = (std::process::id(), self.scale);
        // Linux gives ids of at most seven digits.
        let opening = Short::new(&format!(
            ",\n{{\"ph\":\"X\",\"pid\":{pid},\"tid\":{thread},\"cat\":\"call\",\"name\":\""
        ));
        for call in calls {
            self.make_room();
            let (begin, end) = (scale.nanos(call.begin), scale.nanos(call.end));
            let mut line = Line::new(&mut self.bytes, self.length).short(&opening);
            line = line.short(&self.functions[call.function as usize]).time(begin);
            line = line.raw(r#","dur":"#).time(end.saturating_sub(begin));
            if call.result != Code::SUCCESS {
                line = line.raw(&format!(r#","args":{{"result":"{:?}"}}"#, call.result));
            }
            self.length = line.raw("}").end;
        }
    }

    pub fn memory(&mut self, time: Ticks, totals: [u64; 4]) {
        // A slow free is noted after later calls of other threads.
        self.counted = self.counted.max(self.scale.nanos(time));
        let time = self.counted;
        self.event("C", 0, |line| {
            let mut line = line.raw(r#","name":"memory","ts":"#).time(time).raw(r#","args":"#);
            for (index, (pool, bytes)) in Pool::NAMES.iter().zip(totals).enumerate() {
                line = line.raw(if index == 0 { "{\"" } else { ",\"" }).raw(pool);
                line = line.raw("\":").number(bytes);
            }
            line.raw("}")
        });
    }

    pub fn pool(&mut self, time: Ticks, bytes: u64) {
        self.counter(r#","name":"pool","args":{"held":"#, time, bytes);
    }

    pub fn count_cache_hits(&mut self) {
        let hits = cache_hits() - self.cache_hits.0;
        if std::mem::replace(&mut self.cache_hits.1, hits) != hits {
            self.counter(r#","name":"program cache","args":{"loaded":"#, clock::now(), hits);
        }
    }

    fn counter(&mut self, opening: &str, time: Ticks, value: u64) {
        let time = self.scale.nanos(time);
        self.event("C", 0, |line| line.raw(opening).number(value).raw(r#"},"ts":"#).time(time));
    }

    pub fn flush(&mut self) {
        let events = &self.bytes[..std::mem::take(&mut self.length)];
        if let Some(file) = self.file.as_mut().filter(|_| !events.is_empty()) {
            file.append(events);
        }
    }

    pub fn exit(&mut self) {
        self.count_cache_hits();
        let time = self.scale.nanos(clock::now());
        let delay = run_delay().saturating_sub(self.earlier_run_delay);
        self.event("M", 0, |line| {
            let line = line.raw(r#","name":"rur_end","ts":"#).time(time);
            line.raw(r#","args":{"run_delay_ns":"#).number(delay).raw("}")
        });
        if let Some(file) = &mut self.file {
            file.has_exited = true;
            file.append(&self.bytes[..std::mem::take(&mut self.length)]);
        }
    }
}
