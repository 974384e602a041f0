//! The pools of allocations in queue order.

use super::ordered::{NO_POOL, SIZE, behind_gate, free, new_rig, take, try_take};
use super::*;
use UsmPoolInfo as Info;

unsafe fn try_pool(
    t: &Rig,
    flags: UsmPoolFlags,
    next: *const c_void,
    out: *mut UsmPoolHandle,
) -> Status {
    // libsycl always sets this flag.
    let flags = flags | UsmPoolFlags::USE_NATIVE_MEMORY_POOL_EXP;
    urUSMPoolCreateExp(
        t.context,
        t.device,
        &mut UsmPoolDesc { pNext: next, flags, ..Default::default() },
        out,
    )
}

pub unsafe fn new_pool(
    t: &Rig,
    flags: UsmPoolFlags,
    maximum: usize,
    threshold: usize,
) -> UsmPoolHandle {
    let limits = UsmPoolLimitsDesc {
        maxPoolableSize: maximum,
        minDriverAllocSize: threshold,
        ..Default::default()
    };
    output(|out| try_pool(t, flags, (&raw const limits).cast(), out))
}

unsafe fn destroy(t: &Rig, pool: UsmPoolHandle) -> Status {
    urUSMPoolDestroyExp(t.context, t.device, pool)
}

pub unsafe fn default_pool(t: &Rig) -> UsmPoolHandle {
    output(|out| urUSMPoolGetDefaultDevicePoolExp(t.context, t.device, out))
}

unsafe fn figure(pool: UsmPoolHandle, name: Info) -> usize {
    output(|out: *mut usize| urUSMPoolGetInfoExp(pool, name, out.cast(), null_mut()))
}

/// The bytes that are used, and those that are reserved.
pub unsafe fn figures(pool: UsmPoolHandle) -> [usize; 2] {
    [Info::USED_CURRENT_EXP, Info::RESERVED_CURRENT_EXP].map(|name| figure(pool, name))
}

unsafe fn set(pool: UsmPoolHandle, name: Info, value: usize) -> Status {
    urUSMPoolSetInfoExp(pool, name, source(&[value]), 8)
}

