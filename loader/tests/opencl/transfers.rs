//! The Rust API's transfers, when the driver fails every way to wait for them.

use super::*;
use rur::{Arg, DeviceMemory, Queue, Range};
use std::ffi::c_int;

const SPIRV: &[u8] = include_bytes!("../../../conformance/kernels/basic.spv");

fn set_faults(faults: &CStr) {
    // SAFETY: the library is loaded already, and the function has this signature.
    let status = unsafe {
        let driver = libloading::Library::new(test_driver().as_os_str()).unwrap();
        let arm = driver.get::<unsafe extern "C" fn(*const c_char) -> c_int>("rur_test_opencl_arm");
        arm.unwrap()(faults.as_ptr())
    };
    assert_eq!(status, 0);
}

#[test]
fn the_device_does_not_touch_a_slice_after_its_transfer_has_failed() {
    isolated("", || {
        let device = &devices()[0];
        let queue = Queue::new(&Context::new(&[device]).unwrap(), device).unwrap();
        let kernel = build(queue.context(), SPIRV).unwrap().kernel("store_slowly").unwrap();
        let [cell, source, mut target] =
            [(); 3].map(|()| DeviceMemory::from_slice(&queue, &[1u32]).unwrap());
        let args = [(&cell).into(), Arg::value(&1u32), Arg::value(&200_000_000u32)];
        // SAFETY: these are the kernel's parameters, and `cell` outlives the queue's work.
        unsafe { queue.launch(&kernel, Range::new([1]), &args, &[]) }.unwrap();

        set_faults(c"fail=clWaitForEvents; fail=clFinish; fail=clGetEventInfo");
        let (mut read, mut written) = (vec![0], vec![2]);
        queue.read(&source, 0, &mut read).unwrap_err();
        queue.write(&mut target, 0, &written).unwrap_err();
        (read[0], written[0]) = (7, 7);
        std::hint::black_box((&mut read, &mut written));
        set_faults(c"");

        queue.finish().unwrap();
        assert_eq!(read, [7]);
        assert_eq!(queue.read_to_vec(&target).unwrap(), [2]);
    });
}
