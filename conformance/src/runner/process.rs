//! The runner's side of a worker process.

use super::protocol::{JOB_VARIABLE, Job, MARK, Message};
use super::report::Outcome;
use anyhow::{Context, Result};
use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

/// How much of what a failing case printed is reported.
const KEPT_LINES: usize = 20;
/// A longer line is read in pieces, so that a driver's flood takes no more memory than this.
const LONGEST_LINE: u64 = 1 << 20;

pub struct Worker {
    child: Child,
    lines: Receiver<String>,
    printed: VecDeque<String>,
}

impl Worker {
    /// `validated` turns on the layer in which UR's specification puts the checks of arguments.
    pub fn start(job: &Job, validated: bool) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        command.env(JOB_VARIABLE, serde_json::to_string(job)?);
        if validated {
            command.env("UR_ENABLE_LAYERS", "UR_LAYER_PARAMETER_VALIDATION");
        }
        Self::spawn(command)
    }

    fn spawn(mut command: Command) -> Result<Self> {
        let (reader, writer) = std::io::pipe()?;
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        let child = command.spawn().context("cannot start a worker")?;
        let (sender, lines) = mpsc::sync_channel(64);
        std::thread::spawn(move || {
            let (mut reader, mut line) = (BufReader::new(reader), Vec::new());
            while (&mut reader).take(LONGEST_LINE).read_until(b'\n', &mut line).is_ok_and(|n| n > 0)
                && sender.send(String::from_utf8_lossy(line.trim_ascii_end()).into()).is_ok()
            {
                line.clear();
            }
        });
        Ok(Self { child, lines, printed: VecDeque::new() })
    }

    /// The error says what became of the worker instead.
    pub fn next(&mut self, limit: Duration) -> Result<Message, String> {
        let deadline = Instant::now() + limit;
        let Some(mut message) = self.read(deadline) else {
            return Err(self.wait(deadline, limit).err().unwrap_or("the process exited".into()));
        };
        if let Message::Case { outcome: Outcome::Fail, detail, .. } = &mut message {
            *detail = self.with_output(detail);
        }
        self.printed.clear();
        Ok(message)
    }

    /// Waits for a clean exit.
    pub fn finish(&mut self, limit: Duration) -> Result<(), String> {
        let deadline = Instant::now() + limit;
        match self.read(deadline) {
            Some(Message::Case { detail, .. }) => Err(detail),
            _ => self.wait(deadline, limit),
        }
    }

    /// `None` at the deadline, and at the end of the output.
    fn read(&mut self, deadline: Instant) -> Option<Message> {
        loop {
            let left = deadline.checked_duration_since(Instant::now())?;
            let line = match self.lines.recv_timeout(left) {
                Ok(line) => line,
                Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => return None,
            };
            match line.strip_prefix(MARK).and_then(|json| serde_json::from_str(json).ok()) {
                Some(message) => return Some(message),
                None if line.is_empty() => {}
                None => {
                    self.printed.drain(..(self.printed.len() + 1).saturating_sub(KEPT_LINES));
                    self.printed.push_back(line);
                }
            }
        }
    }

    fn wait(&mut self, deadline: Instant, limit: Duration) -> Result<(), String> {
        let fate = loop {
            match self.child.try_wait() {
                Ok(Some(status)) if status.success() => return Ok(()),
                Ok(Some(status)) => break format!("the process ended with {status}"),
                Ok(None) if Instant::now() < deadline => {
                    std::thread::sleep(Duration::from_millis(5));
                }
                Ok(None) => break format!("it did not end within the time limit of {limit:?}"),
                Err(error) => break format!("cannot wait for the process: {error}"),
            }
        };
        Err(self.with_output(&fate))
    }

    fn with_output(&self, detail: &str) -> String {
        self.printed.iter().fold(detail.to_owned(), |text, line| format!("{text}\n> {line}"))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Either fails only if the process is gone already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LONG: Duration = Duration::from_secs(30);
    const PASS: &str =
        r#"echo '@rur-conformance {"Case":{"outcome":"pass","detail":"","exercised":[]}}'"#;

    fn shell(script: &str) -> Worker {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        Worker::spawn(command).unwrap()
    }

    #[test]
    fn a_crash_is_reported_with_its_signal_and_only_its_own_cases_output() {
        let mut worker = shell(&format!("echo earlier; {PASS}; echo oops >&2; kill -KILL $$"));
        assert!(matches!(worker.next(LONG), Ok(Message::Case { outcome: Outcome::Pass, .. })));
        let fate = worker.next(LONG).err().unwrap();
        assert_eq!(fate, "the process ended with signal: 9 (SIGKILL)\n> oops");
    }

    #[test]
    fn a_hang_ends_at_the_time_limit_even_if_it_keeps_printing() {
        for script in ["exec sleep 600", "exec yes"] {
            let fate = shell(script).next(Duration::from_millis(100)).err().unwrap();
            assert!(fate.starts_with("it did not end within the time limit of 100ms"), "{fate}");
            assert!(fate.lines().count() <= KEPT_LINES + 1);
        }
    }

    #[test]
    fn an_exit_in_the_middle_of_a_case_is_no_pass() {
        assert_eq!(shell("exit 0").next(LONG).err().unwrap(), "the process exited");
    }

    #[test]
    fn a_bad_exit_after_the_last_case_is_reported() {
        let mut worker = shell(&format!("{PASS}; exit 3"));
        assert!(worker.next(LONG).is_ok());
        assert_eq!(worker.finish(LONG).unwrap_err(), "the process ended with exit status: 3");
    }
}
