//! What a finding says, where it goes, and what it does to the run.

use crate::rig::*;
use rur::core::entry::*;
use rur_validation::TALLY;
use std::hint::black_box;
use ur_api::sys::Code;

/// Uses a released event three times, and leaks two allocations of one place.
/// The counts are hidden, since an unrolled loop would give each round a backtrace of its own.
fn mistakes(t: &Rig) {
    unsafe {
        LINE.set(10);
        let event = t.marker();
        LINE.set(20);
        ok(urEventRelease(event));
        LINE.set(30);
        (0..black_box(3)).for_each(|_| _ = urEventRetain(event));
        LINE.set(40);
        (0..black_box(2)).for_each(|_| _ = t.allocate(100));
    }
}

#[test]
fn a_finding_tells_its_places_once_and_counts_its_repeats() {
    let Some(ending) = run("places", &[FULL], mistakes) else { return };
    assert_eq!((ending.status, ending.ids()), (Some(0), vec!["handle-released", "leak"]));
    for words in [
        "urEventRetain: hEvent (0x",
        "in urEventRetain at app.cpp:30:1 in main\\u{1b}[2J\n",
        "created by urEnqueueEventsWait at app.cpp:10:1",
        "released by urEventRelease at app.cpp:20:1",
        "repeated 2 more times",
        "2 USM allocations of 200 bytes",
        "urUSMSharedAlloc at app.cpp:40:1",
    ] {
        assert!(ending.stderr.contains(words), "{words}: {}", ending.stderr);
    }
}

#[test]
fn the_option_fails_a_run_with_findings_and_no_other() {
    let variables = [FULL, ("RUR_VALIDATION", "fail")];
    run("findings", &variables, mistakes).inspect(|it| assert_eq!(it.status, Some(66)));
    run("none", &variables, |_| {}).inspect(|it| assert_eq!(it.status, Some(0)));
}

#[test]
fn a_part_finds_only_its_own() {
    let variables = [("UR_ENABLE_LAYERS", "UR_LAYER_LIFETIME_VALIDATION")];
    run("part", &variables, mistakes).inspect(|it| assert_eq!(it.ids(), ["handle-released"]));
}

#[test]
fn backtraces_are_given_on_request_and_a_log_that_cannot_be_written_loses_nothing() {
    let variables = [FULL, ("RUR_VALIDATION", "backtrace,log=/dev/full")];
    let Some(ending) = run("log", &variables, mistakes) else { return };
    assert_eq!(ending.ids(), ["handle-released", "leak"]);
    assert_eq!(ending.stderr.matches("cannot write findings").count(), 1);
    assert!(ending.stderr.contains("+0x"), "{}", ending.stderr);
}

#[test]
fn a_process_that_cannot_fail_itself_leaves_word_for_the_run() {
    let tally = tempfile::NamedTempFile::new().unwrap();
    let variables = [FULL, ("RUR_VALIDATION", "fail"), (TALLY, tally.path().to_str().unwrap())];
    let marks = || tally.as_file().metadata().unwrap().len();
    run("none", &variables, |_| {}).inspect(|_| assert_eq!(marks(), 0));
    let abrupt = |t: &Rig| {
        mistakes(t);
        unsafe { libc::_exit(0) }
    };
    run("abrupt", &variables, abrupt).inspect(|_| assert_eq!(marks(), 1));
}

#[test]
fn a_process_that_exits_without_a_teardown_has_its_leaks_told() {
    let variables = [FULL, ("RUR_VALIDATION", "fail")];
    let Some(ending) = run("exit", &variables, |_| std::process::exit(0)) else { return };
    assert_eq!((ending.status, ending.ids()), (Some(66), vec!["leak"; 5]));
    assert!(ending.stderr.contains("1 queue is left at exit"), "{}", ending.stderr);
}

#[test]
fn each_argument_of_each_kernel_is_a_finding_of_its_own() {
    let launches = |t: &Rig| unsafe {
        for name in [c"is_null", c"scale", c"is_null"] {
            let kernel = t.new_kernel(name);
            assert_eq!(t.launch(kernel, None), Code::INVALID_KERNEL_ARGS);
            ok(urKernelRelease(kernel));
        }
    };
    let Some(ending) = run("arguments", &[FULL], launches) else { return };
    assert_eq!(ending.ids(), ["arg-unset"; 5]);
    for words in ["argument 1 of is_null has not", "argument 1 of scale", "repeated 2 more times"] {
        assert!(ending.stderr.contains(words), "{words}: {}", ending.stderr);
    }
}
