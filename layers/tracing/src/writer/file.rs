//! The trace file. Each write ends with the closing brackets, which the next one overwrites, so
//! the file is whole JSON whenever the program ends.

#![deny(unsafe_code)]

use crate::process::{beat, fail};
use std::fs::{File, TryLockError};
use std::io::{Error, ErrorKind, Result};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// They have the same length.
const RUNNING: &[u8] = b"\n],\"otherData\":{\"exited\":false}}\n";
const EXITED: &[u8] = b"\n],\"otherData\":{\"exited\":true} }\n";

pub struct TraceFile {
    /// `None` after a failure.
    file: Option<File>,
    path: PathBuf,
    identity: (u64, u64),
    /// Without the closing brackets.
    length: u64,
    pub has_exited: bool,
}

fn identity(file: &File) -> Result<(u64, u64)> {
    file.metadata().map(|facts| (facts.dev(), facts.ino()))
}

/// `trace.json` becomes `trace.1234.json`, then `trace.1234-1.json`.
fn sibling(path: &Path, attempt: u32) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!(".{}", std::process::id()));
    if attempt > 0 {
        name.push(format!("-{attempt}"));
    }
    path.with_file_name(name).with_added_extension(path.extension().unwrap_or_default())
}

/// Locks `file` for as long as it is open, and says whether it is empty. The lock keeps other
/// writers away, and keeps `rur run` from emptying a trace that is being written.
fn try_take(file: &File) -> Result<bool> {
    // All processes share a device such as /dev/null, and some file systems have no locks.
    let is_taken =
        file.metadata()?.is_file() && matches!(file.try_lock(), Err(TryLockError::WouldBlock));
    Ok(!is_taken && file.metadata()?.len() == 0)
}

impl TraceFile {
    /// The first process to find `wanted` empty takes it, and the others a file beside it.
    pub fn claim(wanted: &Path, header: &str) -> Result<Self> {
        ur_api::output::TRACE.check_replaceable(wanted)?;
        let mut options = File::options();
        // Opening a pipe would wait for a reader.
        options.write(true).create(true).custom_flags(libc::O_NONBLOCK);
        let (mut path, mut attempt) = (wanted.to_owned(), 0);
        loop {
            let file = options.open(&path)?;
            if try_take(&file)? {
                file.write_all_at(&[header.as_bytes(), RUNNING].concat(), 0)?;
                let (identity, length) = (identity(&file)?, header.len() as u64);
                return Ok(Self { file: Some(file), path, identity, length, has_exited: false });
            }
            (path, attempt) = (sibling(wanted, attempt), attempt + 1);
        }
    }

    /// The first `length` of `bytes` are whole events, and the rest is room for the brackets.
    pub fn append(&mut self, bytes: &mut [u8], length: usize) {
        let events = &mut bytes[..length + RUNNING.len()];
        events[length..].copy_from_slice(if self.has_exited { EXITED } else { RUNNING });
        if let Some(file) = self.file.take() {
            match self.write(file, events) {
                Ok(file) => self.file = Some(file),
                Err(cause) => fail(&format!("cannot write the trace {:?}: {cause}", self.path)),
            }
        }
        beat();
    }

    fn write(&mut self, file: File, events: &[u8]) -> Result<File> {
        // A program that closes all descriptors may have this number for a file of its own now.
        if identity(&file).ok() != Some(self.identity) {
            std::mem::forget(file);
            return Err(Error::new(ErrorKind::NotFound, "the program has closed it"));
        }
        if let Err(cause) = file.write_all_at(events, self.length) {
            // The brackets fit where they were.
            let _ = file.write_all_at(RUNNING, self.length);
            let _ = file.set_len(self.length + RUNNING.len() as u64);
            return Err(cause);
        }
        self.length += (events.len() - RUNNING.len()) as u64;
        Ok(file)
    }
}
