//! Runs random valid programs on a Unified Runtime library, and checks them against a model.
//!
//! A seed stands for `PROGRAMS` programs. They run in turn, in a process and a context of their
//! own, so a seed needs no other to fail again.
//!
//! No program has a race. The generator tracks which steps are sure to end before which, and adds
//! just one means of order where two would conflict. Some kernels and host tasks are slow, so a
//! command that starts too early changes a result.
//!
//! To run seeds on the shell's rig, use `target/release/rur-random --loader
//! target/release/libur_loader.so --seed 40 --count 10`. A seed always gives the same programs, but
//! their timing varies, so a failure may take several runs to show again. To find a short one that
//! fails, try many seeds with `--steps 20`.
//!
//! A failure prints the program, and the step at which each thread was. There `#8[4..]` is the
//! memory that step 8 made, from word 4 on. Queues and events have their steps' numbers too.

#[allow(unsafe_op_in_unsafe_fn)]
mod execute;
mod generate;
mod model;
mod order;
mod program;
#[allow(unsafe_op_in_unsafe_fn)]
mod worker;

use anyhow::{Context, Result, bail};
use program::Program;
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

const PROGRAMS: usize = 10;

/// Runs random valid programs on a Unified Runtime library, and checks their results
#[derive(clap::Parser)]
#[command(version)]
pub struct Options {
    /// The Unified Runtime library to test. The first device that the selectors admit is used
    #[arg(long, value_name = "PATH")]
    loader: PathBuf,
    /// The first seed
    #[arg(long, default_value_t = 1)]
    seed: u32,
    /// How many seeds to run [default: 1, or no limit with --seconds]
    #[arg(long)]
    count: Option<u32>,
    /// Starts no seed after this time
    #[arg(long)]
    seconds: Option<u64>,
    /// Roughly how many steps a program has before it cleans up
    #[arg(long, default_value_t = 120, value_parser = clap::value_parser!(u16).range(1..=5000))]
    steps: u16,
    /// Leaves these out of the programs, to narrow a failure down
    #[arg(long, value_name = "FEATURE,...", value_delimiter = ',', ignore_case = true)]
    without: Vec<Feature>,
    /// The time without any progress that counts as a hang
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    time_limit: u64,
    /// Runs this seed in this process, as under a debugger
    #[arg(long, value_name = "SEED")]
    worker: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Feature {
    Threads,
    OutOfOrder,
    HostTasks,
    /// Kernels that reach memory which is not an argument
    Indirect,
    Buffers,
    SubBuffers,
    Graphs,
    /// Allocations and frees in queue order
    OrderedMemory,
    Pools,
    /// Prefetches and advice
    Hints,
    Timestamps,
    /// Taking native handles, and native commands
    Native,
    /// Freeing and releasing memory that queued work still uses
    EarlyFrees,
    /// Relying on a free to wait for the commands that name the memory
    WaitingFrees,
    /// Releasing queues before the program's end
    QueueReleases,
}

impl Options {
    fn program(&self, seed: u32, index: usize) -> Program {
        generate::program(u64::from(seed) << 32 | index as u64, self.steps.into(), &self.without)
    }
}

/// Prints a line for each seed and the program of each failure. Returns whether none failed.
pub fn run(options: &Options) -> Result<bool> {
    if let Some(seed) = options.worker {
        // SAFETY: the user vouches for the library, and this process exists to contain its faults.
        unsafe { worker::run(options, seed)? };
        return Ok(true);
    }
    let count = options.count.unwrap_or(if options.seconds.is_some() { u32::MAX } else { 1 });
    let (started, mut passed, mut failed) = (Instant::now(), 0, 0);
    let has_time = |_: &u32| options.seconds.is_none_or(|it| started.elapsed().as_secs() < it);
    for seed in (options.seed..options.seed.saturating_add(count)).take_while(has_time) {
        *if passes(options, seed)? { &mut passed } else { &mut failed } += 1;
    }
    println!("{passed} passed, {failed} failed in {}s", started.elapsed().as_secs());
    Ok(failed == 0)
}

fn passes(options: &Options, seed: u32) -> Result<bool> {
    let mut worker = Command::new(std::env::current_exe()?);
    worker.args(std::env::args_os().skip(1)).arg(format!("--worker={seed}"));
    // The C library then overwrites freed memory at once, so that a late use of it shows.
    worker.env("GLIBC_TUNABLES", "glibc.malloc.perturb=165:glibc.malloc.tcache_count=0");
    let done = worker.output().context("cannot start a worker")?;
    if done.status.success() {
        println!("seed {seed}: ok");
        return Ok(true);
    }
    let [progress, errors] = [&done.stdout, &done.stderr].map(|it| String::from_utf8_lossy(it));
    let errors = ur_api::text::lines(errors.trim_end());
    let mut begun = progress.lines().filter_map(|it| it.strip_prefix(worker::BEGINS)?.parse().ok());
    let Some(index) = begun.next_back() else {
        bail!("no program began ({}): {errors}", done.status)
    };
    print!("seed {seed}, program {index}:\n{}", options.program(seed, index));
    println!("seed {seed}: FAILED in program {index} ({}): {errors}", done.status);
    Ok(false)
}
