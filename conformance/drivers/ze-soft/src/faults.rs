//! Calls that fail on purpose, and the lost device.

use std::sync::{Mutex, MutexGuard};

use ze_sys::*;

use crate::config::{Parsed, number, result_code};
use crate::error::{Error, Result};
use crate::{engine, entry, lock};

pub const KEYS: &[&str] = &["fail", "fail_in", "fail_with", "lose"];

#[derive(Clone)]
pub struct Faults {
    /// How many more calls until the one that fails, or zero.
    fail: u64,
    /// Only calls of this function count towards `fail` and `lose`.
    function: Option<&'static str>,
    code: ze_result_t,
    lose: u64,
    pub injected: u64,
}

impl Faults {
    pub const NONE: Self = Self {
        fail: 0,
        function: None,
        code: ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY,
        lose: 0,
        injected: 0,
    };

    pub fn set(&mut self, key: &str, value: &str) -> Parsed {
        match key {
            "fail" => self.fail = number(value, 0, u64::MAX)?,
            "lose" => self.lose = number(value, 0, u64::MAX)?,
            "fail_with" => self.code = result_code(value)?,
            "fail_in" if value.is_empty() => self.function = None,
            "fail_in" => {
                let known = entry::CALLS
                    .iter()
                    .chain(crate::entry::private::CALLS)
                    .find(|(name, _)| name.eq_ignore_ascii_case(value));
                self.function = Some(known.ok_or("the driver has no such function")?.0);
            }
            _ => return Err("no such setting".into()),
        }
        Ok(())
    }
}

pub fn settings() -> MutexGuard<'static, Faults> {
    static FAULTS: Mutex<Faults> = Mutex::new(Faults::NONE);
    lock(&FAULTS)
}

/// Decides whether a call of `function` goes ahead.
pub fn admit(function: &str) -> Result {
    let mut faults = settings();
    // A caller can do nothing about a failed release but leak, nor about a failure to explain a failure.
    let always_works =
        || ["Destroy", "Free", "Unmap", "LastError"].iter().any(|verb| function.contains(verb));
    if faults.fail | faults.lose != 0
        && faults.function.map_or_else(|| !always_works(), |only| only == function)
    {
        let is_due =
            |countdown: &mut u64| std::mem::replace(countdown, countdown.saturating_sub(1)) == 1;
        let (fails, loses) = (is_due(&mut faults.fail), is_due(&mut faults.lose));
        faults.injected += u64::from(fails || loses);
        if loses {
            engine::lose_device();
        }
        if fails {
            return Err(Error {
                code: faults.code,
                message: "this call was set to fail".into(),
                violation: false,
            });
        }
    }
    if engine::is_lost() && !always_works() && !asks_for_fixed_facts(function) {
        return Err(lost());
    }
    Ok(())
}

fn asks_for_fixed_facts(function: &str) -> bool {
    ["zeInit", "zeDriver", "zeDeviceGet", "zeDevicePci"]
        .iter()
        .any(|prefix| function.starts_with(prefix))
        && !matches!(function, "zeDeviceGetStatus" | "zeDeviceGetGlobalTimestamps")
}

pub fn lost() -> Error {
    refusal!(ZE_RESULT_ERROR_DEVICE_LOST, "the device is lost")
}
