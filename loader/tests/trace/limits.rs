use crate::raw::*;
use crate::*;
use rur::core::entry::*;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};
use ur_api::sys::*;

fn peak_kibibytes() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
}

/// Full rings and their events take about 7 MiB. Keeping 16 bytes of each call would take 15 more.
#[test]
fn memory_does_not_grow_with_a_million_calls() {
    // SAFETY: every handle is live while it is used.
    let mut run = Run::idle(|| unsafe {
        let place @ (context, device) = context();
        let (filler, before) = (Filler::new(place, QueueFlags::empty()), peak_kibibytes());
        for _ in 0..200_000 {
            let pool = UsmPoolHandle::NULL;
            let memory = made(|out| urUSMDeviceAlloc(context, device, null(), pool, 64, out));
            let event = made(|out| filler.fill(&[], out));
            urEventWait(1, &event);
            urEventRelease(event);
            urUSMFree(context, memory);
        }
        filler.release();
        let growth = peak_kibibytes() - before;
        assert!(growth < 14 << 10, "{growth} KiB");
    });
    assert_eq!(run.stderr(), "");
    assert!(run.path().metadata().unwrap().len() > 100_000_000);
}

#[test]
fn a_writer_that_hangs_in_the_driver_gives_one_message_and_the_program_runs_to_its_end() {
    fn launch_and_go_on() {
        let queue = queue();
        std::mem::forget(launch(&queue, 1));
        let calls: u32 = std::env::var("CALLS").unwrap().parse().unwrap();
        (0..calls).for_each(|_| queue.finish().unwrap());
        std::mem::forget(queue);
    }
    // The hang shows at exit, or when a ring is full.
    let runs = ["0", "100000"].map(|calls| {
        let settings = "driver=none; hang=clGetEventProfilingInfo";
        let mut run =
            Run::idle(launch_and_go_on).with("RUR_TEST_OPENCL", settings).with("CALLS", calls);
        std::thread::spawn(move || (run.stderr(), Trace::read(&run.path())))
    });
    for (message, trace) in runs.map(|run| run.join().unwrap()) {
        assert!(message.lines().count() == 1 && message.contains("has hung"), "{message}");
        assert_eq!(trace.0["otherData"]["exited"], false);
    }
}

#[test]
fn a_command_is_written_while_hundreds_before_it_still_wait() {
    // SAFETY: every handle is live while it is used.
    let trace = Run::on_rig(|| unsafe {
        let place @ (context, _) = context();
        let filler = Filler::new(place, QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE);
        let (gate, native) = gate(context);
        (0..300).for_each(|_| assert_eq!(filler.fill(&[gate], null_mut()), Code::SUCCESS));
        filler.fill(&[], null_mut());
        wait_until(|| times_written("fill buffer") == 1);
        open(native);
        urQueueFinish(filler.queue);
    })
    .trace();
    assert_eq!(trace.all("cat", "transfer").iter().filter(|it| it["ph"] == "X").count(), 301);
}

/// A deleter that the writer runs stands for any work during which it holds locks.
#[test]
fn a_fork_waits_until_the_writer_is_out_of_the_runtime() {
    static STAGE: AtomicU8 = AtomicU8::new(0);
    extern "C" fn deleter(_: *mut c_void) {
        STAGE.store(1, SeqCst);
        std::thread::sleep(Duration::from_millis(500));
        STAGE.store(2, SeqCst);
    }
    // SAFETY: every handle is live while it is used, and the child only exits.
    let mut run = Run::on_rig(|| unsafe {
        let place @ (context, _) = context();
        urContextSetExtendedDeleter(context, ContextExtendedDeleter(Some(deleter)), null_mut());
        let (filler, (gate, native)) = (Filler::new(place, QueueFlags::empty()), gate(context));
        filler.fill(&[gate], null_mut());
        urEventRelease(gate);
        filler.release();
        urContextRelease(context);
        open(native);
        wait_until(|| STAGE.load(SeqCst) > 0);
        let (child, mut status) = (libc::fork(), 0);
        if child == 0 {
            libc::_exit(STAGE.load(SeqCst).into());
        }
        libc::waitpid(child, &mut status, 0);
        assert_eq!(libc::WEXITSTATUS(status), 2);
    });
    assert_eq!(run.trace().count("fill buffer"), 1);
}
