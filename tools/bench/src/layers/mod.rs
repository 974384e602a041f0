//! What the layers cost. They belong to a process, so each measurement has its own, and the
//! sides take turns so that a change in the machine's load meets them all.

pub mod worker;

use crate::runtime::built;
use crate::sample::Sample;
use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use std::process::Command;
use worker::Case;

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

fn name(value: impl ValueEnum) -> String {
    value.to_possible_value().map(|it| it.get_name().to_owned()).unwrap_or_default()
}

pub fn compare(options: &Options) -> Result<()> {
    let layers = if options.layers.is_empty() { Layer::value_variants() } else { &options.layers };
    let sides: Vec<_> = [None].into_iter().chain(layers.iter().copied().map(Some)).collect();
    println!("Nanoseconds on the driver that does no work: medians of {} rounds.", options.rounds);
    println!(
        "{:<14} {:>7} {:<11} {:>7} {:>7} {:>7} {:>13} {:>6}",
        "case", "threads", "layer", "time", "spread", "added", "added a call", "ratio"
    );
    for &case in Case::value_variants() {
        for threads in [1, 2] {
            let mut samples: Vec<_> = sides.iter().map(|_| Sample::default()).collect();
            for _ in 0..options.rounds {
                for (side, sample) in sides.iter().zip(&mut samples) {
                    sample.add(measure(case, threads, *side)?);
                }
            }
            let base = samples[0].median();
            for (side, sample) in sides.iter().zip(&samples) {
                let (time, spread) = (sample.median(), sample.spread());
                let (added, layer) = (time - base, side.map_or("none".into(), name));
                println!(
                    "{:<14} {threads:>7} {layer:<11} {time:>7.0} {spread:>7.0} {added:>7.0} {:>13.0} {:>6.2}",
                    name(case),
                    added / f64::from(case.calls()),
                    time / base,
                );
            }
        }
    }
    Ok(())
}

fn measure(case: Case, threads: u32, layer: Option<Layer>) -> Result<f64> {
    let folder = tempfile::tempdir()?;
    let mut worker = Command::new(std::env::current_exe()?);
    worker.args(["layers-case", &name(case), "--threads", &threads.to_string()]);
    worker.env("OCL_ICD_FILENAMES", built("librur_test_opencl.so")?);
    worker.env("RUR_TEST_OPENCL", "driver=none").env("ONEAPI_DEVICE_SELECTOR", "opencl:*");
    for variable in ["UR_ENABLE_LAYERS", "RUR_VALIDATION", "UR_LOG_TRACING"] {
        worker.env_remove(variable);
    }
    match layer {
        None => worker.env_remove("RUR_LAYERS"),
        Some(Layer::Validation) => worker.env("RUR_LAYERS", "UR_LAYER_FULL_VALIDATION"),
        Some(Layer::Tracing) => worker
            .env("RUR_LAYERS", "UR_LAYER_TRACING")
            .env("RUR_TRACE", folder.path().join("trace.json")),
    };
    let output = worker.output()?;
    // A layer that is missing says so there, and would seem to cost nothing.
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success() && complaint.is_empty(), "{}: {complaint}", output.status);
    if matches!(layer, Some(Layer::Tracing)) {
        ensure!(folder.path().read_dir()?.next().is_some(), "the tracing layer wrote no file");
    }
    String::from_utf8_lossy(&output.stdout).trim().parse().context("the worker printed no time")
}
