//! Allocations in queue order with their pools, and copies without a queue.
//!
//! An allocation can have a freed block at once if it is on the same in-order queue, or has the
//! free's event in its wait list. Any other must wait until the free has ended. That also holds
//! with `RUR_USM_POOL=off`. A block serves a request down to half its size. When the driver has no
//! memory, an allocation gets idle blocks, then any larger block that it may have, and then fails
//! without waiting. libsycl holds frees back behind a host task of its own, but not allocations,
//! which then take new blocks.
//!
//! `urUSMFree` and `urEnqueueUSMFreeExp` both take either kind of allocation, but only the first
//! takes native code's.
//!
//! An allocation that names no pool takes the one that is set for the queue's device, or else that
//! device's default pool. A pool from `urUSMPoolCreateExp` puts memory on its own device, and is
//! refused in `urUSM*Alloc`. One from `urUSMPoolCreate` may be named here too, and its figures
//! count only allocations in queue order.
//!
//! - `MAXIMUM_SIZE_EXP` starts as `maxPoolableSize`, and 0 means none. An allocation that would
//!   take the used bytes over it fails with `OUT_OF_RESOURCES`.
//! - `RELEASE_THRESHOLD_EXP` starts as `minDriverAllocSize`. While more is reserved, blocks whose
//!   free has ended go to the context's pool.
//! - `USED_CURRENT_EXP` counts the bytes that were asked for, from the call that allocates to the
//!   call that frees. `RESERVED_CURRENT_EXP` counts the pool's blocks, used or not. Setting a high
//!   mark to 0 starts it again from the current figure.
//! - `ZERO_INITIALIZE_BLOCK` zeroes every allocation. `READ_ONLY_EXP` and a buffer descriptor are
//!   refused.
//!
//! A trim also gives back the idle blocks of the host and of that device in the context's pool.
//! Destroying a pool does not wait: each block goes back after its free.
//!
//! `urUSMContextMemcpyExp` returns when its copy is done, and does not wait for the context's
//! queues. It makes a queue for the copy, so `urEnqueueUSMMemcpy` is faster for many small ones.

use super::args::{self, FromRaw, Releasing};
use super::outputs::{Events, Out};
use super::pool::usm_pool_release;
use super::usm::span;
use crate::adapter::{Adapter, Context, PoolRules, Usm, UsmPool};
use crate::sys::{
    Command, EventHandle, ExpAsyncUsmAllocProperties, Handle, UsmPoolBufferDesc, UsmPoolDesc,
    UsmPoolFlags, UsmPoolHandle, UsmPoolInfo, UsmPoolLimitsDesc, UsmType,
};
use crate::{Error, Object, Result, ensure, error};
use std::ffi::c_void;
use std::ptr::{NonNull, null_mut};

pub unsafe fn usm_context_memcpy_exp<A: Adapter>(
    context: &Object<A::Context>,
    dst: NonNull<c_void>,
    src: NonNull<c_void>,
    size: usize,
) -> Result<()> {
    context.check_has_usm()?;
    // SAFETY: the ABI has that many bytes on both sides.
    unsafe { A::Usm::copy(context, span(src, size)?, span(dst, size)?, size) }
}

fn check_context<A: Adapter>(pool: &UsmPool<A>, context: &Object<A::Context>) -> Result<()> {
    ensure!(pool.context.is(context), INVALID_CONTEXT, "the pool is of another context");
    Ok(())
}

/// The result stands between the wait list and the event, so those come apart.
macro_rules! allocators {
    ($($name:ident $kind:ident $command:ident;)*) => {$(
        pub unsafe fn $name<A: Adapter>(
            queue: &Object<A::Queue>,
            pool: Option<&Object<UsmPool<A>>>,
            size: usize,
            properties: Option<&ExpAsyncUsmAllocProperties>,
            WaitList(count, first): WaitList,
            out: Out<*mut c_void>,
            event: Option<Out<EventHandle>>,
        ) -> Result<()> {
            let list = (count, first, null_mut());
            // SAFETY: the ABI has that many handles there.
            let mut events = unsafe { Events::<A>::from_raw(list, "phEventWaitList") }?;
            events.out = event;
            properties.map(|it| args::known(it.flags, "pProperties->flags")).transpose()?;
            pool.map_or(Ok(()), |pool| check_context(pool, A::Usm::context_of(queue)))?;
            ensure!(size > 0, INVALID_USM_SIZE, "size is zero");
            let order = events.order_now(queue, "an allocation", Command::$command, false)?;
            let (memory, event) = A::Usm::allocate_in_order(queue, pool, UsmType::$kind, size, &order)?;
            out.set(memory).and(events.give(event))
        }
    )*};
}

pub struct WaitList(u32, *const EventHandle);

args::conversions! {
    [] (count, first), _ = (u32, *const EventHandle) => WaitList { Ok(WaitList(count, first)) }
}

allocators! {
    enqueue_usm_device_alloc_exp DEVICE ENQUEUE_USM_DEVICE_ALLOC_EXP;
    enqueue_usm_shared_alloc_exp SHARED ENQUEUE_USM_SHARED_ALLOC_EXP;
    enqueue_usm_host_alloc_exp HOST ENQUEUE_USM_HOST_ALLOC_EXP;
}

/// The memory goes back to the pool that it came from, which libsycl does not name.
pub unsafe fn enqueue_usm_free_exp<A: Adapter>(
    queue: &Object<A::Queue>,
    pool: Option<&Object<UsmPool<A>>>,
    memory: NonNull<c_void>,
    events: Events<A>,
) -> Result<()> {
    pool.map_or(Ok(()), |pool| check_context(pool, A::Usm::context_of(queue)))?;
    let order = events.order_now(queue, "a free", Command::ENQUEUE_USM_FREE_EXP, false)?;
    // SAFETY: the ABI allows no use after a free.
    let event = unsafe { A::Usm::free_in_order(queue, memory.as_ptr(), &order) }?;
    events.give(Some(event))
}

