//! USM on a driver that has only SVM, and programs on one that takes only OpenCL C.

use super::*;
use rur::core::entry::*;
use rur::core::select;
use rur::{Arg, Backend, Code, DeviceMemory, HostMemory, Queue, Range};
use std::ptr::{null, null_mut};
use ur_api::sys::*;

const NO_USM: &str = "hide=cl_intel_unified_shared_memory";
/// `CL_DEVICE_SVM_CAPABILITIES` has only the coarse grain.
const COARSE: &str = "hide=cl_intel_unified_shared_memory; answer.0x1053=u64:1";

fn queue() -> Queue {
    let device = &devices()[0];
    Queue::new(&Context::new(&[device]).unwrap(), device).unwrap()
}

#[test]
fn the_example_runs_on_coarse_svm_without_spirv() {
    isolated(&format!("{COARSE}; version=2.0; hide=cl_khr_il_program"), || {
        super::example::main().unwrap();
        assert_eq!(counter("calls", c"clCreateProgramWithSource"), 1);
        assert_eq!((counter("calls", c"clSVMAlloc"), counter("live", c"svm")), (1, 0));
    });
}

#[test]
fn coarse_svm_gives_no_memory_that_the_host_may_touch() {
    isolated(COARSE, || {
        let queue = queue();
        let host = HostMemory::<u8>::pinned(queue.context(), 1).unwrap_err();
        let shared = HostMemory::<u8>::shared(queue.context(), queue.device(), 1).unwrap_err();
        for error in [host, shared] {
            assert_eq!(error.code(), Code::INVALID_OPERATION);
            assert!(error.message().contains("fine-grained SVM"), "{error}");
        }
        DeviceMemory::<u32>::zeroed(&queue, 1 << 20).unwrap();
        assert_eq!(counter("calls", c"clEnqueueNativeKernel"), 0);
    });
}

#[test]
fn a_gpus_small_allocations_share_one_of_the_drivers_unless_the_pool_is_off() {
    let settings = format!("{COARSE}; device=GPU; type=gpu");
    let count = |expected| {
        let queue = queue();
        let all = [(); 100].map(|()| DeviceMemory::<u8>::zeroed(&queue, 1000).unwrap());
        assert_eq!(counter("live", c"svm"), expected);
        drop((all, queue));
        assert_eq!(counter("live", c"svm"), 0);
    };
    isolated(&settings, || count(1));
    isolated_with(&settings, &[("RUR_USM_POOL", "off".as_ref())], || count(100));
}

#[test]
fn small_allocations_stay_apart_where_another_device_may_have_a_copy() {
    isolated(&format!("{COARSE}; device=First; type=gpu; device=Second; type=gpu"), || {
        let all = devices();
        let queue = Queue::new(&Context::new(&[&all[0], &all[1]]).unwrap(), &all[0]).unwrap();
        let _memory = [(); 3].map(|()| DeviceMemory::<u8>::zeroed(&queue, 1000).unwrap());
        assert_eq!(counter("live", c"svm"), 3);
    });
}

#[test]
fn a_failed_allocation_is_out_of_memory_and_the_next_works() {
    isolated(&format!("{NO_USM}; fail=clSVMAlloc#1"), || {
        let queue = queue();
        let error = DeviceMemory::<u8>::zeroed(&queue, 64).unwrap_err();
        assert_eq!(error.code(), Code::OUT_OF_DEVICE_MEMORY, "{error}");
        DeviceMemory::<u8>::zeroed(&queue, 64).unwrap();
    });
}

/// The length of the kernel's list and the number of lists so far, at launches after allocations
/// have come and gone. A launch that fails is tried again.
fn lists_of_a_kernel_with_indirect_access() -> Vec<(i64, i64)> {
    let _runtime = Runtime::new().unwrap();
    let device = select::roots(Backend::OPENCL).unwrap()[0].device();
    let module = rur_adapter_opencl::module_of_source("kernel void nothing() {}");
    let (mut context, mut queue) = (ContextHandle::NULL, QueueHandle::NULL);
    let (mut program, mut kernel) = (ProgramHandle::NULL, KernelHandle::NULL);
    let ok = |code| assert_eq!(code, Code::SUCCESS);
    // SAFETY: each call gets the handles that those before it gave.
    unsafe {
        ok(urContextCreate(1, &device, null(), &mut context));
        ok(urQueueCreate(context, device, null(), &mut queue));
        let (start, size) = (module.as_ptr().cast(), module.len());
        ok(urProgramCreateWithIL(context, start, size, null(), &mut program));
        ok(urProgramBuild(context, program, null()));
        ok(urKernelCreate(program, c"nothing".as_ptr(), &mut kernel));
        let (key, yes) = (KernelExecInfo::USM_INDIRECT_ACCESS, [1u8]);
        ok(urKernelSetExecInfo(kernel, key, 1, null(), yes.as_ptr().cast()));
        let launch = || {
            let attempt = || {
                urEnqueueKernelLaunch(
                    queue,
                    kernel,
                    1,
                    null(),
                    &1,
                    null(),
                    null(),
                    0,
                    null(),
                    null_mut(),
                )
            };
            if attempt() != Code::SUCCESS {
                ok(attempt());
            }
            ok(urQueueFinish(queue));
            (counter("listed", c""), counter("calls", c"clSetKernelExecInfo"))
        };
        let all = [(); 3].map(|()| {
            let mut memory = null_mut();
            ok(urUSMDeviceAlloc(context, device, null(), UsmPoolHandle::NULL, 64, &mut memory));
            memory
        });
        let mut seen = vec![launch(), launch()];
        seen.extend(all.map(|memory| {
            ok(urUSMFree(context, memory));
            launch()
        }));
        let releases = [urKernelRelease(kernel), urProgramRelease(program), urQueueRelease(queue)];
        releases.into_iter().chain([urContextRelease(context)]).for_each(ok);
        assert_eq!(counter("live", c"svm"), 0);
        seen
    }
}

