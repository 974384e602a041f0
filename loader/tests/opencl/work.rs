use super::*;
use rur::core::entry::*;
use rur::core::{ask, select};
use rur::{Arg, Code, DeviceMemory, Partition, Queue, Range};
use std::ptr::{null, null_mut};
use ur_api::sys::{
    Backend, DeviceBinary, DevicePartition, DevicePartitionProperties, DevicePartitionProperty,
    DevicePartitionValue,
};

const SPIRV: &[u8] = include_bytes!("../../../conformance/kernels/basic.spv");

fn scale_on(context: &Context, device: &Device) -> rur::Result<Vec<u32>> {
    let queue = Queue::new(context, device)?;
    let kernel = build(context, SPIRV)?.kernel("scale")?;
    let numbers = DeviceMemory::from_slice(&queue, &[1u32, 2, 3])?;
    let args = [Arg::from(&numbers), Arg::value(&10u32), Arg::value(&5u32)];
    // SAFETY: the arguments are the kernel's, each work-item has its own number, and we wait.
    unsafe { queue.launch(&kernel, Range::new([3]), &args, &[]) }?.wait()?;
    queue.read_to_vec(&numbers)
}

fn scale() -> rur::Result<Vec<u32>> {
    let device = &devices()[0];
    scale_on(&Context::new(&[device])?, device)
}

fn assert_nothing_is_left() {
    for kind in [c"sub-device", c"context", c"queue", c"program", c"kernel", c"event", c"usm"] {
        assert_eq!(counter("live", kind), 0, "{kind:?}");
    }
}

#[test]
fn a_kernel_runs_on_every_version_with_its_functions_alone_and_leaves_nothing() {
    for version in ["1.2; add=cl_intel_unified_shared_memory", "2.1", "3.0"] {
        isolated(&format!("version={version}"), || {
            assert_eq!(scale().unwrap(), [15, 25, 35]);
            assert_nothing_is_left();
        });
    }
}

#[test]
fn a_failed_call_is_an_error_that_names_it_and_the_next_attempt_works() {
    isolated("fail=clEnqueueNDRangeKernel#1:CL_OUT_OF_HOST_MEMORY", || {
        let error = scale().unwrap_err();
        assert_eq!(error.code(), Code::OUT_OF_HOST_MEMORY);
        assert!(
            error.message().contains("cannot launch \"scale\" over [3]; clEnqueueNDRangeKernel"),
            "{error}"
        );
        assert_eq!(scale().unwrap(), [15, 25, 35]);
        assert_nothing_is_left();
    });
}

#[test]
fn the_driver_decides_about_spirv_that_is_newer_than_it_reports() {
    isolated(
        "answer.0x105B=text:SPIR-V_1.0; fail=clCreateProgramWithIL#2:CL_INVALID_VALUE",
        || {
            let context = Context::new(&[&devices()[0]]).unwrap();
            let mut newer = SPIRV.to_vec();
            newer[5] = 2;
            build(&context, &newer).unwrap();
            let error = build(&context, &newer).unwrap_err();
            assert_eq!(error.code(), Code::INVALID_BINARY);
            assert!(error.message().contains("the driver refuses the SPIR-V"), "{error}");
        },
    );
}

#[test]
fn a_device_without_spirv_says_so_and_claims_no_binary() {
    isolated("version=1.2; hide=cl_khr_il_program; device=Plain", || {
        let error = scale().unwrap_err();
        assert_eq!(error.code(), Code::COMPILER_NOT_AVAILABLE);
        assert!(error.message().contains("Plain takes no SPIR-V"), "{error}");
        let device = select::roots(Backend::OPENCL).unwrap()[0].device();
        let binary = DeviceBinary { pDeviceTargetSpec: c"spir64".as_ptr(), ..Default::default() };
        // SAFETY: the device is a root, and there is one binary.
        let code = unsafe { urDeviceSelectBinary(device, &binary, 1, &mut 0) };
        assert_eq!(code, Code::INVALID_BINARY);
    });
}

#[test]
fn a_device_without_usm_and_svm_names_the_extension() {
    isolated("hide=cl_intel_unified_shared_memory; answer.0x1053=u64:0", || {
        let error = scale().unwrap_err();
        assert_eq!(error.code(), Code::UNSUPPORTED_FEATURE);
        assert!(error.message().contains("cl_intel_unified_shared_memory"), "{error}");
    });
}

#[test]
fn a_sub_device_works_in_its_parents_context_and_in_its_own() {
    isolated("", || {
        let parent = &devices()[0];
        let part = parent.partition(Partition::Equally(1)).unwrap().remove(0);
        for owner in [parent, &part] {
            assert_eq!(scale_on(&Context::new(&[owner]).unwrap(), &part).unwrap(), [15, 25, 35]);
        }
        drop(part);
        assert_nothing_is_left();
    });
}

#[test]
fn sub_devices_that_the_caller_has_no_room_for_are_released() {
    isolated("", || {
        let device = select::roots(Backend::OPENCL).unwrap()[0].device();
        let how = DevicePartitionProperty {
            r#type: DevicePartition::EQUALLY,
            value: DevicePartitionValue { equally: 1 },
        };
        let how =
            DevicePartitionProperties { pProperties: &how, PropCount: 1, ..Default::default() };
        let (mut first, mut count) = Default::default();
        // SAFETY: there is room for one, which is released once.
        unsafe {
            assert_eq!(urDevicePartition(device, &how, 1, &mut first, &mut count), Code::SUCCESS);
            assert!(count > 1);
            assert_eq!(counter("live", c"sub-device"), 1);
            assert_eq!(urDeviceRelease(first), Code::SUCCESS);
        }
        assert_nothing_is_left();
    });
}

#[test]
fn device_memory_of_two_gpus_is_copied_through_the_host() {
    isolated("type=gpu; device=A; device=B", || {
        let roots = select::roots(Backend::OPENCL).unwrap();
        let (a, b) = (roots[0].device(), roots[1].device());
        let numbers: Vec<u8> = (0..=255).collect();
        let mut back = vec![0u8; 256];
        // SAFETY: each range is within its allocation, and the last copy waits for all.
        unsafe {
            let (mut context, mut queue, mut on_a, mut on_b) = Default::default();
            for code in [
                urContextCreate(2, [a, b].as_ptr(), null(), &mut context),
                urQueueCreate(context, a, null(), &mut queue),
                urUSMDeviceAlloc(context, a, null(), Default::default(), 256, &mut on_a),
                urUSMDeviceAlloc(context, b, null(), Default::default(), 256, &mut on_b),
                urEnqueueUSMMemcpy(
                    queue,
                    false.into(),
                    on_a,
                    numbers.as_ptr().cast(),
                    256,
                    0,
                    null(),
                    null_mut(),
                ),
            ] {
                ask::check(code).unwrap();
            }
            assert_eq!(counter("live", c"queue"), 1);
            ask::check(urEnqueueUSMMemcpy(
                queue,
                false.into(),
                on_b,
                on_a,
                256,
                0,
                null(),
                null_mut(),
            ))
            .unwrap();
            assert_eq!(counter("live", c"queue"), 2, "B's own queue writes B's memory");
            let rows = urEnqueueUSMMemcpy2D(
                queue,
                true.into(),
                back.as_mut_ptr().cast(),
                16,
                on_b,
                64,
                16,
                4,
                0,
                null(),
                null_mut(),
            );
            ask::check(rows).unwrap();
        }
        let expected: Vec<u8> = numbers.chunks(64).flat_map(|row| row[..16].to_vec()).collect();
        assert_eq!(back[..64], expected);
    });
}
