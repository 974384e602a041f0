//! The step that runs the suites with rur's cache of built programs cold, warm, damaged and off.

use super::level_zero_clients::PLAIN;
use super::{Run, Suite, conformance, level_zero_adapter, test};
use crate::rigs::Rig;
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::{Path, PathBuf};

/// In this order, each finds the cache as the one before has left it.
const STATES: [State; 4] = [State::Cold, State::Warm, State::Damaged, State::Off];

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Cold,
    Warm,
    Damaged,
    Off,
}

impl State {
    /// Whether the adapter's log shows that the cache was in this state.
    fn shows_in(self, log: &str) -> bool {
        let [saved, loaded, damaged] =
            ["cache: saved", "cache: loaded", "it is damaged"].map(|words| log.contains(words));
        match self {
            Self::Cold => saved && !damaged,
            Self::Warm => loaded && !saved && !log.contains("cache: cannot load"),
            Self::Damaged => damaged && saved,
            Self::Off => !log.contains("program cache"),
        }
    }
}

pub fn suites(run: &mut Run) -> Result<()> {
    // The clients' own steps have the cache off.
    let with_cache = &STATES[..3];
    let suites: [(&str, Suite, &[State]); 7] = [
        ("conformance", on_opencl, &STATES),
        ("ze-conformance", level_zero_adapter::conformance_once, &STATES),
        ("ze-sim", level_zero_adapter::simulated_conformance, with_cache),
        ("dpctl", test::dpctl, with_cache),
        ("dpnp", test::dpnp, with_cache),
        ("ze-dpctl", |run| PLAIN.dpctl(run), with_cache),
        ("ze-dpnp", |run| PLAIN.dpnp(run), with_cache),
    ];
    let mut outcome = Ok(());
    for (name, suite, states) in suites {
        for state in states {
            let passed = run_in(run, *state, suite);
            outcome = outcome.and(passed.with_context(|| format!("{name}, {state:?}")));
        }
    }
    outcome
}

fn on_opencl(run: &mut Run) -> Result<()> {
    run.tests(conformance::suite(run)?.envs(Rig::IntelCpu.fetch()?), 500)
}

fn run_in(run: &mut Run, state: State, suite: Suite) -> Result<()> {
    let scratch = run.workspace.scratch()?;
    let (cache, log) = (scratch.join("cache"), scratch.join("cache.log"));
    match state {
        State::Cold => _ = fs::remove_dir_all(&cache),
        State::Damaged => damage(&cache)?,
        State::Warm | State::Off => {}
    }
    fs::write(&log, "")?;
    let logging = format!("level:info;output:file,{}", log.display());
    run.variables = vec![
        ("RUR_CACHE", if state == State::Off { "off".into() } else { cache.into() }),
        ("UR_LOG_OPENCL", logging.clone().into()),
        ("UR_LOG_LEVEL_ZERO", logging.into()),
    ];
    suite(run)?;
    let text = String::from_utf8_lossy(&fs::read(&log)?).into_owned();
    let lines = Vec::from_iter(text.lines().filter(|line| line.contains("program cache")));
    ensure!(state.shows_in(&text), "the cache was in another state:\n{}", lines.join("\n"));
    Ok(())
}

/// Spoils every entry, in one of four ways.
fn damage(cache: &Path) -> Result<()> {
    let mut previous = Vec::new();
    for (number, file) in files_under(cache)?.into_iter().enumerate() {
        let whole = fs::read(&file)?;
        let (mut spoilt, middle) = (whole.clone(), whole.len() / 2);
        match number % 4 {
            0 => spoilt[middle] ^= 1,
            1 => spoilt.truncate(middle),
            2 => spoilt.fill(0),
            _ => spoilt = previous,
        }
        fs::write(file, spoilt)?;
        previous = whole;
    }
    Ok(())
}

fn files_under(path: &Path) -> Result<Vec<PathBuf>> {
    if path.is_file() {
        return Ok(vec![path.into()]);
    }
    let nested = fs::read_dir(path)?.map(|entry| files_under(&entry?.path()));
    Ok(nested.collect::<Result<Vec<_>>>()?.concat())
}
