//! Benchmarks. Those of rur's own cost reach it as SYCL does, through the C ABI of the built library.

#[macro_use]
mod runtime;
mod graphs;
mod layers;
mod local_size;
mod runtimes;
mod sample;
mod sides;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
#[command(about)]
enum Benchmark {
    /// rur, Intel's runtime and the bare driver, against rur's goals
    Runtimes(runtimes::Options),
    /// The same three as threads, live allocations and wait lists grow
    Growth(runtimes::Options),
    /// rur against the bare driver on the first OpenCL device, such as a GPU. It needs no rig.
    Driver(runtimes::Options),
    /// Times cases of those three on one side, in this process
    RuntimesCase(runtimes::worker::Options),
    /// What each layer adds to a call, on the driver that does no work
    Layers(layers::Options),
    /// Times one case in this process, with the environment's driver and layers
    LayersCase(layers::worker::Options),
    /// The suggested local size against a sweep of all sizes, on PoCL
    LocalSize,
    /// Replaying 100 small kernels against submitting them
    Graphs,
}

fn main() -> Result<()> {
    match Benchmark::parse() {
        Benchmark::Runtimes(options) => runtimes::goals(&options),
        Benchmark::Growth(options) => runtimes::growth(&options),
        Benchmark::Driver(options) => runtimes::driver(&options),
        Benchmark::RuntimesCase(options) => runtimes::worker::run(&options),
        Benchmark::Layers(options) => layers::compare(&options),
        Benchmark::LayersCase(options) => layers::worker::run(&options),
        Benchmark::LocalSize => local_size::compare(),
        Benchmark::Graphs => graphs::compare(),
    }
}
