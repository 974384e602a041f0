//! Runs commands on a thread of its own, as late and as far out of order as the specification allows.
//!
//! Work gathers until the host waits or the latency has passed, and then runs as one round. The commands
//! of a stream start in order, each once its events are signalled. Of all started commands, on all
//! streams, the newest runs first. So a dependency that was not stated shows as a wrong result.
//! Streams that share a ring also start their commands in the order in which they were submitted.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, Once, PoisonError};
use std::time::{Duration, Instant};

use ze_sys::ZE_RESULT_NOT_READY;

use crate::config::config;
use crate::error::Result;
use crate::objects::{AnyRef, Hold};
use crate::{cache, clock, faults, lock};

/// What an event or a fence is set by.
#[derive(Default)]
pub struct Signal {
    set: AtomicBool,
    start: AtomicU64,
    end: AtomicU64,
}

impl Signal {
    pub fn new(set: bool) -> Arc<Self> {
        Arc::new(Self { set: set.into(), ..Self::default() })
    }

    pub fn is_set(&self) -> bool {
        self.set.load(SeqCst)
    }

    pub fn reset(&self) {
        self.set.store(false, SeqCst);
    }

    pub fn timestamps(&self) -> (u64, u64) {
        (self.start.load(SeqCst), self.end.load(SeqCst))
    }

    fn set(&self, start: u64) {
        self.start.store(start, SeqCst);
        self.end.store(clock::kernel_timestamp(), SeqCst);
        self.set.store(true, SeqCst);
    }
}

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Order {
    /// Later commands may overtake it.
    #[default]
    Free,
    /// It ends before a later command starts.
    BeforeLater,
    /// That, and it starts after all earlier commands have ended.
    Barrier,
}

pub type Action = Arc<dyn Fn() -> Result + Send + Sync>;

#[derive(Default)]
pub struct Job {
    /// Work on memory, which `work=off` leaves out.
    pub action: Option<Action>,
    pub order: Order,
    pub waits: Vec<Arc<Signal>>,
    pub signal: Option<Arc<Signal>>,
    pub reset: Option<Arc<Signal>>,
    pub holds: Vec<Hold>,
    /// A kernel that may reach any allocation.
    pub indirect: bool,
    /// The card whose cache it flushes before it signals.
    pub flushes: Option<usize>,
}

/// The unfinished jobs of an immediate list or a queue, each with its number.
#[derive(Default)]
struct Stream {
    jobs: VecDeque<(u64, Job)>,
    /// How many at the front have started.
    started: usize,
}

impl Stream {
    /// Starts what can start up to job `horizon`, and returns whether anything did.
    fn advance(&mut self, horizon: u64) -> bool {
        let before = self.started;
        while let Some((number, job)) = self.jobs.get(self.started)
            && *number <= horizon
            && (self.started == 0
                || job.order != Order::Barrier
                    && self.jobs[self.started - 1].1.order == Order::Free)
            && job.waits.iter().all(|signal| signal.is_set())
        {
            self.started += 1;
        }
        self.started > before
    }

    fn newest_started(&self) -> Option<u64> {
        Some(self.jobs[self.started.checked_sub(1)?].0)
    }

    fn oldest_waiting(&self) -> Option<u64> {
        self.jobs.get(self.started).map(|(number, _)| *number)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct StreamId {
    /// The handle of its device.
    pub device: usize,
    pub number: usize,
    pub ring: Option<Ring>,
}

/// One of a device's ways into an engine.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ring {
    pub ordinal: u32,
    pub index: u32,
    pub is_low_priority: bool,
}

struct State {
    streams: BTreeMap<StreamId, Stream>,
    /// The number of the newest job.
    submitted: u64,
    next_round: Option<Instant>,
    held: bool,
    running: bool,
}

impl State {
    /// Starts what can start up to job `horizon`, and returns the stream of the newest started job.
    fn advance(&mut self, horizon: u64) -> Option<StreamId> {
        self.streams.iter_mut().filter(|(id, _)| id.ring.is_none()).for_each(|(_, stream)| {
            stream.advance(horizon);
        });
        while self.advance_rings(horizon) {}
        let started = |(id, stream): (&StreamId, &Stream)| Some((stream.newest_started()?, *id));
        self.streams.iter().filter_map(started).max().map(|(_, id)| id)
    }

