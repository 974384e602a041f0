//! The application's own code among a queue's work, and waiting for all queues of a device.

use super::{Adapter, Order};
use crate::{Object, Ref, Result};
use std::ffi::c_void;

/// A function of the application's with its argument, which may be called on any thread.
#[derive(Clone, Copy)]
pub struct HostTask {
    function: unsafe extern "C" fn(*mut c_void),
    data: usize,
}

impl HostTask {
    /// # Safety
    /// Each [`Self::run`] must be a sound call of `function` with `data`.
    pub(crate) unsafe fn new(
        function: unsafe extern "C" fn(*mut c_void),
        data: *mut c_void,
    ) -> Self {
        Self { function, data: data.expose_provenance() }
    }

    pub fn run(self) {
        // SAFETY: the promise to `new`.
        unsafe { (self.function)(std::ptr::with_exposed_provenance_mut(self.data)) }
    }
}

pub trait NativeCommands<A: Adapter>: Sized {
    /// Calls `enqueue` once, with no lock held. What that gives to the driver's queue comes after
    /// the wait list, finds `mems` on the queue's device, and ends before the event.
    fn native_command(
        this: &Object<Self>,
        mems: &[&Object<A::Mem>],
        order: &Order<A>,
        enqueue: impl FnOnce() -> Result<()>,
    ) -> Result<Option<Ref<A::Event>>>;
}

pub trait DeviceWait {
    /// Waits for all that has been queued for the device and its parts, in any context, also by
    /// queues that are gone.
    fn wait(&self) -> Result<()>;
}
