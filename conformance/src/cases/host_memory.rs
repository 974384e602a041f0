//! The application's own memory, imported for copies or registered as USM.

use super::*;
use crate::harness::ze::{Soft, queue_on};

const PAGE: usize = 4096;

#[derive(Clone, Copy)]
#[repr(C, align(4096))]
struct Page([u32; PAGE / 4]);

fn pages(count: usize, number: u32) -> Vec<Page> {
    vec![Page([number; PAGE / 4]); count]
}

unsafe fn register(t: &Rig, start: *mut c_void, size: usize) -> Status {
    t.require(OfDevice::USM_HOST_ALLOC_REGISTER_SUPPORT_EXP);
    urUSMHostAllocRegisterExp(t.context, start, size, null())
}

cases!(
    #[needs(Rur)]
    fn an_import_reaches_the_driver_and_its_release_waits_for_the_copy() {
        let soft = Soft::start("profile=a770-25.13;latency_us=1000000");
        let (t, bytes) = (soft.rig(), noise(8 << 20, 1));
        let (device, mut host) = (t.usm(&bytes), vec![0u8; bytes.len()]);
        let start = target(&mut host);
        urUSMImportExp(t.context, start, host.len()).ok();
        assert_eq!(soft.count("live.imported_pointer"), 1, "the driver's imports");
        enqueue!(urEnqueueUSMMemcpy(t.queue, Bool::FALSE, start, device.start, host.len())).ok();
        urUSMReleaseExp(t.context, start).ok();
        assert_eq!(soft.count("live.imported_pointer"), 0, "the driver's imports");
        t.finish();
        assert!(host == bytes);
    }

    #[needs(Rur)]
    fn an_import_lasts_until_each_context_has_released_it_or_has_ended() {
        let soft = Soft::start("device=A;device=B");
        let ([first, second], host) =
            ([0, 1].map(|at| Rig::new(&[soft.devices[at]])), noise(PAGE, 1));
        urUSMImportExp(first.context, source(&host), PAGE).ok();
        urUSMImportExp(second.context, source(&host[8..]), 8).ok();
        urUSMReleaseExp(first.context, source(&host)).ok();
        assert_eq!(soft.count("live.imported_pointer"), 1);
        let (queue, copy) = (queue_on(&second, second.device), second.usm(&[0u8; PAGE]));
        enqueue!(urEnqueueUSMMemcpy(*queue, Bool::TRUE, copy.start, source(&host), PAGE)).ok();
        assert_eq!(copy.read::<u8>(), host);
        drop((queue, copy));
        drop(second);
        eventually("the import ends", || soft.count("live.imported_pointer") == 0);
    }

    #[needs(Rur)]
    fn usm_and_what_the_driver_refuses_are_copied_without_an_import() {
        let soft = Soft::start("");
        let (t, host) = (soft.rig(), noise(PAGE, 1));
        let usm = t.usm_of(UsmType::HOST, &[0u8; PAGE]);
        urUSMImportExp(t.context, usm.start, PAGE).ok();
        soft.set("fail_in=zexDriverImportExternalPointer;fail=1");
        urUSMImportExp(t.context, source(&host), PAGE).ok();
        assert_eq!([soft.count("faults"), soft.count("live.imported_pointer")], [1, 0]);
        t.copy(usm.start, source(&host), PAGE);
        assert_eq!(usm.read::<u8>(), host);
        [usm.start, source(&host)].into_iter().for_each(|it| urUSMReleaseExp(t.context, it).ok());
        assert_eq!(soft.count("calls.zexDriverReleaseImportedPointer"), 0);
    }

    #[needs(Rur, Results)]
    fn a_kernel_computes_in_registered_memory_which_is_host_usm_meanwhile(t: &Rig) {
        let mut host = pages(2, 3);
        let (start, kind) = (target(&mut host), |at| info((t.context, at), OfPointer::TYPE));
        register(t, start, 2 * PAGE).ok();
        assert_eq!(kind(start.byte_add(PAGE + 4)), UsmType::HOST);
        t.launch(*t.kernel(c"scale"), &[PAGE / 2], args![start, 2, 1]).status().ok();
        let _slow = t.store_slowly(t.queue, start, 9);
        urUSMHostAllocUnregisterExp(t.context, start).ok();
        assert_eq!(kind(start), UsmType::UNKNOWN);
        assert_eq!([host[0].0[0], host[0].0[1], host[1].0[PAGE / 4 - 1]], [9, 7, 7]);
    }

    #[needs(Rur, Results)]
    fn memory_that_is_registered_for_reading_is_read(t: &Rig) {
        t.require(OfDevice::USM_HOST_ALLOC_REGISTER_SUPPORT_EXP);
        let (host, flags) = (pages(1, 5), ExpUsmHostAllocRegisterFlags::READ_ONLY);
        let properties = ExpUsmHostAllocRegisterProperties { flags, ..Default::default() };
        urUSMHostAllocRegisterExp(t.context, source(&host), PAGE, &properties).ok();
        assert_eq!(t.usm(&host[0].0).read::<u32>(), host[0].0);
        urUSMHostAllocUnregisterExp(t.context, source(&host)).ok();
    }

    #[needs(Rur)]
    fn only_whole_pages_are_registered_and_only_once(t: &Rig) {
        let host = pages(3, 0);
        let at = |offset| source(&host).byte_add(offset);
        register(t, at(8), PAGE).is(Code::INVALID_VALUE).naming("whole pages");
        register(t, at(0), PAGE + 8).is(Code::INVALID_VALUE).naming("whole pages");
        register(t, at(0), 0).is(Code::INVALID_VALUE).naming("zero");
        register(t, at(0), usize::MAX - PAGE + 1).is(Code::INVALID_VALUE).naming("cannot be");
        register(t, null_mut(), PAGE).is(Code::INVALID_NULL_POINTER);
        register(t, at(PAGE), PAGE).ok();
        for (start, size) in [(PAGE, PAGE), (0, 2 * PAGE), (0, 3 * PAGE)] {
            register(t, at(start), size).is(Code::INVALID_VALUE).naming("USM already");
        }
        urUSMFree(t.context, at(PAGE)).is(Code::INVALID_MEM_OBJECT).naming("registered");
        urUSMHostAllocUnregisterExp(t.context, at(PAGE + 8)).is(Code::INVALID_VALUE);
        urUSMHostAllocUnregisterExp(t.context, at(PAGE)).ok();
        urUSMHostAllocUnregisterExp(t.context, at(PAGE)).is(Code::INVALID_VALUE);
    }

    #[needs(Rur)]
    fn a_device_that_cannot_register_memory_refuses_it(t: &Rig) {
        let can = info(t.device, OfDevice::USM_HOST_ALLOC_REGISTER_SUPPORT_EXP).get();
        only_if(!can, "the device registers no memory");
        urUSMHostAllocRegisterExp(t.context, source(&pages(1, 0)), PAGE, null())
            .is(Code::UNSUPPORTED_FEATURE);
    }
);
