//! Gets the launch of a twin ready.

use super::lookout::Watched;
use super::memory::{Block, Memory};
use super::pointers::{self, Pointee};
use super::races::Watch;
use super::table::Table;
use super::twin::Twin;
use super::unchecked::Reason;
use super::values::{self, Value};
use crate::call::Call;
use crate::objects::ask;
use crate::settings::OPTIONS;
use crate::site::Site;
use rur_instrument::abi::{self, Fault, Header};
use rur_instrument::{Error, Options};
use std::mem::replace;
use std::sync::{Arc, Mutex};
use ur_api::sys::*;

/// Where a kernel finds pointers by their address, this keeps one local array from the next.
const LOCAL_RED_ZONE: usize = 64;
/// Every device has twice as much.
const LITTLE_LOCAL_MEMORY: usize = 16 << 10;

#[derive(Clone, Copy)]
pub struct Range {
    pub dimensions: usize,
    pub offset: [usize; 3],
    pub global: [usize; 3],
}

pub enum Target {
    Queue,
    /// A command buffer or a capture, which may run many times.
    Recording,
}

/// What is needed to read a launch's report, and what its kernel uses until it has ended.
pub struct Launch {
    pub twin: Arc<Twin>,
    pub memory: Arc<Memory>,
    pub range: Range,
    pub site: &'static Site,
    /// Of each root.
    pub pointees: Vec<Pointee>,
    pub report: Block,
    /// Of each place for faults, since a report is read more than once.
    told: Mutex<Vec<Told>>,
    runs: Mutex<Runs>,
    _watched: Watched,
}

#[derive(Clone, Copy, Default)]
struct Told {
    count: u64,
    /// It had a fault when it was last read.
    had_fault: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Progress {
    /// Only for a report that [is coherent](Block::is_coherent).
    Running,
    Ended,
}

/// Those of a recorded launch share its report, and so its table.
#[derive(Default)]
struct Runs {
    pending: usize,
    /// The version of the allocations when the first pending one was submitted.
    since: u64,
    table: Option<Arc<Table>>,
}

pub struct Prepared {
    pub launch: Arc<Launch>,
    pub(super) table: Arc<Table>,
    pub(super) watch: Option<Watch>,
    values: Vec<Value>,
}

impl Range {
    /// `None` for one that runs nothing, or is not valid.
    ///
    /// # Safety
    /// Each list must be null or have `dimensions` entries, if those are one to three.
    pub unsafe fn new(dimensions: u32, offset: *const usize, global: *const usize) -> Option<Self> {
        let dimensions =
            Some(dimensions as usize).filter(|it| (1..=3).contains(it) && !global.is_null())?;
        let read = |list: *const usize, rest| {
            let has = |axis| axis < dimensions && !list.is_null();
            // SAFETY: the caller's promise.
            std::array::from_fn(|axis| if has(axis) { unsafe { *list.add(axis) } } else { rest })
        };
        Some(Self { dimensions, offset: read(offset, 0), global: read(global, 1) })
            .filter(|it| !it.global.contains(&0))
    }
}

/// # Safety
/// The handles must have been checked, the device be that of the call's queue or buffer, and the
/// arguments' pointers be null or valid.
pub unsafe fn prepare(
    call: &mut Call,
    target: Target,
    device: DeviceHandle,
    kernel: KernelHandle,
    range: Range,
    args: &[ExpKernelArgProperties],
) -> Result<Prepared, Reason> {
    let (state, context) = values::find(kernel).zip(call.context).ok_or(Reason::NoSpirv)?;
    let query = KernelGroupInfo::WORK_GROUP_SIZE;
    // The twin must not run on a device that the original was not built for.
    // SAFETY: the caller's promise.
    if unsafe { ask!(call.below(), urKernelGetGroupInfo(kernel, device, query) -> usize) } == 0 {
        return Err(Reason::Refused);
    }
    let footprints = matches!(target, Target::Queue) && Watch::is_needed(call);
    let options = Options { footprints, unwritten: OPTIONS.unwritten };
    // SAFETY: the caller's promise; the call's handles keep the context alive.
    let twin = unsafe {
        state.recipe.twin(&state.name, ContextHandle(context.address() as _), device, options)
    };
    if let Err(Reason::Module(Error::Variables)) = twin {
        // It may hand a variable's address to other kernels.
        pointers::note_foreign_memory();
    }
    let twin = twin?;
    let interface = &twin.interface;
    // SAFETY: the caller's promise.
    let (values, memory) =
        unsafe { (state.values(interface.parameters, args), Memory::of(context, device)) };
    let mut values = values.ok_or(Reason::Arguments)?;
    let followed = interface.roots.iter().map(|root| memory.follow(*root, &values));
    let (pointees, bounds): (Vec<_>, Vec<_>) =
        followed.collect::<Option<_>>().ok_or(Reason::Arguments)?;
    let places = abi::faults(interface.sites.len());
    let report = memory.block(size_of::<Header>() + places * size_of::<Fault>());
    let (report, table) = report.zip(memory.table(&pointees)).ok_or(Reason::NoMemory)?;
    let is_complete = matches!(target, Target::Queue)
        && !interface.has_constants
        && !table.is_partial
        && memory.is_table_complete();
    let is_buffer = |it: &Pointee| matches!(it, Pointee::Buffer { .. });
    let buffers = pointees.iter().rfold(0, |bits, it| bits << 1 | u64::from(is_buffer(it)));
    let header = Header {
        table: table.block.address as u64,
        is_complete: is_complete.into(),
        is_partial: (table.is_partial && matches!(target, Target::Queue)).into(),
        buffers,
        has_faults: 0,
    };
    // SAFETY: the block is ours, and starts with room for this.
    unsafe { (report.address as *mut Header).write(header) };
    if interface.looks_up {
        part_local_arrays(&mut values);
    }
    values.push(Value::Pointer(report.address));
    let (site, told, runs) = (call.site(), Mutex::default(), Mutex::default());
    let _watched = Watched::new();
    let launch = Launch { twin, memory, range, site, pointees, report, told, runs, _watched };
    let launch = Arc::new(launch);
    let granule = launch.twin.interface.granule;
    let watch = granule.and_then(|granule| Watch::begin(call, &launch, granule));
    for (root, words) in bounds.into_iter().enumerate() {
        let footprint = granule.map(|_| watch.as_ref().map_or(0, |it| it.footprint(root)));
        values.extend(words.into_iter().chain(footprint).map(Value::word));
    }
    Ok(Prepared { launch, table, watch, values })
}

fn part_local_arrays(values: &mut [Value]) {
    let sizes = values
        .iter_mut()
        .filter_map(|it| if let Value::Local(size) = it { Some(size) } else { None });
    let mut sizes = Vec::from_iter(sizes);
    if sizes.iter().fold(0, |sum, size| size.saturating_add(sum)) <= LITTLE_LOCAL_MEMORY {
        sizes.iter_mut().for_each(|size| **size += LOCAL_RED_ZONE);
    }
}

impl Prepared {
    /// The twin, and all its arguments. They point into `self`.
    pub fn call(&self) -> (KernelHandle, Vec<ExpKernelArgProperties>) {
        let args = (0..).zip(&self.values).map(|(index, it)| it.argument(index));
        (self.launch.twin.kernel(), args.collect())
    }
}

impl Launch {
    fn header(&self) -> *mut Header {
        self.report.address as *mut Header
    }

