//! The commands that rur and its packaging start for themselves. They have a parser of their own,
//! since clap would offer even a hidden command as the correction of a mistyped one.

use crate::{Action, doctor, manual, selector, self_test, translation};
use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(Parser)]
#[command(name = "rur")]
pub enum Internal {
    /// Writes shell completions and manual pages, for packages
    WriteManual { share: PathBuf },
    /// Opens drivers for `doctor`
    Probe { question: String },
    /// Times the first selected device, for `self-test`
    TimeDevice,
    /// Opens the OpenCL drivers, and succeeds if their CPUs need SPIR-V translated
    NeedsTranslation,
    /// Prints ONEAPI_DEVICE_SELECTOR in libsycl's numbers, for `run` and `env`
    RewriteSelector { sycl_folders: Vec<OsString> },
    /// Prints a local rank's device in libsycl's numbers and in ours, for `run`
    DeviceOfRank { rank: usize, sycl_folders: Vec<OsString> },
}

impl Internal {
    /// `None` if the command line is a user's.
    pub fn from_arguments() -> Option<Self> {
        Self::has_subcommand(std::env::args_os().nth(1)?.to_str()?).then(Self::parse)
    }

    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::WriteManual { share } => manual::write(Action::command(), &share),
            Self::Probe { question } => doctor::probe::run(&question),
            Self::TimeDevice => self_test::benchmark::run(),
            Self::NeedsTranslation => translation::probe(),
            Self::RewriteSelector { sycl_folders } => selector::print_rewritten(&sycl_folders),
            Self::DeviceOfRank { rank, sycl_folders } => {
                selector::print_of_rank(rank, &sycl_folders)
            }
        }
    }
}
