//! The USM of an adapter whose contexts each have a [`Pool`](super::Pool).

use super::ordered::{Free, Name, Turn};
use super::{Allocation, Source, Want};
use crate::sync::Fence;
use std::ffi::c_void;
use std::sync::Arc;
use ur_api::adapter::{Adapter, Order, Queue, Usm, UsmPool, UsmRequest, Work};
use ur_api::sys::{Command, QueueFlags, UsmAllocInfo, UsmPoolInfo, UsmType};
use ur_api::{Answer, Object, Ref, Result, ensure, error};

/// What [`Pooled`] needs of a context, besides its memory.
pub trait Host<A: Adapter>: Sized + for<'a> Source<Request<'a> = UsmRequest<'a, A>> {
    /// Answers a query about memory that the pool does not know.
    fn ask_driver(&self, memory: *const c_void, query: UsmAllocInfo) -> Result<Answer>;
    /// Whether native code that has the context may be able to free its allocations.
    #[inline]
    fn may_free_natively(&self) -> bool {
        true
    }
    fn first_device(&self) -> &Object<A::Device>;
    fn check_member(&self, device: &A::Device) -> Result<()>;
    /// A queue's context and device, and whether it runs its work in order.
    fn home(queue: &A::Queue) -> (&Object<Self>, &Object<A::Device>, bool);
    /// The address of the driver's event, or of what a [`Self::fence`] keeps of it.
    fn identity_of(event: &A::Event) -> usize;
    /// Sees to it that the event ends although nobody waits for it.
    fn fence(event: &A::Event) -> Result<Arc<dyn Fence>>;
}

pub struct Pooled;

fn handle<T>(object: &Object<T>) -> usize {
    object.as_ptr() as usize
}

fn name_of<A: Adapter>(pool: &Object<UsmPool<A>>) -> Name {
    (handle(pool), pool.rules.is_zeroed)
}

impl<A: Adapter<Context: Host<A>>> Usm<A> for Pooled {
    #[inline]
    fn allocate(context: &A::Context, request: &UsmRequest<A>) -> Result<*mut c_void> {
        context
            .pool()
            .allocate(context, request, request.into())
            .map(|address| address as *mut c_void)
    }