cases!(
    #[needs(Results, Rur)]
    fn its_figures_follow_allocations_frees_the_threshold_and_trims(t: &Rig) {
        let t = &new_rig(t);
        let pool = new_pool(t, UsmPoolFlags::empty(), 9 * SIZE, 3 * SIZE);
        let highs = || [Info::USED_HIGH_EXP, Info::RESERVED_HIGH_EXP].map(|it| figure(pool, it));
        let limits =
            [Info::MAXIMUM_SIZE_EXP, Info::RELEASE_THRESHOLD_EXP].map(|it| figure(pool, it));
        assert_eq!((limits, figures(pool)), ([9 * SIZE, 3 * SIZE], [0, 0]));
        let [kept, others @ ..] = [(); 5].map(|()| take(t.queue, pool, SIZE - 1, &[]));
        assert_eq!(info((t.context, kept), OfPointer::POOL), pool);
        behind_gate(t, || {
            drop(others.map(|memory| free(t.queue, memory, &[])));
            urUSMPoolTrimToExp(t.context, t.device, pool, 0).ok();
            assert_eq!(figures(pool), [SIZE - 1, 5 * SIZE]);
        });
        assert_eq!((figures(pool), highs()), ([SIZE - 1, 3 * SIZE], [5 * SIZE - 5, 5 * SIZE]));
        urUSMPoolTrimToExp(t.context, t.device, pool, SIZE + 1).ok();
        set(pool, Info::USED_HIGH_EXP, 0).ok();
        set(pool, Info::RESERVED_HIGH_EXP, 0).ok();
        assert_eq!([figures(pool), highs()], [[SIZE - 1, 2 * SIZE]; 2]);
        set(pool, Info::RELEASE_THRESHOLD_EXP, 0).ok();
        assert_eq!(figures(pool), [SIZE - 1, SIZE]);
        urUSMFree(t.context, kept).ok();
        assert_eq!([figures(pool), figures(default_pool(t))], [[0, 0]; 2]);
        destroy(t, pool).ok();
    }

    #[needs(Results, Rur)]
    fn its_maximum_refuses_one_byte_more_and_a_pending_free_makes_room(t: &Rig) {
        let t = &new_rig(t);
        let pool = new_pool(t, UsmPoolFlags::empty(), SIZE + 1, 0);
        behind_gate(t, || {
            let all = take(t.queue, pool, SIZE + 1, &[]);
            try_take(t.queue, pool, (UsmType::DEVICE, 1), &[], unused(), null_mut())
                .is(Code::OUT_OF_RESOURCES)
                .naming(SIZE + 1);
            free(t.queue, all, &[]);
            free(t.queue, take(t.queue, pool, 1, &[]), &[]);
            assert_eq!(figure(pool, Info::RESERVED_HIGH_EXP), SIZE + 1);
        });
        destroy(t, pool).ok();
    }

    #[needs(Results, Rur)]
    fn a_zeroed_pool_zeroes_a_block_after_its_last_use_and_before_its_next(t: &Rig) {
        let t = &new_rig(t);
        let pool = new_pool(t, UsmPoolFlags::ZERO_INITIALIZE_BLOCK, 0, 0);
        let mut seen = [[1u8; 1001]; 4];
        behind_gate(t, || {
            for [before, after] in seen.as_chunks_mut().0 {
                let memory = take(t.queue, pool, 1001, &[]);
                enqueue!(urEnqueueUSMMemcpy(t.queue, Bool::FALSE, target(before), memory, 1001))
                    .ok();
                enqueue!(urEnqueueUSMFill(t.queue, memory, 1, source(&[7u8]), 1001)).ok();
                enqueue!(urEnqueueUSMMemcpy(t.queue, Bool::FALSE, target(after), memory, 1001))
                    .ok();
                free(t.queue, memory, &[]);
            }
        });
        assert_same(
            seen.as_flattened(),
            [0, 7, 0, 7].map(|it| [it; 1001]).as_flattened(),
            "the reads",
        );
        destroy(t, pool).ok();
    }

    #[needs(Results, Rur)]
    fn a_device_has_the_pool_that_is_set_until_that_ends_which_its_memory_outlives(t: &Rig) {
        let t = &new_rig(t);
        let current = || output(|out| urUSMPoolGetDevicePoolExp(t.context, t.device, out));
        let (default, own) = (default_pool(t), new_pool(t, UsmPoolFlags::empty(), 0, 0));
        let first = take(t.queue, NO_POOL, SIZE, &[]);
        assert_eq!(
            [current(), default_pool(t), info((t.context, first), OfPointer::POOL)],
            [default; 3]
        );
        assert_eq!(info(default, OfPool::CONTEXT), t.context);
        urUSMPoolSetDevicePoolExp(t.context, t.device, own).ok();
        let [freed, left] = [(); 2].map(|()| take(t.queue, NO_POOL, SIZE, &[]));
        assert_eq!((current(), figures(own)[0], figures(default)[0]), (own, 2 * SIZE, SIZE));
        let mut seen = [0u8; 2];
        behind_gate(t, || {
            for (memory, to) in [freed, left].into_iter().zip(seen.chunks_mut(1)) {
                enqueue!(urEnqueueUSMFill(t.queue, memory, 1, source(&[7u8]), 1)).ok();
                enqueue!(urEnqueueUSMMemcpy(t.queue, Bool::FALSE, target(to), memory, 1)).ok();
            }
            free(t.queue, freed, &[]);
            destroy(t, own).ok();
            assert_eq!((current(), info((t.context, left), OfPointer::POOL)), (default, NO_POOL));
            drop([left, first].map(|memory| free(t.queue, memory, &[])));
        });
        assert_eq!((seen, figures(default)), ([7, 7], [0, 0]));
    }

    #[needs(Rur)]
    fn what_it_cannot_do_is_refused(t: &Rig) {
        let (other, t) = (t, &new_rig(t));
        let (pool, buffer) =
            (new_pool(t, UsmPoolFlags::empty(), 0, 0), UsmPoolBufferDesc::default());
        try_pool(t, UsmPoolFlags::READ_ONLY_EXP, null(), unused())
            .is(Code::UNSUPPORTED_FEATURE)
            .naming("read-only");
        try_pool(t, UsmPoolFlags::empty(), (&raw const buffer).cast(), unused())
            .is(Code::UNSUPPORTED_FEATURE);
        destroy(t, default_pool(t)).is(Code::INVALID_VALUE).naming("default");
        destroy(other, pool).is(Code::INVALID_CONTEXT);
        try_take(other.queue, pool, (UsmType::DEVICE, 4), &[], unused(), null_mut())
            .is(Code::INVALID_CONTEXT);
        urUSMDeviceAlloc(t.context, t.device, null(), pool, 4, unused())
            .is(Code::INVALID_VALUE)
            .naming("queue order");
        set(pool, Info::USED_CURRENT_EXP, 0).is(Code::UNSUPPORTED_ENUMERATION);
        set(pool, Info::USED_HIGH_EXP, 5).is(Code::INVALID_VALUE).naming(5);
        urUSMPoolSetInfoExp(pool, Info::RELEASE_THRESHOLD_EXP, unused(), 4).is(Code::INVALID_SIZE);
        destroy(t, pool).ok();
    }

    #[needs(Rur)]
    fn it_belongs_to_one_device_of_its_context(t: &Rig) {
        t.require(OfDevice::ASYNC_USM_ALLOCATIONS_SUPPORT_EXP);
        let parts = partition::split(t);
        let (whole, t, far) = (t.device, &Rig::new(&[*parts[0], *parts[1]]), *parts[1]);
        let fars = output(|out| urUSMPoolGetDefaultDevicePoolExp(t.context, far, out));
        assert_ne!(fars, default_pool(t));
        urUSMPoolSetDevicePoolExp(t.context, t.device, fars)
            .is(Code::INVALID_VALUE)
            .naming("another device");
        urUSMPoolTrimToExp(t.context, t.device, fars, 0).is(Code::INVALID_VALUE);
        if partition::is_apart(far, whole) {
            urUSMPoolGetDefaultDevicePoolExp(t.context, whole, unused()).is(Code::INVALID_DEVICE);
        }
        let memory = take(t.queue, fars, 4, &[]);
        assert_eq!(info((t.context, memory), OfPointer::DEVICE), far);
        wait(&[*free(t.queue, memory, &[])]);
    }

    #[needs(Rur)]
    fn what_it_lets_go_serves_the_context_and_a_trim_reaches_the_driver() {
        std::env::remove_var("RUR_USM_POOL");
        let soft = ze::Soft::start("");
        let t = &soft.rig();
        let round = |_| {
            wait(&[*free(t.queue, take(t.queue, NO_POOL, SIZE, &[]), &[])]);
            assert_eq!(figures(default_pool(t)), [0, 0]);
            drop(t.alloc_with(UsmType::DEVICE, null(), SIZE));
        };
        assert_eq!(soft.growth("calls.zeMemAllocDevice", || (0..3).for_each(round)), 1);
        let trim = || urUSMPoolTrimToExp(t.context, t.device, default_pool(t), 0).ok();
        assert_eq!(soft.growth("calls.zeMemFree", trim), 1);
    }
);
