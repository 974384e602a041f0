//! Finds a kernel and another command that touch the same byte, one of them writing, with no order
//! between them.
//!
//! A launch that could be unordered gets a footprint for each buffer and allocation among its
//! arguments, in which it marks the bytes that it touches. Two commands that `order` shows to be
//! unordered, and that share such memory, are compared once their kernels have ended. So timing plays
//! no part, and nothing is made to wait.
//!
//! A launch cannot know whether a later command will be unordered with it. So it gets footprints if
//! they are small, if it is among its kernel's first, or if that kernel has ever been unordered.

mod conflict;

use self::conflict::{Party, race};
use super::launch::Launch;
use super::memory::Block;
use super::pointers::Pointee;
use crate::call::Call;
use crate::hazards::{Access, History, Transfer};
use crate::order::TransferId;
use crate::record::Record;
use crate::region::Region;
use crate::report;
use rur_instrument::{Action, Check, abi};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};
use ur_api::lock;

const FIRST_LAUNCHES: u64 = 4;
const SMALL_BYTES: usize = 64 << 10;
/// Of all footprints together.
const MOST_BYTES: usize = 512 << 20;

/// Those of launches that a later command may be unordered with.
static RECENT: Mutex<Vec<Arc<Footprint>>> = Mutex::new(Vec::new());
static HAS_RECENT: AtomicBool = AtomicBool::new(false);
/// Each has the later command first.
static PAIRS: Mutex<Vec<[Party; 2]>> = Mutex::new(Vec::new());
static BYTES: AtomicUsize = AtomicUsize::new(0);
static NOT_COMPARED: AtomicU64 = AtomicU64::new(0);

/// One launch's use of one buffer or allocation.
pub struct Footprint {
    launch: Arc<Launch>,
    id: TransferId,
    /// The indices of the roots that lead there.
    roots: Vec<usize>,
    region: Region,
    history: &'static History,
    generation: usize,
    may_write: bool,
    layout: abi::Footprint,
    marks: Option<Block>,
    is_awaited: AtomicBool,
    is_complete: AtomicBool,
}

/// The footprints of a launch on its way to the table below.
pub struct Watch(Vec<Footprint>);

impl Watch {
    /// Whether a command could be unordered with one on the call's queue.
    pub fn is_needed(call: &Call) -> bool {
        let has_others = call.context.is_some_and(|it| it.queues.load(Relaxed) > 1);
        call.first.is_some_and(|queue| has_others || !queue.is_in_order.load(Relaxed))
    }

    pub fn begin(call: &mut Call, launch: &Arc<Launch>, granule: u64) -> Option<Self> {
        let (id, twin) = (Transfer::begin(call, false)?.id()?, &launch.twin);
        let mut all = Vec::<Footprint>::new();
        for (root, pointee) in launch.pointees.iter().enumerate() {
            let sites = twin.interface.sites.iter().filter(|it| it.check == Check::Bounds);
            let mut sites = sites.filter(|it| it.root.is_none_or(|it| it == root)).peekable();
            let Some((region, history)) = extent(pointee).filter(|_| sites.peek().is_some()) else {
                continue;
            };
            let may_write = sites.any(|it| it.action != Action::Read);
            if let Some(same) = all.iter_mut().find(|it| it.region == region) {
                same.roots.push(root);
                same.may_write |= may_write;
                continue;
            }
            all.push(Footprint {
                launch: launch.clone(),
                id,
                roots: vec![root],
                region,
                history,
                generation: history.generation(),
                may_write,
                layout: abi::Footprint { length: (region.end - region.start) as u64, granule },
                marks: None,
                is_awaited: false.into(),
                is_complete: false.into(),
            });
        }
        let is_new = twin.launches.fetch_add(1, Relaxed) < FIRST_LAUNCHES;
        for it in &mut all {
            let size = it.size();
            let is_wanted = is_new
                || size <= SMALL_BYTES
                || twin.was_unordered.load(Relaxed)
                || !it.rivals(call).is_empty();
            if is_wanted && BYTES.load(Relaxed) + size <= MOST_BYTES {
                it.marks =
                    launch.memory.block(size).inspect(|_| _ = BYTES.fetch_add(size, Relaxed));
            }
        }
        Some(Self(all))
    }

    /// The address of a root's marks, or zero.
    pub fn footprint(&self, root: usize) -> u64 {
        let marks =
            self.0.iter().find(|it| it.roots.contains(&root)).and_then(|it| it.marks.as_ref());
        marks.map_or(0, |it| it.address as u64)
    }

