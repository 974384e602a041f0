//! What the layers cost. They belong to a process, so each measurement has its own, and the
//! sides take turns so that a change in the machine's load meets them all.

mod times;
pub mod worker;

use self::times::Times;
use crate::runtime::built;
use crate::sample::Sample;
use anyhow::{Result, ensure};
use clap::ValueEnum;
use std::process::Command;
use worker::Case;

const LEGEND: &str = "\
wall     what a calling thread takes for the case, with all its waits
own      the processor time of a calling thread
others   that of all other threads, such as the one that writes the trace
events   no layer: the case itself asks a queue that profiles for an event, and releases it
calls    tracing with RUR_TRACE_DEVICE=off";

#[derive(clap::Args)]
pub struct Options {
    /// The layers to compare with none; all by default
    #[arg(value_name = "LAYER", ignore_case = true)]
    layers: Vec<Layer>,
    /// How many processes measure each figure
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
}

#[derive(Clone, Copy, ValueEnum)]
enum Layer {
    Validation,
    Tracing,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Side {
    None,
    Validation,
    /// What the adapter and the driver charge for the times of a command.
    Events,
    Calls,
    Tracing,
}

impl Layer {
    fn sides(&self) -> &'static [Side] {
        match self {
            Self::Validation => &[Side::Validation],
            Self::Tracing => &[Side::Calls, Side::Events, Side::Tracing],
        }
    }
}

fn name(value: impl ValueEnum) -> String {
    value.to_possible_value().map(|it| it.get_name().to_owned()).unwrap_or_default()
}

pub fn compare(options: &Options) -> Result<()> {
    let layers = if options.layers.is_empty() { Layer::value_variants() } else { &options.layers };
    println!("Nanoseconds on the driver that does no work: medians of {} rounds.", options.rounds);
    println!("{LEGEND}\n\n{:63}added to a call", "");
    println!(
        "{:<13} {:>7} {:<10} {:>6} {:>6} {:>6} {:>6} {:>8} {:>6} {:>6}",
        "case", "threads", "side", "wall", "spread", "own", "others", "wall", "own", "ratio"
    );
    for &case in Case::value_variants() {
        let mut sides = vec![Side::None];
        sides.extend(layers.iter().flat_map(Layer::sides));
        sides.retain(|side| *side != Side::Events || !matches!(case, Case::Query));
        for threads in [1, 2] {
            let mut all = vec![Vec::new(); sides.len()];
            for _ in 0..options.rounds {
                for (side, times) in sides.iter().zip(&mut all) {
                    times.push(measure(case, threads, *side)?);
                }
            }
            let (base, calls) = (Times::median(&all[0]), f64::from(case.calls()));
            for (side, times) in sides.iter().zip(&all) {
                let Times { wall, own, others } = Times::median(times);
                println!(
                    "{:<13} {threads:>7} {:<10} {wall:>6.0} {:>6.0} {own:>6.0} {others:>6.0} {:>8.0} {:>6.0} {:>6.2}",
                    name(case),
                    name(*side),
                    Sample::from_iter(times.iter().map(|it| it.wall)).spread(),
                    (wall - base.wall) / calls,
                    (own - base.own) / calls,
                    wall / base.wall,
                );
            }
        }
    }
    Ok(())
}

fn measure(case: Case, threads: u32, side: Side) -> Result<Times> {
    let folder = tempfile::tempdir()?;
    let mut worker = Command::new(std::env::current_exe()?);
    worker.args(["layers-case", &name(case), "--threads", &threads.to_string()]);
    worker.env("OCL_ICD_FILENAMES", built("librur_test_opencl.so")?);
    worker.env("RUR_TEST_OPENCL", "driver=none").env("ONEAPI_DEVICE_SELECTOR", "opencl:*");
    let unset =
        ["RUR_LAYERS", "UR_ENABLE_LAYERS", "RUR_VALIDATION", "UR_LOG_TRACING", "RUR_TRACE_CALLS"];
    for variable in unset {
        worker.env_remove(variable);
    }
    match side {
        Side::None => &mut worker,
        Side::Validation => worker.env("RUR_LAYERS", "UR_LAYER_FULL_VALIDATION"),
        Side::Events => worker.arg("--events"),
        Side::Calls | Side::Tracing => worker
            .env("RUR_LAYERS", "UR_LAYER_TRACING")
            .env("RUR_TRACE", folder.path().join("trace.json"))
            .env("RUR_TRACE_DEVICE", if side == Side::Calls { "off" } else { "on" }),
    };
    let output = worker.output()?;
    // A layer that is missing or gives up says so there, and would seem to cost nothing.
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success() && complaint.is_empty(), "{}: {complaint}", output.status);
    if matches!(side, Side::Calls | Side::Tracing) {
        ensure!(folder.path().read_dir()?.next().is_some(), "the tracing layer wrote no file");
    }
    String::from_utf8_lossy(&output.stdout).parse()
}
