//! Commands from their submission until their times are written.

use super::json::Json;
use super::ledger::Ledger;
use super::tracks::Tracks;
use crate::clock::{self, Sample, Ticks};
use crate::device::spent::{self, Offers};
use crate::device::{ask, below};
use crate::process;
use crate::record::{Command, MemoryLocation, TracedDevice, Work};
use std::collections::{BTreeMap, VecDeque};
use std::ptr::null_mut;
use ur_api::sys::{Code, EventHandle, EventInfo, EventStatus, ProfilingInfo};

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

#[derive(Clone, Copy)]
pub struct Pending {
    pub command: Command,
    pub submitted: Ticks,
    pub thread: i32,
}

/// On the device's clock.
#[derive(Clone, Copy)]
pub struct Span {
    pub start: u64,
    pub end: u64,
}

/// With its times, if the driver gives them.
type Ended = (Pending, Option<Span>);

#[derive(Default)]
struct Queue {
    pending: VecDeque<Pending>,
    tracks: Tracks,
}

#[derive(Default)]
pub struct Timeline {
    queues: BTreeMap<u32, Queue>,
    /// Empty between collections.
    ended: Vec<Ended>,
    offers: Offers,
    arrows: u64,
    is_closed: bool,
    /// Commands from before this are of an earlier file.
    since: Ticks,
}

impl Timeline {
    pub fn add(&mut self, mut command: Command, submitted: Ticks, thread: i32, ledger: &Ledger) {
        // The memory may be freed before the command is written.
        let name = |place: &mut MemoryLocation| *place = ledger.resolve(*place);
        match &mut command.work {
            Work::Copy { from, to, .. } => [from, to].into_iter().for_each(name),
            Work::Fill { to, .. } => name(to),
            _ => {}
        }
        let queue = self.queues.entry(command.queue).or_default();
        queue.pending.push_back(Pending { command, submitted, thread });
    }

    pub fn holds(&mut self, event: EventHandle) -> bool {
        self.offers.withdraw();
        let mut all = self.queues.values().flat_map(|queue| queue.pending.iter().rev());
        all.any(|pending| pending.command.event == event)
    }

    /// Writes the commands that have ended, and lets go of their events: at the least effort,
    /// which is for when rings fill, by handing them back.
    pub fn collect(&mut self, json: &mut Json, effort: Effort) {
        if self.is_closed {
            return;
        }
        for (number, queue) in &mut self.queues {
            let ended = &mut self.ended;
            queue.take_ended(effort, ended);
            ended.sort_by_key(|(_, span)| span.map(|span| span.start));
            let offset = clock_offset(ended, json);
            for (pending, span) in ended.iter().filter(|it| it.0.submitted >= self.since) {
                match span.zip(offset) {
                    Some((span, offset)) => {
                        self.arrows += 1;
                        queue.tracks.write(json, pending, span, offset, self.arrows);
                    }
                    None => queue.tracks.write_untimed(json, pending, "the driver gave no times"),
                }
            }
            let events = ended.drain(..).map(|(pending, _)| pending.command.event);
            match effort {
                Effort::Oldest if events.len() > 0 => self.offers.make(*number, events),
                _ => spent::release(events),
            }
        }
        if !matches!(effort, Effort::Oldest) {
            self.offers.withdraw();
        }
        if self.queues.len() > IDLE_QUEUES {
            self.queues.retain(|_, queue| !queue.pending.is_empty());
        }
    }

    /// The events stay held, since a release may wait for the command.
    pub fn close(&mut self, json: &mut Json) {
        self.is_closed = true;
        self.mark_unfinished(json, "not ended at exit");
    }

    pub fn mark_unfinished(&mut self, json: &mut Json, cause: &str) {
        for Queue { pending, tracks } in self.queues.values_mut() {
            let own = pending.iter().filter(|it| it.submitted >= self.since);
            own.for_each(|it| tracks.write_untimed(json, it, cause));
        }
    }

    pub fn unfinished(&self) -> usize {
        let all = self.queues.values().flat_map(|queue| &queue.pending);
        all.filter(|it| it.submitted >= self.since && !self.is_closed).count()
    }

    /// For a new file, which has no tracks yet.
    pub fn restart(&mut self, since: Ticks) {
        self.since = since;
        self.queues.values_mut().for_each(|queue| queue.tracks = Tracks::default());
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
fn clock_offset(ended: &[Ended], json: &Json) -> Option<i128> {
    let in_trace = |ticks| i128::from(json.scale.nanos(ticks));
    let timed = || ended.iter().filter_map(|(pending, span)| Some((pending, (*span)?)));
    // No command starts before its submission, nor ends after now.
    let least = timed().map(|(it, span)| in_trace(it.submitted) - i128::from(span.start)).max()?;
    let most = in_trace(clock::now()) - i128::from(timed().map(|(_, span)| span.end).max()?);
    let by_timer = read_timer(ended[0].0.command.traced_device)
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

fn read_timer(traced_device: &TracedDevice) -> Option<Sample> {
    Sample::take(|| {
        let mut time = 0;
        // SAFETY: the events that we hold keep the device alive.
        let code = unsafe {
            (below().urDeviceGetGlobalTimestamps)(traced_device.device, &mut time, null_mut())
        };
        (code == Code::SUCCESS).then_some(time)
    })
}

impl Queue {
    fn take_ended(&mut self, effort: Effort, ended: &mut Vec<Ended>) {
        // On a queue in order, a thread's last command vouches for its earlier ones. That saves
        // questions, and the locks in the adapter that a submitting thread needs too.
        let last =
            self.pending.back().filter(|it| it.command.is_in_order && self.pending.len() > 2);
        let done = last.filter(|it| it.status() == EventStatus::COMPLETE).map(|it| it.thread);
        let mut running = Vec::new();
        while running.len() <= effort as usize
            && let Some(pending) = self.pending.pop_front()
        {
            process::beat();
            let is_done = done == Some(pending.thread);
            match if is_done { EventStatus::COMPLETE } else { pending.status() } {
                EventStatus::COMPLETE => ended.push((pending, pending.span())),
                EventStatus::ERROR => ended.push((pending, None)),
                _ => running.push(pending),
            }
        }
        running.into_iter().rev().for_each(|pending| self.pending.push_front(pending));
    }
}
