use crate::{assert_fails, queue};
use rur::{Arg, Code, DeviceMemory, HostMemory, Kernel, Program, Queue, QueueOptions, Range};
use std::sync::LazyLock;
use std::time::Duration;

const SPIRV: &[u8] = include_bytes!("../../../conformance/kernels/basic.spv");

/// Being a static, it also shows that both are `Send` and `Sync`.
static BUILT: LazyLock<(Queue, Program)> = LazyLock::new(|| {
    let queue = queue();
    // SAFETY: a compiler made the module.
    let program = unsafe { Program::from_spirv(queue.context(), SPIRV, "") }.unwrap();
    (queue, program)
});

fn kernel(name: &str) -> (&'static Queue, Kernel) {
    (&BUILT.0, BUILT.1.kernel(name).unwrap())
}

#[test]
fn threads_launch_one_kernel_with_their_own_arguments() {
    let (queue, scale) = kernel("scale");
    let work = |addend: u32| {
        let numbers = DeviceMemory::<u32>::zeroed(queue, 8).unwrap();
        let args = [Arg::from(&numbers), Arg::value(&1u32), Arg::value(&addend)];
        for _ in 0..50 {
            // SAFETY: the arguments match, and the queue is in order.
            unsafe { queue.launch(&scale, Range::new([8]), &args, &[]) }.unwrap();
        }
        assert_eq!(queue.read_to_vec(&numbers).unwrap(), [50 * addend; 8]);
    };
    std::thread::scope(|scope| (1..5).for_each(|addend| drop(scope.spawn(move || work(addend)))));
}

#[test]
fn a_range_gives_the_offset_and_the_local_size() {
    let (queue, geometry) = kernel("geometry");
    let out = HostMemory::<[u32; 6]>::shared(queue.context(), queue.device(), 8).unwrap();
    let range = Range::new([4, 2]).local([2, 1]).offset([10, 20]);
    // SAFETY: there are six numbers for each work-item, and we wait.
    unsafe { queue.launch(&geometry, range, &[Arg::from(&out)], &[]) }.unwrap().wait().unwrap();
    assert_eq!((out[0], out[7]), ([10, 20, 0, 2, 1, 1], [13, 21, 0, 2, 1, 1]));
}

#[test]
fn work_groups_get_local_memory() {
    let (queue, mirror) = kernel("mirror_groups");
    let numbers = DeviceMemory::from_slice(queue, &[1u32, 2, 3, 4]).unwrap();
    let args = [Arg::from(&numbers), Arg::local::<u32>(2), Arg::local::<u32>(2)];
    // SAFETY: the arguments match, and the queue is in order.
    unsafe { queue.launch(&mirror, Range::new([4]).local([2]), &args, &[]) }.unwrap();
    assert_eq!(queue.read_to_vec(&numbers).unwrap(), [6, 3, 12, 9]);
}

#[test]
fn events_order_an_out_of_order_queue_and_time_it() {
    let ((plain, store), (_, scale)) = (kernel("store_slowly"), kernel("scale"));
    let options = QueueOptions::default().out_of_order().profiling();
    let queue = Queue::with_options(plain.context(), plain.device(), options).unwrap();
    let cell = DeviceMemory::<u32>::zeroed(&queue, 1).unwrap();
    let args = |first, second| [Arg::from(&cell), Arg::value::<u32>(first), Arg::value(second)];
    // SAFETY: the arguments match, the second launch waits for the first, and we for the second.
    let (slow, next) = unsafe {
        let slow = queue.launch(&store, Range::new([1]), &args(&7, &20_000_000), &[]).unwrap();
        let next = queue.launch(&scale, Range::new([1]), &args(&2, &1), &[&slow]).unwrap();
        (slow, next)
    };
    next.wait().unwrap();
    assert!(slow.is_complete().unwrap() && slow.duration().unwrap() > Duration::from_millis(1));
    assert_eq!(queue.read_to_vec(&cell).unwrap(), [15]);
}

#[test]
fn the_suggested_local_size_is_the_required_one() {
    let (queue, required) = kernel("required_size");
    assert_eq!(queue.suggest_local_size(&required, [16, 16]).unwrap(), [4, 2]);
}

#[test]
fn bad_programs_and_launches_name_their_cause() {
    let (queue, scale) = kernel("scale");
    // SAFETY: an empty module is an error.
    let empty = unsafe { Program::from_spirv(queue.context(), &[], "") };
    assert_fails(empty, Code::INVALID_SIZE, "empty");
    assert_fails(BUILT.1.kernel("scael"), Code::INVALID_KERNEL_NAME, "scael");
    assert_fails(BUILT.1.kernel("scale\0"), Code::INVALID_VALUE, "NUL");
    let other = crate::queue();
    let foreign = DeviceMemory::<u32>::zeroed(&other, 1).unwrap();
    let args = [Arg::from(&foreign), Arg::value(&1u32), Arg::value(&1u32)];
    for (queue, stranger) in [(queue, "the memory"), (&other, "the kernel")] {
        // SAFETY: the arguments match, and nothing is launched.
        let launched = unsafe { queue.launch(&scale, Range::new([1]), &args, &[]) };
        assert_fails(launched, Code::INVALID_CONTEXT, stranger);
    }
}

#[test]
fn opencl_c_builds_with_its_options_and_a_failure_has_the_log() {
    let queue = queue();
    let build = |source, options| Program::from_source(queue.context(), source, options);
    let source = "kernel void set(global uint *cell) {\r\n *cell = VALUE; }";
    let set = build(source, "-D VALUE=42").unwrap().kernel("set").unwrap();
    let cell = DeviceMemory::<u32>::zeroed(&queue, 1).unwrap();
    // SAFETY: the argument matches, and the queue is in order.
    unsafe { queue.launch(&set, Range::new([1]), &[Arg::from(&cell)], &[]) }.unwrap();
    assert_eq!(queue.read_to_vec(&cell).unwrap(), [42]);
    assert_fails(build(source, ""), Code::PROGRAM_BUILD_FAILURE, "VALUE");
    assert_fails(build("", ""), Code::INVALID_SIZE, "the source is empty");
    assert_fails(build("ab\0", ""), Code::INVALID_VALUE, "byte 2");
}
