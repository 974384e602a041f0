use crate::{Installation, assert_fails, stdout};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

#[test]
fn output_and_exit_status_pass_through() {
    let output = Installation::new().shell("echo out; echo err >&2; exit 7").output().unwrap();
    assert_eq!((&output.stdout[..], &output.stderr[..]), (&b"out\n"[..], &b"err\n"[..]));
    assert_eq!(output.status.code(), Some(7));
}

#[test]
fn the_program_takes_over_the_process_so_signals_reach_it() {
    let installation = Installation::new();
    let child = installation.shell("echo $$").stdout(Stdio::piped()).spawn().unwrap();
    let expected = format!("{}\n", child.id());
    assert_eq!(child.wait_with_output().unwrap().stdout, expected.as_bytes());
}

#[test]
fn the_program_does_not_inherit_rusts_ignored_sigpipe() {
    let status = Installation::new().shell("kill -PIPE $$").status().unwrap();
    assert_eq!(status.signal(), Some(13));
}

#[test]
fn arguments_arrive_untouched() {
    let installation = Installation::new();
    let mut printf = installation.rur(&["run", "--", "printf", "%s|", "--help", "--", "", "a b"]);
    let output = printf.arg(OsStr::from_bytes(b"\xff")).output().unwrap();
    assert_eq!(output.stdout, b"--help|--||a b|\xff|");
}

#[test]
fn the_two_dashes_may_be_left_out() {
    assert_eq!(stdout(&mut Installation::new().rur(&["run", "printf", "%s", "--help"])), "--help");
}

#[test]
fn a_command_that_cannot_run_gives_a_shells_status() {
    let installation = Installation::new();
    std::fs::write(installation.path("data"), "").unwrap();
    assert_fails(&mut installation.rur(&["run", "--", "no-such-program"]), 127, "no-such-program");
    assert_fails(&mut installation.rur(&["run", "--", "./data"]), 126, "Permission denied");
}

#[test]
fn a_missing_command_is_a_usage_error() {
    assert_fails(&mut Installation::new().rur(&["run", "--"]), 2, "<CMD>");
}

#[test]
fn the_program_ignores_the_signals_that_the_caller_ignores() {
    let installation = Installation::new();
    let ignored = |launcher: &[&OsStr]| {
        let mut env = std::process::Command::new("env");
        env.args(["--ignore-signal=PIPE,CHLD", "ONEAPI_DEVICE_SELECTOR=cuda:fpga"]).args(launcher);
        stdout(env.args(["grep", "SigIgn", "/proc/self/status"]))
    };
    let bits = |line: String| u64::from_str_radix(line["SigIgn:".len()..].trim(), 16).unwrap();
    // glibc keeps the signals from 32 on for its threads.
    let usual = |line| bits(line) & 0x7fff_ffff;
    assert_eq!(usual(ignored(&[installation.rur.as_ref(), "run".as_ref()])), usual(ignored(&[])));
}

#[test]
fn closed_pipes_change_no_exit_status() {
    let (installation, closed) = (Installation::new(), || std::io::pipe().unwrap().1);
    assert_eq!(installation.rur(&["env"]).stdout(closed()).status().unwrap().code(), Some(0));
    let mut refused = installation.rur(&["env"]);
    refused.env("SYCL_DEVICE_FILTER", "banana").stderr(closed());
    assert_eq!(refused.status().unwrap().code(), Some(125));
}