    #[inline]
    unsafe fn free(context: &A::Context, memory: *mut c_void) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { context.pool().free(context, memory.addr()) }
    }

    #[inline]
    fn info(context: &A::Context, memory: *const c_void, query: UsmAllocInfo) -> Result<Answer> {
        match context.pool().find(memory as usize) {
            Some(allocation) => allocation.answer(query),
            None => context.ask_driver(memory, query),
        }
    }

    #[inline]
    fn known_type(context: &A::Context, memory: *const c_void) -> Option<UsmType> {
        context.pool().kind_at(memory as usize, || context.may_free_natively())
    }

    fn end_pool(context: &A::Context, pool: &Object<UsmPool<A>>) {
        context.pool().end_pool(handle(pool));
    }

    /// A queue of its own knows every way from one device's memory to another's.
    unsafe fn copy(
        context: &Object<A::Context>,
        src: *const c_void,
        dst: *mut c_void,
        size: usize,
    ) -> Result<()> {
        let mut owner = None;
        for (name, address) in [("pSrc", src.addr()), ("pDst", dst.addr())] {
            let found = context.pool().find(address);
            if let Some(ours @ Allocation { base, size: 1.., .. }) = found {
                let room = base + ours.size - address;
                ensure!(
                    size <= room,
                    INVALID_SIZE,
                    "{name} has {room} bytes left, and size is {size}"
                );
                // SAFETY: a context keeps the devices of its allocations.
                let device = unsafe { ours.owner::<A::Device>() };
                owner = if ours.kind == UsmType::DEVICE { device } else { owner.or(device) };
            }
        }
        let queue = A::Queue::create(
            context,
            owner.unwrap_or(context.first_device()),
            QueueFlags::empty(),
            None,
        )?;
        let order =
            Order { after: &[], blocking: true, wants_event: false, command: Command::USM_MEMCPY };
        // SAFETY: the caller's promise, and the work has ended when this returns.
        unsafe { A::Queue::enqueue(&queue, Work::UsmCopy { src, dst, size }, &order) }
            .map(drop)
            .inspect_err(|_| _ = queue.finish())
    }

    fn allocate_in_order(
        queue: &Object<A::Queue>,
        pool: Option<&Object<UsmPool<A>>>,
        kind: UsmType,
        size: usize,
        order: &Order<A>,
    ) -> Result<(*mut c_void, Option<Ref<A::Event>>)> {
        let (context, own, is_in_order) = A::Context::home(queue);
        let device = pool.and_then(|pool| pool.device.as_deref()).unwrap_or(own);
        let name @ (_, is_zeroed) = pool
            .map(name_of)
            .or_else(|| context.pool().device_pool(handle(own)))
            .unwrap_or_else(|| (<Self as Usm<A>>::default_pool(context, own), false));
        let request = UsmRequest::<A> {
            kind,
            device: (kind != UsmType::HOST).then_some(device),
            size,
            align: 0,
            host_flags: Default::default(),
            device_flags: Default::default(),
            pool: None,
        };
        let events: Vec<_> =
            order.after.iter().map(|event| A::Context::identity_of(event)).collect();
        let turn = Turn { queue: is_in_order.then(|| handle(queue)), events: &events };
        let submit = |address| {
            let fill = Work::UsmFill { dst: address as *mut c_void, pattern: &[0], size };
            // SAFETY: the block has that size, and its free comes after this work.
            unsafe { A::Queue::enqueue(queue, if is_zeroed { fill } else { Work::Marker }, order) }
        };
        let wanted = (&request, Want::from(&request));
        let (address, event) =
            context.pool().allocate_in_order(&**context, wanted, name, turn, submit)?;
        Ok((address as *mut c_void, event))
    }

    unsafe fn free_in_order(
        queue: &Object<A::Queue>,
        memory: *mut c_void,
        order: &Order<A>,
    ) -> Result<Ref<A::Event>> {
        let (context, _, is_in_order) = A::Context::home(queue);
        let submit = || {
            // SAFETY: the work has no addresses.
            let event = unsafe {
                A::Queue::enqueue(queue, Work::Marker, &Order { wants_event: true, ..*order })
            }?;
            let event =
                event.ok_or_else(|| error!(OUT_OF_RESOURCES, "the driver gave no event"))?;
            Ok((
                Free {
                    queue: handle(queue),
                    is_in_order,
                    event: A::Context::identity_of(&event),
                    fence: A::Context::fence(&event)?,
                    _queue: Box::new(queue.downgrade()),
                },
                event,
            ))
        };
        // SAFETY: passed on from the caller.
        unsafe { context.pool().free_in_order(&**context, memory as usize, submit) }
    }

    fn context_of(queue: &A::Queue) -> &Object<A::Context> {
        A::Context::home(queue).0
    }

    fn check_member(context: &A::Context, device: &A::Device) -> Result<()> {
        context.check_member(device)
    }

    fn default_pool(context: &Object<A::Context>, device: &Object<A::Device>) -> usize {
        context.pool().default_pool(handle(device), || {
            let pool = UsmPool::<A>::default_of(context, device);
            (handle(&pool), Box::new(pool))
        })
    }

    fn device_pool(context: &Object<A::Context>, device: &Object<A::Device>) -> usize {
        let set = context.pool().device_pool(handle(device));
        set.map_or_else(|| <Self as Usm<A>>::default_pool(context, device), |(pool, _)| pool)
    }

    fn set_device_pool(
        context: &A::Context,
        device: &Object<A::Device>,
        pool: &Object<UsmPool<A>>,
    ) {
        context.pool().set_device_pool(handle(device), Box::new(device.share()), name_of(pool));
    }

    fn figure(context: &A::Context, pool: &Object<UsmPool<A>>, name: UsmPoolInfo) -> Option<usize> {
        context.pool().figure(name_of(pool), name)
    }

    fn set_figure(
        context: &A::Context,
        pool: &Object<UsmPool<A>>,
        name: UsmPoolInfo,
        value: usize,
    ) -> Result<()> {
        context.pool().set_figure(name_of(pool), name, value)
    }

    fn trim(context: &A::Context, pool: &Object<UsmPool<A>>, keep: usize) {
        context.pool().trim(handle(pool), pool.device.as_deref().map(handle), keep);
    }
}
