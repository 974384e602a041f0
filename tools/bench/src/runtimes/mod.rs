//! rur, Intel's runtime and the bare driver on the same work. The sides take turns, so that a
//! change in the machine's load meets them all.

mod bare;
mod cases;
mod process;
mod table;
mod target;
mod ur;
pub mod worker;

use crate::sample::Sample;
use crate::sides::Side;
use anyhow::{Result, ensure};
use cases::Case;
use process::Process;
use std::collections::BTreeMap;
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
            let own = Vec::from_iter(cases.iter().filter(|case| Process::of(case) == process));
            for side in
                (0..times).flat_map(|_| sides).filter(|it| process.has(**it) && !own.is_empty())
            {
                for (case, time) in own.iter().zip(process.measure(*side, &own)?) {
                    samples.entry((&case.name, *side)).or_default().add(time);
                }
            }
        }
    }
    println!("Medians of {} rounds, ± half the width of their middle half.", options.rounds);
    println!("Each process has proved from its mapped files which runtime served it.");
    table::print(&cases, sides, |case, side| samples.get(&(case.name.as_str(), side)));
    Ok(())
}
