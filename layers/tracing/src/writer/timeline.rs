//! Commands from their submission until their times are written.

use super::json::Json;
use super::ledger::Ledger;
use crate::clock::{self, Sample, Ticks};
use crate::device::{ask, below};
use crate::filter;
use crate::record::{Command, Place, Track, Work};
use std::collections::{BTreeMap, VecDeque};
use std::ptr::null_mut;
use ur_api::sys::{Code, EventHandle, EventInfo, EventStatus, ProfilingInfo};

/// Tracks pose as threads, with ids that Linux never gives.
const FIRST_TRACK: u32 = 1 << 22;
/// Slices on one track must not overlap, so a queue that runs commands at once has several lanes.
const LANES: u32 = 64;
const TRACK_IDS: u32 = (i32::MAX as u32 - FIRST_TRACK) / LANES;
/// How many queues are remembered when they have nothing under way.
const IDLE_QUEUES: usize = 1024;
/// By how many nanoseconds a device's timer may disagree with its events and still be believed.
const TIMER_SLACK: i128 = 1_000_000;

/// How many unfinished commands of a queue to look past.
#[derive(Clone, Copy)]
pub enum Effort {
    Oldest = 0,
    Some = 256,
    All = i32::MAX as isize,
}

struct Pending {
    command: Command,
    submitted: Ticks,
    thread: i32,
}

/// On the device's clock.
#[derive(Clone, Copy)]
struct Span {
    start: u64,
    end: u64,
}

#[derive(Default)]
struct Queue {
    pending: VecDeque<Pending>,
    /// Where each lane's last slice ends, on the device's clock and in the trace.
    lanes: Vec<(u64, u64)>,
}

#[derive(Default)]
pub struct Timeline {
    queues: BTreeMap<u32, Queue>,
    arrows: u64,
    is_closed: bool,
}

impl Timeline {
    pub fn add(&mut self, mut command: Command, submitted: Ticks, thread: i32, ledger: &Ledger) {
        // The memory may be freed before the command is written.
        let name = |place: &mut Place| *place = Place::Named(ledger.name(*place));
        match &mut command.work {
            Work::Copy { from, to, .. } => [from, to].into_iter().for_each(name),
            Work::Fill { to, .. } => name(to),
            _ => {}
        }
        let queue = self.queues.entry(command.queue).or_default();
        queue.pending.push_back(Pending { command, submitted, thread });
    }

    pub fn holds(&self, event: EventHandle) -> bool {
        let mut all = self.queues.values().flat_map(|queue| queue.pending.iter().rev());
        all.any(|pending| pending.command.event == event)
    }

    /// Writes the commands that have ended, and releases their events.
    pub fn collect(&mut self, json: &mut Json, effort: Effort) {
        if self.is_closed {
            return;
        }
        for queue in self.queues.values_mut() {
            let mut ended = queue.take_ended(effort);
            ended.sort_by_key(|(_, span)| span.map(|span| span.start));
            let offset = clock_offset(&ended, json);
            for (pending, span) in ended {
                match span.zip(offset) {
                    Some((span, offset)) => {
                        self.arrows += 1;
                        queue.write(json, &pending, span, offset, self.arrows);
                    }
                    None => queue.write_untimed(json, &pending, "the driver gave no times"),
                }
                // SAFETY: the reference is ours.
                unsafe { (below().urEventRelease)(pending.command.event) };
            }
        }
        if self.queues.len() > IDLE_QUEUES {
            self.queues.retain(|_, queue| !queue.pending.is_empty());
        }
    }

    /// The events stay held, since a release may wait for the command.
    pub fn close(&mut self, json: &mut Json) {
        self.is_closed = true;
        for queue in self.queues.values_mut() {
            let all = std::mem::take(&mut queue.pending);
            all.iter().for_each(|pending| queue.write_untimed(json, pending, "not ended at exit"));
            queue.pending = all;
        }
    }
}

impl Pending {
    fn moment(&self, moment: ProfilingInfo) -> Option<u64> {
        // SAFETY: we hold a reference, and the answer has this type.
        unsafe { ask(below().urEventGetProfilingInfo, self.command.event, moment) }
    }

    fn status(&self) -> EventStatus {
        let query = EventInfo::COMMAND_EXECUTION_STATUS;
        // SAFETY: we hold a reference, and the answer has this type.
        unsafe { ask(below().urEventGetInfo, self.command.event, query) }
            .unwrap_or(EventStatus::ERROR)
    }

    fn span(&self) -> Option<Span> {
        let start = self.moment(ProfilingInfo::COMMAND_START)?;
        Some(Span { start, end: self.moment(ProfilingInfo::COMMAND_END)?.max(start) })
    }
}

/// What turns the device's times into the trace's. Clocks drift, so each batch has its own.
fn clock_offset(ended: &[(Pending, Option<Span>)], json: &Json) -> Option<i128> {
    let in_trace = |ticks| i128::from(json.scale.nanos(ticks));
    let timed = || ended.iter().filter_map(|(pending, span)| Some((pending, (*span)?)));
    // No command starts before its submission, nor ends after now.
    let least = timed().map(|(it, span)| in_trace(it.submitted) - i128::from(span.start)).max()?;
    let most = in_trace(clock::now()) - i128::from(timed().map(|(_, span)| span.end).max()?);
    let by_timer = read_timer(ended[0].0.command.track)
        .map(|sample| in_trace(sample.ticks) - i128::from(sample.other))
        .filter(|offset| (least - TIMER_SLACK..=most + TIMER_SLACK).contains(offset));
    // Without a timer: the driver queues a command just after the call begins.
    let by_queueing = || {
        let queued = |it: &Pending| it.moment(ProfilingInfo::COMMAND_QUEUED).filter(|at| *at > 0);
        let offset = |it: &Pending| Some(in_trace(it.submitted) - i128::from(queued(it)?));
        timed().filter_map(|(pending, _)| offset(pending)).max()
    };
    Some(by_timer.or_else(by_queueing).unwrap_or(least).min(most).max(least))
}

