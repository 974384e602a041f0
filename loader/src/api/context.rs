use super::error::Result;
use super::handle::{Owned, counted_list};
use crate::Device;
use std::ptr::null;
use std::sync::Arc;
use ur_api::ensure;
use ur_api::sys::{ContextHandle, DeviceHandle};

/// Devices of one platform that share memory and programs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Context(Arc<Inner>);

#[derive(Debug, PartialEq, Eq)]
struct Inner {
    handle: Owned<ContextHandle>,
    devices: Vec<Device>,
}

impl Context {
    /// A context for `devices` and their sub-devices.
    pub fn new(devices: &[&Device]) -> Result<Self> {
        // SAFETY: the devices are live, and the call gives a reference.
        unsafe {
            Self::create(devices, |count, first, out| {
                call!(urContextCreate(count, first, null(), out))
            })
        }
    }

    /// The devices that it was made for.
    pub fn devices(&self) -> &[Device] {
        &self.0.devices
    }

    /// The driver's `cl_context` or `ze_context_handle_t`, which is valid while `self` lives.
    pub fn native_handle(&self) -> Result<usize> {
        let mut native = 0;
        // SAFETY: the context is live.
        unsafe { call!(urContextGetNativeHandle(self.handle(), &mut native)) }.map(|()| native)
    }

    /// Wraps a driver's context, which stays the caller's.
    ///
    /// # Safety
    /// `native` must be a `cl_context` or `ze_context_handle_t` of exactly `devices`, and stay
    /// valid as long as the result or anything made from it lives.
    pub unsafe fn from_native_handle(devices: &[&Device], native: usize) -> Result<Self> {
        // SAFETY: the caller's promise; the call gives a reference.
        unsafe {
            Self::create(devices, |count, first, out| {
                let adapter = devices[0].platform().adapter();
                call!(urContextCreateWithNativeHandle(native, adapter, count, first, null(), out))
            })
        }
    }

    /// # Safety
    /// If `create` succeeds, it must have written a new reference.
    unsafe fn create(
        devices: &[&Device],
        create: impl FnOnce(u32, *const DeviceHandle, *mut ContextHandle) -> Result<()>,
    ) -> Result<Self> {
        ensure!(!devices.is_empty(), INVALID_VALUE, "a context needs a device");
        let is_one_platform = devices.iter().all(|it| it.platform() == devices[0].platform());
        ensure!(is_one_platform, INVALID_DEVICE, "a context's devices must be of one platform");
        let handles: Vec<_> = devices.iter().map(|device| device.handle()).collect();
        let (count, first) = counted_list(&handles)?;
        // SAFETY: the caller's promise.
        let handle = unsafe { Owned::create(|out| create(count, first, out)) }?;
        Ok(Self(Arc::new(Inner { handle, devices: devices.iter().copied().cloned().collect() })))
    }

    pub(super) fn handle(&self) -> ContextHandle {
        self.0.handle.get()
    }

    /// Drivers need not check this, and some crash on a stranger.
    pub(super) fn check_has(&self, device: &Device) -> Result<()> {
        let has_it = device.lineage().any(|it| self.devices().contains(it));
        ensure!(has_it, INVALID_DEVICE, "the device is not one of the context's");
        Ok(())
    }

    pub(super) fn check_owns(&self, what: &str, owner: &Context) -> Result<()> {
        ensure!(self.handle() == owner.handle(), INVALID_CONTEXT, "{what} is of another context");
        Ok(())
    }
}
