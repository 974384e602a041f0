//! Memory that a device has not allocated itself: a peer's, the caller's and another process's.

use std::ptr::null_mut;

use ze_sys::*;

use crate::harness::*;

const INVALID: ze_result_t = ZE_RESULT_ERROR_INVALID_ARGUMENT;
const IN_USE: ze_result_t = ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE;

#[test]
fn a_kernel_is_handed_a_peers_address_only_while_that_is_resident() {
    with("device=A; device=B", || {
        let gpu = Gpu::open();
        let (remote, holder) = (gpu.device_memory(gpu.devices[1], 64), gpu.ints(&[0; 4]));
        holder.write(&[0, 0, remote.addr() as i32, (remote.addr() >> 32) as i32]);
        let kernel = kernel(gpu.module(MAIN), c"specialized");
        argument(kernel, 0, &holder.0);
        ok!(zeKernelSetIndirectAccess(kernel, 0x7));
        let violations = || {
            gpu.run(kernel, 1, 1);
            count("violations")
        };
        assert_eq!(violations(), 1);
        ok!(zeContextMakeMemoryResident(gpu.context, gpu.device, remote, 64));
        assert_eq!(violations(), 1);
        ok!(zeContextEvictMemory(gpu.context, gpu.device, remote, 64));
        assert_eq!(violations(), 2);
        EXPECTED_VIOLATIONS.set(2);
    });
}

#[test]
fn an_import_outlives_the_copies_through_it() {
    with("", || {
        let gpu = Gpu::open();
        let find = |name: &std::ffi::CStr| -> *mut c_void {
            get!(zeDriverGetExtensionFunctionAddress(gpu.driver, name.as_ptr()))
        };
        let own: *mut c_void = get!(zelLoaderTranslateHandle(ZEL_HANDLE_DRIVER, gpu.driver.0));
        // SAFETY: these are the functions' types.
        let (import, release): (
            extern "C" fn(*mut c_void, *const c_void, usize) -> ze_result_t,
            extern "C" fn(*mut c_void, *const c_void) -> ze_result_t,
        ) = unsafe {
            std::mem::transmute(
                [c"zexDriverImportExternalPointer", c"zexDriverReleaseImportedPointer"].map(find),
            )
        };
        let (host, usm, list) = ([7; 4], gpu.ints(&[0; 4]), gpu.in_order());
        violates!(import(own, usm.0, 4), INVALID);
        assert_eq!(import(own, chain(&host), 8), ZE_RESULT_SUCCESS);
        assert_eq!(import(own, chain(&host), 16), ZE_RESULT_ERROR_OVERLAPPING_REGIONS);
        set(c"hold=on");
        ok!(zeCommandListAppendMemoryCopy(list, usm.0, chain(&host), 8, NO_EVENT, 0, null_mut()));
        violates!(release(own, chain(&host)), IN_USE);
        set(c"hold=off");
        finish(list);
        assert_eq!([(); 2].map(|()| release(own, chain(&host))), [ZE_RESULT_SUCCESS, INVALID]);
        assert_eq!(usm.read(), [7, 7, 0, 0]);
    });
}

#[test]
fn a_handle_is_of_a_whole_allocation_and_what_it_opens_is_closed() {
    with("", || {
        let gpu = Gpu::open();
        let memory = Ints(gpu.device_memory(gpu.device, 8), 2).write(&[1, 2]);
        let (context, inside) = (gpu.context, memory.0.wrapping_byte_add(4));
        violates!(call!(zeMemGetIpcHandle(context, inside, &mut Default::default())), INVALID);
        let handle = get!(zeMemGetIpcHandle(context, memory.0));
        let opened = Ints(get!(zeMemOpenIpcHandle(context, gpu.device, handle, 0)), 2);
        memory.write(&[3]);
        assert_eq!(opened.read(), [3, 2]);
        violates!(call!(zeMemFree(context, opened.0)), INVALID);
        violates!(call!(zeMemCloseIpcHandle(context, memory.0)), INVALID);
        ok!(zeMemCloseIpcHandle(context, opened.0));
    });
}
