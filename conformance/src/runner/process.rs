//! The runner's side of a worker process.

use super::environment::{self, Layers};
use super::protocol::{JOB_VARIABLE, Job, MARK, Message};
use super::report::Outcome;
use anyhow::{Context, Result};
use std::collections::{BTreeMap, VecDeque};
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
    /// The first line of each finding of rur's validation, by the function that it is about.
    findings: BTreeMap<String, String>,
}

impl Worker {
    pub fn start(job: &Job, layers: Layers) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        command.env(JOB_VARIABLE, serde_json::to_string(job)?);
        environment::set(&mut command, &job.loader, layers);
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
        Ok(Self { child, lines, printed: VecDeque::new(), findings: BTreeMap::new() })
    }

    /// The error says what became of the worker instead.
    pub fn next(&mut self, limit: Duration) -> Result<Message, String> {
        let deadline = Instant::now() + limit;
        let Some(mut message) = self.read(deadline) else {
            return Err(self.wait(deadline, limit).err().unwrap_or("the process exited".into()));
        };
        if let Message::Case { outcome, detail, refused, .. } = &mut message {
            self.findings.retain(|function, _| !refused.contains(function));
            if let Err(finding) = self.take_findings()
                && *outcome != Outcome::Fail
            {
                (*outcome, *detail) = (Outcome::Fail, finding);
            }
            if *outcome == Outcome::Fail {
                *detail = self.with_output(detail);
            }
        }
        self.printed.clear();
        Ok(message)
    }

    /// Waits for a clean exit.
    pub fn finish(&mut self, limit: Duration) -> Result<(), String> {
        let deadline = Instant::now() + limit;
        match self.read(deadline) {
            Some(Message::Case { detail, .. }) => Err(detail),
            _ => {
                self.wait(deadline, limit)?;
                self.take_findings().map_err(|finding| self.with_output(&finding))
            }
        }
    }

    fn take_findings(&mut self) -> Result<(), String> {
        let first = std::mem::take(&mut self.findings).into_values().next();
        first.map_or(Ok(()), |line| Err(format!("a valid call has a finding: {line}")))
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
                    if let Some(function) = subject_of_finding(&line) {
                        self.findings.insert(function.to_owned(), line.clone());
                    }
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

/// The function in a line such as `rur: error [leak] urQueueCreate: 1 queue`.
fn subject_of_finding(line: &str) -> Option<&str> {
    let rest = line.strip_prefix("rur: error [").or(line.strip_prefix("rur: warning ["))?;
    Some(rest.split_once("] ")?.1.split_once(':')?.0)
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
    fn a_finding_fails_its_case_unless_that_function_refused_a_call() {
        let finding = "echo 'rur: warning [hazard] urEnqueueUSMFill: x'";
        let refusing = PASS.replace("[]", r#"[],"refused":["urEnqueueUSMFill"]"#);
        let mut worker = shell(&format!("{finding}; {refusing}; {finding}; {PASS}; {finding}"));
        assert!(matches!(worker.next(LONG), Ok(Message::Case { outcome: Outcome::Pass, .. })));
        assert!(matches!(worker.next(LONG), Ok(Message::Case { outcome: Outcome::Fail, .. })));
        assert!(worker.finish(LONG).unwrap_err().contains("[hazard]"));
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
