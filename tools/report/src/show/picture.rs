//! The timeline in as much detail as a page has room for.
//!
//! A short trace keeps every span. In a long one, neighbours that lie within the resolution become
//! one slice, and the resolution doubles whenever there are too many slices. A kernel's first launch
//! stays a slice of its own, so that every kernel can be found.

use crate::summary::Limits;
use crate::trace::Trace;
use crate::trace::names::NameId;
use crate::trace::span::{Activity, Span};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use ur_api::text::line;

const FINEST_RESOLUTION: u64 = 1000;
/// Commands that overlap go to further rows of their device.
const ROWS_PER_DEVICE: usize = 4;

#[derive(Clone, Copy)]
pub struct Slice {
    /// Its times are those of the whole slice, and the rest is of the span that takes most of them.
    pub span: Span,
    pub count: u64,
    pub busy: u64,
    /// By how much time the span's name leads the others, as in a majority vote.
    lead: u64,
    is_landmark: bool,
}

impl Slice {
    /// Whether `next` has become a part of it.
    fn absorb(&mut self, next: &Self, resolution: u64) -> bool {
        let (start, end) = (self.span.start, self.span.end.max(next.span.end));
        if end - start >= resolution || self.is_landmark || next.is_landmark {
            return false;
        }
        if self.span.name == next.span.name {
            self.lead = self.lead.saturating_add(next.lead);
        } else {
            self.span = if next.lead > self.lead { next.span } else { self.span };
            self.lead = self.lead.abs_diff(next.lead);
        }
        (self.span.start, self.span.end) = (start, end);
        self.count += next.count;
        self.busy = (self.busy + next.busy).min(end - start);
        true
    }
}

#[derive(Default)]
pub struct Row {
    pub label: String,
    pub slices: Vec<Slice>,
}

/// Devices by number and row come first, then the busiest threads, then all other threads together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RowId {
    Device(u8, usize),
    Thread(usize),
}

pub struct Picture {
    pub rows: BTreeMap<RowId, Row>,
    /// Zero while every span is a slice.
    pub resolution: u64,
    thread_rows: FxHashMap<u32, usize>,
    /// The devices from this number on share their rows.
    last_device: u8,
    rows_per_device: usize,
    launched: FxHashSet<NameId>,
    slices: usize,
    limit: usize,
}

impl Picture {
    pub fn new(trace: &Trace, limits: &Limits) -> Self {
        let mut threads = Vec::from_iter(trace.threads.iter().filter(|(_, it)| it.calls > 0));
        threads.sort_by_key(|(_, thread)| std::cmp::Reverse(thread.calls));
        // A single further thread may as well have its name.
        let named = if threads.len() > limits.threads + 1 { limits.threads } else { threads.len() };
        let others = threads.split_off(named);
        let labels = threads.iter().map(|(id, it)| format!("thread {id} {}", line(&it.name)));
        let labels = labels.chain([format!("{} other threads", others.len())]);
        let row = |(index, label)| (RowId::Thread(index), Row { label, slices: Vec::new() });
        let devices = trace.devices.len().clamp(1, limits.device_rows);
        Self {
            rows: labels.enumerate().map(row).collect(),
            resolution: 0,
            thread_rows: threads.iter().enumerate().map(|(index, it)| (*it.0, index)).collect(),
            last_device: if devices < trace.devices.len() { devices as u8 - 1 } else { u8::MAX },
            rows_per_device: (limits.device_rows / devices).min(ROWS_PER_DEVICE),
            launched: FxHashSet::default(),
            slices: 0,
            limit: limits.slices,
        }
    }

    fn row_for(&self, span: &Span) -> RowId {
        if span.activity.is_call() {
            return RowId::Thread(
                *self.thread_rows.get(&span.owner).unwrap_or(&self.thread_rows.len()),
            );
        }
        let id = |index| RowId::Device(span.device.min(self.last_device), index);
        let last = |id: &RowId| self.rows.get(id).and_then(|row| row.slices.last());
        let is_free = |id: &RowId| last(id).is_none_or(|slice| slice.span.end <= span.start);
        (0..self.rows_per_device).map(id).find(is_free).unwrap_or(id(self.rows_per_device - 1))
    }

    /// Spans must come in the order of their starts.
    pub fn add(&mut self, span: &Span) {
        let is_landmark = span.activity == Activity::Kernel
            && self.launched.len() < self.limit / 8
            && self.launched.insert(span.name);
        let slice =
            Slice { span: *span, count: 1, busy: span.length(), lead: span.length(), is_landmark };
        let id = self.row_for(span);
        let row = self.rows.entry(id).or_insert_with(|| {
            let label = match id {
                RowId::Device(number, 0) if number == self.last_device => {
                    format!("devices {number} and up")
                }
                RowId::Device(number, 0) => format!("device {number}"),
                _ => String::new(),
            };
            Row { label, slices: Vec::new() }
        });
        if !row.slices.last_mut().is_some_and(|last| last.absorb(&slice, self.resolution)) {
            row.slices.push(slice);
            self.slices += 1;
        }
        while self.slices > self.limit && self.resolution < u64::MAX {
            self.coarsen();
        }
    }

    fn coarsen(&mut self) {
        self.resolution = self.resolution.saturating_mul(2).max(FINEST_RESOLUTION);
        for row in self.rows.values_mut() {
            row.slices.dedup_by(|next, earlier| earlier.absorb(next, self.resolution));
        }
        self.slices = self.rows.values().map(|row| row.slices.len()).sum();
    }
}
