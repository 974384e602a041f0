use crate::{assert_fails, device, queue};
use rur::info::{DeviceQuery, DeviceType, PlatformQuery};
use rur::{Backend, Code, Context, Device, DeviceMemory, Partition, Queue, Runtime};
use std::process::Command;

#[test]
fn queries_answer_with_rust_values() {
    let device = device();
    assert_eq!(device.info(DeviceQuery::TYPE).unwrap(), DeviceType::CPU);
    assert!(device.info(DeviceQuery::AVAILABLE).unwrap());
    assert_eq!(device.info(DeviceQuery::MAX_WORK_ITEM_SIZES).unwrap().len(), 3);
    assert_eq!(device.platform().backend().unwrap(), Backend::OPENCL);
    let version = device.platform().info(PlatformQuery::PROFILE).unwrap();
    assert_eq!(version, "FULL_PROFILE");
    assert_fails(device.info(DeviceQuery::FAN_SPEED), Code::UNSUPPORTED_ENUMERATION, "GetInfo");
}

#[test]
fn a_sub_device_knows_its_parent_and_runs_in_its_context() {
    let root = device();
    let parts = root.partition(Partition::Equally(1)).unwrap();
    assert_eq!(parts.len() as u32, root.info(DeviceQuery::MAX_COMPUTE_UNITS).unwrap());
    assert_eq!((parts[0].parent(), root.parent()), (Some(&root), None));
    let queue = Queue::new(&Context::new(&[&root]).unwrap(), &parts[0]).unwrap();
    drop((root, parts));
    let memory = DeviceMemory::from_slice(&queue, &[3u8, 4]).unwrap();
    assert_eq!(queue.read_to_vec(&memory).unwrap(), [3, 4]);
}

#[test]
fn impossible_partitions_and_contexts_are_refused() {
    let root = device();
    let zero = root.partition(Partition::ByCounts(&[1, 0]));
    assert_fails(zero, Code::INVALID_DEVICE_PARTITION_COUNT, "no compute unit");
    assert_fails(root.partition(Partition::ByCounts(&[])), Code::INVALID_VALUE, "empty");
    assert_fails(Context::new(&[]), Code::INVALID_VALUE, "needs a device");
    let part = root.partition(Partition::ByCounts(&[1])).unwrap().remove(0);
    let context = Context::new(&[&part]).unwrap();
    assert_fails(Queue::new(&context, &root), Code::INVALID_DEVICE, "not one of the context's");
}

#[test]
fn native_handles_lead_back_to_the_same_objects() {
    let original = queue();
    let (device, native) = (original.device(), original.context().native_handle().unwrap());
    // SAFETY: `original` keeps both handles valid.
    let (same, context) = unsafe {
        let same = Device::from_native_handle(device.platform(), device.native_handle().unwrap());
        (same.unwrap(), Context::from_native_handle(&[device], native).unwrap())
    };
    assert_eq!((&same, context.native_handle().unwrap()), (device, native));
    drop(context);
    let memory = DeviceMemory::from_slice(&original, &[9u8]).unwrap();
    assert_eq!(original.read_to_vec(&memory).unwrap(), [9]);
}

/// Whether `variable` has `value`. If not, the calling test is run again with it, and must pass.
fn is_run_with(variable: &str, value: &str) -> bool {
    if std::env::var(variable).as_deref() == Ok(value) {
        return true;
    }
    let mut again = Command::new(std::env::current_exe().unwrap());
    again.args(["--exact", std::thread::current().name().unwrap()]).env(variable, value);
    let output = String::from_utf8(again.output().unwrap().stdout).unwrap();
    assert!(output.contains("ok. 1 passed"), "{output}");
    false
}

fn why_opencl_is_absent() -> String {
    let absent = Runtime::new().unwrap().absent_backends();
    absent.iter().find(|(backend, _)| *backend == Backend::OPENCL).unwrap().1.to_string()
}

#[test]
fn an_absent_backend_has_its_reason() {
    if is_run_with("RUR_OPENCL_LIBRARY", "/nowhere/libOpenCL.so.1") {
        assert!(why_opencl_is_absent().contains("/nowhere/libOpenCL.so.1"));
    }
}

#[test]
fn a_selector_hides_devices() {
    if is_run_with("ONEAPI_DEVICE_SELECTOR", "opencl:gpu") {
        assert_eq!(Runtime::new().unwrap().devices().unwrap(), []);
    }
}

#[test]
fn a_selector_is_the_reason_for_a_backend_that_it_excludes() {
    if is_run_with("SYCL_DEVICE_FILTER", "cuda") {
        assert!(why_opencl_is_absent().contains("SYCL_DEVICE_FILTER excludes it"));
    }
}

#[test]
fn a_bad_selector_is_an_error() {
    if is_run_with("SYCL_DEVICE_FILTER", "banana") {
        assert_fails(Runtime::new(), Code::INVALID_VALUE, "banana");
    }
}
