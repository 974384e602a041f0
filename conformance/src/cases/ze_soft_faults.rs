//! A Level Zero that is missing or fails, on a ze-soft that each case sets up.

use super::ze_soft_work::OLD_DRIVER;
use super::*;
use crate::harness::ze::{Gate, Soft};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

/// OpenCL must be the only backend and must compute, and the log must give `cause`.
unsafe fn check_absent(settings: &str, variable: Option<(&str, &str)>, cause: &str) {
    Soft::configure(settings);
    variable.into_iter().for_each(|(name, value)| std::env::set_var(name, value));
    let log = libc::memfd_create(c"log".as_ptr(), 0);
    let path = format!("/proc/self/fd/{log}");
    std::env::set_var("UR_LOG_LOADER", format!("level:warning;flush:warning;output:file,{path}"));
    let runtime = Runtime::start();
    let backends: Vec<_> =
        runtime.adapters.iter().map(|it| info(**it, OfAdapter::BACKEND)).collect();
    assert_eq!(backends, [Backend::OPENCL]);
    let t = Rig::new(&runtime.devices()[..1]);
    t.check_scale(*t.kernel(c"scale"), t.queue);
    let log = std::fs::read_to_string(path).unwrap();
    assert!(log.contains(cause), "the log does not name {cause:?}: {log}");
}

unsafe fn check_a_lost_device_hangs_nothing(settings: &str) {
    unsafe extern "C" fn note(_: EventHandle, _: ExecutionInfo, _: *mut c_void) {
        CALLED.store(true, SeqCst);
    }
    static CALLED: AtomicBool = AtomicBool::new(false);
    let soft = Soft::start(settings);
    let t = soft.rig();
    let (buffer, kernel, gate) = (t.buffer(&[0u32]), t.kernel(c"scale"), Gate::new(&t));
    let memory = output(|out| t.try_alloc(UsmType::DEVICE, null(), 4, out));
    let launch = t.launch(*kernel, &[1], args![*buffer, 1, 1]);
    let stuck = t.launch(*kernel, &[1], args![memory, 1, 1]).after(&gate.event()).submit();
    launch.status().ok();
    urEventSetCallback(*stuck, ExecutionInfo::COMPLETE, EventCallback(Some(note)), null_mut()).ok();
    let (event, waits) = (stuck.0 as usize, soft.count("calls.zeEventHostSynchronize"));
    let waiter = std::thread::spawn(move || urEventWait(1, &EventHandle(event as _)).code);
    eventually("the thread waits", || soft.count("calls.zeEventHostSynchronize") > waits);
    soft.set("lose=now");
    assert_eq!(waiter.join().unwrap(), Code::DEVICE_LOST);
    urQueueFinish(t.queue).is(Code::DEVICE_LOST);
    launch.status().is(Code::DEVICE_LOST).naming("ZE_RESULT_ERROR_DEVICE_LOST");
    assert_eq!(info(*stuck, OfEvent::COMMAND_EXECUTION_STATUS), EventStatus::ERROR);
    assert!(!info(t.device, OfDevice::AVAILABLE).get());
    eventually("the callback runs", || CALLED.load(SeqCst));
    urUSMFree(t.context, memory).ok();
}

/// A context's whole life. It stops at the first failure, and releases what it has made.
unsafe fn compute(devices: &[DeviceHandle]) -> Result<[u32; 3], Code> {
    let done =
        |status: Status| if status.code == Code::SUCCESS { Ok(()) } else { Err(status.code) };
    macro_rules! made {
        ($function:ident($($argument:expr),*)) => {{
            let mut handle = Default::default();
            done($function($($argument,)* &mut handle))?;
            Owned::new(handle)
        }};
    }
    let mut result = [0u32; 3];
    {
        let context = made!(urContextCreate(devices.len() as u32, devices.as_ptr(), null()));
        let near = made!(urQueueCreate(*context, devices[0], null()));
        let far = made!(urQueueCreate(*context, devices[1], null()));
        let buffer = made!(urMemBufferCreate(*context, MemFlags::READ_WRITE, 12, null()));
        done(enqueue!(urEnqueueMemBufferFill(*near, *buffer, source(&[7u32]), 4, 0, 12)))?;
        let written = made!(urEnqueueMemBufferWrite(
            *near,
            *buffer,
            Bool::FALSE,
            4,
            4,
            source(&[8u32]),
            0,
            null()
        ));
        let to = target(&mut result);
        done(urEnqueueMemBufferRead(
            *far,
            *buffer,
            Bool::TRUE,
            0,
            12,
            to,
            1,
            &*written,
            null_mut(),
        ))?;
    }
    Ok(result)
}

unsafe fn check_each_call_may_fail(settings: &str) {
    let soft = Soft::start(&format!("{settings};peer_access=off;device=A;device=B"));
    let calls = soft.growth("calls", || assert_eq!(compute(&soft.devices), Ok([7, 8, 7])));
    for call in 1..=calls {
        soft.set(&format!("fail={call}"));
        let outcome = compute(&soft.devices);
        assert!(
            matches!(outcome, Ok([7, 8, 7]) | Err(Code::OUT_OF_HOST_MEMORY)),
            "call {call}: {outcome:?}"
        );
        assert_eq!(
            [soft.count("violations"), soft.count("live")],
            [0, 0],
            "after a failure of call {call}"
        );
    }
    assert!(soft.count("faults") > calls / 3);
}

cases!(
    #[needs(Rur)]
    fn without_a_loader_opencl_works_and_the_log_says_why() {
        check_absent(
            "",
            Some(("RUR_LEVEL_ZERO_LIBRARY", "/missing/libze.so")),
            "/missing/libze.so",
        );
    }

    #[needs(Rur)]
    fn without_a_driver_opencl_works_and_the_log_says_why() {
        check_absent(
            "",
            Some(("ZE_ENABLE_ALT_DRIVERS", "/missing/driver.so")),
            "found no working driver",
        );
    }

    #[needs(Rur)]
    fn when_init_fails_opencl_works_and_the_log_says_why() {
        check_absent("init=ZE_RESULT_ERROR_UNINITIALIZED", None, "zeInit returned");
    }

    #[needs(Rur)]
    fn a_lost_device_fails_its_calls_and_waits_and_hangs_nothing() {
        check_a_lost_device_hangs_nothing("");
    }

    #[needs(Rur)]
    fn a_lost_device_hangs_nothing_on_an_old_driver() {
        check_a_lost_device_hangs_nothing(OLD_DRIVER);
    }

    #[needs(Rur)]
    fn any_call_of_the_driver_may_fail_with_no_leak() {
        check_each_call_may_fail("api=1.15");
    }

    #[needs(Rur)]
    fn any_call_of_an_old_driver_may_fail_with_no_leak() {
        check_each_call_may_fail(OLD_DRIVER);
    }

    #[needs(Rur)]
    fn a_wrong_kernel_name_has_its_code_whatever_the_driver_answers() {
        let soft = Soft::start("");
        let t = soft.rig();
        let create = |name: &CStr| {
            soft.set("fail_in=zeKernelCreate;fail_with=ZE_RESULT_ERROR_INVALID_ARGUMENT;fail=1");
            urKernelCreate(t.basic(), name.as_ptr(), unused())
        };
        create(c"scales").is(Code::INVALID_KERNEL_NAME).naming("scales");
        create(c"scale").is(Code::INVALID_ARGUMENT).naming("zeKernelCreate");
    }
);
