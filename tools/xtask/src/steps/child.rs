//! Runs a command under a time limit, showing its output and keeping a copy.

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};
use std::fs::{self, File};
use std::io::{Read, Write};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

/// How long to go on reading after the command's end, in case an orphan holds the pipe open.
const DRAIN: Duration = Duration::from_secs(2);

/// Returns the exit status, or `None` if the command had to be killed, and its standard output.
/// With a `log`, both outputs go there and not to the terminal.
pub fn run(
    command: &mut Command,
    limit: Duration,
    log: Option<&File>,
) -> Result<(Option<ExitStatus>, String)> {
    let mut shown: Box<dyn Write + Send> = Box::new(std::io::stdout());
    if let Some(log) = log {
        command.stderr(log.try_clone()?);
        shown = Box::new(log.try_clone()?);
    }
    let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn();
    let mut child = child.with_context(|| format!("cannot start {:?}", command.get_program()))?;
    let mut pipe = child.stdout.take().context("the output is not piped")?;
    let pid = i32::try_from(child.id())?;

    let (chunk_sender, chunks) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = [0; 8192];
        while let Ok(length @ 1..) = pipe.read(&mut buffer) {
            // A closed terminal must not stop the reading, or the command would block.
            let _ = shown.write_all(&buffer[..length]).and_then(|()| shown.flush());
            if chunk_sender.send(buffer[..length].to_vec()).is_err() {
                break;
            }
        }
    });
    let (exit_sender, exit) = mpsc::channel();
    thread::spawn(move || exit_sender.send(child.wait()));

    let status = exit.recv_timeout(limit).ok().transpose()?;
    if status.is_none() {
        kill_tree(pid);
    }
    let mut output: Vec<u8> = chunks.try_iter().flatten().collect();
    let give_up = Instant::now() + DRAIN;
    while let Some(left) = give_up.checked_duration_since(Instant::now())
        && let Ok(chunk) = chunks.recv_timeout(left)
    {
        output.extend(chunk);
    }
    Ok((status, String::from_utf8_lossy(&output).into_owned()))
}

/// A process group would be simpler to kill, but Ctrl-C would no longer reach it.
fn kill_tree(pid: i32) {
    let signal = |signal| _ = Pid::from_raw(pid).map(|pid| kill_process(pid, signal));
    // Once stopped it starts no more children, and reaps none whose id could then be reused.
    signal(Signal::STOP);
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    let ids = processes.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    ids.filter(|&id| parent_of(id) == Some(pid)).for_each(kill_tree);
    signal(Signal::KILL);
}

fn parent_of(pid: i32) -> Option<i32> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_limit_kills_grandchildren_too() {
        let mut shell = Command::new("sh");
        shell.args(["-c", "sleep 60 & echo $!; wait"]);
        let (status, sleeper) = run(&mut shell, Duration::from_secs(1), None).unwrap();
        assert_eq!(status, None);
        let sleeper: u32 = sleeper.trim().parse().unwrap();
        // A dead process that nobody has reaped has an empty command line.
        assert_eq!(fs::read(format!("/proc/{sleeper}/cmdline")).unwrap_or_default(), b"");
    }
}
