//! Finds transfers that touch the same bytes, one of them writing, with no order between them.
//!
//! Only the order that the program has asked for counts, so a finding does not depend on timing.
//! Each buffer and allocation has its own history, so transfers of separate memory share no lock.

#![deny(unsafe_code)]

use crate::call::Call;
use crate::finding::{Finding, Id};
use crate::kernels::races;
use crate::order::TransferId;
use crate::record::Record;
use crate::recorded::Command;
use crate::region::Region;
use crate::settings::Part;
use crate::site::Site;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use ur_api::lock;

const REMEMBERED: usize = 32;
/// Memory that is neither a buffer nor USM has no known bounds, so its history is kept by pieces.
const PIECE_BITS: u32 = 16;
/// A prime, since threads' heaps and stacks are a power of two apart.
const PIECES: usize = 251;

static OTHER_MEMORY: [Piece; PIECES] = [const { Piece(History::new()) }; _];

#[repr(align(64))]
struct Piece(History);

/// The latest accesses to some memory that may still be under way.
#[derive(Default)]
pub struct History {
    entries: Mutex<VecDeque<Entry>>,
    /// Changes when the history is given to other memory.
    generation: AtomicUsize,
}

#[derive(Clone, Copy)]
struct Entry {
    region: Region,
    writes: bool,
    id: TransferId,
    site: &'static Site,
}

#[derive(Clone, Copy)]
pub struct Access {
    /// The parameter that names the memory.
    pub name: &'static str,
    pub region: Region,
    /// That of its buffer or allocation.
    pub history: Option<&'static History>,
}

/// A transfer on its way to the table below.
pub struct Transfer {
    queue: &'static Record,
    /// One that blocks is complete before anything can come after it.
    later: Option<(TransferId, &'static Site)>,
}

impl History {
    const fn new() -> Self {
        Self { entries: Mutex::new(VecDeque::new()), generation: AtomicUsize::new(0) }
    }

    /// For memory that is new.
    pub fn clear(&self) {
        lock(&self.entries).clear();
        self.generation.fetch_add(1, Relaxed);
    }

    pub fn generation(&self) -> usize {
        self.generation.load(Relaxed)
    }

    /// The transfers that the call's command may conflict with, and whether each writes.
    pub fn unordered(
        &self,
        call: &Call,
        region: &Region,
        writes: bool,
    ) -> Vec<(Region, bool, &'static Site)> {
        let may_conflict = |it: &&Entry| {
            (writes || it.writes) && region.spans_meet(&it.region) && call.is_unordered_with(it.id)
        };
        lock(&self.entries)
            .iter()
            .filter(may_conflict)
            .map(|it| (it.region, it.writes, it.site))
            .collect()
    }
}

impl Call {
    /// Whether nothing orders the call's command after an earlier one.
    pub fn is_unordered_with(&self, earlier: TransferId) -> bool {
        !(self.past.has(earlier)
            || self.first.is_some_and(|it| it.floor.has(earlier))
            || earlier.is_settled())
    }
}

impl Transfer {
    /// Makes the transfer a part of its command's past. `None` if hazards cannot be seen.
    #[inline]
    pub fn begin(call: &mut Call, blocks: bool) -> Option<Self> {
        let is_seen = |queue: &&Record| !queue.is_shared.load(Relaxed);
        let queue = call.first.filter(is_seen).filter(|_| call.settings.has(Part::Bounds))?;
        let later = (!blocks).then(|| (TransferId::take(queue.timeline()), call.site()));
        later.inspect(|(id, _)| call.past.add_transfer(*id));
        Some(Self { queue, later })
    }

    /// One that the host waits for, and that comes after nothing but what the host has waited for.
    pub fn without_queue(call: &Call) -> Option<Self> {
        // A context has no floor.
        let queue = call
            .context
            .filter(|it| call.settings.has(Part::Bounds) && !it.is_shared.load(Relaxed))?;
        Some(Self { queue, later: None })
    }

