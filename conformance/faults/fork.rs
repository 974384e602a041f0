//! What a forked child and its parent can do.

use crate::prelude::*;
use crate::process::Fork;
use crate::users::busy_objects;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

/// The time that this thread has run. A refusal waits for nothing, and the clock on the wall
/// would measure the machine's load.
unsafe fn time_used() -> Duration {
    let mut time = std::mem::zeroed();
    libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

unsafe fn check_refusals(t: &Rig) {
    let refused = |status: Status| status.is(Code::ADAPTER_SPECIFIC).naming("fork");
    let before = time_used();
    refused(urQueueFinish(t.queue));
    refused(urUSMHostAlloc(t.context, null(), UsmPoolHandle::NULL, 4, unused()));
    refused(urContextCreate(1, &t.device, null(), unused()));
    refused(urLoaderInit(DeviceInitFlags::empty(), LoaderConfigHandle::NULL));
    refused(urAdapterGet(0, null_mut(), unused()));
    assert!(time_used() - before < Duration::from_secs(1));
}

#[track_caller]
fn assert_told_once(output: &str) {
    let told: Vec<_> = output.lines().filter(|line| line.starts_with("rur: ")).collect();
    assert!(matches!(told[..], [line] if line.contains("fork")), "the child said {output:?}");
}

pub unsafe fn the_child_is_refused_and_the_parent_goes_on() {
    let releases = std::cell::Cell::new(busy_objects());
    let runtime = Runtime::start();
    let t = Rig::new(&runtime.devices()[..1]);
    let (cell, kernel) = (t.usm(&[0u32]), t.kernel(c"scale"));
    let busy = t.store_slowly(t.queue, &cell, 5);
    let child = Fork::run(|| {
        check_refusals(&t);
        urEventWait(1, &*busy).is(Code::ADAPTER_SPECIFIC).naming("fork");
        t.launch(*kernel, &[1], args![&cell, 0, 0]).status().is(Code::ADAPTER_SPECIFIC);
        Fork::run(|| check_refusals(&t)).output();
    });
    assert_told_once(&child.output());
    let leaving = Fork::run(|| {
        releases.take().into_iter().for_each(|release| release());
        // It stays in the C library's buffer until the very end.
        libc::printf(c"buffered".as_ptr());
        libc::exit(7)
    });
    assert_eq!(leaving.ends_with(7), "buffered");
    t.launch(*kernel, &[1], args![&cell, 10, 1]).run();
    assert_eq!(cell.read::<u32>(), [51]);
    releases.take().into_iter().for_each(|release| release());
}

pub unsafe fn before_init_both_work() {
    let config = create(|out| urLoaderConfigCreate(out));
    let compute = || {
        let runtime = Runtime::with(*config);
        let t = Rig::new(&runtime.devices()[..1]);
        assert_eq!(t.results(*t.built(spirv!("small")), c"odds", 3), [1, 3, 5]);
    };
    let child = Fork::run(compute);
    compute();
    assert_eq!(child.output(), "");
}

/// With both layers and all logs on, so that there are many locks to be held at the fork.
pub unsafe fn other_threads_may_be_inside_calls() {
    std::env::set_var("UR_ENABLE_LAYERS", "UR_LAYER_FULL_VALIDATION,UR_LAYER_TRACING");
    for log in ["LOADER", "OPENCL", "LEVEL_ZERO", "TRACING"] {
        std::env::set_var(format!("UR_LOG_{log}"), "level:debug;output:file,/dev/null");
    }
    let runtime = Runtime::start();
    let t = Rig::new(&runtime.devices());
    let (device, is_over) = (t.device.0 as usize, AtomicBool::new(false));
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                while !is_over.load(Relaxed) {
                    urLoaderInit(DeviceInitFlags::empty(), LoaderConfigHandle::NULL).ok();
                    let own = Rig::new(&[DeviceHandle(device as _)]);
                    own.usm(&[0u32]);
                    // A refusal, for the adapters' logs.
                    _ = DeviceInfo::MAX_REGISTERS_PER_WORK_GROUP.ask(
                        own.device,
                        0,
                        null_mut(),
                        &mut 0,
                    );
                    urLoaderTearDown().ok();
                }
            });
        }
        for _ in 0..60 {
            let child = Fork::run(|| {
                check_refusals(&t);
                urLoaderTearDown().ok();
            });
            assert_told_once(&child.output());
        }
        is_over.store(true, Relaxed);
    });
}

pub unsafe fn before_an_exec_it_is_silent() {
    let folder = std::env::temp_dir().join(format!("rur-faults-{}", std::process::id()));
    std::fs::create_dir(&folder).unwrap();
    std::env::set_var("RUR_TRACE", folder.join("trace.json"));
    std::env::set_var("UR_ENABLE_LAYERS", "UR_LAYER_TRACING");
    let runtime = Runtime::start();
    let t = Rig::new(&runtime.devices());
    let child = Fork::run(|| {
        libc::execlp(c"echo".as_ptr(), c"echo".as_ptr(), c"alone".as_ptr(), null::<u8>());
    });
    assert_eq!(child.output(), "alone\n");
    t.finish();
    drop((t, runtime));
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 1, "the number of traces");
    std::fs::remove_dir_all(folder).unwrap();
}
