use rur::info::DeviceQuery;
use rur::{Arg, Context, DeviceMemory, Program, Queue, Range, Runtime};

// kernel void scale(global uint *numbers, uint factor, uint addend)
const SPIRV: &[u8] = include_bytes!("../../conformance/kernels/basic.spv");
const SOURCE: &str = include_str!("../../conformance/kernels/basic.cl");

pub fn main() -> Result<(), Box<dyn std::error::Error>> {
    let devices = Runtime::new()?.devices()?;
    let device = devices.first().ok_or("no device: `rur doctor` says why")?;
    let context = Context::new(&[device])?;
    let queue = Queue::new(&context, device)?;
    let program = match device.info(DeviceQuery::IL_VERSION)?.is_empty() {
        true => Program::from_source(&context, SOURCE, "")?,
        // SAFETY: a compiler made the module.
        false => unsafe { Program::from_spirv(&context, SPIRV, "") }?,
    };
    let scale = program.kernel("scale")?;

    let numbers = DeviceMemory::from_slice(&queue, &[1u32, 2, 3, 4])?;
    let args = [Arg::from(&numbers), Arg::value(&10u32), Arg::value(&5u32)];
    // SAFETY: the arguments are the kernel's, each work-item has its own number, and we wait.
    unsafe { queue.launch(&scale, Range::new([numbers.len()]), &args, &[]) }?.wait()?;

    let scaled = queue.read_to_vec(&numbers)?;
    println!("{scaled:?}");
    assert_eq!(scaled, [15, 25, 35, 45]);
    Ok(())
}
