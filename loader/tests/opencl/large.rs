//! Allocations of over 4 GB, on a driver that answers as Intel's does for an Arc A770 and does no work.

use super::*;
use rur::{Arg, DeviceMemory, Kernel, Queue, Range};

const SPIRV: &[u8] = include_bytes!("../../../conformance/kernels/basic.spv");
const A770: &str = "driver=none; vendor=Intel; type=gpu; add=cl_intel_driver_diagnostics; \
                    answer.0x1010=u64:0xffffe000; answer.0x101F=u64:0x400000000";
const LARGE: usize = 5 << 30;

struct Gpu {
    context: Context,
    queue: Queue,
}

impl Gpu {
    fn open() -> Self {
        let context = Context::new(&[&devices()[0]]).unwrap();
        Self { queue: Queue::new(&context, &devices()[0]).unwrap(), context }
    }

    fn kernel(&self) -> Kernel {
        build(&self.context, SPIRV).unwrap().kernel("scale").unwrap()
    }

    fn launch(&self, kernel: &Kernel, memory: Arg) -> rur::Result<()> {
        let args = [memory, Arg::value(&1u32), Arg::value(&1u32)];
        // SAFETY: the arguments are the kernel's, and we wait.
        unsafe { self.queue.launch(kernel, Range::new([1]), &args, &[]) }?.wait()
    }
}

#[test]
fn a_later_kernel_gets_a_large_allocation_and_an_earlier_one_is_refused() {
    isolated(A770, || {
        let gpu = Gpu::open();
        let (earlier, small) = (gpu.kernel(), DeviceMemory::<u8>::zeroed(&gpu.queue, 4).unwrap());
        let large = DeviceMemory::<u8>::zeroed(&gpu.queue, LARGE).unwrap();
        gpu.launch(&gpu.kernel(), Arg::from(&large)).unwrap();
        gpu.launch(&earlier, Arg::from(&small)).unwrap();
        let refusal = gpu.launch(&earlier, Arg::from(&large)).unwrap_err().to_string();
        assert!(refusal.contains("UR_L0_ENABLE_RELAXED_ALLOCATION_LIMITS=1"), "{refusal}");
        assert!(DeviceMemory::<u8>::zeroed(&gpu.queue, (16 << 30) + 1).is_err());
    });
}

#[test]
fn under_the_variable_an_earlier_kernel_gets_it_too() {
    isolated_with(A770, &[("UR_L0_ENABLE_RELAXED_ALLOCATION_LIMITS", "1".as_ref())], || {
        let gpu = Gpu::open();
        let earlier = gpu.kernel();
        let large = DeviceMemory::<u8>::zeroed(&gpu.queue, LARGE).unwrap();
        gpu.launch(&earlier, Arg::from(&large)).unwrap();
    });
}

#[test]
fn another_driver_keeps_its_limit() {
    isolated(&A770.replace("add=cl_intel_driver_diagnostics", ""), || {
        let refusal = DeviceMemory::<u8>::zeroed(&Gpu::open().queue, LARGE).err().unwrap();
        assert!(refusal.to_string().contains("over the device's limit"), "{refusal}");
    });
}