    /// Tries to start the oldest waiting job of each ring, and returns whether any did.
    fn advance_rings(&mut self, horizon: u64) -> bool {
        let mut fronts = BTreeMap::new();
        for (id, stream) in self.streams.iter().filter(|(id, _)| id.ring.is_some()) {
            let Some(waiting) = stream.oldest_waiting() else { continue };
            let front = fronts.entry((id.device, id.ring)).or_insert((waiting, *id));
            *front = (waiting, *id).min(*front);
        }
        fronts.into_values().fold(false, |has_moved, (number, id)| {
            let stream = self.streams.get_mut(&id).expect("the stream has just been seen");
            stream.advance(number.min(horizon)) || has_moved
        })
    }
}

type Guard = MutexGuard<'static, State>;

static STATE: Mutex<State> = Mutex::new(State {
    streams: BTreeMap::new(),
    submitted: 0,
    next_round: None,
    held: false,
    running: false,
});
static WORK_ARRIVED: Condvar = Condvar::new();
static JOB_ENDED: Condvar = Condvar::new();
static LOST: AtomicBool = AtomicBool::new(false);

fn state() -> Guard {
    lock(&STATE)
}

fn sleep(state: Guard, until: &Condvar, deadline: Option<Instant>) -> Guard {
    let Some(deadline) = deadline else {
        return until.wait(state).unwrap_or_else(PoisonError::into_inner);
    };
    let timeout = deadline.saturating_duration_since(Instant::now());
    until.wait_timeout(state, timeout).unwrap_or_else(PoisonError::into_inner).0
}

pub fn submit(stream: StreamId, jobs: impl IntoIterator<Item = Job>) {
    let mut state = state();
    for job in jobs.into_iter().filter(|_| !is_lost()) {
        state.submitted += 1;
        let number = state.submitted;
        state.streams.entry(stream).or_default().jobs.push_back((number, job));
    }
    schedule_round(state);
}

pub fn signal_from_host(signal: &Signal) {
    let state = state();
    signal.set(clock::kernel_timestamp());
    JOB_ENDED.notify_all();
    schedule_round(state);
}

/// While held, the engine starts nothing.
pub fn hold(held: bool) {
    let mut state = state();
    state.held = held;
    schedule_round(state);
}

fn schedule_round(mut state: Guard) {
    static THREAD: Once = Once::new();
    if !config().work {
        // On the caller's thread, so that a benchmark counts the same calls in every run.
        drop(run_round(state));
    } else if state.next_round.is_none() {
        state.next_round = Some(Instant::now() + config().latency);
        THREAD.call_once(|| {
            // The OpenCL driver runs work-groups on the thread that waits for them, too.
            let thread = std::thread::Builder::new().name("ze-soft".into()).stack_size(64 << 20);
            thread.spawn(serve).expect("the engine's thread starts");
        });
        WORK_ARRIVED.notify_one();
    }
}

fn serve() {
    let mut state = state();
    loop {
        state = match state.next_round.take_if(|due| *due <= Instant::now()) {
            Some(_) => run_round(state),
            None => {
                let due = state.next_round;
                sleep(state, &WORK_ARRIVED, due)
            }
        };
    }
}

fn run_round(mut state: Guard) -> Guard {
    let horizon = state.submitted;
    while !state.held
        && let Some(id) = state.advance(horizon)
    {
        let stream = &state.streams[&id];
        let action = stream.jobs[stream.started - 1].1.action.clone();
        let start = clock::kernel_timestamp();
        if let Some(action) = action.filter(|_| config().work) {
            state.running = true;
            drop(state);
            if let Err(error) = action() {
                eprintln!("ze-soft: the device is lost: {}", error.message);
                LOST.store(true, SeqCst);
            }
            drop(action);
            state = self::state();
            state.running = false;
        }
        if is_lost() {
            state.streams.clear();
        } else {
            end_job(&mut state, id, start);
        }
        JOB_ENDED.notify_all();
    }
    state
}

fn end_job(state: &mut State, id: StreamId, start: u64) {
    let stream = state.streams.get_mut(&id).expect("a stream with a running job stays");
    stream.started -= 1;
    let (_, job) = stream.jobs.remove(stream.started).expect("a started job is queued");
    if stream.jobs.is_empty() {
        state.streams.remove(&id);
    }
    // Whoever sees the signal may destroy what the job used.
    drop(job.holds);
    job.flushes.inspect(|card| cache::flush(*card));
    job.reset.inspect(|signal| signal.reset());
    job.signal.inspect(|signal| signal.set(start));
}

/// Waits for `done`, for at most `timeout` nanoseconds: zero only asks, and the maximum has no limit.
pub fn wait(timeout: u64, done: impl Fn() -> bool) -> Result {
    wait_on_state(timeout, |_| done())
}

fn wait_on_state(timeout: u64, done: impl Fn(&State) -> bool) -> Result {
    let mut state = state();
    let deadline = (timeout != u64::MAX).then(|| Instant::now() + Duration::from_nanos(timeout));
    loop {
        if is_lost() && !state.running {
            return Err(faults::lost());
        }
        if done(&state) {
            return Ok(());
        }
        let now = Instant::now();
        if deadline.is_some_and(|deadline| deadline <= now) {
            return Err(ZE_RESULT_NOT_READY.into());
        }
        if state.next_round.is_some_and(|due| due > now) {
            state.next_round = Some(now);
            WORK_ARRIVED.notify_one();
        }
        state = sleep(state, &JOB_ENDED, deadline);
    }
}

/// Waits for what has been submitted so far to the streams that are `chosen`.
pub fn wait_for(chosen: impl Fn(StreamId) -> bool, timeout: u64) -> Result {
    let newest = state().submitted;
    wait_on_state(timeout, |state| {
        state.streams.iter().all(|(id, stream)| !chosen(*id) || stream.jobs[0].0 > newest)
    })
}

/// Makes each queued kernel that may reach any allocation a user of this one.
pub fn lend_to_indirect_kernels(allocation: &AnyRef) {
    for (_, job) in state().streams.values_mut().flat_map(|stream| &mut stream.jobs) {
        if job.indirect {
            job.holds.push(Hold::new(allocation.clone()));
        }
    }
}

/// Drops all queued work, and returns once none runs.
pub fn lose_device() {
    let mut state = state();
    let was_held = std::mem::replace(&mut state.held, true);
    while state.running {
        state = sleep(state, &JOB_ENDED, None);
    }
    state.held = was_held;
    state.streams.clear();
    LOST.store(true, SeqCst);
    JOB_ENDED.notify_all();
}

pub fn is_lost() -> bool {
    LOST.load(SeqCst)
}

pub fn pending() -> u64 {
    state().streams.values().map(|stream| stream.jobs.len() as u64).sum()
}
