//! What a finding says, where it goes, and what it does to the run.

use crate::rig::*;
use rur::core::entry::*;
use std::hint::black_box;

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