#[test]
fn a_kernel_with_indirect_access_lists_all_svm_and_never_none() {
    let check = |settings: &str, expected: [(i64, i64); 5]| {
        isolated_with(settings, &[("RUR_USM_POOL", "off".as_ref())], || {
            assert_eq!(lists_of_a_kernel_with_indirect_access(), expected);
        });
    };
    check(NO_USM, [(3, 1), (3, 1), (2, 2), (1, 3), (1, 4)]);
    check(
        &format!("{NO_USM}; fail=clSetKernelExecInfo#2"),
        [(3, 1), (3, 1), (2, 3), (1, 4), (1, 5)],
    );
    check(&format!("{NO_USM}; vendor=NVIDIA Corporation"), [(0, 0); 5]);
}

#[test]
fn on_nvidias_driver_null_after_svm_goes_to_one_other_kernel() {
    let source = "kernel void note(global uint *out, global uint *it) { *out = *out * 10 + !it; }";
    for (vendor, kernels) in [("NVIDIA Corporation", 2), ("Other", 1)] {
        isolated(&format!("{COARSE}; vendor={vendor}"), || {
            let queue = queue();
            let program = Program::from_source(queue.context(), source, "").unwrap();
            let note = program.kernel("note").unwrap();
            let [out, none] =
                [&[1u32][..], &[]].map(|it| DeviceMemory::from_slice(&queue, it).unwrap());
            for second in [&out, &none, &out, &none, &none] {
                let args = [Arg::from(&out), Arg::from(second)];
                // SAFETY: the arguments match, and the queue is in order.
                unsafe { queue.launch(&note, Range::new([1]), &args, &[]) }.unwrap();
            }
            assert_eq!(queue.read_to_vec(&out).unwrap(), [101011]);
            assert_eq!(counter("calls", c"clCreateKernel"), kernels);
            drop(note);
            assert_eq!(counter("live", c"kernel"), 0);
        });
    }
}

#[test]
fn a_cpu_leaves_svm_to_the_driver_where_another_device_may_have_a_copy() {
    isolated(&format!("{NO_USM}; device=CPU; device=GPU; type=gpu"), || {
        let all = devices();
        let cpu = &all[0];
        for members in [vec![cpu], all.iter().collect()] {
            let queue = Queue::new(&Context::new(&members).unwrap(), cpu).unwrap();
            let memory = DeviceMemory::<u8>::zeroed(&queue, 1 << 20).unwrap();
            assert!(queue.read_to_vec(&memory).unwrap().iter().all(|byte| *byte == 0));
            assert_eq!(counter("calls", c"clEnqueueNativeKernel"), 1, "{} devices", members.len());
        }
    });
}

#[test]
fn frees_behind_long_work_return_and_the_memory_goes_when_that_has_ended() {
    static HOLD: std::sync::Mutex<()> = std::sync::Mutex::new(());
    unsafe extern "C" fn task(_: *mut std::ffi::c_void) {
        drop(HOLD.lock());
    }
    isolated_with(NO_USM, &[("RUR_USM_POOL", "1M".as_ref())], || {
        let _runtime = Runtime::new().unwrap();
        let device = select::roots(Backend::OPENCL).unwrap()[0].device();
        let (mut context, mut queue) = (ContextHandle::NULL, QueueHandle::NULL);
        let ok = |code| assert_eq!(code, Code::SUCCESS);
        // SAFETY: each call gets the handles that those before it gave.
        unsafe {
            ok(urContextCreate(1, &device, null(), &mut context));
            ok(urQueueCreate(context, device, null(), &mut queue));
            let [first, second, last] = [(); 3].map(|()| {
                let (mut memory, pool) = (null_mut(), UsmPoolHandle::NULL);
                ok(urUSMDeviceAlloc(context, device, null(), pool, 2 << 20, &mut memory));
                memory
            });
            let (held, task) = (HOLD.lock(), ExpHostTaskFunction(Some(task)));
            ok(urEnqueueHostTaskExp(queue, task, null_mut(), null(), 0, null(), null_mut()));
            [first, second].into_iter().for_each(|memory| ok(urUSMFree(context, memory)));
            assert_eq!(counter("live", c"svm"), 3);
            drop(held);
            ok(urQueueFinish(queue));
            ok(urUSMFree(context, last));
            let is_gone = |_| {
                std::thread::sleep(std::time::Duration::from_millis(10));
                counter("live", c"svm") == 0
            };
            assert!((0..6000).any(is_gone));
            [urQueueRelease(queue), urContextRelease(context)].into_iter().for_each(ok);
        }
    });
}
