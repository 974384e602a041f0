//! The checked launches that may still run. Each is kept with an event, and read once that has ended.

use super::launch::{Launch, Prepared, Progress};
use super::races::{self, Footprint};
use super::table::Table;
use super::{explain, lookout};
use crate::call::{Call, Outcome};
use crate::record::Record;
use crate::settings::Settings;
use std::collections::VecDeque;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use ur_api::lock;
use ur_api::sys::*;

/// From so many on, a launch looks for those that have ended.
const BACKLOG: usize = 32;
/// For work of a queue or a context that is about to end.
const TIMEOUT: Duration = Duration::from_secs(5);

struct Submission {
    number: u64,
    /// We have a reference to it.
    event: usize,
    queue: &'static Record,
    /// Each with the table that it reads.
    launches: Vec<(Arc<Launch>, Arc<Table>)>,
    footprints: Vec<Arc<Footprint>>,
}

static PENDING: Mutex<VecDeque<Submission>> = Mutex::new(VecDeque::new());
/// A program with no checked launch takes no lock here.
static HAS_BEGUN: AtomicBool = AtomicBool::new(false);

impl Submission {
    fn has_ended(&self) -> bool {
        let (mut status, query) = (EventStatus::QUEUED, EventInfo::COMMAND_EXECUTION_STATUS);
        let (event, answer) = (EventHandle(self.event as _), (&raw mut status).cast());
        // SAFETY: we have a reference to the event, and the answer has this type.
        unsafe {
            (Settings::current().below.urEventGetInfo)(
                event,
                query,
                size_of::<EventStatus>(),
                answer,
                null_mut(),
            )
        };
        matches!(status, EventStatus::COMPLETE | EventStatus::ERROR)
    }

    /// Whether there may be something to tell once it has ended.
    fn is_of_interest(&self) -> bool {
        let may_have_faults = |it: &Launch| !it.report.is_coherent() || it.has_faults();
        self.launches.iter().any(|(it, _)| may_have_faults(it))
            || self.footprints.iter().any(|it| it.is_awaited())
    }

    fn end(self) {
        self.launches
            .iter()
            .for_each(|(launch, table)| explain::faults(launch, table.version, Progress::Ended));
        self.launches.iter().for_each(|(launch, _)| launch.end_run());
        self.footprints.iter().for_each(|it| it.complete());
        // SAFETY: we own this reference.
        unsafe { (Settings::current().below.urEventRelease)(EventHandle(self.event as _)) };
    }
}

fn add(
    call: &Call,
    event: EventHandle,
    launches: Vec<(Arc<Launch>, Arc<Table>)>,
    footprints: Vec<Arc<Footprint>>,
) {
    static SUBMISSIONS: AtomicU64 = AtomicU64::new(0);
    // With no event, nothing tells when the kernels stop using their memory.
    let Some(queue) = call.first.filter(|_| !event.is_null()) else {
        return std::mem::forget((launches, footprints));
    };
    let (number, event) = (SUBMISSIONS.fetch_add(1, Relaxed), event.0.expose_provenance());
    HAS_BEGUN.store(true, Relaxed);
    let mut pending = lock(&PENDING);
    pending.push_back(Submission { number, event, queue, launches, footprints });
    if pending.len() >= BACKLOG {
        drop(pending);
        end_oldest();
    }
}

/// Takes over a reference to the event of a launch on the call's queue.
pub fn submitted(call: &Call, prepared: Prepared, event: EventHandle) {
    let footprints = prepared.watch.map_or(Vec::new(), |it| it.submitted(call));
    add(call, event, vec![(prepared.launch, prepared.table)], footprints);
}

/// Has `enqueue` run recorded launches on the call's queue, with the allocations as they are now.
///
/// # Safety
/// The call's first handle must be a queue that does not capture.
pub unsafe fn resubmit(
    call: &mut Call,
    launches: Vec<Arc<Launch>>,
    enqueue: impl FnOnce(&mut Call) -> Outcome,
) -> Outcome {
    let with_table = |it: Arc<Launch>| {
        let table = it.begin_run().ok_or(Code::OUT_OF_HOST_MEMORY)?;
        Ok((it, table))
    };
    let launches = launches.into_iter().map(with_table).collect::<Outcome<Vec<_>>>()?;
    enqueue(call).inspect_err(|_| launches.iter().for_each(|it| it.0.end_run()))?;
    let Some(queue) = call.first.filter(|_| !launches.is_empty()) else { return Ok(()) };
    let mut event = EventHandle(call.made.map_or(0, Record::address) as _);
    // SAFETY: the caller's promise, and the event is the one that the call has just made.
    unsafe {
        match event.is_null() {
            true => (call.below().urEnqueueEventsWait)(
                QueueHandle(queue.address() as _),
                0,
                null(),
                &mut event,
            ),
            false => (call.below().urEventRetain)(event),
        }
    };
    add(call, event, launches, Vec::new());
    Ok(())
}

/// One that has not ended goes to the back, so that it does not hold up those of other queues.
fn end_oldest() {
    let oldest = || lock(&PENDING).pop_front();
    while let Some(submission) = oldest() {
        if !submission.has_ended() {
            lock(&PENDING).push_back(submission);
            break;
        }
        submission.end();
    }
    races::compare();
}

/// Ends those of the `chosen` that have ended, in their order. Returns whether any is left.
fn end_all(chosen: impl Fn(&Submission) -> bool) -> bool {
    let mut taken = Vec::new();
    {
        let mut pending = lock(&PENDING);
        if pending.iter().any(&chosen) {
            let rest: Vec<_>;
            (taken, rest) = pending.drain(..).partition(&chosen);
            *pending = rest.into();
        }
    }
    taken.sort_by_key(|it| it.number);
    taken.extract_if(.., |it| it.has_ended()).for_each(Submission::end);
    let are_left = !taken.is_empty();
    lock(&PENDING).extend(taken);
    are_left
}

/// Tells the findings of the launches that have ended. It waits for none.
#[inline]
pub fn collect() {
    if HAS_BEGUN.load(Relaxed) {
        end_all(Submission::is_of_interest);
        end_oldest();
    }
}

/// Tells the faults of launches that may still run.
pub fn tell_early() {
    let faulty = |(launch, table): &(Arc<Launch>, Arc<Table>)| {
        (launch.report.is_coherent() && launch.has_faults())
            .then(|| (launch.clone(), table.version))
    };
    let all = Vec::from_iter(lock(&PENDING).iter().flat_map(|it| &it.launches).filter_map(faulty));
    all.iter().for_each(|(launch, version)| explain::faults(launch, *version, Progress::Running));
}

/// Waits a while for the launches of a queue or a context.
pub fn wait_for(owner: &Record) {
    let is_its = |it: &Submission| {
        std::ptr::eq(it.queue, owner)
            || it.launches.iter().any(|it| std::ptr::eq(it.0.memory.context, owner))
    };
    let deadline = Instant::now() + TIMEOUT;
    while end_all(is_its) && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(1));
    }
    lookout::let_look_end();
}
