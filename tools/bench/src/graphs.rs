//! Replaying 100 small kernels against submitting them, on the environment's first device.

use crate::runtime;
use crate::sample::Sample;
use anyhow::{Result, ensure};
use std::ptr::{from_ref, null, null_mut};
use std::time::Instant;
use ur_api::sys::*;

const SPIRV: &[u8] = include_bytes!("../../../conformance/kernels/four.spv");
const KERNELS: u32 = 100;
const ROUNDS: usize = 301;

struct Bench {
    ur: Table,
    device: DeviceHandle,
    context: ContextHandle,
    /// `*out = *input * factor + addend`
    kernel: KernelHandle,
    cells: [*mut std::ffi::c_void; 2],
}

/// Prints a table. The process ends without releasing anything.
pub fn compare() -> Result<()> {
    let bench = Bench::start()?;
    println!("| Queue | Submitted | Replayed | Replayed / submitted |\n|---|---|---|---|");
    for (name, flags) in [
        ("in order", QueueFlags::empty()),
        ("out of order", QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE),
        // Such a queue never gets the driver's own list.
        ("in order, profiling", QueueFlags::PROFILING_ENABLE),
    ] {
        // SAFETY: the handles are live, and each launch has the kernel's arguments.
        let [submitted, replayed] = unsafe { bench.measure(flags) }?;
        let ratio = replayed / submitted;
        println!("| {name} | {submitted:.0} µs | {replayed:.0} µs | {ratio:.2} |");
    }
    Ok(())
}

impl Bench {
    fn start() -> Result<Self> {
        let ur = runtime::open(&runtime::built("libur_loader.so")?)?;
        let is_level_zero = std::env::var("RUR_TEST_RIG").is_ok_and(|rig| rig.starts_with("ze-"));
        let backend = if is_level_zero { Backend::LEVEL_ZERO } else { Backend::OPENCL };
        let (_, device) = runtime::first_device(&ur, backend)?;
        let (mut context, mut program, mut kernel) = Default::default();
        let mut cells = [null_mut(); 2];
        // SAFETY: each call gets the handles that those before it gave, and room for its output.
        unsafe {
            call!(ur, urContextCreate(1, &device, null(), &mut context));
            let (il, length) = (SPIRV.as_ptr().cast(), SPIRV.len());
            call!(ur, urProgramCreateWithIL(context, il, length, null(), &mut program));
            call!(ur, urProgramBuild(context, program, null()));
            call!(ur, urKernelCreate(program, c"affine".as_ptr(), &mut kernel));
            for cell in &mut cells {
                call!(ur, urUSMDeviceAlloc(context, device, null(), UsmPoolHandle::NULL, 4, cell));
            }
        }
        Ok(Self { ur, device, context, kernel, cells })
    }

    /// Hands `launch` the arguments of each kernel. All differ from those of the one before.
    fn each_launch(
        &self,
        mut launch: impl FnMut(&[ExpKernelArgProperties; 4]) -> Result<()>,
    ) -> Result<()> {
        (0..KERNELS).try_for_each(|turn| {
            let (numbers, side) = ([2 * turn + 1, turn], turn as usize % 2);
            launch(&std::array::from_fn(|at| {
                let (r#type, size, value) = match at {
                    0 | 1 => (
                        ExpKernelArgType::POINTER,
                        8,
                        ExpKernelArgValue { pointer: self.cells[(1 + at + side) % 2] },
                    ),
                    _ => (
                        ExpKernelArgType::VALUE,
                        4,
                        ExpKernelArgValue { value: from_ref(&numbers[at - 2]).cast() },
                    ),
                };
                ExpKernelArgProperties {
                    r#type,
                    index: at as u32,
                    size,
                    value,
                    ..Default::default()
                }
            }))
        })
    }

    /// On a queue that is out of order, events keep the launches in order.
    unsafe fn submit(&self, queue: QueueHandle, in_order: bool) -> Result<()> {
        let (ur, mut previous) = (&self.ur, EventHandle::NULL);
        // SAFETY: the caller's promise; each event is released after its last use.
        unsafe {
            self.each_launch(|args| {
                let (waits, mut event) = (u32::from(!previous.is_null()), EventHandle::NULL);
                let out = if in_order { null_mut() } else { &raw mut event };
                #[rustfmt::skip]
                call!(ur, urEnqueueKernelLaunchWithArgsExp(
                    queue, self.kernel, 1, null(), &1, null(), 4, args.as_ptr(), null(), waits,
                    &previous, out));
                if waits > 0 {
                    call!(ur, urEventRelease(previous));
                }
                previous = event;
                Ok(())
            })?;
            if !in_order {
                call!(ur, urEventRelease(previous));
            }
        }
        Ok(())
    }

    unsafe fn record(&self) -> Result<ExpCommandBufferHandle> {
        let (ur, mut buffer) = (&self.ur, ExpCommandBufferHandle::NULL);
        let desc = ExpCommandBufferDesc { isInOrder: Bool::TRUE, ..Default::default() };
        // SAFETY: the caller's promise.
        unsafe {
            call!(ur, urCommandBufferCreateExp(self.context, self.device, &desc, &mut buffer));
            self.each_launch(|args| {
                #[rustfmt::skip]
                call!(ur, urCommandBufferAppendKernelLaunchWithArgsExp(
                    buffer, self.kernel, 1, null(), &1, null(), 4, args.as_ptr(), 0, null_mut(), 0,
                    null(), 0, null(), null_mut(), null_mut(), null_mut()));
                Ok(())
            })?;
            call!(ur, urCommandBufferFinalizeExp(buffer));
        }
        Ok(buffer)
    }

    /// The median microseconds of each way until the queue has finished. The two take turns.
    unsafe fn measure(&self, flags: QueueFlags) -> Result<[f64; 2]> {
        let (ur, mut queue, mut times) = (&self.ur, QueueHandle::NULL, <[Sample; 2]>::default());
        let in_order = !flags.contains(QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE);
        let expected =
            (0..KERNELS).fold(1u32, |it, turn| it.wrapping_mul(2 * turn + 1).wrapping_add(turn));
        // SAFETY: the caller's promise, and each copy of four bytes ends in its call.
        unsafe {
            let properties = QueueProperties { flags, ..Default::default() };
            call!(ur, urQueueCreate(self.context, self.device, &properties, &mut queue));
            let (buffer, cell) = (self.record()?, self.cells[0]);
            for replays in [false, true].repeat(ROUNDS) {
                let mut number = 1u32;
                let host = (&raw mut number).cast();
                call!(
                    ur,
                    urEnqueueUSMMemcpy(queue, Bool::TRUE, cell, host, 4, 0, null(), null_mut())
                );
                let start = Instant::now();
                match replays {
                    true => {
                        call!(ur, urEnqueueCommandBufferExp(queue, buffer, 0, null(), null_mut()))
                    }
                    false => self.submit(queue, in_order)?,
                }
                call!(ur, urQueueFinish(queue));
                times[usize::from(replays)].add(start.elapsed().as_secs_f64() * 1e6);
                call!(
                    ur,
                    urEnqueueUSMMemcpy(queue, Bool::TRUE, host, cell, 4, 0, null(), null_mut())
                );
                ensure!(number == expected, "a wrong result");
            }
        }
        Ok(times.map(|it| it.median()))
    }
}
