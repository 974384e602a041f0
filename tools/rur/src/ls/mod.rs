//! `rur ls`

#![allow(unsafe_code)]

mod json;
mod listing;
mod sycl;
mod text;

use crate::{child, machine, terminal};
use anyhow::Result;
use listing::Listing;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Options {
    /// Adds each device's main facts, its sub-devices, and what SYCL's selectors would take
    #[arg(short, long)]
    verbose: bool,
    /// Lists every device, whatever ONEAPI_DEVICE_SELECTOR and SYCL_DEVICE_FILTER say
    #[arg(long)]
    ignore_device_selectors: bool,
    /// Prints everything, with the answer to every query, as JSON
    #[arg(long)]
    json: bool,
    /// Opens the drivers in this process, as for a debugger
    #[arg(long, hide = true)]
    in_process: bool,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    if options.in_process {
        return list(options);
    }
    let mut lister = child::command()?;
    lister.args(["ls", "--in-process"]);
    lister.args(options.verbose.then_some("--verbose")).args(options.json.then_some("--json"));
    if options.ignore_device_selectors {
        lister.arg("--ignore-device-selectors");
    }
    let status = child::finish(&mut lister)?.status;
    Ok(status.code().map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8)))
}

fn list(options: &Options) -> Result<ExitCode> {
    terminal::reserve_output()?;
    // SAFETY: no driver has started a thread yet.
    unsafe {
        machine::add_wheel_driver();
        if options.ignore_device_selectors {
            machine::SELECTORS.iter().for_each(|variable| std::env::remove_var(variable.name()));
        }
    }
    let listing = Listing::new()?;
    match options.json {
        true => terminal::print_json(&json::document(&listing))?,
        false => text::page(&listing, options.verbose).print()?,
    }
    text::notes(&listing, options.verbose).iter().for_each(|note| terminal::note(note));
    Ok(if listing.devices.is_empty() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
