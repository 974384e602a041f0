//! USM, and the pools that an application sees.

use super::{Adapter, Order, UsmRequest};
use crate::object::{Kind, Tagged, WeakRef};
use crate::sys::{Backend, UsmAllocInfo, UsmPoolInfo, UsmType};
use crate::{Answer, Object, Ref, Result, error};
use std::ffi::c_void;

/// A pool with a handle. Its memory is the context's to manage.
pub struct UsmPool<A: Adapter> {
    pub(crate) context: WeakRef<A::Context>,
    /// A device's default pool belongs to its context, and so does not keep it.
    parent: Option<Ref<A::Context>>,
    /// Only a pool for allocations in queue order has one.
    pub device: Option<Ref<A::Device>>,
    pub rules: PoolRules,
}

// SAFETY: a backend has one adapter.
unsafe impl<A: Adapter> Tagged for UsmPool<A> {
    const BACKEND: Backend = A::BACKEND;
    const KIND: Kind = Kind::UsmPool;
}

impl<A: Adapter> UsmPool<A> {
    pub(crate) fn create(
        context: &Object<A::Context>,
        device: Option<&Object<A::Device>>,
        rules: PoolRules,
    ) -> Ref<Self> {
        let (parent, device) = (Some(context.share()), device.map(Object::share));
        Ref::new(Self { context: context.downgrade(), parent, device, rules })
    }

    pub fn default_of(context: &Object<A::Context>, device: &Object<A::Device>) -> Ref<Self> {
        let (device, rules) = (Some(device.share()), PoolRules::DEFAULT);
        Ref::new(Self { context: context.downgrade(), parent: None, device, rules })
    }

    pub(crate) fn is_default(&self) -> bool {
        self.parent.is_none()
    }

    pub(crate) fn context(&self) -> Result<Ref<A::Context>> {
        self.context
            .upgrade()
            .ok_or_else(|| error!(INVALID_CONTEXT, "the pool's context has ended"))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct PoolRules {
    /// Memory is zeroed when it comes from the driver, and at each allocation in queue order.
    pub is_zeroed: bool,
    /// Larger allocations go back to the driver when they are freed.
    pub largest_kept: usize,
    /// The least that is taken from the driver at once. Never zero.
    pub smallest_slab: usize,
}

impl PoolRules {
    pub const DEFAULT: Self =
        Self { is_zeroed: false, largest_kept: usize::MAX, smallest_slab: 64 << 10 };
}

/// The USM of an adapter's contexts. A pool is always of the context that it comes with.
pub trait Usm<A: Adapter> {
    fn allocate(context: &A::Context, request: &UsmRequest<A>) -> Result<*mut c_void>;
    /// Queued work may still use the memory, so it must not be reused before that ends.
    ///
    /// # Safety
    /// Nothing new may use the memory.
    unsafe fn free(context: &A::Context, memory: *mut c_void) -> Result<()>;
    /// Memory that is not this context's has the type `UNKNOWN`.
    fn info(context: &A::Context, memory: *const c_void, query: UsmAllocInfo) -> Result<Answer>;
    /// The answer to the `TYPE` query, if that is known without the driver.
    fn known_type(context: &A::Context, memory: *const c_void) -> Option<UsmType>;
    /// Gives back the pool's memory, at its last release.
    fn end_pool(context: &A::Context, pool: &Object<UsmPool<A>>);

    /// Copies at once, beside the queues' work. `size` is not zero.
    ///
    /// # Safety
    /// Both ranges must be valid.
    unsafe fn copy(
        context: &Object<A::Context>,
        src: *const c_void,
        dst: *mut c_void,
        size: usize,
    ) -> Result<()>;

    /// With no pool, it takes that of the queue's device. `size` is not zero. It does not wait.
    fn allocate_in_order(
        queue: &Object<A::Queue>,
        pool: Option<&Object<UsmPool<A>>>,
        kind: UsmType,
        size: usize,
        order: &Order<A>,
    ) -> Result<(*mut c_void, Option<Ref<A::Event>>)>;
    /// It does not wait.
    ///
    /// # Safety
    /// Only work that `order` puts before the free may use the memory.
    unsafe fn free_in_order(
        queue: &Object<A::Queue>,
        memory: *mut c_void,
        order: &Order<A>,
    ) -> Result<Ref<A::Event>>;
    fn context_of(queue: &A::Queue) -> &Object<A::Context>;

    /// Fails unless the device is in the context, or is a part of one that is.
    fn check_member(context: &A::Context, device: &A::Device) -> Result<()>;
    /// The handle of a pool that lives as long as the context.
    fn default_pool(context: &Object<A::Context>, device: &Object<A::Device>) -> usize;
    /// The handle of the pool that is set for the device, or else of its default one.
    fn device_pool(context: &Object<A::Context>, device: &Object<A::Device>) -> usize;
    /// It holds until another is set, or the pool ends.
    fn set_device_pool(context: &A::Context, device: &Object<A::Device>, pool: &Object<UsmPool<A>>);
    /// `None` if that is no figure of a pool.
    fn figure(context: &A::Context, pool: &Object<UsmPool<A>>, name: UsmPoolInfo) -> Option<usize>;
    fn set_figure(
        context: &A::Context,
        pool: &Object<UsmPool<A>>,
        name: UsmPoolInfo,
        value: usize,
    ) -> Result<()>;
    /// Gives the driver what no work uses, as long as the pool keeps `keep` bytes.
    fn trim(context: &A::Context, pool: &Object<UsmPool<A>>, keep: usize);
}
