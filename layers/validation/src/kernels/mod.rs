//! The checks inside kernels.
//!
//! The application's programs and kernels stay as they are, so queries, binaries and native handles
//! show nothing. At a kernel's first launch, `twin` builds a second program from the SPIR-V that
//! `programs` has kept, rewritten by `rur_instrument`. `launch` runs that twin in the kernel's place,
//! with the bounds that `pointers` finds and a report in host memory (`memory`). When the host learns
//! that work has ended, `pending` reads the reports, and `explain` words them. `lookout` does not wait
//! for that. `races` compares the bytes that unordered commands have touched. If anything fails, the
//! original runs, and `unchecked` counts it.
//!
//! No command is added to the application's queues, but for a marker after a graph that has no event.
//! The table below is called under no lock of this module, except to build a twin, and to allocate
//! or free its memory.

mod explain;
mod launch;
pub mod lookout;
mod memory;
mod pending;
mod pointers;
pub mod programs;
pub mod races;
mod table;
mod twin;
pub mod unchecked;
pub mod unwritten;
pub mod values;

pub use launch::{Launch, Range, Target, prepare};
pub use pending::{collect, resubmit, submitted};
pub use pointers::{note_foreign_memory, note_host_task};

use crate::record::Record;
use ur_api::object::Kind;

/// What is added to an allocation, so that an overrun does not land in its neighbour. Very large
/// ones get nothing, since it could take them over a limit.
pub fn red_zone(size: usize) -> usize {
    if (1..1 << 30).contains(&size) { (size / 4).clamp(256, 64 << 10) } else { 0 }
}

/// Lets go of what belongs to an object of which the application has released its last reference.
#[cold]
pub fn released(kind: Kind, record: &'static Record) {
    // Native code may destroy it next, or the application waits for its end.
    if matches!(kind, Kind::Context | Kind::Queue) && !record.may_be_held() {
        pending::wait_for(record);
    }
    collect();
    match kind {
        Kind::Program => programs::forget(record.address()),
        Kind::Kernel => values::forget(record.address()),
        Kind::Context => {
            races::forget(record);
            memory::forget(record);
        }
        _ => {}
    }
}
