//! Injected faults, and the counters.

use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use crate::opencl::*;

#[test]
fn only_the_nth_call_of_the_named_function_fails() {
    check("fail=clCreateBuffer#2:-4; fail=clFlush", || {
        let setup = Setup::new();
        let errors = [(); 3].map(|()| setup.buffer([0; 4]).err());
        assert_eq!(errors, [None, Some(CL_MEM_OBJECT_ALLOCATION_FAILURE), None]);
        assert_eq!((calls(c"clCreateBuffer"), live(c"mem")), (3, 2));
        assert_eq!(failed(), Some(c"clCreateBuffer"));
        assert_eq!([(); 2].map(|()| cl!(clFlush(setup.queue))), [CL_OUT_OF_RESOURCES; 2]);
        assert_eq!((calls(c"clNothing"), live(c"nothing")), (-1, -1));
    });
}

#[test]
fn the_nth_call_of_any_function_fails_counted_from_load_or_from_arming() {
    check("fail=50:CL_OUT_OF_HOST_MEMORY", || {
        let Setup { queue, .. } = Setup::new();
        while calls(None) < 49 {
            ok!(clFinish(queue));
        }
        assert_eq!(cl!(clFlush(queue)), CL_OUT_OF_HOST_MEMORY);
        assert_eq!((arm(c"fail=2:-30"), failed()), (0, None));
        let codes = [cl!(clFlush(queue)), cl!(clFinish(queue)), cl!(clFinish(queue))];
        assert_eq!((codes, failed()), ([0, CL_INVALID_VALUE, 0], Some(c"clFinish")));
        assert_eq!((arm(c"type=gpu"), arm(c"crash=load")), (-1, -1));
    });
}

#[test]
fn crashes_and_hangs_come_at_load_or_at_the_chosen_call() {
    for effect in ["crash", "hang"] {
        for (when, progress) in [("load", "start "), ("clFinish#2", "start loaded finished ")] {
            let limit = if effect == "hang" { Duration::from_secs(3) } else { LIMIT };
            let ending = run(&format!("driver=none; {effect}={when}"), limit, || {
                eprint!("start ");
                let setup = Setup::new();
                eprint!("loaded ");
                for _ in 0..2 {
                    ok!(clFinish(setup.queue));
                    eprint!("finished ");
                }
            });
            let Some(Ending { status, stderr }) = ending else { continue };
            assert_eq!(stderr, progress);
            let expected = (effect == "crash").then_some(Some(libc::SIGSEGV));
            assert_eq!(status.map(|status| status.signal()), expected);
        }
    }
}

#[test]
fn an_object_is_live_until_its_last_release() {
    for config in ["", "driver=none"] {
        check(config, || {
            let setup = Setup::new();
            let buffer = setup.buffer([0; 4]).unwrap();
            ok!(clRetainMemObject(buffer));
            assert_eq!(uint(info!(clGetMemObjectInfo(buffer, CL_MEM_REFERENCE_COUNT))), 2);
            ok!(clReleaseMemObject(buffer));
            assert_eq!([c"context", c"queue", c"mem", c"event"].map(live), [1, 1, 1, 0]);
            setup.release();
            assert_eq!(live(None), 1);
            ok!(clReleaseMemObject(buffer));
            assert_eq!(live(None), 0);
        });
    }
}

#[test]
fn misused_handles_are_violations_and_no_crash() {
    check_saying("", "violation in clReleaseMemObject: a released object", || {
        let setup = Setup::new();
        let mut buffer = setup.buffer([0; 4]).unwrap();
        let kernel = setup.kernel(setup.source(SCALE), c"scale");
        assert_eq!(cl!(clFinish(buffer)), CL_INVALID_COMMAND_QUEUE);
        ok!(clReleaseMemObject(buffer));
        assert_eq!(cl!(clReleaseMemObject(buffer)), CL_INVALID_MEM_OBJECT);
        assert_eq!(cl!(clSetKernelArg(kernel, 0, 8, raw(&mut buffer))), CL_INVALID_MEM_OBJECT);
        let program = handles(info!(clGetKernelInfo(kernel, CL_KERNEL_PROGRAM)))[0];
        assert_eq!(cl!(clReleaseProgram(program)), CL_INVALID_PROGRAM);
        cl!(clSVMFree(setup.context, raw(&mut 0)));
        assert_eq!(violations(), 5);
    });
}
