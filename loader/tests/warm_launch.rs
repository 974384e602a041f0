//! A warm launch or replay makes no heap allocation, on the rig's first device. The drivers are libraries
//! with allocators of their own, so only rur's allocations count.

use rur::core::entry::*;
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::{from_ref, null, null_mut};
use ur_api::sys::*;

const SPIRV: &[u8] = include_bytes!("../../conformance/kernels/basic.spv");
const LAUNCHES: u32 = 200;
const WAIT_LIST: usize = 8;

struct Counting;

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

// SAFETY: it passes every call on. The default `realloc` goes through `alloc`.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[track_caller]
fn ok(code: Code) {
    assert_eq!(code, Code::SUCCESS, "{:?}", ur_api::edge::report::last_error());
}

#[track_caller]
fn made<T: Default>(call: impl FnOnce(*mut T) -> Code) -> T {
    let mut value = T::default();
    ok(call(&mut value));
    value
}

/// Two queues, and a kernel that takes memory and values of six sizes.
struct Rig {
    context: ContextHandle,
    queues: [QueueHandle; 2],
    kernel: KernelHandle,
    /// An allocation and a buffer.
    outputs: [(ExpKernelArgType, ExpKernelArgValue); 2],
}

impl Rig {
    /// The process ends without releasing anything.
    fn new(device: DeviceHandle, flags: QueueFlags) -> Self {
        let (pool, properties) =
            (UsmPoolHandle::NULL, QueueProperties { flags, ..Default::default() });
        // SAFETY: each call gets the handles that those before it gave.
        unsafe {
            let context = made(|out| urContextCreate(1, &device, null(), out));
            let (il, length) = (SPIRV.as_ptr().cast(), SPIRV.len());
            let program = made(|out| urProgramCreateWithIL(context, il, length, null(), out));
            ok(urProgramBuild(context, program, null()));
            let pointer = made(|out| urUSMDeviceAlloc(context, device, null(), pool, 80, out));
            let flags = MemFlags::READ_WRITE;
            let buffer = made(|out| urMemBufferCreate(context, flags, 80, null(), out));
            let tuple = ExpKernelArgMemObjTuple { hMem: buffer, flags };
            Self {
                context,
                queues: [(); 2]
                    .map(|()| made(|out| urQueueCreate(context, device, &properties, out))),
                kernel: made(|out| urKernelCreate(program, c"values".as_ptr(), out)),
                outputs: [
                    (ExpKernelArgType::POINTER, ExpKernelArgValue { pointer }),
                    (ExpKernelArgType::MEM_OBJ, ExpKernelArgValue { memObjTuple: tuple }),
                ],
            }
        }
    }

    /// The arguments and the queue differ from those of the turn before.
    fn launch(&self, turn: u32, after: &[EventHandle], event: *mut EventHandle) {
        let (numbers, side) = ([turn; 5], turn as usize % 2);
        let value = (ExpKernelArgType::VALUE, ExpKernelArgValue { value: numbers.as_ptr().cast() });
        let args: [_; 7] = std::array::from_fn(|at| {
            let (r#type, value) = if at == 0 { self.outputs[side] } else { value };
            let size = [8, 1, 2, 4, 8, 4, 20][at];
            ExpKernelArgProperties { r#type, index: at as u32, size, value, ..Default::default() }
        });
        let (count, after) = (after.len() as u32, after.first().map_or(null(), from_ref));
        // SAFETY: the handles are live, and the arguments are the kernel's.
        #[rustfmt::skip]
        ok(unsafe { urEnqueueKernelLaunchWithArgsExp(
            self.queues[side], self.kernel, 1, null(), &1, null(), 7, args.as_ptr(), null(),
            count, after, event) });
    }

    /// A launch, and two that wait for it. They have the kernel's latest arguments.
    fn record(&self, device: DeviceHandle) -> ExpCommandBufferHandle {
        // SAFETY: the handles are live, and the first command's sync point is known before its use.
        unsafe {
            let desc = ExpCommandBufferDesc::default();
            let buffer = made(|out| urCommandBufferCreateExp(self.context, device, &desc, out));
            #[rustfmt::skip]
            let append = |after: &[u32]| made(|out| urCommandBufferAppendKernelLaunchExp(
                buffer, self.kernel, 1, null(), &1, null(), 0, null_mut(), after.len() as u32,
                after.as_ptr(), 0, null(), out, null_mut(), null_mut()));
            let first = append(&[]);
            (0..2).for_each(|_| _ = append(&[first]));
            ok(urCommandBufferFinalizeExp(buffer));
            buffer
        }
    }

    fn allocations_of_replays(&self, buffer: ExpCommandBufferHandle) -> u64 {
        let before = ALLOCATIONS.get();
        // SAFETY: the handles are live.
        unsafe {
            for queue in self.queues.into_iter().cycle().take(40) {
                ok(urEnqueueCommandBufferExp(queue, buffer, 0, null(), null_mut()));
            }
            let allocations = ALLOCATIONS.get() - before;
            self.queues.into_iter().for_each(|queue| ok(urQueueFinish(queue)));
            allocations
        }
    }

    /// The allocations of some launches, with the releases of their events.
    fn allocations(&self, gives_event: bool, waits: usize) -> u64 {
        let mut events = [EventHandle::NULL; WAIT_LIST];
        (0..).zip(&mut events).for_each(|(turn, event)| self.launch(turn, &[], event));
        let before = ALLOCATIONS.get();
        for turn in 0..LAUNCHES {
            let mut event = EventHandle::NULL;
            self.launch(turn, &events[..waits], if gives_event { &mut event } else { null_mut() });
            if gives_event {
                let oldest = std::mem::replace(&mut events[turn as usize % WAIT_LIST], event);
                // SAFETY: the reference is ours.
                ok(unsafe { urEventRelease(oldest) });
            }
        }
        let allocations = ALLOCATIONS.get() - before;
        // SAFETY: the queues are live, and the references are ours.
        unsafe {
            self.queues.into_iter().for_each(|queue| ok(urQueueFinish(queue)));
            events.into_iter().for_each(|event| ok(urEventRelease(event)));
        }
        allocations
    }
}

/// Level Zero needs more events while more work is queued, so run ze-soft with `work=off`.
#[test]
fn a_warm_launch_allocates_nothing() {
    let _runtime = rur::Runtime::new().unwrap();
    let is_level_zero = std::env::var("RUR_TEST_RIG").is_ok_and(|rig| rig.starts_with("ze-"));
    let backend = if is_level_zero { Backend::LEVEL_ZERO } else { Backend::OPENCL };
    let device = rur::core::select::roots(backend).unwrap()[0].device();
    let unordered = QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE;
    for flags in [QueueFlags::empty(), unordered, QueueFlags::PROFILING_ENABLE] {
        let before = ALLOCATIONS.get();
        let rig = Rig::new(device, flags);
        assert!(ALLOCATIONS.get() > before, "rur's allocations are not counted");
        for (gives_event, waits) in [(false, 0), (true, 0), (false, WAIT_LIST), (true, WAIT_LIST)] {
            let counts = [(); 7].map(|()| rig.allocations(gives_event, waits));
            let what = format!("{flags:?}, an event: {gives_event}, a wait list of {waits}");
            assert_eq!(counts[5..], [0, 0], "{what}: {counts:?}");
        }
        let buffer = rig.record(device);
        let counts = [(); 7].map(|()| rig.allocations_of_replays(buffer));
        assert_eq!(counts[5..], [0, 0], "{flags:?}, a command buffer: {counts:?}");
    }
}
