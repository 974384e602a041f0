//! The C edge: raw arguments become slices, enums and references here, once.
//!
//! Each function of the ABI has a twin below whose parameter types say how its arguments are
//! checked ([`args`]). Twins that follow pointers on their own are `unsafe fn`, and rely on the
//! caller to keep the ABI's rules.
//!
//! The edge accepts five things that the specification forbids, because libsycl does them:
//!
//! - a list that is not null with a length of zero, and a hint about no bytes;
//! - a query with neither buffer nor size, when the answer is empty;
//! - a global size of zero, which launches nothing and keeps its place in the queue;
//! - in a process that has a libsycl, a read-write part of a read-only buffer, which is read-only
//!   too;
//! - in such a process, a fill or a copy that ends past a sub-buffer but within its whole buffer.
//!   For a ranged accessor, libsycl makes a sub-buffer as long as the range, and then adds the
//!   offset in each command.
//!
//! One code differs from the specification: a launch property that the device lacks is
//! `UNSUPPORTED_FEATURE` in both launch functions.
// The twins have the ABI's parameters.
#![allow(clippy::too_many_arguments)]

mod adapter;
mod any_event;
mod append;
pub mod args;
mod bindless;
mod bindless_copy;
mod buffer;
mod build;
mod command_buffer;
mod context;
mod cooperative;
mod device;
mod event;
mod graph;
mod host_memory;
mod image;
mod ipc_memory;
mod kernel;
mod kernel_args;
mod launch;
mod memory;
mod ordered;
pub mod outputs;
mod platform;
mod pool;
mod program;
mod queue;
pub mod report;
mod reusable;
mod sampler;
mod tasks;
mod usm;

pub use adapter::adapter_object;
pub(crate) use graph::not_an_event;
pub use graph::{CapturedCall, Graph, HAS_CAPTURE_CODES};
pub use kernel_args::Args;
pub use reusable::reusable_event_at;

use self::build::*;
use self::cooperative::*;
use self::ordered::*;
use self::reusable::*;
use self::tasks::*;
use self::{adapter::*, buffer::*, context::*, device::*, event::*, image::*, kernel::*};
use self::{append::*, command_buffer::*, graph::*};
use self::{bindless::*, bindless_copy::*, host_memory::*, ipc_memory::*};
use self::{launch::*, memory::*, platform::*, pool::*, program::*, queue::*, sampler::*, usm::*};
use crate::adapter::Adapter;
use crate::sys::*;
use std::ffi::{c_char, c_void};

macro_rules! table {
    ($($name:ident($($param:ident: $ty:ty),*) => $twin:ident($($label:ident = $raw:expr),*);)*) => {
        /// The dispatch table of an adapter.
        #[allow(non_snake_case)]
        pub const fn table<A: Adapter>() -> Table {
            withdraw::<A>(Table {
                $($name: {
                    unsafe extern "C" fn thunk<A: Adapter>($($param: $ty),*) -> Code {
                        // SAFETY: the caller keeps the ABI's rules for this function.
                        report::guard(A::BACKEND, stringify!($name), || unsafe {
                            $twin::<A>($(args::FromRaw::from_raw($raw, stringify!($label))?),*)
                        })
                    }
                    thunk::<A>
                },)*
                ..Table::UNSUPPORTED
            })
        }
    };
}

for_each_edge_function!(table);
