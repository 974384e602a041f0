//! rur, Intel's runtime and the bare driver on the same work. The sides take turns, so that a
//! change in the machine's load meets them all.

mod bare;
mod cases;
mod table;
mod target;
mod ur;
pub mod worker;

use crate::runtime::built;
use crate::sample::Sample;
use crate::sides::{self, Side};
use anyhow::{Context, Result, ensure};
use cases::{Case, Goal, Work};
use std::collections::BTreeMap;
use std::process::Command;
use target::Target;

const ALL_SIDES: &[Side] = &[Side::Rur, Side::Intel, Side::Bare];

#[derive(clap::Args)]
pub struct Options {
    /// Only the cases whose names hold one of these
    #[arg(value_name = "WORDS")]
    filters: Vec<String>,
    /// How many processes measure each figure
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
}

pub fn goals(options: &Options) -> Result<()> {
    compare(cases::goals(), ALL_SIDES, options)
}

pub fn growth(options: &Options) -> Result<()> {
    compare(cases::growth(), ALL_SIDES, options)
}

pub fn driver(options: &Options) -> Result<()> {
    let mut name = [0; 256];
    bare::Bare::start(Side::Bare)?.name(&mut name)?;
    println!("{:?}", std::ffi::CStr::from_bytes_until_nul(&name)?);
    compare(cases::driver(), &[Side::Rur, Side::Bare], options)
}

/// The cases that share a process.
#[derive(Clone, Copy, PartialEq)]
enum Process {
    Calls,
    Launches,
    StartUp,
    Python,
}

impl Process {
    /// With how many of each a round has. The sides of a launch and of a start differ by less
    /// than two processes of one side do, and a start is a single measurement.
    const ALL: [(Self, usize); 4] =
        [(Self::Calls, 1), (Self::Launches, 8), (Self::StartUp, 40), (Self::Python, 1)];

    fn of(case: &Case) -> Self {
        match case.work {
            Work::Launch { .. } if !matches!(case.goal, Goal::None) => Self::Launches,
            Work::StartUp => Self::StartUp,
            Work::Arrays => Self::Python,
            _ => Self::Calls,
        }
    }

    fn has(self, side: Side) -> bool {
        self != Self::Python || side != Side::Bare
    }

    fn command(self, side: Side) -> Result<Command> {
        if self != Self::Python {
            let mut worker = sides::command(std::env::current_exe()?)?;
            worker.args(["runtimes-case", side.name()]);
            return Ok(worker);
        }
        let mut python =
            sides::command(if side == Side::Rur { built("rur")? } else { sides::python()? })?;
        if side == Side::Rur {
            python.args(["run", "--"]).arg(sides::python()?);
        }
        python.args(["-c", include_str!("arrays.py")]);
        Ok(python)
    }

    fn measure(self, side: Side, names: &[&str]) -> Result<Vec<f64>> {
        let output = self.command(side)?.args(names).output()?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{}, {}: {complaint}", side.name(), output.status);
        let text = String::from_utf8_lossy(&output.stdout);
        if self == Self::Python {
            side.prove_from(&text)?;
        }
        let mut lines = text.lines();
        let time = |_| lines.next().and_then(|it| it.parse().ok()).context("a time is missing");
        names.iter().map(time).collect()
    }
}

fn compare(mut cases: Vec<Case>, sides: &[Side], options: &Options) -> Result<()> {
    let holds = |case: &Case, words: &String| {
        case.name.to_lowercase().contains(&words.trim().to_lowercase())
    };
    cases.retain(|case| {
        options.filters.is_empty() || options.filters.iter().any(|it| holds(case, it))
    });
    ensure!(!cases.is_empty(), "no case's name holds one of {:?}", options.filters);
    let mut samples = BTreeMap::<(&str, Side), Sample>::new();
    for round in 1..=options.rounds {
        eprintln!("Round {round} of {}", options.rounds);
        for (process, times) in Process::ALL {
            let own = cases.iter().filter(|case| Process::of(case) == process);
            let names: Vec<_> = own.map(|case| case.name.as_str()).collect();
            for side in
                (0..times).flat_map(|_| sides).filter(|it| process.has(**it) && !names.is_empty())
            {
                for (name, time) in names.iter().zip(process.measure(*side, &names)?) {
                    samples.entry((name, *side)).or_default().add(time);
                }
            }
        }
    }
    println!("Medians of {} rounds, ± half the width of their middle half.", options.rounds);
    println!("Each process has proved from its mapped files which runtime served it.");
    table::print(&cases, sides, |case, side| samples.get(&(case.name.as_str(), side)));
    Ok(())
}
