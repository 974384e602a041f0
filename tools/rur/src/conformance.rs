//! `rur conformance`

#![allow(unsafe_code)]

use anyhow::Result;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
#[group(id = "conformance")]
pub struct Options {
    /// The Unified Runtime library to test [default: rur's own]
    #[arg(long, value_name = "PATH")]
    loader: Option<PathBuf>,
    #[command(flatten)]
    suite: rur_conformance::Options,
}

pub fn run(options: Options) -> Result<ExitCode> {
    let loader = options.loader.map_or_else(crate::preload::library, Ok)?;
    // SAFETY: this process has one thread.
    unsafe {
        crate::machine::add_wheel_driver();
        // The suite is written for this release, whatever the shell's programs are.
        std::env::set_var(rur::core::release::ABI, ur_api::sys::BASE_RELEASE);
    }
    let has_passed = rur_conformance::run(&loader, &options.suite)?;
    Ok(if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
