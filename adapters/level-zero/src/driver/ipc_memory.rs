//! Handles for device memory, which another process opens.

use super::owned::release;
use super::{ZeContext, ZeDevice, ZeMemory};
use std::ffi::c_void;
use ur_api::adapter::Native;
use ur_api::{Result, addresses};
use ze_sys::*;

pub type IpcBytes = [u8; size_of::<ze_ipc_mem_handle_t>()];

/// Another process's allocation.
pub struct ZeIpcMemory(ZeMemory);

impl ZeContext {
    /// The handle of the allocation that starts at `base`. It is never put back, and ends with the
    /// memory: after a free, Intel's driver would take it for a later one with the same descriptor.
    pub fn ipc_handle(&self, base: usize) -> Result<IpcBytes> {
        // SAFETY: the driver only looks the address up.
        let handle: ze_ipc_mem_handle_t =
            unsafe { get!(zeMemGetIpcHandle(self.raw(), base as *const _)) }?;
        Ok(handle.data.map(|byte| byte as u8))
    }
}

impl ZeIpcMemory {
    pub fn open(context: &ZeContext, device: ZeDevice, bytes: IpcBytes) -> Result<Self> {
        let handle = ze_ipc_mem_handle_t { data: bytes.map(|byte| byte as _) };
        // SAFETY: the handles are live, and the driver checks the bytes. The memory is borrowed,
        // since it ends by a close.
        unsafe {
            let base: *mut c_void = get!(zeMemOpenIpcHandle(context.raw(), device.0, handle, 0))?;
            addresses::changed();
            Ok(Self(ZeMemory::import(context, Native { handle: base as usize, owned: false })))
        }
    }

    pub fn memory(&self) -> &ZeMemory {
        &self.0
    }
}

impl Drop for ZeIpcMemory {
    fn drop(&mut self) {
        self.0.announce_end();
        let (context, base) = (self.0.context().raw(), self.0.address() as *const c_void);
        // SAFETY: the mapping is ours. Whoever queues a command keeps it from being closed.
        release(|| unsafe { call!(zeMemCloseIpcHandle(context, base)) });
    }
}
