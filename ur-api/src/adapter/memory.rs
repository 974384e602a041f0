//! Memory beyond USM, which not every backend has.

use super::Adapter;
use crate::sys::{ExpExternalMemType, ExpPeerInfo, VirtualMemAccessFlags};
use crate::{Object, Result};
use std::any::Any;
use std::ops::Range;
use std::os::fd::RawFd;

/// The adapter's part of physical or external memory. It is dropped before its context.
pub type Backing = Box<dyn Any + Send + Sync>;

/// Ranges are addresses, and never empty. An access is one flag.
pub trait VirtualMemory<A: Adapter>: Sync {
    /// The page size for `size` bytes on `device`, or else on every device of the context.
    fn granularity(
        &self,
        context: &A::Context,
        device: Option<&Object<A::Device>>,
        size: usize,
    ) -> Result<usize>;
    /// `start` is a wish, or zero.
    fn reserve(&self, context: &A::Context, start: usize, size: usize) -> Result<usize>;
    /// # Safety
    /// Nothing new may use the addresses.
    unsafe fn unreserve(&self, context: &A::Context, range: Range<usize>) -> Result<()>;
    fn physical(
        &self,
        context: &Object<A::Context>,
        device: &Object<A::Device>,
        size: usize,
    ) -> Result<Backing>;
    /// The range fits `physical` from `offset` on, and keeps it alive until it is unmapped.
    ///
    /// # Safety
    /// Nothing may use the addresses yet.
    unsafe fn map(
        &self,
        context: &A::Context,
        range: Range<usize>,
        physical: &Backing,
        offset: usize,
        access: VirtualMemAccessFlags,
    ) -> Result<()>;
    /// Queued work may still use the memory.
    ///
    /// # Safety
    /// Nothing new may use the addresses.
    unsafe fn unmap(&self, context: &A::Context, range: Range<usize>) -> Result<()>;
    /// # Safety
    /// Nothing new may use the addresses beyond `access`.
    unsafe fn set_access(
        &self,
        context: &A::Context,
        range: Range<usize>,
        access: VirtualMemAccessFlags,
    ) -> Result<()>;
    /// The access at the start of the range.
    fn access(&self, context: &A::Context, range: Range<usize>) -> Result<VirtualMemAccessFlags>;
}

/// Memory of peers, of the application and of other processes. Ranges are addresses, and never empty.
pub trait MemoryControl<A: Adapter>: Sync {
    /// What `device` can do with the memory of `peer`.
    fn peer(&self, device: &A::Device, peer: &A::Device, ability: ExpPeerInfo) -> Result<bool>;
    /// `device` can reach the memory of `peer`. Either state may be set again.
    fn switch_peer_access(&self, device: &A::Device, peer: &A::Device, on: bool) -> Result<()>;

    /// Makes copies of the application's memory faster, if it can.
    ///
    /// # Safety
    /// The memory must stay mapped until it is unpinned.
    unsafe fn pin(&self, context: &A::Context, range: Range<usize>);
    /// Queued copies may still use the memory. An address that is not pinned is ignored.
    fn unpin(&self, context: &A::Context, start: usize);
    /// Makes the application's memory host USM.
    ///
    /// # Safety
    /// The memory must stay mapped until it is unregistered.
    unsafe fn register(
        &self,
        context: &A::Context,
        range: Range<usize>,
        is_read_only: bool,
    ) -> Result<()>;
    /// Queued work may still use the memory.
    ///
    /// # Safety
    /// No new work may take the memory for USM.
    unsafe fn unregister(&self, context: &A::Context, start: usize) -> Result<()>;

    /// The bytes with which another process opens `address`. They last until they are put back.
    fn share(&self, context: &A::Context, address: usize) -> Result<Range<usize>>;
    fn put_handle(&self, context: &A::Context, start: usize) -> Result<()>;
    /// `handle` may hold anything.
    fn open_shared(&self, context: &A::Context, device: &A::Device, handle: &[u8])
    -> Result<usize>;
    /// Queued work may still use the memory.
    ///
    /// # Safety
    /// Nothing new may use the memory.
    unsafe fn close_shared(&self, context: &A::Context, address: usize) -> Result<()>;

    fn imports(&self, device: &A::Device, kind: ExpExternalMemType) -> Result<bool>;
    /// The device [imports](Self::imports) that kind. The descriptor stays the caller's.
    fn import(
        &self,
        context: &Object<A::Context>,
        device: &Object<A::Device>,
        kind: ExpExternalMemType,
        descriptor: RawFd,
        size: usize,
    ) -> Result<Backing>;
    /// The address of the byte at `offset`, which keeps `external` alive until it is freed.
    fn map_external(&self, context: &A::Context, external: &Backing, offset: usize) -> usize;
    /// Queued work may still use the memory.
    ///
    /// # Safety
    /// Nothing new may use the mapping.
    unsafe fn free_external(&self, context: &A::Context, address: usize) -> Result<()>;
}