fn read_timer(track: &Track) -> Option<Sample> {
    Sample::take(|| {
        let mut time = 0;
        // SAFETY: the events that we hold keep the device alive.
        let code =
            unsafe { (below().urDeviceGetGlobalTimestamps)(track.device, &mut time, null_mut()) };
        (code == Code::SUCCESS).then_some(time)
    })
}

impl Queue {
    fn take_ended(&mut self, effort: Effort) -> Vec<(Pending, Option<Span>)> {
        let (mut ended, mut running) = (Vec::new(), Vec::new());
        while running.len() <= effort as usize
            && let Some(pending) = self.pending.pop_front()
        {
            let span = match pending.status() {
                EventStatus::COMPLETE => pending.span(),
                EventStatus::ERROR => None,
                _ => {
                    running.push(pending);
                    continue;
                }
            };
            ended.push((pending, span));
        }
        running.into_iter().rev().for_each(|pending| self.pending.push_front(pending));
        ended
    }

    /// The first lane that is free at `start`, and the id of its track.
    fn lane(&mut self, json: &mut Json, command: &Command, start: u64) -> (usize, i32) {
        let free = self.lanes.iter().position(|lane| lane.0 <= start);
        let lane = free.unwrap_or(self.lanes.len()).min(LANES as usize - 1);
        let id = (FIRST_TRACK + command.queue % TRACK_IDS * LANES + lane as u32) as i32;
        if lane == self.lanes.len() {
            self.lanes.push((0, 0));
            let (queue, Track { number, name, .. }) = (command.queue, command.track);
            let more = if lane == 0 { String::new() } else { format!(", lane {}", lane + 1) };
            json.name_thread(id, &format!("queue {queue} on device {number}{more}"));
            json.event("M", id).raw(&format!(
                r#","name":"rur_queue","args":{{"queue":{queue},"device":{number},"name":{}}}}}"#,
                name.json()
            ));
        }
        (lane, id)
    }

    fn write(&mut self, json: &mut Json, pending: &Pending, span: Span, offset: i128, arrow: u64) {
        let (lane, track) = self.lane(json, &pending.command, span.start);
        // A new offset must not move a slice into the one before it.
        let start = ((i128::from(span.start) + offset) as u64).max(self.lanes[lane].1);
        let duration = span.end - span.start;
        self.lanes[lane] = (span.end, start.saturating_add(duration));
        json.event("X", track).raw(r#","ts":"#).time(start).raw(r#","dur":"#).time(duration);
        describe(json, &pending.command.work).raw("}}");
        if filter::shown()[pending.command.function as usize] {
            const ARROW: &str = r#","cat":"submit","name":"submit","id":"#;
            let submitted = json.scale.nanos(pending.submitted);
            json.event("s", pending.thread).raw(ARROW).number(arrow);
            json.raw(r#","ts":"#).time(submitted).raw("}");
            json.event("f", track).raw(ARROW).number(arrow);
            json.raw(r#","bp":"e","ts":"#).time(start).raw("}");
        }
    }

    fn write_untimed(&mut self, json: &mut Json, pending: &Pending, cause: &str) {
        let (_, track) = self.lane(json, &pending.command, u64::MAX);
        let submitted = json.scale.nanos(pending.submitted);
        json.event("i", track).raw(r#","s":"t","ts":"#).time(submitted);
        let comma = if matches!(pending.command.work, Work::Other(_)) { "" } else { "," };
        describe(json, &pending.command.work)
            .raw(comma)
            .raw(r#""untimed":""#)
            .raw(cause)
            .raw("\"}}");
    }
}

/// Writes the category and the name, and leaves the arguments open.
fn describe<'a>(json: &'a mut Json, work: &Work) -> &'a mut Json {
    let name = |place| if let Place::Named(name) = place { name } else { "memory" };
    match *work {
        Work::Kernel { name, global, local } => {
            json.raw(r#","cat":"kernel","name":"#).raw(name.json()).raw(r#","args":{"global":"#);
            sizes(json, global);
            if local[0] != 0 {
                sizes(json.raw(r#","local":"#), local.map(|size| size as usize));
            }
            json
        }
        Work::Copy { from, to, bytes } => {
            json.raw(r#","cat":"transfer","name":"copy "#)
                .raw(name(from))
                .raw(" to ")
                .raw(name(to));
            json.raw(r#"","args":{"bytes":"#).number(bytes)
        }
        Work::Fill { to, bytes } => {
            json.raw(r#","cat":"transfer","name":"fill "#).raw(name(to));
            json.raw(r#"","args":{"bytes":"#).number(bytes)
        }
        Work::Other(name) => {
            json.raw(r#","cat":"command","name":""#).raw(name).raw(r#"","args":{"#)
        }
    }
}

fn sizes(json: &mut Json, [first, rest @ ..]: [usize; 3]) {
    json.raw("[").number(first);
    for size in rest.into_iter().take_while(|size| *size != 0) {
        json.raw(",").number(size);
    }
    json.raw("]");
}
