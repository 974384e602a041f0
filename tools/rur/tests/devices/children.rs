//! Drivers that misbehave while a command lists the devices.

use crate::{Machine, test_driver};
use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

#[test]
fn a_crashing_driver_leads_from_ls_to_the_doctor() {
    for when in ["load", "clGetDeviceIDs"] {
        let ran = Machine::new(&["ls"]).showing(&format!("crash={when}")).run();
        assert_eq!((ran.status, &*ran.out), (Some(125), ""));
        assert!(ran.err.contains("(Segmentation fault); `rur doctor` names"), "{ran:?}");
    }
}

#[test]
fn a_hanging_driver_leads_to_the_doctor_and_ends_with_ls() {
    let mut machine = Machine::new(&["ls"]).showing("hang=load");
    let mut ls = machine.command.stderr(Stdio::piped()).spawn().unwrap();
    let (mut notes, mut note) = (BufReader::new(ls.stderr.take().unwrap()), String::new());
    notes.read_line(&mut note).unwrap();
    ls.kill().unwrap();
    ls.wait().unwrap();
    assert!(note.contains("if a driver hangs, `rur doctor`"), "{note}");
    // The pipe ends only when the process with the driver has gone too.
    notes.read_to_string(&mut note).unwrap();
}

#[test]
fn what_a_driver_prints_stays_out_of_the_json() {
    let machine = Machine::new(&["ls", "--json"]).showing("device=D");
    let source = r#"int puts(const char *); __attribute__((constructor)) void f() { puts("Hi"); }"#;
    let drivers = [machine.library("libchatty.so", source, &[]), test_driver()];
    let ran = machine.set("OCL_ICD_FILENAMES", std::env::join_paths(drivers).unwrap()).run();
    assert_eq!(ran.json()["devices"][0]["queries"]["UR_DEVICE_INFO_NAME"], "D");
    assert!(ran.err.contains("Hi"), "{ran:?}");
}

#[test]
fn a_parent_that_ignores_sigchld_changes_nothing() {
    for (command, shown) in [("ls", "[opencl:0]"), ("doctor", "device   opencl:0")] {
        let arguments = ["--ignore-signal=CHLD", env!("CARGO_BIN_EXE_rur"), command];
        let ran = Machine::with_program("/usr/bin/env".as_ref(), &arguments).showing("").run();
        assert!(ran.out.contains(shown) && ran.err.is_empty(), "{ran:?}");
    }
}