    pub fn id(&self) -> Option<TransferId> {
        self.later.map(|(id, _)| id)
    }

    /// Compares it with the earlier ones once it is submitted, and keeps it for the later ones.
    #[inline]
    pub fn submitted(&self, call: &Call, reads: Option<&Access>, writes: Option<&Access>) {
        let mut found = None;
        for (access, writes) in [(writes, true), (reads, false)] {
            let Some(access) = access else { continue };
            races::transferred(call, access, writes);
            let mut visit = |history| self.visit(call, history, access, writes, &mut found);
            match access.history {
                Some(history) => visit(history),
                None => (access.region.start >> PIECE_BITS..=(access.region.end - 1) >> PIECE_BITS)
                    .take(PIECES)
                    .for_each(|piece| visit(&OTHER_MEMORY[piece % PIECES].0)),
            }
        }
        found.inspect(|finding| _ = call.report(finding));
    }

    /// Like [`Self::submitted`], among the commands of one capture.
    pub fn captured(
        &self,
        call: &Call,
        command: &Command,
        histories: &mut BTreeMap<usize, History>,
    ) {
        let mut found = None;
        for (access, writes) in command.accesses() {
            let place = access.history.map_or(0, |it| std::ptr::from_ref(it).addr());
            self.visit(call, histories.entry(place).or_default(), access, writes, &mut found);
        }
        found.inspect(|finding| _ = call.report(finding));
    }

    fn visit(
        &self,
        call: &Call,
        history: &History,
        access: &Access,
        writes: bool,
        found: &mut Option<Box<Finding>>,
    ) {
        let mut entries = lock(&history.entries);
        let (region, mut needless) = (&access.region, None);
        for (index, earlier) in entries.iter().enumerate() {
            if !region.spans_meet(&earlier.region) {
                continue;
            }
            // Another thread may have put a transfer before this one since the call read the floor.
            let is_before = call.past.has(earlier.id) || self.queue.floor.has(earlier.id);
            // Whatever would conflict with that one then conflicts with this one.
            let stands_for_it = (writes || !earlier.writes) && *region == earlier.region;
            if is_before && stands_for_it || earlier.id.is_settled() {
                needless = Some(index);
            } else if !is_before && (writes || earlier.writes) && found.is_none() {
                let theirs = (&earlier.region, earlier.writes);
                *found =
                    conflict((access, writes), theirs, ("the other submitted", Some(earlier.site)));
            }
        }
        let Some((id, site)) = self.later else { return };
        let entry = Entry { region: *region, writes, id, site };
        match needless {
            Some(index) if index + 1 == entries.len() => return entries[index] = entry,
            Some(index) => _ = entries.remove(index),
            None if entries.len() == REMEMBERED => _ = entries.pop_front(),
            None => {}
        }
        entries.push_back(entry);
    }
}

/// The hazard of two recorded accesses with no order between them. Each says whether it writes.
pub fn between(
    ours: (&Access, bool),
    (other, writes): (&Access, bool),
    site: Option<&'static Site>,
) -> Option<Box<Finding>> {
    let place = |access: &Access| access.history.map(std::ptr::from_ref);
    let may_conflict = (ours.1 || writes) && place(ours.0) == place(other);
    may_conflict.then(|| conflict(ours, (&other.region, writes), ("the other recorded", site)))?
}

#[cold]
fn conflict(
    (Access { name, region, .. }, writes): (&Access, bool),
    (theirs, they_write): (&Region, bool),
    (what, site): (&'static str, Option<&'static Site>),
) -> Option<Box<Finding>> {
    region.overlap(theirs)?;
    let [we, they] = [writes, they_write].map(|it| if it { "writes" } else { "reads" });
    let text = format!(
        "it {we} {name} ({region}), and nothing orders it after a command that {they} {theirs}"
    );
    let finding = Finding::new(Id::Hazard, *name, text);
    Some(Box::new(finding.after(what, site)))
}
