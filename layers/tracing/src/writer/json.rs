//! The events of the file, one to a line, as `docs/tracing.md` describes them.
//!
//! Later releases must read what this writes: add members and kinds, and change none.

use super::file::TraceFile;
use crate::clock::{Sample, Scale, Ticks};
use crate::name::{quoted, text};
use crate::record::{Call, Pool};
use ur_api::sys::{Code, SIGNATURES};

const FORMAT_VERSION: u32 = 1;
/// Small enough to stay in the processor's cache until it is written.
const BATCH_BYTES: usize = 128 << 10;

pub fn header(origin: Sample) -> String {
    let pid = std::process::id();
    let (release, began) = (env!("CARGO_PKG_VERSION"), origin.other);
    let facts =
        format!(r#"{{"monotonic_ns":{began},"rur":"{release}","version":{FORMAT_VERSION}}}"#);
    let name = quoted(&text(std::fs::read("/proc/self/comm").unwrap_or_default().trim_ascii_end()));
    format!(
        r#"{{"traceEvents":[
{{"ph":"M","pid":{pid},"name":"rur_trace","args":{facts}}},
{{"ph":"M","pid":{pid},"name":"process_name","args":{{"name":{name}}}}}"#
    )
}

pub struct Json {
    file: TraceFile,
    pub scale: Scale,
    bytes: Vec<u8>,
    /// From the quote after an event's phase to the colon before its thread.
    ids: String,
    /// When the counter last changed.
    counted: u64,
}

impl Json {
    pub fn new(file: TraceFile, scale: Scale) -> Self {
        let ids = format!(r#"","pid":{},"tid":"#, std::process::id());
        Self { file, scale, bytes: Vec::new(), ids, counted: 0 }
    }

    #[inline]
    pub fn raw(&mut self, text: &str) -> &mut Self {
        self.bytes.extend_from_slice(text.as_bytes());
        self
    }

    #[inline]
    pub fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.raw(itoa::Buffer::new().format(number))
    }

    /// In the format's unit, the microsecond.
    #[inline]
    pub fn time(&mut self, nanos: u64) -> &mut Self {
        let digit = |unit: u64| b'0' + (nanos % 1000 / unit % 10) as u8;
        self.number(nanos / 1000).bytes.extend([b'.', digit(100), digit(10), digit(1)]);
        self
    }

    /// Opens an event, which the caller closes.
    #[inline]
    pub fn event(&mut self, phase: &str, thread: i32) -> &mut Self {
        self.make_room();
        self.raw(",\n{\"ph\":\"").raw(phase);
        self.bytes.extend_from_slice(self.ids.as_bytes());
        self.number(thread)
    }

    #[inline]
    fn make_room(&mut self) {
        if self.bytes.len() >= BATCH_BYTES {
            self.flush();
        }
    }

    pub fn name_thread(&mut self, thread: i32, name: &str) {
        self.event("M", thread).raw(r#","name":"thread_name","args":{"name":"#);
        self.raw(&quoted(name)).raw("}}");
    }

    pub fn calls(&mut self, thread: i32, calls: &[Call]) {
        if calls.is_empty() {
            return;
        }
        let opening = format!(",\n{{\"ph\":\"X{}{thread},\"cat\":\"call\",\"name\":\"", self.ids);
        for call in calls {
            self.make_room();
            let (begin, end) = (self.scale.nanos(call.begin), self.scale.nanos(call.end));
            self.raw(&opening).raw(SIGNATURES[call.function as usize].c_name);
            self.raw(r#"","ts":"#).time(begin).raw(r#","dur":"#).time(end.saturating_sub(begin));
            if call.result != Code::SUCCESS {
                self.raw(&format!(r#","args":{{"result":"{:?}"}}"#, call.result));
            }
            self.raw("}");
        }
    }

    pub fn memory(&mut self, time: Ticks, totals: [u64; 4]) {
        // A slow free is noted after later calls of other threads.
        self.counted = self.counted.max(self.scale.nanos(time));
        let time = self.counted;
        self.event("C", 0).raw(r#","name":"memory","ts":"#).time(time).raw(r#","args":"#);
        for (index, (pool, bytes)) in Pool::NAMES.iter().zip(totals).enumerate() {
            self.raw(if index == 0 { "{\"" } else { ",\"" }).raw(pool).raw("\":").number(bytes);
        }
        self.raw("}}");
    }

    pub fn flush(&mut self) {
        if !self.bytes.is_empty() {
            self.file.append(&mut self.bytes);
        }
    }

    pub fn exit(&mut self) {
        self.file.has_exited = true;
        self.file.append(&mut self.bytes);
    }
}
