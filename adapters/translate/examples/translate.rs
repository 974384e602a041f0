//! Prints the OpenCL C for SPIR-V modules: `translate nvidia|sub-groups|plain MODULE...`

use rur_translate::{Target, translate};
use std::error::Error;
use std::io::Write;
use std::process::ExitCode;

fn run() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args_os().skip(1);
    let target = match arguments.next().unwrap_or_default().to_str() {
        Some("nvidia") => Target { address_parameters: true, ..Target::NVIDIA },
        Some("sub-groups") => Target::INTEL_CPU,
        Some("plain") => Target::POCL_3,
        _ => return Err("usage: translate nvidia|sub-groups|plain MODULE...".into()),
    };
    let modules = arguments.map(std::fs::read).collect::<Result<Vec<_>, _>>()?;
    let modules: Vec<_> = modules.iter().map(Vec::as_slice).collect();
    let translation = translate(&modules, &[], &target)?;
    writeln!(std::io::stdout(), "// {}\n{}", translation.options, translation.source)?;
    Ok(())
}

fn main() -> ExitCode {
    run()
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
