use super::error::Result;
use crate::{Context, Device, Queue};
use bytemuck::Pod;
use std::alloc::Layout;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::{NonNull, null_mut};
use ur_api::sys::{UsmDesc, UsmPoolHandle};
use ur_api::{ensure, error};

enum UsmKind<'a> {
    Host,
    Shared(&'a Device),
    Device(&'a Device),
}

/// Owns USM, which may not be initialised.
#[derive(Debug)]
pub(super) struct Allocation {
    /// Null for no bytes, which drivers refuse to allocate.
    address: *mut c_void,
    context: Context,
    device: Option<Device>,
}

// SAFETY: any thread may use and free USM, and the owner of an allocation guards its contents.
unsafe impl Send for Allocation {}
// SAFETY: as for `Send`.
unsafe impl Sync for Allocation {}

impl Allocation {
    fn new<T>(context: &Context, kind: UsmKind, len: usize) -> Result<Self> {
        let item = size_of::<T>();
        let too_large = || error!(INVALID_USM_SIZE, "{len} items of {item} bytes are too many");
        let size = Layout::array::<T>(len).map_err(|_| too_large())?.size();
        let device = match kind {
            UsmKind::Host => None,
            UsmKind::Shared(device) | UsmKind::Device(device) => Some(device.clone()),
        };
        device.iter().try_for_each(|device| context.check_has(device))?;
        let mut address = null_mut();
        if size > 0 {
            // Rust's largest alignment is 2^29.
            let desc = &UsmDesc { align: align_of::<T>() as u32, ..Default::default() };
            let (context, pool, out) = (context.handle(), UsmPoolHandle::NULL, &raw mut address);
            // SAFETY: the arguments are live.
            unsafe {
                match kind {
                    UsmKind::Host => call!(urUSMHostAlloc(context, desc, pool, size, out)),
                    UsmKind::Shared(on) => {
                        call!(urUSMSharedAlloc(context, on.handle(), desc, pool, size, out))
                    }
                    UsmKind::Device(on) => {
                        call!(urUSMDeviceAlloc(context, on.handle(), desc, pool, size, out))
                    }
                }
            }?;
            ensure!(!address.is_null(), OUT_OF_RESOURCES, "the driver has no {size} bytes");
        }
        let allocation = Self { address, context: context.clone(), device };
        let is_aligned = address.cast::<T>().is_aligned();
        ensure!(is_aligned, UNSUPPORTED_ALIGNMENT, "the driver gave the misaligned {address:p}");
        Ok(allocation)
    }

    pub fn address(&self) -> *mut c_void {
        self.address
    }

    /// Memory that was made for a device serves all parts of the same physical device.
    pub fn check_reachable(&self, queue: &Queue) -> Result<()> {
        queue.context().check_owns("the memory", &self.context)?;
        let root = queue.device().lineage().last();
        let is_near = self.device.as_ref().is_none_or(|device| device.lineage().last() == root);
        ensure!(is_near, INVALID_DEVICE, "the memory is of another device than the queue");
        Ok(())
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if !self.address.is_null() {
            // SAFETY: a launch's caller promises that it has ended. So have the safe commands, but for
            // one whose wait failed, and the runtime keeps the memory for that.
            let _ = unsafe { call!(urUSMFree(self.context.handle(), self.address)) };
        }
    }
}

/// Items in a device's memory. The host reaches them only through a [`Queue`] of that device.
#[derive(Debug)]
pub struct DeviceMemory<T> {
    pub(super) allocation: Allocation,
    len: usize,
    items: PhantomData<T>,
}

impl<T: Pod> DeviceMemory<T> {
    /// Allocates `len` zeros on the queue's device.
    pub fn zeroed(queue: &Queue, len: usize) -> Result<Self> {
        let mut memory = Self::uninitialized(queue, len)?;
        queue.fill(&mut memory, T::zeroed()).map(|()| memory)
    }

    /// Allocates a copy of `items` on the queue's device.
    pub fn from_slice(queue: &Queue, items: &[T]) -> Result<Self> {
        let mut memory = Self::uninitialized(queue, items.len())?;
        queue.write(&mut memory, 0, items).map(|()| memory)
    }

    fn uninitialized(queue: &Queue, len: usize) -> Result<Self> {
        let allocation =
            Allocation::new::<T>(queue.context(), UsmKind::Device(queue.device()), len)?;
        Ok(Self { allocation, len, items: PhantomData })
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no items.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The address as the device sees it, for a structure that a kernel takes; null if there are no
    /// bytes. The host must not dereference it.
    pub fn device_ptr(&self) -> *mut T {
        self.allocation.address.cast()
    }
}

/// Items that kernels can reach, and that the host uses as a slice.
#[derive(Debug)]
pub struct HostMemory<T> {
    pub(super) allocation: Allocation,
    len: usize,
    items: PhantomData<T>,
}

impl<T: Pod> HostMemory<T> {
    /// Allocates `len` zeros that stay on the host, for all of the context's devices (host USM).
    pub fn pinned(context: &Context, len: usize) -> Result<Self> {
        Self::zeroed(context, UsmKind::Host, len)
    }

    /// Allocates `len` zeros that move between the host and `device` as they are used (shared USM).
    pub fn shared(context: &Context, device: &Device, len: usize) -> Result<Self> {
        Self::zeroed(context, UsmKind::Shared(device), len)
    }

    fn zeroed(context: &Context, kind: UsmKind, len: usize) -> Result<Self> {
        let allocation = Allocation::new::<T>(context, kind, len)?;
        let memory = Self { allocation, len, items: PhantomData };
        // SAFETY: the host can write host and shared USM, and this has room for `len` items.
        unsafe { memory.first().write_bytes(0, len) };
        Ok(memory)
    }

    fn first(&self) -> *mut T {
        NonNull::new(self.allocation.address.cast()).unwrap_or(NonNull::dangling()).as_ptr()
    }
}

impl<T: Pod> Deref for HostMemory<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the items are aligned and initialised. Only a kernel could change them during the
        // borrow, which its launch's caller rules out.
        unsafe { std::slice::from_raw_parts(self.first(), self.len) }
    }
}

impl<T: Pod> DerefMut for HostMemory<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `deref`, and the borrow is exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.first(), self.len) }
    }
}
