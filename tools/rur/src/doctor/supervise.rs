//! Runs a probe in a child process, with a time limit.

#![deny(unsafe_code)]

use super::probe::Question;
use super::report::{Cause, Finding};
use crate::child::{self, ending};
use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(5);
const LAST_WORDS_BYTES: u64 = 400;

pub struct Prober {
    pub limit: Duration,
}

/// A probe that gave no answer.
pub struct Death {
    cause: Cause,
    how: String,
}

impl Death {
    /// As in "`subject` crashes (Segmentation fault) `when`".
    pub fn finding(&self, subject: &str, when: &str, fix: &str) -> Finding {
        let about_limit = match self.cause {
            Cause::DriverHangs => " If it is only slow, raise --time-limit.",
            _ => "",
        };
        self.cause.found(format!("{subject} {} {when}", self.how), format!("{fix}{about_limit}"))
    }
}

impl Prober {
    /// A variable without a value is removed. The outer error is the doctor's own.
    pub fn ask<T: DeserializeOwned>(
        &self,
        question: &Question,
        variables: &[(&str, Option<&OsStr>)],
    ) -> Result<Result<T, Death>> {
        // Not pipes: those fill up, and a driver's own child could keep them open.
        let scratch = || tempfile::tempfile().context("cannot make a temporary file");
        let (mut answer, mut chatter) = (scratch()?, scratch()?);
        let mut command = child::command()?;
        command.args(["probe", &serde_json::to_string(question)?]);
        // The test kernel is to prove the driver's compiler.
        command.env(rur_adapter_common::cache::VARIABLE, "off");
        for (name, value) in variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command.stdout(answer.try_clone()?).stderr(chatter.try_clone()?);
        let mut child = command.spawn().context("cannot start a probe")?;
        let deadline = Instant::now() + self.limit;
        let status = loop {
            match child.try_wait()? {
                Some(status) => break status,
                None if Instant::now() < deadline => std::thread::sleep(POLL),
                None => {
                    // Without waiting: a process that is stuck in a kernel driver may never end.
                    child.kill()?;
                    let how = format!("hangs (no answer in {} s)", self.limit.as_secs());
                    return Ok(Err(Death { cause: Cause::DriverHangs, how }));
                }
            }
        };
        answer.rewind()?;
        Ok(serde_json::from_reader(std::io::BufReader::new(answer)).map_err(|_| {
            let words = last_line(&mut chatter).map(|line| format!(", after printing {line:?}"));
            let how = format!("crashes ({}{})", ending(status), words.unwrap_or_default());
            Death { cause: Cause::DriverCrashes, how }
        }))
    }
}

fn last_line(file: &mut File) -> Option<String> {
    let start = file.metadata().ok()?.len().saturating_sub(LAST_WORDS_BYTES);
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(start)).ok()?;
    file.take(LAST_WORDS_BYTES).read_to_end(&mut bytes).ok()?;
    String::from_utf8_lossy(&bytes).trim_end().lines().last().map(String::from)
}
