//! Runs a probe in a child process, with a time limit.

#![deny(unsafe_code)]

use super::probe::Question;
use super::report::{Cause, Finding};
use crate::child::{self, Captured, ending};
use anyhow::Result;
use serde::de::DeserializeOwned;
use std::ffi::OsStr;
use std::io::Seek;
use std::time::Duration;

const LAST_WORDS_BYTES: u64 = 1024;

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
        let Captured { status, mut output, mut errors } = child::capture(&mut command, self.limit)?;
        let Some(status) = status else {
            let how = format!("hangs (no answer in {} s)", self.limit.as_secs());
            return Ok(Err(Death { cause: Cause::DriverHangs, how }));
        };
        output.rewind()?;
        Ok(serde_json::from_reader(std::io::BufReader::new(output)).map_err(|_| {
            let printed = child::tail(&mut errors, LAST_WORDS_BYTES);
            let words =
                printed.trim_end().lines().last().map(|it| format!(", after printing {it:?}"));
            let how = format!("crashes ({}{})", ending(status), words.unwrap_or_default());
            Death { cause: Cause::DriverCrashes, how }
        }))
    }
}
