//! The `rur` command.

#![deny(unsafe_code)]

mod cache;
mod child;
mod conformance;
mod doctor;
mod drivers;
mod internal;
mod launch;
mod layers;
mod ls;
mod machine;
mod manual;
mod preload;
mod python;
mod release;
mod selector;
mod self_test;
mod signals;
mod terminal;
mod trace;
mod translation;
mod verdict;

use clap::Parser;
use internal::Internal;
use std::ffi::OsString;
use std::process::ExitCode;

/// The status when rur itself fails, as in `env` and `timeout`: apart from a program's usual ones.
const OWN_FAILURE: u8 = 125;

#[derive(Parser)]
#[command(name = "rur", version, about)]
#[command(after_help = "Example:\n  rur run -- python script.py")]
enum Action {
    /// Lists the devices
    #[command(after_help = "Example:\n  rur ls --verbose")]
    Ls(ls::Options),
    /// Says why a device is missing or does not work, and what to do
    #[command(after_help = "Example:\n  rur doctor --time-limit 60")]
    Doctor(doctor::Options),
    /// Runs a program on rur; its output, signals and exit status pass through
    #[command(after_help = "Example:\n  rur run --validate -- python script.py")]
    Run {
        #[command(flatten)]
        layers: layers::Options,
        #[command(flatten)]
        abi: release::Options,
        /// Under mpirun or srun, gives each rank of a machine a device of its own
        #[arg(long)]
        device_per_rank: bool,
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
        command: Vec<OsString>,
    },
    /// Prints the exports that put a shell's programs on rur
    #[command(after_help = "Example:\n  eval \"$(rur env)\"")]
    Env(release::Options),
    /// Says why a traced program is slow, and what to do
    #[command(after_help = "Example:\n  rur report trace.json --html")]
    Report(trace::ReportOptions),
    /// Shows or clears the cache of built programs
    #[command(after_help = "Example:\n  rur cache clear")]
    Cache(cache::Options),
    /// Runs the conformance suite on each device
    #[command(after_help = "Example:\n  rur conformance --backend opencl usm::")]
    Conformance(conformance::Options),
    /// Runs the doctor, a benchmark and the conformance suite, and writes a file for a bug report
    ///
    /// The file names no host and no user, and has no UUID. A driver that crashes or hangs fails
    /// its part, and the others still run. The exit status is 0 if all parts pass, and 1 if not.
    #[command(after_help = "Example:\n  rur self-test --output my-gpu.json")]
    SelfTest(self_test::Options),
}

impl Action {
    fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Run { layers, abi, device_per_rank, command } => {
                launch::run(&layers, &abi, device_per_rank, &command[0], &command[1..])
            }
            Self::Report(options) => trace::report(options),
            Self::Cache(options) => cache::run(&options),
            Self::Ls(options) => ls::run(&options),
            Self::Doctor(options) => doctor::run(&options),
            Self::Conformance(options) => conformance::run(options),
            Self::SelfTest(options) => self_test::run(&options),
            Self::Env(abi) => launch::print_exports(&abi),
        }
    }
}

fn main() -> ExitCode {
    rur_conformance::serve_if_worker();
    let outcome = Internal::from_arguments().map_or_else(|| Action::parse().run(), Internal::run);
    outcome.unwrap_or_else(|error| {
        format!("{error:#}").lines().for_each(terminal::note);
        ExitCode::from(OWN_FAILURE)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use clap::CommandFactory;

    fn refusal(arguments: &[&str]) -> String {
        Action::try_parse_from([&["rur"], arguments].concat()).err().unwrap().to_string()
    }

    #[test]
    fn each_help_ends_with_an_example_of_its_command_that_parses() {
        for name in Action::command().get_subcommands().map(|it| it.get_name()) {
            for flag in ["-h", "--help"] {
                let help = refusal(&[name, flag]);
                let example = help.rsplit_once("Example:\n").expect(name).1.trim();
                let line = example.trim_start_matches("eval \"$(").trim_end_matches(")\"");
                let words = Vec::from_iter(line.split(' '));
                assert_eq!(words[..2], ["rur", name]);
                assert!(Action::try_parse_from(words).is_ok(), "{example}");
            }
        }
    }

    #[test]
    fn a_mistyped_command_suggests_only_public_ones() {
        assert!(refusal(&["docter"]).contains("'doctor'"));
        assert!(!refusal(&["profile"]).contains("probe"));
        for name in Internal::command().get_subcommands().map(|it| it.get_name()) {
            assert!(!refusal(&[&format!("{name}s")]).contains(&format!("'{name}'")));
        }
    }
}
