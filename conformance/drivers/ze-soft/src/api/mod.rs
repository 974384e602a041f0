//! The Level Zero functions, by object. `convert` makes their arguments out of those of C.

mod bindless;
mod context;
mod device;
mod driver;
mod event;
mod host_copy;
mod host_pointer;
mod image;
mod image_copy;
mod ipc;
mod kernel;
mod launch;
mod list;
mod memory;
mod module;
mod ordering;
mod queue;
mod residency;
mod sysman;
mod transfer;
mod virtual_memory;

pub use {bindless::*, host_pointer::*, ipc::*, residency::*};
pub use {
    context::*, device::*, driver::*, event::*, image::*, image_copy::*, kernel::*, launch::*,
    list::*,
};
pub use {memory::*, module::*, ordering::*, queue::*, sysman::*, transfer::*, virtual_memory::*};

mod prelude {
    pub use std::sync::{Arc, Mutex};

    pub use ze_sys::*;

    pub use super::{Command, CommandList, Context, Device, Event, Events};
    pub use crate::config::{config, has_extension, need_extension};
    pub use crate::convert::{Address, Array, Desc, Properties, c_array, c_text};
    pub(crate) use crate::engine::{self, Order};
    pub use crate::error::Result;
    pub(crate) use crate::lock;
    pub(crate) use crate::objects::{self, AnyRef, Parent, Ref};

    /// Stores the answer of a call that cannot fail any more.
    pub fn give<T>(output: &mut T, value: T) -> Result {
        *output = value;
        Ok(())
    }

    /// Checks that an enumeration or a set of flags is at most `most`.
    pub fn check_range(what: &str, value: u32, most: u32) -> Result {
        demand!(
            value <= most,
            ZE_RESULT_ERROR_INVALID_ENUMERATION,
            "{value:#x} is not valid as {what}"
        );
        Ok(())
    }
}
