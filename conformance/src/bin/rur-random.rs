use clap::Parser;
use rur_conformance::random;
use std::process::ExitCode;

fn main() -> ExitCode {
    match random::run(&random::Options::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}
