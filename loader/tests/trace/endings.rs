use crate::*;
use std::os::unix::process::ExitStatusExt;

fn finish_often() {
    let queue = queue();
    (0..20_000).for_each(|_| queue.finish().unwrap());
}

#[test]
fn a_program_that_crashes_leaves_whole_json_with_its_last_calls_kernel_and_memory() {
    let mut run = Run::idle(|| {
        let queue = queue();
        let _event = launch(&queue, 1);
        (0..7).for_each(|_| queue.finish().unwrap());
        // Nothing but the passing of time has the writer write.
        wait_until(|| times_written("store_slowly") == 1 && times_written("urQueueFinish") >= 7);
        // SAFETY: it ends this process.
        unsafe { libc::raise(libc::SIGKILL) };
    });
    assert_eq!(run.output().status.signal(), Some(libc::SIGKILL));
    let trace = Trace::read(&run.path());
    assert_eq!(["store_slowly", "urQueueFinish", "memory"].map(|it| trace.count(it)), [1, 7, 1]);
    assert_eq!(trace.0["otherData"]["exited"], false);
}

#[test]
fn an_exit_waits_for_no_running_kernel_and_marks_it() {
    // The driver gives `CL_RUNNING` as the status of every command.
    let trace = Run::idle(|| std::mem::forget(launch(&queue(), 1)))
        .with("RUR_TEST_OPENCL", "driver=none; answer.0x11D3=u32:1")
        .trace();
    let [kernel] = trace.all("name", "store_slowly")[..] else { panic!("{}", trace.0) };
    assert!(kernel["ph"] == "i" && kernel["args"]["untimed"] == "not ended at exit", "{kernel}");
    assert_eq!(trace.0["otherData"]["exited"], true);
}

#[test]
fn an_exit_without_teardown_writes_what_is_left() {
    let trace = Run::idle(|| std::mem::forget(launch(&queue(), 1))).trace();
    assert_eq!((trace.count("store_slowly"), trace.count("urLoaderTearDown")), (1, 0));
    assert_eq!(trace.0["otherData"]["exited"], true);
}

#[test]
fn a_forked_child_gets_a_file_of_its_own() {
    let mut run = Run::idle(|| {
        let queue = queue();
        // SAFETY: the child makes calls that take no lock of another thread's, and exits.
        unsafe {
            let child = libc::fork();
            (0..if child == 0 { 3 } else { 5 }).for_each(|_| _ = queue.finish());
            if child == 0 {
                libc::exit(0);
            }
            libc::waitpid(child, std::ptr::null_mut(), 0);
            std::fs::rename(format!("trace.{child}.json"), "child.json").unwrap();
        }
    });
    let message = run.stderr();
    assert!(message.lines().count() == 1 && message.contains("fork"), "{message}");
    assert_eq!(Trace::read(&run.path()).count("urQueueFinish"), 5);
    let child = Trace::read(&run.path().with_file_name("child.json"));
    assert_eq!((child.count("urQueueFinish"), child.count("urQueueCreate")), (3, 0));
}

#[test]
fn a_full_disk_or_a_bad_path_gives_one_message() {
    for (path, cause) in [("/dev/full", "No space left"), ("none/trace.json", "No such file")] {
        let message = Run::idle(finish_often).with("RUR_TRACE", path).stderr();
        assert!(message.lines().count() == 1 && message.contains(cause), "{message}");
    }
}

#[test]
fn a_file_that_cannot_grow_stays_whole() {
    let mut run = Run::idle(|| {
        let limit = libc::rlimit { rlim_cur: 500_000, rlim_max: 500_000 };
        // SAFETY: `limit` is readable.
        unsafe { libc::setrlimit(libc::RLIMIT_FSIZE, &limit) };
        finish_often();
    });
    let message = run.stderr();
    assert!(message.lines().count() == 1 && message.contains("File too large"), "{message}");
    assert!(Trace::read(&run.path()).count("urQueueFinish") > 1000);
}

/// The program calls as fast as it can, so the writer is nearly always in a write.
#[test]
fn a_program_that_is_killed_at_any_moment_leaves_whole_json() {
    let mut run = Run::idle(|| {
        loop {
            finish_often();
        }
    });
    run.command.stdout(std::process::Stdio::null());
    for round in 0..20 {
        let mut program = run.command.spawn().unwrap();
        while run.path().metadata().map_or(0, |it| it.len()) < 1 << 20 {
            std::thread::sleep(Duration::from_millis(1));
        }
        std::thread::sleep(Duration::from_micros(round * 700));
        program.kill().and_then(|()| program.wait()).unwrap();
        let trace = std::fs::read(run.path()).unwrap();
        serde_json::from_slice::<Value>(&trace).unwrap();
        std::fs::remove_file(run.path()).unwrap();
    }
}
