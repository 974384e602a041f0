//! Times rur's suggested local size against every possible one.

use crate::sample::Sample;
use anyhow::{Context as _, Result, ensure};
use rur::info::DeviceQuery;
use rur::{Arg, Context, DeviceMemory, Program, Queue, Range, Runtime};
use std::time::Instant;

const SPIRV: &[u8] = include_bytes!("../../../conformance/kernels/streams.spv");

/// The fastest of the sweep meet the suggestion again, since the best of many noisy times is
/// better than any size really is.
const FINALISTS: usize = 5;
const SWEEP_ROUNDS: usize = 3;
const FINAL_ROUNDS: usize = 41;

pub fn compare() -> Result<()> {
    let devices = Runtime::new()?.devices()?;
    let device = devices.first().context("there is no device")?;
    let context = Context::new(&[device])?;
    let queue = Queue::new(&context, device)?;
    // SAFETY: a compiler made the module.
    let program = unsafe { Program::from_spirv(&context, SPIRV, "") }?;
    println!("{}\n", device.info(DeviceQuery::NAME)?);
    println!(
        "| Kernel | Range | Sizes swept | Best | Suggested | Suggested / best |\n|---|---|---|---|---|---|"
    );
    // With inputs of 1, each output is the sum of the kernel's factors.
    sweep(&queue, &program, ("triad", 4.0), [1 << 24])?;
    sweep(&queue, &program, ("triad", 4.0), [10_000_000])?;
    sweep(&queue, &program, ("stencil", 5.0), [4096, 4096])?;
    sweep(&queue, &program, ("stencil", 5.0), [512, 16384])
}

/// Every local size that divides `global` and has at most `limit` work-items.
fn possible_sizes<const N: usize>(global: [usize; N], limit: usize) -> Vec<[usize; N]> {
    (0..N).fold(vec![[1; N]], |sizes, axis| {
        let longer = |size: [usize; N]| {
            let room = limit / size.iter().product::<usize>();
            let lengths = (1..=room).filter(move |length| global[axis].is_multiple_of(*length));
            lengths.map(move |length| {
                std::array::from_fn(|at| if at == axis { length } else { size[at] })
            })
        };
        sizes.into_iter().flat_map(longer).collect()
    })
}

fn sweep<const N: usize>(
    queue: &Queue,
    program: &Program,
    (name, result): (&str, f32),
    global: [usize; N],
) -> Result<()> {
    let (kernel, items) = (program.kernel(name)?, global.iter().product::<usize>());
    let out = DeviceMemory::<f32>::zeroed(queue, items)?;
    let mut input = DeviceMemory::zeroed(queue, 2 * items)?;
    queue.fill(&mut input, 1.0f32)?;
    let time = |local: [usize; N]| -> Result<f64> {
        let (args, start) = ([Arg::from(&out), Arg::from(&input)], Instant::now());
        // SAFETY: each work-item writes its own item of `out`, and reads within twice as many.
        unsafe { queue.launch(&kernel, Range::new(global).local(local), &args, &[]) }?.wait()?;
        Ok(start.elapsed().as_secs_f64() * 1e3)
    };
    // In turn, so that a slow moment of the machine hits every size. The first launch compiles.
    let ranked = |sizes: &[[usize; N]], rounds| -> Result<Vec<([usize; N], f64)>> {
        let mut samples: Vec<_> = sizes.iter().map(|_| Sample::default()).collect();
        sizes.iter().try_for_each(|size| time(*size).map(drop))?;
        for _ in 0..rounds {
            for (size, sample) in sizes.iter().zip(&mut samples) {
                sample.add(time(*size)?);
            }
        }
        let mut medians: Vec<_> =
            sizes.iter().copied().zip(samples.iter().map(Sample::median)).collect();
        medians.sort_by(|a, b| a.1.total_cmp(&b.1));
        Ok(medians)
    };

    let suggested = queue.suggest_local_size(&kernel, global)?;
    time(suggested)?;
    ensure!(
        queue.read_to_vec(&out)?.iter().all(|item| *item == result),
        "{name} computed a wrong result"
    );
    let all = possible_sizes(global, queue.device().info(DeviceQuery::MAX_WORK_GROUP_SIZE)?);
    let rivals =
        ranked(&all, SWEEP_ROUNDS)?.into_iter().map(|it| it.0).filter(|size| *size != suggested);
    let finals =
        ranked(&rivals.take(FINALISTS).chain([suggested]).collect::<Vec<_>>(), FINAL_ROUNDS)?;
    let ((best, least), ours) =
        (finals[0], finals.iter().find(|it| it.0 == suggested).context("not timed")?.1);
    let (swept, ratio) = (all.len(), ours / least);
    println!(
        "| {name} | {global:?} | {swept} | {best:?}, {least:.1} ms | {suggested:?}, {ours:.1} ms | {ratio:.2} |"
    );
    Ok(())
}
