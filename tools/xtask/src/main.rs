//! The project's chores: `cargo xtask --help` lists them.

mod fetch;
mod prerequisite;
mod rigs;

use anyhow::Result;
use clap::Parser;
use std::process::ExitCode;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Prints the shell exports for a driver rig, and fetches it first where needed
    Env {
        #[arg(ignore_case = true)]
        rig: rigs::Rig,
    },
}

fn run(task: Task) -> Result<()> {
    match task {
        Task::Env { rig } => print!("{}", rig.fetch()?.exports()?),
    }
    Ok(())
}

fn main() -> ExitCode {
    match run(Task::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
