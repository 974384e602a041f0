//! When rur hands freed USM out again. Each case has a context of its own, whose pool no other
//! case has used.

use super::*;
use crate::harness::ze::{Soft, native_context, ze};

const SIZE: usize = 1 << 20;

unsafe fn pooled_rig(t: &Rig) -> Rig {
    only_if(std::env::var_os("RUR_USM_POOL").is_none(), "the pool has its default size");
    Rig::new(&[t.device])
}

unsafe fn pooled_soft(settings: &str, setting: &str) -> Soft {
    std::env::set_var("RUR_USM_POOL", setting);
    Soft::start(settings)
}

unsafe fn take(t: &Rig, kind: UsmType, size: usize) -> *mut c_void {
    output(|out| t.try_alloc(kind, null(), size, out))
}

unsafe fn free(t: &Rig, memory: *mut c_void) {
    urUSMFree(t.context, memory).ok();
}

pub unsafe fn extension<F: Copy>(t: &Rig, name: &CStr) -> F {
    let find: unsafe extern "C" fn(usize, *const c_char) -> Option<unsafe extern "C" fn()> =
        opencl("clGetExtensionFunctionAddressForPlatform");
    let platform = output(|out| urPlatformGetNativeHandle(t.platform, out));
    std::mem::transmute_copy(&find(platform, name.as_ptr()).unwrap())
}

/// Before API 1.14, a Level Zero driver has no call that waits for native code's queues. So a
/// context that native code has had reuses no block there.
unsafe fn only_if_native_work_can_be_awaited(t: &Rig) {
    if t.backend() == Backend::LEVEL_ZERO {
        let driver = output(|out| urPlatformGetNativeHandle(t.platform, out));
        let driver = ze_sys::ze_driver_handle_t(driver as _);
        let version: ze_sys::ze_api_version_t = ze!(zeDriverGetApiVersion(driver; ..));
        only_if(version >= ze_sys::ZE_API_VERSION_1_14, "the driver can wait for a whole device");
    }
}

/// Runs `work` with an event that ends only after it, and `then` while that event still exists.
unsafe fn with_gate(t: &Rig, work: impl FnOnce(EventHandle), then: impl FnOnce()) {
    gate::with_gate(t, |gate, open| {
        work(gate);
        open();
        then();
    });
}

/// Frees memory that a kernel on `queue` is still to reach indirectly. It must come back only after
/// that, and then it must, although nobody waits for the kernel.
unsafe fn check_waits_for(t: &Rig, queue: Owned<QueueHandle>, is_released: bool) {
    only_if_native_work_can_be_awaited(t);
    let kind = t.preferring(UsmType::HOST);
    let (memory, mut queue) = (take(t, kind, SIZE), Some(queue));
    let others = std::cell::RefCell::new(Vec::new());
    let comes_back = || *others.borrow_mut().push_mut(take(t, kind, SIZE)) == memory;
    let (kernel, cell, mut first) = (t.indirect_kernel(), t.usm(&[0u8]), [0u32]);
    t.copy(memory, source(&first), 4);
    let write = |gate| {
        let on = **queue.as_ref().unwrap();
        let args = indirect_args([memory; 2], 1, 7, 0);
        t.launch(*kernel, &[1], args).on(on).after(&[gate]).status().ok();
        // On a queue that reorders, this may end first.
        enqueue!(urEnqueueUSMFill(on, cell.start, 1, source(&[7u8]), 1)).ok();
        free(t, memory);
        queue.take_if(|_| is_released);
        assert!((0..8).all(|_| !comes_back()));
    };
    with_gate(t, write, || {
        let mut pause = std::time::Duration::from_micros(100);
        eventually("the block comes back", || {
            pause *= 2;
            std::thread::sleep(pause);
            comes_back()
        });
        t.copy(target(&mut first), memory, 4);
        assert_eq!(first, [7]);
    });
    others.into_inner().into_iter().for_each(|memory| free(t, memory));
}

/// The start and the size of the driver's allocation around `address`.
unsafe fn native_extent(t: &Rig, address: *mut c_void) -> (*mut c_void, usize) {
    let (context, mut base, mut size) = (native_context(t), null_mut::<c_void>(), 0usize);
    if t.backend() == Backend::LEVEL_ZERO {
        ze!(zeMemGetAddressRange(context, address, &mut base, &mut size));
        return (base, size);
    }
    type Ask = unsafe extern "C" fn(usize, *mut c_void, u32, usize, *mut c_void, usize) -> i32;
    let ask: Ask = extension(t, c"clGetMemAllocInfoINTEL");
    for (query, answer) in [(0x419b, (&raw mut base).cast()), (0x419c, (&raw mut size).cast())] {
        assert_eq!(ask(context.0 as usize, address, query, 8, answer, 0), 0);
    }
    (base, size)
}

