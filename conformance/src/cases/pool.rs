//! An application's own USM pools.

use super::*;

const PAGE: usize = 4096;

unsafe fn pool_with(
    t: &Rig,
    flags: UsmPoolFlags,
    limits: Option<[usize; 2]>,
) -> Owned<UsmPoolHandle> {
    t.require(OfDevice::USM_POOL_SUPPORT);
    let limits = limits.map(|[largest, slab]| UsmPoolLimitsDesc {
        maxPoolableSize: largest,
        minDriverAllocSize: slab,
        ..Default::default()
    });
    let next = limits.as_ref().map_or(null(), |it| std::ptr::from_ref(it).cast());
    let mut desc = UsmPoolDesc { pNext: next, flags, ..Default::default() };
    create(|out| urUSMPoolCreate(t.context, &mut desc, out))
}

unsafe fn plain_pool(t: &Rig) -> Owned<UsmPoolHandle> {
    pool_with(t, UsmPoolFlags::empty(), None)
}

unsafe fn take(
    t: &Rig,
    pool: UsmPoolHandle,
    kind: UsmType,
    size: usize,
    align: u32,
) -> *mut c_void {
    let desc = &UsmDesc { align, ..Default::default() };
    output(|out| match kind {
        UsmType::HOST => urUSMHostAlloc(t.context, desc, pool, size, out),
        UsmType::DEVICE => urUSMDeviceAlloc(t.context, t.device, desc, pool, size, out),
        _ => urUSMSharedAlloc(t.context, t.device, desc, pool, size, out),
    })
}

unsafe fn free_all(t: &Rig, all: impl IntoIterator<Item = *mut c_void>) {
    all.into_iter().for_each(|memory| urUSMFree(t.context, memory).ok());
}