    /// Pairs it with the earlier commands, and keeps it for the later ones.
    pub fn submitted(self, call: &Call) -> Vec<Arc<Footprint>> {
        let all = Vec::from_iter(self.0.into_iter().map(Arc::new));
        for it in &all {
            it.rivals(call).into_iter().for_each(|rival| pair(Party::Kernel(it.clone()), rival));
        }
        let mut recent = lock(&RECENT);
        recent.extend(all.iter().cloned());
        HAS_RECENT.store(true, Relaxed);
        all
    }
}

fn extent(pointee: &Pointee) -> Option<(Region, &'static History)> {
    match *pointee {
        Pointee::Usm(it) if it.freed.is_none() => {
            Some((Region::bytes(it.start, it.size)?, &it.live.history))
        }
        Pointee::Buffer { buffer, size } => {
            let (root, offset) = (buffer.record.root.get()?, buffer.record.offset.load(Relaxed));
            Some((Region::bytes(0, size)?.within(root.address(), offset), &root.history))
        }
        _ => None,
    }
}

/// The launches that the call's command may conflict with in this memory.
fn unordered_launches(call: &Call, history: &History, region: &Region, writes: bool) -> Vec<Party> {
    let is_rival = |it: &&Arc<Footprint>| {
        std::ptr::eq(it.history, history)
            && it.generation == history.generation()
            && (writes || it.may_write)
            && it.region.spans_meet(region)
            && call.is_unordered_with(it.id)
    };
    lock(&RECENT).iter().filter(is_rival).cloned().map(Party::Kernel).collect()
}

/// Pairs a copy or a fill with the launches before it.
#[inline]
pub fn transferred(call: &Call, access: &Access, writes: bool) {
    if let Some(history) = access.history.filter(|_| HAS_RECENT.load(Relaxed)) {
        for rival in unordered_launches(call, history, &access.region, writes) {
            pair(Party::Transfer { region: access.region, writes, site: call.site() }, rival);
        }
    }
}

fn pair(later: Party, earlier: Party) {
    let both = [later, earlier];
    let kernels = || both.iter().filter_map(Party::kernel);
    kernels().for_each(|it| it.launch.twin.was_unordered.store(true, Relaxed));
    if kernels().any(|it| it.marks.is_none()) {
        NOT_COMPARED.fetch_add(1, Relaxed);
        return;
    }
    kernels().for_each(|it| it.is_awaited.store(true, Relaxed));
    lock(&PAIRS).push(both);
}

/// Compares the pairs whose kernels have ended, and drops the footprints that nothing can race with.
pub fn compare() {
    if !HAS_RECENT.load(Relaxed) {
        return;
    }
    let is_ready = |both: &mut [Party; 2]| {
        both.iter().filter_map(Party::kernel).all(|it| it.is_complete.load(Acquire))
    };
    let ready = Vec::from_iter(lock(&PAIRS).extract_if(.., is_ready));
    for [later, earlier] in &ready {
        race(later, earlier).inspect(|finding| report::finding(later.site(), finding));
    }
    let _settled = Vec::from_iter(lock(&RECENT).extract_if(.., |it| it.id.is_settled()));
}

pub fn forget(context: &Record) {
    let _its = Vec::from_iter(
        lock(&RECENT).extract_if(.., |it| std::ptr::eq(it.launch.memory.context, context)),
    );
}

/// One line about the pairs that had no marks, since this was last asked.
pub fn summary() -> Option<String> {
    let (count, pairs, was) = match NOT_COMPARED.swap(0, Relaxed) {
        0 => return None,
        1 => (1, "pair", "was"),
        count => (count, "pairs", "were"),
    };
    Some(format!("{count} {pairs} of unordered commands with the same memory {was} not compared"))
}

impl Footprint {
    fn size(&self) -> usize {
        2 * self.layout.part() as usize
    }

    fn rivals(&self, call: &Call) -> Vec<Party> {
        let transfers = self.history.unordered(call, &self.region, self.may_write).into_iter();
        let transfers =
            transfers.map(|(region, writes, site)| Party::Transfer { region, writes, site });
        transfers
            .chain(unordered_launches(call, self.history, &self.region, self.may_write))
            .collect()
    }

    /// Whether a comparison waits for its kernel.
    pub fn is_awaited(&self) -> bool {
        self.is_awaited.load(Relaxed)
    }

    /// Its kernel has ended.
    pub fn complete(&self) {
        self.is_complete.store(true, Release);
    }
}

impl Drop for Footprint {
    fn drop(&mut self) {
        self.marks.as_ref().inspect(|_| _ = BYTES.fetch_sub(self.size(), Relaxed));
    }
}