unsafe fn native_alloc(t: &Rig, size: usize) -> *mut c_void {
    if t.backend() == Backend::LEVEL_ZERO {
        return ze!(zeMemAllocHost(native_context(t), &Default::default(), size, 0; ..));
    }
    type Make = unsafe extern "C" fn(usize, usize, usize, u32, usize) -> *mut c_void;
    extension::<Make>(t, c"clHostMemAllocINTEL")(native_context(t).0 as usize, 0, size, 0, 0)
}

unsafe fn native_free(t: &Rig, memory: *mut c_void) {
    if t.backend() == Backend::LEVEL_ZERO {
        return ze!(zeMemFree(native_context(t), memory));
    }
    let free: unsafe extern "C" fn(usize, *mut c_void) -> i32 = extension(t, c"clMemFreeINTEL");
    assert_eq!(free(native_context(t).0 as usize, memory), 0);
}

cases!(
    #[needs(Rur, NoLayers)]
    fn a_freed_block_is_unknown_until_it_serves_an_allocation_of_its_kind(t: &Rig) {
        let t = &pooled_rig(t);
        for (kind, size) in t.usm_kinds().into_iter().flat_map(|it| [(it, 1000), (it, SIZE)]) {
            let memory = take(t, kind, size);
            free(t, memory);
            assert_eq!(info((t.context, memory), OfPointer::TYPE), UsmType::UNKNOWN);
            urUSMFree(t.context, memory).is(Code::INVALID_MEM_OBJECT);
            let [again, next] = [(); 2].map(|()| t.alloc_with(kind, null(), size - 9));
            assert!(again.start == memory && next.start != memory, "{size} bytes of {kind:?}");
            assert_eq!(info((t.context, again.at(size - 10)), OfPointer::SIZE), size - 9);
            assert_eq!(info((t.context, again.at(size - 9)), OfPointer::TYPE), UsmType::UNKNOWN);
        }
    }

    #[needs(Results, Rur, NoLayers)]
    fn a_block_waits_for_a_blocked_queue(t: &Rig) {
        let t = &pooled_rig(t);
        check_waits_for(t, t.new_queue(QueueFlags::empty()), false);
    }

    #[needs(Results, Rur, NoLayers)]
    fn a_block_waits_for_a_blocked_queue_that_reorders(t: &Rig) {
        let t = &pooled_rig(t);
        check_waits_for(t, t.new_queue(QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE), false);
    }

    #[needs(Results, Rur, NoLayers)]
    fn a_block_waits_for_the_work_of_a_released_queue(t: &Rig) {
        let t = &pooled_rig(t);
        check_waits_for(t, t.new_queue(QueueFlags::empty()), true);
    }

    #[needs(Results, Rur, NoLayers)]
    fn blocks_are_still_reused_once_native_code_has_the_context_and_a_queue(t: &Rig) {
        only_if(std::env::var_os("RUR_USM_POOL").is_none(), "the pool has its default size");
        only_if_native_work_can_be_awaited(t);
        // So large that a driver on a CPU would unmap a block, and its number would be lost.
        let (t, size) = (&free::rig_of_native_code(t), 40 << 20);
        let mut numbers = std::collections::HashMap::new();
        // A block may first have to wait until the driver has told of native code's work.
        eventually("a freed block came back with its contents", || {
            let (memory, mut found) = (take(t, UsmType::DEVICE, size), [0usize]);
            let (last, number) = (memory.byte_add(size - 8), numbers.len() + 1);
            t.copy(target(&mut found), last, 8);
            t.copy(last, source(&[number]), 8);
            free(t, memory);
            numbers.insert(memory, number) == Some(found[0])
        });
        assert!(numbers.len() <= 8, "{} blocks served one allocation at a time", numbers.len());
    }

    #[needs(Rur, NoLayers)]
    fn native_code_sees_a_reused_block_as_an_allocation_and_may_free_it(t: &Rig) {
        only_if(!t.is_over_svm(), "the driver describes its allocations");
        let t = &Rig::new(&[t.device]);
        free(t, take(t, UsmType::DEVICE, 1000));
        let memory = take(t, UsmType::DEVICE, 990);
        let (base, size) = native_extent(t, memory.byte_add(500));
        assert!(base == memory && (990..=1024).contains(&size), "{size} bytes at {base:p}");
        native_free(t, memory);
        assert_eq!(info((t.context, memory), OfPointer::TYPE), UsmType::UNKNOWN);
        urUSMFree(t.context, memory).is(Code::INVALID_MEM_OBJECT);
    }

    #[needs(Rur)]
    fn memory_of_native_code_is_described_and_freed(t: &Rig) {
        only_if(!t.is_over_svm(), "the driver describes its allocations");
        let t = &Rig::new(&[t.device]);
        let _ours = t.usm_of(UsmType::HOST, &[0u8; 1000]);
        let memory = native_alloc(t, 1000);
        let inside = (t.context, memory.byte_add(999));
        assert_eq!(info(inside, OfPointer::TYPE), UsmType::HOST);
        assert_eq!(
            (info(inside, OfPointer::BASE_PTR), info(inside, OfPointer::SIZE)),
            (memory, 1000)
        );
        free(t, memory);
        assert_eq!(info(inside, OfPointer::TYPE), UsmType::UNKNOWN);
    }

    #[needs(Rur)]
    fn with_the_pool_off_the_driver_sees_every_allocation_and_free() {
        let soft = pooled_soft("", " Off ");
        let t = &soft.rig();
        (0..10).for_each(|_| free(t, take(t, UsmType::DEVICE, 4096)));
        assert_eq!([soft.count("calls.zeMemAllocDevice"), soft.count("calls.zeMemFree")], [10, 10]);
    }

    #[needs(Rur)]
    fn no_more_than_the_set_size_is_kept_and_a_contexts_release_frees_all() {
        let soft = pooled_soft("", "8M");
        let t = &soft.rig();
        let all = [(); 20].map(|()| take(t, UsmType::DEVICE, SIZE));
        all[1..].iter().for_each(|memory| free(t, *memory));
        assert!((11..=12).contains(&soft.count("calls.zeMemFree")));
        assert_eq!(soft.growth("calls", || free(t, take(t, UsmType::DEVICE, SIZE))), 0);
    }

    #[needs(Rur)]
    fn what_is_kept_is_bounded_by_the_programs_peak_and_goes_back_when_it_is_idle() {
        let soft = pooled_soft("", "on");
        let t = &soft.rig();
        let before = soft.count("live.allocation");
        let kept = || soft.count("live.allocation") - before;
        // The program has one block at a time, each larger than the last.
        for size in std::iter::successors(Some(SIZE), |size| Some(size + size / 4)).take(19) {
            free(t, take(t, UsmType::DEVICE, size));
        }
        assert!(kept() <= 4, "{} blocks are kept", kept());
        eventually("the idle blocks go back, with no further call", || kept() == 0);
    }

    #[needs(Rur)]
    fn a_setting_that_means_nothing_is_named() {
        let soft = pooled_soft("", "plenty");
        take_messages_from(info(info(soft.devices[0], OfDevice::PLATFORM), OfPlatform::ADAPTER));
        urContextCreate(1, &soft.devices[0], null(), unused())
            .is(Code::INVALID_VALUE)
            .naming("RUR_USM_POOL is \"plenty\"");
    }

    #[needs(Rur)]
    fn another_contexts_blocks_go_back_before_an_allocation_or_a_buffer_fails() {
        let soft = pooled_soft("memory_mib=64", "1G");
        let (keeper, t, size) = (&soft.rig(), &soft.rig(), 30 << 20);
        let fill_up =
            || [(); 2].map(|()| take(keeper, UsmType::DEVICE, size)).map(|it| free(keeper, it));
        fill_up();
        assert_eq!(soft.growth("calls.zeMemFree", || free(t, take(t, UsmType::DEVICE, size))), 2);
        fill_up();
        assert_eq!(soft.growth("calls.zeMemFree", || drop(t.buffer(&vec![0u8; size]))), 3);
    }

    #[needs(Rur)]
    fn advice_and_a_first_place_are_not_inherited() {
        let soft = pooled_soft("", "on");
        let t = &soft.rig();
        let advised = take(t, UsmType::SHARED, 4096);
        urEnqueueUSMAdvise(t.queue, advised, 64, UsmAdviceFlags::SET_READ_MOSTLY, null_mut()).ok();
        t.finish();
        assert_eq!(soft.growth("calls.zeMemFree", || free(t, advised)), 1);
        free(t, take(t, UsmType::SHARED, 4096));
        for flags in [UsmDeviceMemFlags::INITIAL_PLACEMENT, UsmDeviceMemFlags::WRITE_COMBINED] {
            let flags = UsmDeviceDesc { flags, ..Default::default() };
            let desc = UsmDesc { pNext: (&raw const flags).cast(), ..Default::default() };
            let allocate = || drop(t.alloc_with(UsmType::SHARED, &desc, 4096));
            assert_eq!(soft.growth("calls.zeMemAllocShared", allocate), 1);
        }
    }

    #[needs(Rur)]
    fn a_buffer_that_is_given_an_allocation_frees_it_once() {
        let soft = pooled_soft("", "on");
        let t = &soft.rig();
        let memory = take(t, UsmType::DEVICE, 1000);
        let owned = MemNativeProperties { isNativeHandleOwned: Bool::TRUE, ..Default::default() };
        let buffer =
            create(|out| urMemBufferCreateWithNativeHandle(memory as _, t.context, &owned, out));
        assert_eq!(info(*buffer, OfMem::SIZE), 1000);
        drop(buffer);
        assert_eq!(info((t.context, memory), OfPointer::TYPE), UsmType::UNKNOWN);
    }
);
