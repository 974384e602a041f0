//! The trace file, which is whole JSON whenever the program ends.
//!
//! A fatal signal cuts a write short between two pages. So the closing brackets stand at the far end
//! of some spaces, events replace those spaces, and no event crosses the end of a page. Names are
//! cut so that each event fits into one.

#![deny(unsafe_code)]

use crate::process::{beat, fail};
use std::fs::{File, TryLockError};
use std::io::{Error, ErrorKind, Result};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// They have the same length.
const RUNNING: &[u8] = b"\n],\"otherData\":{\"exited\":false}}\n";
const EXITED: &[u8] = b"\n],\"otherData\":{\"exited\":true} }\n";

pub const PAGE: usize = 4096;
const BEFORE_EVENT: &[u8] = b",\n";

pub struct TraceFile {
    /// `None` after a failure.
    file: Option<File>,
    path: PathBuf,
    identity: (u64, u64),
    /// Where the events end.
    length: u64,
    /// Where the closing brackets begin.
    closing: u64,
    /// The latest events, as they lie in the file.
    pages: Vec<u8>,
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
                let (file, closing, pages) = (Some(file), length, Vec::new());
                return Ok(Self {
                    file,
                    path,
                    identity,
                    length,
                    closing,
                    pages,
                    has_exited: false,
                });
            }
            (path, attempt) = (sibling(wanted, attempt), attempt + 1);
        }
    }

    /// Takes `path` itself, in place of an earlier trace.
    pub fn replace(path: &Path, header: &str) -> Result<Self> {
        ur_api::output::TRACE.check_replaceable(path)?;
        if path.is_file() {
            let file = File::options().write(true).open(path)?;
            if matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
                return Err(Error::other("another process is writing it"));
            }
            file.set_len(0)?;
        }
        Self::claim(path, header)
    }

    /// Each of `events` begins with a comma and a new line.
    pub fn append(&mut self, events: &[u8]) {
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
        lay_out(events, self.length as usize % PAGE, &mut self.pages);
        let end = self.length + self.pages.len() as u64;
        if end > self.closing {
            // Only this step has a moment without whole JSON, so it comes ever more seldom.
            let spare = if self.has_exited { 0 } else { end / 8 };
            self.move_closing(&file, end + spare).or_else(|_| self.move_closing(&file, end))?;
        }
        file.write_all_at(&self.pages, self.length)?;
        self.length = end;
        if self.has_exited && file.metadata()?.is_file() {
            file.write_all_at(EXITED, end)?;
            file.set_len(end + EXITED.len() as u64)?;
            self.closing = end;
        }
        Ok(file)
    }

    fn move_closing(&mut self, file: &File, at_least: u64) -> Result<()> {
        static SPACES: [u8; 16 * PAGE] = [b' '; _];
        let old_end = self.closing + RUNNING.len() as u64;
        let new = at_least.max(old_end).next_multiple_of(PAGE as u64);
        let new_end = new + RUNNING.len() as u64;
        let grown = (old_end..new_end).step_by(SPACES.len()).try_for_each(|start| {
            file.write_all_at(&SPACES[..SPACES.len().min((new_end - start) as usize)], start)
        });
        grown.inspect_err(|_| _ = file.set_len(old_end))?;
        file.write_all_at(RUNNING, new)?;
        file.write_all_at(&SPACES[..RUNNING.len()], self.closing)?;
        self.closing = new;
        Ok(())
    }
}

/// Copies `events` to `pages`, which will begin `offset` bytes into a page. Spaces take the place
/// of an event that would cross a page's end, unless it is longer than a page.
fn lay_out(mut events: &[u8], offset: usize, pages: &mut Vec<u8>) {
    let starts_event = |bytes: &[u8]| bytes == BEFORE_EVENT;
    pages.clear();
    loop {
        let room = PAGE - (offset + pages.len()) % PAGE;
        if events.len() <= room {
            return pages.extend_from_slice(events);
        }
        let within = &events[..events.len().min(room + BEFORE_EVENT.len())];
        let mut fitting = within.windows(2).rposition(starts_event).unwrap_or(0);
        if fitting == 0 && room == PAGE {
            fitting =
                events[1..].windows(2).position(starts_event).map_or(events.len(), |it| it + 1);
        }
        pages.extend_from_slice(&events[..fitting]);
        pages.resize(pages.len() + room.saturating_sub(fitting), b' ');
        events = &events[fitting..];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_event_longer_than_a_page_crosses_the_end_of_one() {
        let event = |size: usize| [BEFORE_EVENT, b"{", &vec![b'x'; size - 4], b"}"].concat();
        let sizes = [100, 3996, 4096, 7, 4095, 10_000, 300, 4097, 2000, 2000, 2000];
        let (events, mut pages) = (sizes.map(event).concat(), Vec::new());
        for offset in [0, 1, 3996, 4095] {
            lay_out(&events, offset, &mut pages);
            assert!(pages.iter().filter(|it| **it != b' ').eq(&events));
            let starts = (0..pages.len()).filter(|at| pages[*at] == b',');
            for (start, size) in starts.zip(sizes).filter(|(_, size)| *size <= PAGE) {
                assert!((offset + start) % PAGE + size <= PAGE, "{size} bytes at {start}");
            }
        }
    }
}