cases!(
    fn it_counts_its_references_and_names_its_context(t: &Rig) {
        let pool = plain_pool(t);
        check_counting(*pool);
        assert_eq!(info(*pool, OfPool::CONTEXT), t.context);
    }

    #[needs(Rur)]
    fn its_allocations_tell_their_extent_and_their_pool(t: &Rig) {
        let (pool, outside) = (plain_pool(t), t.usm(&[0u8]));
        assert_eq!(info((t.context, outside.start), OfPointer::POOL), UsmPoolHandle::NULL);
        for kind in t.usm_kinds() {
            let shapes = [(1, 0), (100, 128), (100, 8), (70_000, 64)];
            let all = shapes.map(|(size, align)| take(t, *pool, kind, size, align));
            for (start, (size, align)) in all.into_iter().zip(shapes) {
                let last = (t.context, start.byte_add(size - 1));
                assert_eq!(start.addr() % align.max(1) as usize, 0);
                assert_eq!(info(last, OfPointer::POOL), *pool);
                assert_eq!(info(last, OfPointer::TYPE), kind);
                assert_eq!(
                    (info(last, OfPointer::BASE_PTR), info(last, OfPointer::SIZE)),
                    (start, size)
                );
            }
            free_all(t, all);
        }
    }

    #[needs(Results)]
    fn a_kernel_computes_on_its_allocations_and_leaves_their_neighbours(t: &Rig) {
        let (pool, kernel) = (plain_pool(t), t.kernel(c"scale"));
        for kind in t.usm_kinds() {
            let all = [(); 3].map(|()| take(t, *pool, kind, 64, 0));
            all.iter().for_each(|it| t.copy(*it, source(&[3u32; 16]), 64));
            t.launch(*kernel, &[16], args![all[1], 10, 1]).run();
            for (memory, expected) in all.into_iter().zip([3, 31, 3]) {
                let mut numbers = [0u32; 16];
                t.copy(target(&mut numbers), memory, 64);
                assert_eq!(numbers, [expected; 16], "{kind:?}");
            }
            free_all(t, all);
        }
    }

    fn allocations_of_two_pools_share_no_page(t: &Rig) {
        let kind = t.preferring(UsmType::HOST);
        for limits in [None, Some([0, 0])] {
            let pools = [(); 2].map(|()| pool_with(t, UsmPoolFlags::empty(), limits));
            let pairs = [(); 40].map(|()| pools.each_ref().map(|it| take(t, **it, kind, 64, 0)));
            for [first, _] in pairs {
                assert!(
                    pairs.iter().all(|[_, second]| first.addr() / PAGE != second.addr() / PAGE)
                );
            }
            free_all(t, pairs.into_iter().flatten());
        }
    }

    #[needs(Results)]
    fn new_memory_is_zero_if_the_pool_asks_for_it(t: &Rig) {
        for kind in t.usm_kinds() {
            // A pool that has ended leaves the driver memory that is not zero.
            for flags in [UsmPoolFlags::empty(), UsmPoolFlags::ZERO_INITIALIZE_BLOCK] {
                let pool = pool_with(t, flags, None);
                let all = [100, 5000, 100_000].map(|size| (take(t, *pool, kind, size, 0), size));
                for (memory, size) in all {
                    let mut bytes = noise(size, 1);
                    t.copy(target(&mut bytes), memory, size);
                    assert!(flags.is_empty() || bytes == vec![0; size], "{size} bytes of {kind:?}");
                    t.copy(memory, source(&noise(size, 2)), size);
                }
                free_all(t, all.map(|(memory, _)| memory));
            }
        }
    }

    #[needs(Results, Rur)]
    fn an_allocation_outlives_its_pool_and_the_pool_its_contexts_last_release(t: &Rig) {
        let pool = plain_pool(t);
        let memory = take(t, *pool, UsmType::DEVICE, 4, 0);
        drop(pool);
        let mut number = [0u32];
        t.copy(memory, source(&[7u32]), 4);
        t.copy(target(&mut number), memory, 4);
        assert_eq!(
            (number, info((t.context, memory), OfPointer::POOL)),
            ([7], UsmPoolHandle::NULL)
        );
        free_all(t, [memory]);
        check_counting(*plain_pool(&Rig::new(&[t.device])));
    }

    #[needs(Rur)]
    fn what_it_cannot_do_is_refused(t: &Rig) {
        let (pool, other) = (plain_pool(t), context_of(&[t.device]));
        urUSMHostAlloc(*other, null(), *pool, 4, unused()).is(Code::INVALID_CONTEXT).naming("pool");
        urUSMDeviceAlloc(t.context, t.device, null(), *pool, usize::MAX, unused())
            .is(Code::INVALID_USM_SIZE);
        let flags = UsmPoolFlags::USE_NATIVE_MEMORY_POOL_EXP;
        let mut native = UsmPoolDesc { flags, ..Default::default() };
        urUSMPoolCreate(t.context, &mut native, unused()).is(Code::UNSUPPORTED_FEATURE);
        urUSMPoolGetInfo(*pool, UsmPoolInfo::USED_HIGH_EXP, 8, unused(), null_mut())
            .is(Code::UNSUPPORTED_ENUMERATION);
    }

    #[needs(Rur)]
    fn its_limits_decide_what_the_driver_sees_and_its_release_gives_all_back() {
        std::env::remove_var("RUR_USM_POOL");
        let soft = ze::Soft::start("");
        let t = soft.rig();
        let pool = pool_with(&t, UsmPoolFlags::empty(), Some([1000, 1 << 20]));
        let round =
            |size| free_all(&t, [(); 50].map(|()| take(&t, *pool, UsmType::DEVICE, size, 0)));
        let asked =
            [1000, 1000, 1001].map(|it| soft.growth("calls.zeMemAllocDevice", || round(it)));
        assert_eq!((asked, soft.count("calls.zeMemFree")), ([1, 0, 50], 50));
        assert_eq!(soft.growth("calls.zeMemFree", || drop(pool)), 1);
    }
);
