//! Commands that the application gives to the driver's queue, in their place among the runtime's.

use super::host_task::ORDERS;
use super::native::opencl;
use super::*;
use crate::harness::ze::{Soft, queue_on, ze};

unsafe fn native_command(
    t: &Rig,
    queue: QueueHandle,
    mems: &[MemHandle],
    after: &[EventHandle],
    enqueue: impl Fn(),
) -> Owned<EventHandle> {
    unsafe extern "C" fn run(queue: QueueHandle, enqueue: *mut c_void) {
        (*enqueue.cast::<&dyn Fn(QueueHandle)>())(queue);
    }
    fn first<T>(list: &[T]) -> *const T {
        list.first().map_or(null(), std::ptr::from_ref)
    }
    t.require(OfDevice::ENQUEUE_NATIVE_COMMAND_SUPPORT_EXP);
    let given = std::cell::RefCell::new(Vec::new());
    let mut enqueue: &dyn Fn(QueueHandle) = &|queue| {
        given.borrow_mut().push(queue);
        enqueue();
    };
    let (function, data) = (ExpEnqueueNativeCommandFunction(Some(run)), (&raw mut enqueue).cast());
    let (count, waits) = (mems.len() as u32, after.len() as u32);
    let (mems, after) = (first(mems), first(after));
    let event = create(|out| {
        urEnqueueNativeCommandExp(queue, function, data, count, mems, null(), waits, after, out)
    });
    assert_eq!(*given.borrow(), [queue], "the function's calls");
    event
}

/// Has the driver copy four bytes from one native buffer to another.
unsafe fn copy_natively(t: &Rig, queue: QueueHandle, [from, to]: [usize; 2]) {
    let mut kind = 0i32;
    let mut desc = QueueNativeDesc { pNativeData: (&raw mut kind).cast(), ..Default::default() };
    let native = output(|out| urQueueGetNativeHandle(queue, &mut desc, out));
    if t.backend() == Backend::LEVEL_ZERO {
        let (list, none) = (ze_sys::ze_command_list_handle_t(native as _), Default::default());
        return ze!(zeCommandListAppendMemoryCopy(
            list,
            to as _,
            from as _,
            4,
            none,
            0,
            null_mut()
        ));
    }
    type Copy =
        unsafe extern "C" fn(usize, usize, usize, usize, usize, usize, u32, usize, usize) -> i32;
    let copy: Copy = opencl("clEnqueueCopyBuffer");
    assert_eq!(copy(native, from, to, 0, 0, 4, 0, 0, 0), 0, "clEnqueueCopyBuffer");
}

unsafe fn copy(
    t: &Rig,
    queue: QueueHandle,
    mems: [MemHandle; 2],
    after: &[EventHandle],
) -> Owned<EventHandle> {
    let native = |mem| output(|out| urMemGetNativeHandle(mem, t.device, out));
    native_command(t, queue, &mems, after, || copy_natively(t, queue, mems.map(native)))
}

cases!(
    #[needs(Results)]
    fn it_follows_its_wait_list_and_later_work_follows_its_event(t: &Rig) {
        let kernel = t.kernel(c"scale");
        for flags in ORDERS {
            let queue = t.new_queue(flags);
            // The second time native code has the queue already.
            for value in [4, 5] {
                let (from, to) = (t.buffer(&[0u32]), t.buffer(&[0u32]));
                let busy = t.store_slowly(t.queue, *from, value);
                let copied = copy(t, *queue, [*from, *to], &[*busy]);
                t.launch(*kernel, &[1], args![*to, 10, 2]).after(&[*copied]).run();
                assert_eq!(t.read::<u32>(*to), [10 * value + 2], "with {flags:?}");
            }
        }
        let (from, to) = (t.buffer(&[0u32]), t.buffer(&[0u32]));
        let _busy = t.store_slowly(t.queue, *from, 7);
        copy(t, t.queue, [*from, *to], &[]);
        assert_eq!(t.read::<u32>(*to), [7], "in order, with no event");
    }

    #[needs(Results, Rur)]
    fn its_function_may_use_the_queue_on_any_thread_and_its_profile_covers_all(t: &Rig) {
        let (queue, cell) = (t.new_queue(QueueFlags::PROFILING_ENABLE), t.buffer(&[0u32]));
        let (queue, cell, inner) = (*queue, *cell, std::sync::OnceLock::new());
        let outer = native_command(t, queue, &[cell], &[], || {
            let store = || _ = inner.set(t.store_slowly(queue, cell, 3));
            std::thread::scope(|scope| drop(scope.spawn(store)));
            urQueueFinish(queue).ok();
        });
        wait(&[*outer]);
        let start = |event| info(event, OfProfile::COMMAND_START);
        let end = |event| info(event, OfProfile::COMMAND_END);
        let inner = **inner.get().unwrap();
        let times = [start(*outer), start(inner), end(inner), end(*outer)];
        assert!(times.is_sorted(), "the times are {times:?}");
        assert_eq!(t.read::<u32>(cell), [3]);
    }

    #[needs(Rur)]
    fn two_without_events_keep_their_order_on_a_driver_without_in_order_lists() {
        unsafe extern "C" fn run(_: QueueHandle, copy: *mut c_void) {
            (*copy.cast::<&dyn Fn()>())();
        }
        let soft = Soft::start("api=1.6;without=ZE_experimental_event_pool_counter_based");
        let t = soft.rig();
        let cells = [9u32, 0, 0].map(|value| t.usm_of(UsmType::HOST, &[value]));
        soft.set("hold=on");
        for pair in [[0usize, 1], [1, 2]] {
            let addresses = pair.map(|at| cells[at].start as usize);
            let mut copy: &dyn Fn() = &|| copy_natively(&t, t.queue, addresses);
            let function = ExpEnqueueNativeCommandFunction(Some(run));
            let data = (&raw mut copy).cast();
            enqueue!(urEnqueueNativeCommandExp(t.queue, function, data, 0, null(), null())).ok();
        }
        soft.set("hold=off");
        t.finish();
        assert_eq!(cells[2].read::<u32>(), [9]);
    }

    #[needs(Rur)]
    fn its_buffers_are_brought_to_the_queues_card() {
        let soft = Soft::start("peer_access=off;device=A;device=B");
        let t = soft.rig();
        let far = queue_on(&t, soft.devices[1]);
        let mems = [t.buffer(&[0u32]), t.buffer(&[0u32])];
        let native = |mem| output(|out| urMemGetNativeHandle(mem, soft.devices[1], out));
        let (mems, natives) = ([*mems[0], *mems[1]], [native(*mems[0]), native(*mems[1])]);
        let written = create(|out| {
            urEnqueueMemBufferFill(t.queue, mems[0], source(&[9u32]), 4, 0, 4, 0, null(), out)
        });
        let enqueue = || copy_natively(&t, *far, natives);
        wait(&[*native_command(&t, *far, &mems, &[*written], enqueue)]);
        assert_eq!(t.read::<u32>(mems[1]), [9]);
    }
);