    /// Gives a recorded launch the present allocations. What an earlier run may still use stays live.
    pub fn begin_run(&self) -> Option<Arc<Table>> {
        let (mut runs, version) = (ur_api::lock(&self.runs), crate::usm::version());
        let since = if runs.pending == 0 { version } else { runs.since };
        let is_current = |it: &Arc<Table>| it.version == version && since == runs.since;
        let table =
            runs.table.clone().filter(is_current).or_else(|| self.memory.whole_table(since))?;
        // SAFETY: the report starts with a header, and an earlier run reads this word whole.
        unsafe { (&raw mut (*self.header()).table).write_volatile(table.block.address as u64) };
        *runs = Runs { pending: runs.pending + 1, since, table: Some(table.clone()) };
        Some(table)
    }

    pub fn end_run(&self) {
        let mut runs = ur_api::lock(&self.runs);
        runs.pending = runs.pending.saturating_sub(1);
    }

    /// The kernel may still be running, if the report [is coherent](Block::is_coherent).
    pub fn has_faults(&self) -> bool {
        // SAFETY: the report starts with a header.
        unsafe { (&raw const (*self.header()).has_faults).read_volatile() != 0 }
    }

    /// Those since this was last asked, each with its count since then.
    pub fn new_faults(&self, progress: Progress) -> Vec<Fault> {
        if !self.has_faults() {
            return Vec::new();
        }
        let mut told = ur_api::lock(&self.told);
        told.resize(abi::faults(self.twin.interface.sites.len()), Told::default());
        let fault = |(place, told): (usize, &mut Told)| {
            // SAFETY: the report has that many places after its header.
            let it = unsafe { self.header().add(1).cast::<Fault>().add(place).read_volatile() };
            // A kernel counts a fault before it describes it.
            if !replace(&mut told.had_fault, it.size > 0) && progress == Progress::Running {
                return None;
            }
            let count = it.count.saturating_sub(replace(&mut told.count, it.count));
            (count > 0).then_some(Fault { count, ..it })
        };
        told.iter_mut().enumerate().filter_map(fault).collect()
    }
}
