use crate::*;
use rur::DeviceMemory;
use serde_json::json;

fn span(event: &Value) -> (f64, f64) {
    let start = event["ts"].as_f64().unwrap();
    (start, start + event["dur"].as_f64().unwrap())
}

fn launch_and_wait() {
    launch(&queue(), 5_000_000).wait().unwrap();
}

fn assert_kernel_lies_between_launch_and_wait(trace: &Trace) {
    let kernel = trace.all("cat", "kernel")[0];
    assert_eq!(kernel["name"], "store_slowly");
    assert_eq!(kernel["args"], json!({"global": [1], "local": [1]}));
    let call = trace.all("name", "urEnqueueKernelLaunchWithArgsExp")[0];
    let wait = span(trace.all("name", "urEventWait").last().unwrap());
    let (start, end) = span(kernel);
    assert!(span(call).0 <= start && start + 100.0 < end && end < wait.1 + 1000.0, "{kernel}");

    let head = trace.all("ph", "f").into_iter().find(|it| it["ts"] == kernel["ts"]).unwrap();
    let tail = trace.all("ph", "s").into_iter().find(|it| it["id"] == head["id"]).unwrap();
    assert_eq!((&tail["tid"], &head["tid"]), (&call["tid"], &kernel["tid"]));
    assert!((span(call).0..span(call).1).contains(&tail["ts"].as_f64().unwrap()));
}

#[test]
fn a_kernel_has_its_device_times_and_an_arrow_from_its_launch() {
    assert_kernel_lies_between_launch_and_wait(&Run::on_rig(launch_and_wait).trace());
}

#[test]
fn a_device_without_a_timer_is_lined_up_by_its_submissions() {
    let real = std::env::var("OCL_ICD_FILENAMES").expect("a rig");
    let settings = format!("driver={real}; fail=clGetDeviceAndHostTimer:CL_INVALID_OPERATION");
    let trace = Run::idle(launch_and_wait).with("RUR_TEST_OPENCL", settings).trace();
    assert_kernel_lies_between_launch_and_wait(&trace);
}

#[test]
fn copies_have_directions_and_sizes_and_memory_is_counted() {
    let trace = Run::idle(|| {
        let queue = queue();
        let memory = DeviceMemory::from_slice(&queue, &[0u32; 25]).unwrap();
        queue.read_to_vec(&memory).unwrap();
    })
    .trace();
    for name in ["copy host to device", "copy device to host"] {
        assert_eq!(trace.all("name", name)[0]["args"]["bytes"], 100);
        assert_eq!(trace.all("name", name)[0]["args"]["pageable"], true);
    }
    assert!(trace.all("name", "pool")[0]["args"]["held"].as_u64() >= Some(100));
    let in_use =
        Vec::from_iter(trace.all("name", "memory").iter().map(|it| it["args"]["device"].clone()));
    assert_eq!(in_use, [100, 0]);
}

#[test]
fn the_trace_reaches_from_the_start_of_the_process_to_its_exit() {
    let began = Instant::now();
    let trace = Run::idle(|| {
        std::thread::sleep(Duration::from_millis(200));
        drop(queue());
        std::thread::sleep(Duration::from_millis(200));
    })
    .trace();
    let age = trace.all("name", "rur_trace")[0]["args"]["age_ns"].as_f64().unwrap() / 1e9;
    let end = trace.all("name", "rur_end")[0]["ts"].as_f64().unwrap() / 1e6;
    // Linux rounds the start down to 10 ms.
    assert!(age >= 0.2 && end >= 0.2 && age + end < began.elapsed().as_secs_f64() + 0.011);
}

#[test]
fn a_host_task_lasts_as_long_as_it_runs_and_a_native_command_and_a_timestamp_follow_it() {
    use rur::core::entry::*;
    use std::ptr::{null, null_mut};
    use ur_api::sys::*;
    extern "C" fn sleep(_: *mut std::ffi::c_void) {
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    extern "C" fn native(_: QueueHandle, _: *mut std::ffi::c_void) {}
    // SAFETY: the queue is live, and the functions use no data.
    let trace = Run::on_rig(|| unsafe {
        let queue = raw::Filler::new(raw::context(), QueueFlags::empty()).queue;
        let (task, native) = (ExpHostTaskFunction(Some(sleep)), Some(native as _));
        let (native, no) = (ExpEnqueueNativeCommandFunction(native), null_mut());
        raw::made(|out| urEnqueueHostTaskExp(queue, task, no, null(), 0, null(), out));
        raw::made(|out| {
            urEnqueueNativeCommandExp(queue, native, no, 0, null(), null(), 0, null(), out)
        });
        raw::made(|out| urEnqueueTimestampRecordingExp(queue, Bool::TRUE, 0, null(), out));
    })
    .trace();
    let [task, native, stamp] =
        ["host task", "native command", "timestamp"].map(|name| span(trace.all("name", name)[0]));
    assert!(task.1 - task.0 > 19_000.0, "{task:?}");
    assert!(task.0 < native.0 && task.0 < stamp.0, "{task:?} {native:?} {stamp:?}");
}

#[test]
fn threads_that_outrun_the_writer_lose_no_call() {
    let trace = Run::idle(|| {
        let finish = || Some(queue()).map(|queue| (0..40_000).try_for_each(|_| queue.finish()));
        std::thread::scope(|scope| [scope.spawn(finish), scope.spawn(finish)].map(drop));
    })
    .trace();
    let calls = trace.all("name", "urQueueFinish");
    let first = calls.iter().filter(|call| call["tid"] == calls[0]["tid"]).count();
    assert_eq!((first, calls.len()), (40_000, 80_000));
}

#[test]
fn the_device_can_be_left_out_and_a_bad_value_for_that_gets_a_message() {
    let run = |value| Run::idle(launch_and_wait).with("RUR_TRACE_DEVICE", value);
    let trace = run(" Off\n").trace();
    let names = ["urEnqueueKernelLaunchWithArgsExp", "memory", "store_slowly"];
    assert_eq!(names.map(|name| trace.count(name)), [1, 1, 0]);
    assert_eq!(
        run("of").stderr(),
        "rur: RUR_TRACE_DEVICE is ignored: \"of\" is neither on nor off\n"
    );
}
