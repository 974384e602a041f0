use clap::Parser;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(Parser)]
#[command(about, version)]
struct Arguments {
    /// The Unified Runtime library to test
    #[arg(long, value_name = "PATH")]
    loader: PathBuf,
    #[command(flatten)]
    options: rur_conformance::Options,
}

fn main() -> ExitCode {
    rur_conformance::serve_if_worker();
    let Arguments { loader, options } = Arguments::parse();
    match rur_conformance::run(&loader, &options) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}
