//! A queue's tracks in the file, and the events that stand for a command there.

#![deny(unsafe_code)]

use super::json::Json;
use super::line::Line;
use super::timeline::{Pending, Span};
use crate::filter;
use crate::record::{Command, MemoryLocation, TracedDevice, Work};

/// Tracks pose as threads, with ids that Linux never gives.
const FIRST_TRACK: u32 = 1 << 22;
/// Slices on one track must not overlap, so a queue that runs commands at once has several tracks.
const TRACKS_PER_QUEUE: u32 = 64;
const QUEUE_IDS: u32 = (i32::MAX as u32 - FIRST_TRACK) / TRACKS_PER_QUEUE;

/// Where each track's last slice ends, on the device's clock and in the trace.
#[derive(Default)]
pub struct Tracks(Vec<(u64, u64)>);

impl Tracks {
    /// The first track that is free at `start`, and its id.
    #[inline]
    fn free_at(&mut self, json: &mut Json, command: &Command, start: u64) -> (usize, i32) {
        let free = self.0.iter().position(|track| track.0 <= start);
        let track = free.unwrap_or(self.0.len()).min(TRACKS_PER_QUEUE as usize - 1);
        let id = (FIRST_TRACK + command.queue % QUEUE_IDS * TRACKS_PER_QUEUE + track as u32) as i32;
        if track == self.0.len() {
            self.open(json, command, id);
        }
        (track, id)
    }

    #[cold]
    fn open(&mut self, json: &mut Json, command: &Command, id: i32) {
        self.0.push((0, 0));
        let (queue, TracedDevice { number, name, facts, .. }) =
            (command.queue, command.traced_device);
        let more =
            if self.0.len() == 1 { String::new() } else { format!(", track {}", self.0.len()) };
        json.name_thread(id, &format!("queue {queue} on device {number}{more}"));
        let args =
            format!(r#"{{"queue":{queue},"device":{number},"name":{}{facts}}}"#, name.json());
        json.event("M", id, |line| line.raw(r#","name":"rur_queue","args":"#).raw(&args));
    }

    pub fn write(
        &mut self,
        json: &mut Json,
        pending: &Pending,
        span: Span,
        offset: i128,
        arrow: u64,
    ) {
        let (index, id) = self.free_at(json, &pending.command, span.start);
        // A new offset must not move a slice into the one before it.
        let start = ((i128::from(span.start) + offset) as u64).max(self.0[index].1);
        let duration = span.end - span.start;
        self.0[index] = (span.end, start.saturating_add(duration));
        json.event("X", id, |line| {
            let line = line.raw(r#","ts":"#).time(start).raw(r#","dur":"#).time(duration);
            describe(line, &pending.command).raw("}")
        });
        if filter::shown()[pending.command.function as usize] {
            const ARROW: &str = r#","cat":"submit","name":"submit","id":"#;
            let submitted = json.scale.nanos(pending.submitted);
            json.event("s", pending.thread, |line| {
                line.raw(ARROW).number(arrow).raw(r#","ts":"#).time(submitted)
            });
            json.event("f", id, |line| {
                line.raw(ARROW).number(arrow).raw(r#","bp":"e","ts":"#).time(start)
            });
        }
    }

    pub fn write_untimed(&mut self, json: &mut Json, pending: &Pending, cause: &str) {
        let (_, id) = self.free_at(json, &pending.command, u64::MAX);
        let (submitted, command) = (json.scale.nanos(pending.submitted), &pending.command);
        let comma = if has_arguments(&command.work) || command.site.is_some() { "," } else { "" };
        json.event("i", id, |line| {
            let line = describe(line.raw(r#","s":"t","ts":"#).time(submitted), command);
            line.raw(comma).raw(r#""untimed":""#).raw(cause).raw("\"}")
        });
    }
}

fn has_arguments(work: &Work) -> bool {
    !matches!(work, Work::Other(_))
}

/// Writes the category and the name, and leaves the arguments open.
#[inline(always)]
fn describe<'a>(line: Line<'a>, command: &Command) -> Line<'a> {
    let line = describe_work(line, &command.work);
    let Some(site) = command.site else { return line };
    line.raw(if has_arguments(&command.work) { r#","at":"# } else { r#""at":"# }).raw(site)
}

#[inline(always)]
fn describe_work<'a>(line: Line<'a>, work: &Work) -> Line<'a> {
    let name = |place| if let MemoryLocation::Named(name) = place { name } else { "host" };
    match *work {
        Work::Kernel { name, global, local } => {
            let line = line.raw(r#","cat":"kernel","name":"#).raw(name.json());
            let line = sizes(line.raw(r#","args":{"global":"#), global);
            match local[0] {
                0 => line,
                _ => sizes(line.raw(r#","local":"#), local.map(|size| size as usize)),
            }
        }
        Work::Copy { from, to, bytes } => {
            let line = line.raw(r#","cat":"transfer","name":"copy "#).raw(name(from));
            let line = line.raw(" to ").raw(name(to)).raw(r#"","args":{"bytes":"#).number(bytes);
            match (from, to) {
                (MemoryLocation::Pageable, _) | (_, MemoryLocation::Pageable) => {
                    line.raw(r#","pageable":true"#)
                }
                _ => line,
            }
        }
        Work::Fill { to, bytes } => {
            let line = line.raw(r#","cat":"transfer","name":"fill "#).raw(name(to));
            line.raw(r#"","args":{"bytes":"#).number(bytes)
        }
        Work::Other(name) => {
            line.raw(r#","cat":"command","name":""#).raw(name).raw(r#"","args":{"#)
        }
    }
}

#[inline(always)]
fn sizes(line: Line, [first, rest @ ..]: [usize; 3]) -> Line {
    let given = rest.into_iter().take_while(|size| *size != 0);
    let line = line.raw("[").number(first as u64);
    given.fold(line, |line, size| line.raw(",").number(size as u64)).raw("]")
}
