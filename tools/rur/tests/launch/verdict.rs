use crate::{Installation, assert_fails};
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

const FAIL: [(&str, &str); 1] = [("RUR_VALIDATION", " Fail, backtrace")];
/// What the validation layer does at a process's first finding.
const FINDS: &str = "(printf ! >> \"$RUR_VALIDATION_TALLY\"; exit 66)";

#[test]
fn a_finding_fails_the_run_even_in_a_child_whose_status_is_ignored() {
    let installation = Installation::new();
    assert_fails(installation.shell(&format!("{FINDS}; true")).envs(FAIL), 66, "has findings");
    let status = |script: &str| installation.shell(script).envs(FAIL).status().unwrap().code();
    assert_eq!([status("true"), status(&format!("{FINDS}; exit 7"))], [Some(0), Some(7)]);
    assert_fails(installation.rur(&["run", "no-such-program"]).envs(FAIL), 127, "no-such-program");
}

#[test]
fn a_run_that_awaits_its_verdict_passes_signals_both_ways_and_leaves_no_file() {
    let installation = Installation::new();
    let mut shell = installation.shell("echo \"$RUR_VALIDATION_TALLY\"; exec sleep 600");
    let mut run = shell.envs(FAIL).stdout(Stdio::piped()).spawn().unwrap();
    let tally = BufReader::new(run.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(std::fs::exists(&tally).unwrap());
    // SAFETY: the process is our child, and has not been reaped.
    unsafe { libc::kill(run.id() as libc::pid_t, libc::SIGTERM) };
    assert_eq!(run.wait().unwrap().signal(), Some(libc::SIGTERM));
    assert!(!std::fs::exists(&tally).unwrap());
}
