//! Fails each driver call of a workload in turn.
//!
//! The program then tries again, or releases everything. Its results must be those of a run without
//! the failure, and the driver must have no object left, but for the spare queues and contexts that
//! rur keeps on Intel's CPU driver.

use crate::attempt::{self, GaveUp, Reaction};
use crate::driver::DRIVER;
use crate::prelude::*;
use crate::process::Fork;
use crate::scenes::{Need, SCENES, Scene, Stage, Transcript};
use libloading::Library;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

#[track_caller]
fn assert_same_transcript(got: &Transcript, expected: &Transcript, is_whole: bool) {
    // A scene ends early where it is told that the device lacks something.
    assert!(!is_whole || got.len() == expected.len(), "the scene has taken another course");
    for ((name, bytes), (expected_name, expected)) in got.iter().zip(expected) {
        assert_eq!(name, expected_name);
        assert_same(bytes, expected, name);
    }
}

/// Returns how many of the scene's calls have failed, and how many of those the program was told.
unsafe fn sweep(scene: &Scene, stage: &Stage, reaction: Reaction) -> (u32, u32) {
    let (mut live, mut told) = (DRIVER.live(), 0);
    (scene.play)(stage);
    let expected = stage.transcript.take();
    for call in 1.. {
        let name = scene.name;
        attempt::expect_failure(reaction, format!("in {name}, at call {call}, with {reaction:?}"));
        let has_failed = DRIVER.fail(call);
        let ending = catch_unwind(AssertUnwindSafe(|| (scene.play)(stage)));
        let is_whole = ending.is_ok();
        assert!(ending.err().is_none_or(|it| it.is::<GaveUp>()));
        told += u32::from(attempt::take_failure());
        assert_same_transcript(&stage.transcript.take(), &expected, is_whole);
        // Nothing tells whether a driver that refuses a release still has the object.
        let is_release = |name: &str| name.contains("Release") || name.contains("Free");
        let refused = || i64::from(DRIVER.failed_function().is_some_and(is_release));
        eventually("the driver's objects are gone", || DRIVER.live() <= live + refused());
        live = DRIVER.live();
        if !has_failed() {
            _ = DRIVER.fail(0);
            return (call - 1, told);
        }
    }
    unreachable!()
}

pub unsafe fn any_call_may_fail() {
    let runtime = Runtime::start();
    let stage = Stage::new(runtime.devices());
    let would_compile = DRIVER.is_opencl && DRIVER.computes();
    let (mut failed, mut told) = (0, 0);
    for scene in SCENES.iter().filter(|it| !(would_compile && it.needs == Need::Builds)) {
        for reaction in [Reaction::Retry, Reaction::GiveUp] {
            let counts = sweep(scene, &stage, reaction);
            (failed, told) = (failed + counts.0, told + counts.1);
        }
    }
    println!("{failed} driver calls have failed, and the program was told of {told}");
    assert!(told > 200 && told > failed / 2);
}

/// Prints every fact of the platform and its devices.
unsafe fn discover() {
    urLoaderInit(DeviceInitFlags::empty(), LoaderConfigHandle::NULL).ok();
    let count = || output(|count| urAdapterGet(0, null_mut(), count));
    // A backend that fails to start is left out, and the log says why.
    assert!(count() == 1 || count() == 1, "the second attempt finds no adapter either");
    let adapter = output(|out| urAdapterGet(1, out, null_mut()));
    take_messages_from(adapter);
    let (platform, mut device) = (platforms_of(adapter)[0], DeviceHandle::NULL);
    must!(urDeviceGet(platform, DeviceType::ALL, 1, &mut device, null_mut()));
    let stage = Stage::new(vec![device]);
    stage.ask_all::<PlatformInfo>(platform, &[]);
    stage.ask_all::<DeviceInfo>(device, &[]);
    // What is kept must be right too.
    stage.ask_all::<DeviceInfo>(device, &[]);
    let lines = stage.transcript.take().into_iter().map(|line| format!("{line:?}\n"));
    print!("{}", lines.collect::<String>());
}

/// Facts are asked once in a process, so each run is a fork from before init.
pub unsafe fn any_call_of_discovery_may_fail() {
    // The drivers' own loaders never ask twice, so they start without a fault.
    if DRIVER.is_opencl {
        let loader = PathBuf::from(std::env::var_os("RUR_OPENCL_LIBRARY").unwrap());
        let open = |name| &*Box::leak(Box::new(Library::new(loader.with_file_name(name)).unwrap()));
        // The wheel's loader has no run path to the first four.
        let names = ["libintlc.so.5", "libsvml.so", "libirng.so", "libimf.so", "libOpenCL.so.1"];
        let list = names.map(open)[4].get("clGetPlatformIDs").unwrap();
        let list: unsafe extern "C" fn(u32, *mut c_void, *mut u32) -> i32 = *list;
        assert_eq!(list(0, null_mut(), &mut 0), 0);
    } else {
        ze::ze!(zeInit(0));
    }
    let expected = Fork::run(|| discover()).output();
    for call in 1.. {
        attempt::expect_failure(Reaction::Retry, format!("at call {call}"));
        let child = Fork::run(|| {
            let has_failed = DRIVER.fail(call);
            discover();
            println!("{} {}", DRIVER.failed_function().unwrap_or_default(), has_failed());
        });
        let output = child.output();
        // This function has no status: its failure says that an extension is absent.
        if output.contains("clGetExtensionFunctionAddress") {
            continue;
        }
        for (got, expected) in output.lines().zip(expected.lines()) {
            assert_eq!(got, expected);
        }
        if output.ends_with("false\n") {
            println!("{} driver calls have failed", call - 1);
            return assert!(call > 10);
        }
    }
}

/// Every scene and its failures, and then every entry point with null for all but its handles.
pub unsafe fn valgrind_finds_nothing_at_the_edge() {
    let runtime = Runtime::start();
    let stage = Stage::new(runtime.devices());
    stage.ask_all::<DeviceInfo>(stage.devices[0], &[]);
    stage.transcript.take();
    for scene in SCENES.iter().filter(|it| DRIVER.is_opencl || it.needs == Need::Nothing) {
        sweep(scene, &stage, Reaction::GiveUp);
    }
    let t = Rig::new(&stage.devices);
    let (buffer, event) =
        (t.buffer(&[0u32]), create(|out| urEnqueueEventsWait(t.queue, 0, null(), out)));
    let mut samples = Samples(Vec::new());
    macro_rules! offer {
        ($($handle:expr),*) => { $(samples.0.push(Box::new($handle));)* };
    }
    let kernel = DRIVER.is_opencl.then(|| t.kernel(c"scale"));
    offer!(t.adapter, t.platform, t.device, t.context, t.queue, *buffer, *event);
    if let Some(kernel) = &kernel {
        offer!(**kernel, t.basic());
    }
    let counts = |name: &str| ["Retain", "Release", "urLoader"].iter().any(|it| name.contains(it));
    let calls = entry_points().filter(|function| !counts(function.name));
    let refused = calls.filter(|it| (it.call_with)(&samples).code != Code::SUCCESS).count();
    assert!(refused > 150, "only {refused} calls were refused");
}
