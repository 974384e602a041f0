//! Commands that a queue captures. They do not run, so they are compared only with each other, and
//! kept like a command buffer's for the submissions of their graph. A submission compares them with
//! other work, and finds memory that was freed after the capture.

use crate::arguments::Argument;
use crate::call::Call;
use crate::hazards::{Access, Transfer};
use crate::record::Record;
use crate::recorded::{self, Command};
use crate::registry;
use crate::usm::{self, Pointee};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use ur_api::lock;
use ur_api::object::Kind;
use ur_api::sys::{Bool, ExpGraphHandle, QueueHandle};

/// A queue joins a capture by itself, so once there has been one, the adapter is asked.
pub static HAS_BEGUN: AtomicBool = AtomicBool::new(false);

impl Call {
    /// The graph that the call's queue captures into.
    #[inline(always)]
    pub fn capture(&self) -> Option<&'static Record> {
        if HAS_BEGUN.load(Relaxed) { registry::find(self.ask_graph()?.0.addr()) } else { None }
    }

    #[cold]
    pub fn ask_graph(&self) -> Option<ExpGraphHandle> {
        let queue = QueueHandle(self.first.filter(|it| it.is(Kind::Queue))?.address() as _);
        let (mut is_on, mut graph) = (Bool::FALSE, ExpGraphHandle::NULL);
        // SAFETY: the queue has been checked. The second call alone would leave an error behind.
        unsafe {
            (self.below().urQueueIsGraphCaptureEnabledExp)(queue, &mut is_on);
            if is_on.get() {
                (self.below().urQueueGetGraphExp)(queue, &mut graph);
            }
        }
        Some(graph).filter(|it| !it.is_null())
    }
}

/// Keeps a command that the call has added to `graph`.
#[cold]
pub fn add(call: &Call, graph: &Record, transfer: Option<&Transfer>, command: Command) {
    let Some(state) = recorded::find(graph.address()) else { return };
    let mut state = lock(&state);
    transfer.inspect(|it| it.captured(call, &command, &mut state.captured));
    let number = state.commands.len() as u32;
    state.commands.insert(number, Command { site: command.site.or(Some(call.site())), ..command });
}

#[cold]
pub fn transfer(reads: Option<Access>, writes: Option<Access>) -> Command {
    // A buffer's region has addresses too, but never an allocation's history.
    let usm = |access: &Access| match usm::pointee(access.region.start) {
        Pointee::Live(live) if access.history.is_some_and(|it| std::ptr::eq(it, &live.history)) => {
            Some((access.name, Argument::pointer(access.region.start)))
        }
        _ => None,
    };
    let memory = reads.iter().chain(&writes).filter_map(usm).collect();
    Command { reads, writes, memory, ..Command::default() }
}
