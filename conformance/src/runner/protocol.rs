//! What the runner and its workers say to each other.

use super::report::Outcome;
use crate::harness::Setting;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// Holds a worker's [`Job`], as JSON.
pub const JOB_VARIABLE: &str = "RUR_CONFORMANCE_JOB";
/// Begins a line that holds a [`Message`]. Drivers print to the same stream.
pub const MARK: &str = "@rur-conformance ";

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub loader: PathBuf,
    pub task: Task,
}

#[derive(Serialize, Deserialize)]
pub enum Task {
    Survey,
    /// Tries the driver's device of this name, and does not open the loader.
    Bypass {
        proof: String,
        device: String,
        /// Given for a device of OpenCL.
        opencl_loader: Option<PathBuf>,
    },
    /// `device` is a place in the survey's list.
    Run {
        device: usize,
        setting: Setting,
        cases: Vec<String>,
    },
}

#[derive(Serialize, Deserialize)]
pub enum Message {
    Survey(Survey),
    /// The end of the job's next case. After a failure the worker ends.
    Case {
        outcome: Outcome,
        detail: String,
        exercised: Vec<String>,
        /// The entry points that have refused a call, about which a finding is no surprise.
        #[serde(default)]
        refused: Vec<String>,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Survey {
    pub is_rur: bool,
    pub devices: Vec<Device>,
    pub opencl_loader: Option<PathBuf>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Device {
    pub name: String,
    pub backend: String,
    pub platform: String,
    pub driver_version: String,
}
