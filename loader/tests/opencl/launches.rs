//! What launches cost the driver, and what they share.

use super::*;
use rur::{Arg, DeviceMemory, Kernel, Queue, Range};
use std::time::Duration;

const SPIRV: &[u8] = include_bytes!("../../../conformance/kernels/basic.spv");

struct Adder {
    queue: Queue,
    number: DeviceMemory<u32>,
}

impl Adder {
    fn new(context: &Context) -> Self {
        let queue = Queue::new(context, &devices()[0]).unwrap();
        Self { number: DeviceMemory::zeroed(&queue, 1).unwrap(), queue }
    }

    fn add(&self, kernel: &Kernel, addend: u32) -> rur::Result<()> {
        let args = [Arg::from(&self.number), Arg::value(&1u32), Arg::value(&addend)];
        // SAFETY: the arguments are the kernel's, and we wait.
        unsafe { self.queue.launch(kernel, Range::new([1]), &args, &[]) }?.wait()
    }

    fn sum(&self) -> u32 {
        self.queue.read_to_vec(&self.number).unwrap()[0]
    }
}

fn start() -> (Context, Kernel) {
    let context = Context::new(&[&devices()[0]]).unwrap();
    let kernel = build(&context, SPIRV).unwrap().kernel("scale").unwrap();
    (context, kernel)
}

#[test]
fn the_driver_gets_only_arguments_that_changed_failed_or_may_mean_other_memory() {
    isolated("fail=clSetKernelArg#4", || {
        let (context, kernel) = start();
        let adder = Adder::new(&context);
        let calls =
            || [c"clSetKernelArgMemPointerINTEL", c"clSetKernelArg"].map(|it| counter("calls", it));
        let sets = |addend| {
            let before = calls();
            adder.add(&kernel, addend).unwrap();
            [0, 1].map(|at| calls()[at] - before[at])
        };
        assert_eq!([sets(1), sets(1), sets(10), sets(10)], [[1, 2], [0, 0], [0, 1], [0, 0]]);
        adder.add(&kernel, 100).unwrap_err();
        assert_eq!([sets(100), sets(100)], [[0, 1], [0, 0]], "the refused one is tried again");
        assert_eq!([sets(10), sets(10)], [[0, 1], [0, 0]]);
        drop(Adder::new(&Context::new(&[&devices()[0]]).unwrap()));
        assert_eq!([sets(10), sets(10)], [[1, 0], [0, 0]]);
        assert_eq!(adder.sum(), 262);
    });
}

#[test]
fn a_launch_that_hangs_in_the_driver_holds_up_no_other_queue_of_its_kernel() {
    isolated("hang=clEnqueueNDRangeKernel#1", || {
        let (context, kernel) = start();
        let (kernel, (done, sums)) = (&*Box::leak(Box::new(kernel)), std::sync::mpsc::channel());
        for _ in 0..2 {
            let (adder, done) = (Adder::new(&context), done.clone());
            std::thread::spawn(move || {
                adder.add(kernel, 2).and_then(|()| adder.add(kernel, 3)).unwrap();
                done.send(adder.sum())
            });
            while counter("calls", c"clEnqueueNDRangeKernel") == 0 {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
        assert_eq!(sums.recv_timeout(Duration::from_secs(120)), Ok(5));
        assert_eq!(counter("live", c"kernel"), 2);
    });
}
