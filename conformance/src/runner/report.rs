//! The outcomes of a run. The JSON output is these types.

use super::protocol::Device;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Pass,
    Fail,
    /// The device says that it lacks a capability that the case needs.
    Unsupported,
    /// The case does not apply to this runtime, backend or simulator.
    Skipped,
    KnownFailure,
    /// It is listed as a known failure, and passed.
    UnexpectedPass,
}

#[derive(Serialize)]
pub struct Report {
    format_version: u32,
    loader: String,
    is_rur: bool,
    pub devices: Vec<DeviceReport>,
}

impl Report {
    pub fn new(loader: &Path, is_rur: bool) -> Self {
        Self { format_version: 1, loader: loader.display().to_string(), is_rur, devices: vec![] }
    }

    pub fn cases(&self) -> impl Iterator<Item = &CaseReport> {
        self.devices.iter().flat_map(|device| &device.cases)
    }
}

#[derive(Serialize)]
pub struct DeviceReport {
    #[serde(flatten)]
    pub device: Device,
    pub cases: Vec<CaseReport>,
    /// The entry points that succeeded in a passing case about results.
    pub exercised: BTreeSet<String>,
    /// The other ones that rur supports on this backend.
    pub not_exercised: Vec<&'static str>,
}

impl DeviceReport {
    pub fn new(device: Device) -> Self {
        Self { device, cases: vec![], exercised: BTreeSet::new(), not_exercised: vec![] }
    }

    pub fn had(&self, case: &str, outcome: Outcome) -> bool {
        self.cases.iter().any(|it| it.outcome == outcome && it.name == case)
    }
}

#[derive(Serialize)]
pub struct CaseReport {
    pub name: String,
    pub outcome: Outcome,
    pub detail: String,
    pub seconds: f64,
    /// It ran a second time, under validation and tracing.
    pub layers: bool,
}

impl CaseReport {
    pub fn new(name: impl Into<String>, outcome: Outcome, detail: impl Into<String>) -> Self {
        Self { name: name.into(), outcome, detail: detail.into(), seconds: 0.0, layers: false }
    }

    pub fn object_and_behaviour(&self) -> (&str, &str) {
        self.name.split_once("::").unwrap_or_default()
    }
}

#[derive(Default)]
pub struct Counts {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
}

impl Counts {
    pub fn of<'a>(cases: impl IntoIterator<Item = &'a CaseReport>) -> Self {
        let mut counts = Self::default();
        for case in cases {
            match case.outcome {
                Outcome::Pass | Outcome::UnexpectedPass => counts.passed += 1,
                Outcome::Fail => counts.failed += 1,
                Outcome::Unsupported | Outcome::Skipped | Outcome::KnownFailure => {
                    counts.skipped += 1;
                }
            }
        }
        counts
    }
}