fn check_device<A: Adapter>(context: &A::Context, device: &A::Device) -> Result<()> {
    context.check_has_usm()?;
    A::Usm::check_member(context, device)
}

fn check_owner<A: Adapter>(
    context: &Object<A::Context>,
    device: &Object<A::Device>,
    pool: &UsmPool<A>,
) -> Result<()> {
    check_context(pool, context)?;
    let is_its = pool.device.as_ref().is_none_or(|own| own.is(device));
    ensure!(is_its, INVALID_VALUE, "the pool is of another device");
    check_device::<A>(context, device)
}

/// libsycl always asks for the native kind of pool, by which it means this one. It puts the pool's
/// maximum size and its release threshold in the two limits.
pub unsafe fn usm_pool_create_exp<A: Adapter>(
    context: &Object<A::Context>,
    device: &Object<A::Device>,
    desc: &UsmPoolDesc,
    out: Out<UsmPoolHandle>,
) -> Result<()> {
    let flags = args::known(desc.flags, "pPoolDesc->flags")?;
    if flags.contains(UsmPoolFlags::READ_ONLY_EXP) {
        return Err(Error::unsupported("the driver has no read-only memory"));
    }
    // SAFETY: the ABI asks for a valid chain.
    let (limits, buffer) = unsafe {
        (
            args::chained::<UsmPoolLimitsDesc>(desc.pNext),
            args::chained::<UsmPoolBufferDesc>(desc.pNext),
        )
    };
    if buffer.is_some() {
        return Err(Error::unsupported("a pool cannot be made of the application's memory"));
    }
    check_device::<A>(context, device)?;
    let is_zeroed = flags.contains(UsmPoolFlags::ZERO_INITIALIZE_BLOCK);
    let pool =
        UsmPool::<A>::create(context, Some(device), PoolRules { is_zeroed, ..PoolRules::DEFAULT });
    if let Some(limits) = limits {
        let set = |name, value| A::Usm::set_figure(context, &pool, name, value);
        set(UsmPoolInfo::MAXIMUM_SIZE_EXP, limits.maxPoolableSize)?;
        set(UsmPoolInfo::RELEASE_THRESHOLD_EXP, limits.minDriverAllocSize)?;
    }
    out.give(pool)
}

pub fn usm_pool_destroy_exp<A: Adapter>(
    context: &Object<A::Context>,
    device: &Object<A::Device>,
    pool: Releasing<UsmPool<A>>,
) -> Result<()> {
    check_owner(context, device, pool.object())?;
    ensure!(!pool.object().is_default(), INVALID_VALUE, "a default pool ends with its context");
    usm_pool_release(pool)
}

pub fn usm_pool_get_default_device_pool_exp<A: Adapter>(
    context: &Object<A::Context>,
    device: &Object<A::Device>,
    out: Out<UsmPoolHandle>,
) -> Result<()> {
    check_device::<A>(context, device)?;
    out.set(UsmPoolHandle::from_ptr(A::Usm::default_pool(context, device) as *mut c_void))
}

pub fn usm_pool_get_device_pool_exp<A: Adapter>(
    context: &Object<A::Context>,
    device: &Object<A::Device>,
    out: Out<UsmPoolHandle>,
) -> Result<()> {
    check_device::<A>(context, device)?;
    out.set(UsmPoolHandle::from_ptr(A::Usm::device_pool(context, device) as *mut c_void))
}

pub fn usm_pool_set_device_pool_exp<A: Adapter>(
    context: &Object<A::Context>,
    device: &Object<A::Device>,
    pool: &Object<UsmPool<A>>,
) -> Result<()> {
    check_owner(context, device, pool).map(|()| A::Usm::set_device_pool(context, device, pool))
}

pub fn usm_pool_trim_to_exp<A: Adapter>(
    context: &Object<A::Context>,
    device: &Object<A::Device>,
    pool: &Object<UsmPool<A>>,
    keep: usize,
) -> Result<()> {
    check_owner(context, device, pool).map(|()| A::Usm::trim(context, pool, keep))
}

/// The buffer comes without its size, and has room for the answer's type.
pub unsafe fn usm_pool_get_info_exp<A: Adapter>(
    pool: &Object<UsmPool<A>>,
    query: UsmPoolInfo,
    value: *mut c_void,
    size: Option<Out<usize>>,
) -> Result<()> {
    ensure!(!value.is_null() || size.is_some(), INVALID_NULL_POINTER, "pPropValue is null");
    let answer = match A::Usm::figure(&*pool.context()?, pool, query) {
        Some(figure) => figure.into(),
        None => super::pool::describe(pool, query)?,
    };
    let bytes = answer.bytes();
    if !value.is_null() {
        // SAFETY: the ABI has room for the answer there.
        unsafe { value.copy_from_nonoverlapping(bytes.as_ptr().cast(), bytes.len()) };
    }
    size.map_or(Ok(()), |out| out.set(bytes.len()))
}

pub unsafe fn usm_pool_set_info_exp<A: Adapter>(
    pool: &Object<UsmPool<A>>,
    name: UsmPoolInfo,
    value: NonNull<c_void>,
    size: usize,
) -> Result<()> {
    // SAFETY: the ABI has `size` bytes there.
    let bytes = unsafe { args::bytes(value, size, "pPropValue") }?.try_into();
    let bytes =
        bytes.map_err(|_| error!(INVALID_SIZE, "propSize is {size}, and a figure has 8 bytes"))?;
    A::Usm::set_figure(&*pool.context()?, pool, name, usize::from_ne_bytes(bytes))
}
