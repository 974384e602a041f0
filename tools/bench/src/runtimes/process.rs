//! Starts the processes that measure the cases.

#![deny(unsafe_code)]

use super::cases::{Case, Goal, Work};
use crate::runtime::built;
use crate::sides::{self, Side};
use anyhow::{Context, Result, bail, ensure};
use std::collections::BTreeMap;
use std::process::Command;
use std::time::Instant;

/// The cases that share a process.
#[derive(Clone, Copy, PartialEq)]
pub enum Process {
    Calls,
    /// A context stays native code's for good.
    NativeCalls,
    Launches,
    StartUp,
    Arrays,
    /// These share only their caches.
    Scripts,
}

impl Process {
    /// With how many of each a round has. The sides of a launch and of a start differ by less
    /// than two processes of one side do, and a start is a single measurement.
    pub const ALL: [(Self, usize); 6] = [
        (Self::Calls, 1),
        (Self::NativeCalls, 1),
        (Self::Launches, 8),
        (Self::StartUp, 40),
        (Self::Arrays, 1),
        (Self::Scripts, 1),
    ];

    pub fn of(case: &Case) -> Self {
        match case.work {
            Work::Launch { .. } if !matches!(case.goal, Goal::None) => Self::Launches,
            Work::StartUp => Self::StartUp,
            Work::Arrays => Self::Arrays,
            Work::Script { .. } => Self::Scripts,
            _ if case.is_native => Self::NativeCalls,
            _ => Self::Calls,
        }
    }

    pub fn has(self, side: Side) -> bool {
        !matches!(self, Self::Arrays | Self::Scripts) || side != Side::Bare
    }

    /// The nanoseconds of each case.
    pub fn measure(self, side: Side, cases: &[&Case]) -> Result<Vec<f64>> {
        let names = cases.iter().map(|case| &case.name);
        let text = match self {
            Self::Scripts => return time_starts(side, cases),
            Self::Arrays => {
                let text = output(side, arrays(side)?.args(names))?;
                side.prove_from(&text).map(|()| text)?
            }
            _ => {
                let mut worker = sides::command(std::env::current_exe()?)?;
                output(side, worker.args(["runtimes-case", side.name()]).args(names))?
            }
        };
        let mut lines = text.lines();
        let time = |_| lines.next().and_then(|it| it.parse().ok()).context("a time is missing");
        cases.iter().map(time).collect()
    }
}

/// Starts each script again and again, as a user with default settings and empty caches.
fn time_starts(side: Side, cases: &[&Case]) -> Result<Vec<f64>> {
    let (caches, mut times) = (tempfile::tempdir()?, BTreeMap::<_, Vec<_>>::new());
    let time = |case: &&Case| {
        let Work::Script { computes, earlier_starts } = case.work else { bail!("no script") };
        let (mut script, times) = (arrays(side)?, times.entry(computes).or_default());
        script.args(["--once", computes]);
        script.env_remove("RUR_CACHE").env("XDG_CACHE_HOME", caches.path().join(computes));
        while times.len() <= earlier_starts {
            let started = Instant::now();
            let maps = output(side, &mut script)?;
            times.push(started.elapsed().as_secs_f64() * 1e9);
            side.prove_from(&maps)?;
        }
        Ok(times[earlier_starts])
    };
    cases.iter().map(time).collect()
}

fn arrays(side: Side) -> Result<Command> {
    let mut python =
        sides::command(if side == Side::Rur { built("rur")? } else { sides::python()? })?;
    if side == Side::Rur {
        python.args(["run", "--"]).arg(sides::python()?);
    }
    python.args(["-c", include_str!("arrays.py")]);
    Ok(python)
}

fn output(side: Side, command: &mut Command) -> Result<String> {
    let output = command.output()?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}, {}: {complaint}", side.name(), output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
