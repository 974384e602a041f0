//! Which file a trace goes to.

use super::*;
use std::fs::{self, File, TryLockError};

#[test]
fn a_file_that_is_no_trace_is_refused_with_one_message() {
    let mut run = Run::idle(|| drop(queue()));
    fs::write(run.path(), "my notes").unwrap();
    let message = run.stderr();
    assert!(message.lines().count() == 1 && message.contains("is not a trace"), "{message}");
    assert_eq!(fs::read_to_string(run.path()).unwrap(), "my notes");
    assert_eq!(fs::read_dir(&run.folder).unwrap().count(), 1);
}

#[test]
fn the_trace_is_locked_while_its_process_runs() {
    let mut run = Run::idle(|| {
        drop(queue());
        let lock = File::open("trace.json").unwrap().try_lock();
        assert!(matches!(lock, Err(TryLockError::WouldBlock)));
    });
    assert_eq!(run.trace().count("urQueueCreate"), 1);
}

#[test]
fn processes_that_start_at_once_each_leave_a_whole_trace() {
    let mut run = Run::idle(|| drop(queue()));
    run.command.stdout(std::process::Stdio::null());
    let children: Vec<_> = (0..8).map(|_| run.command.spawn().unwrap()).collect();
    children.into_iter().for_each(|mut child| assert!(child.wait().unwrap().success()));
    let traces = fs::read_dir(&run.folder).unwrap().map(|it| Trace::read(&it.unwrap().path()));
    assert_eq!(Vec::from_iter(traces.map(|it| it.count("urQueueCreate"))), [1; 8]);
}
