//! Virtual and physical memory, and peer access.

use super::*;
use VirtualMemAccessFlags as Access;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

pub unsafe fn page_size(t: &Rig) -> usize {
    let granularity = |query| {
        output(|out: *mut usize| {
            urVirtualMemGranularityGetInfo(t.context, t.device, 1, query, 8, out.cast(), null_mut())
        })
    };
    let page = granularity(VirtualMemGranularityInfo::MINIMUM);
    assert!(granularity(VirtualMemGranularityInfo::RECOMMENDED).is_multiple_of(page));
    page
}

/// Addresses that are freed at the end of their scope.
struct Reservation<'a> {
    t: &'a Rig,
    start: *mut c_void,
    page: usize,
    pages: usize,
}

impl<'a> Reservation<'a> {
    unsafe fn new(t: &'a Rig, pages: usize) -> Self {
        t.require(OfDevice::VIRTUAL_MEMORY_SUPPORT);
        let page = page_size(t);
        Self {
            t,
            start: output(|out| urVirtualMemReserve(t.context, null(), pages * page, out)),
            page,
            pages,
        }
    }

    fn at(&self, page: usize) -> *mut c_void {
        self.start.wrapping_byte_add(page * self.page)
    }

    unsafe fn physical(&self, pages: usize) -> PhysicalMemHandle {
        output(|out| {
            urPhysicalMemCreate(self.t.context, self.t.device, pages * self.page, null(), out)
        })
    }

    unsafe fn map(&self, page: usize, physical: PhysicalMemHandle, from: usize) -> Status {
        urVirtualMemMap(
            self.t.context,
            self.at(page),
            self.page,
            physical,
            from * self.page,
            Access::READ_WRITE,
        )
    }

    unsafe fn unmap(&self, page: usize) -> Status {
        urVirtualMemUnmap(self.t.context, self.at(page), self.page)
    }

    unsafe fn first_number(&self, page: usize) -> u32 {
        let mut number = [0u32];
        self.t.copy(target(&mut number), self.at(page), 4);
        number[0]
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        // SAFETY: this value owns the addresses, and the rig keeps the context.
        unsafe { urVirtualMemFree(self.t.context, self.start, self.pages * self.page).ok() }
    }
}

/// A host task stands for a kernel that finds its pointer in memory: neither names an address.
unsafe fn check_waits_for_other_work(t: &Rig, change: impl FnOnce()) {
    let has_ended = AtomicBool::new(false);
    let task = host_task::host_task(t, t.queue, &[], || {
        std::thread::sleep(std::time::Duration::from_millis(200));
        has_ended.store(true, SeqCst);
    });
    change();
    let has_waited = has_ended.load(SeqCst);
    wait(&[*task]);
    assert!(has_waited);
}

pub unsafe fn peer_answer(device: DeviceHandle, peer: DeviceHandle, query: ExpPeerInfo) -> i32 {
    output(|out: *mut i32| {
        urUsmP2PPeerAccessGetInfoExp(device, peer, query, 4, out.cast(), null_mut())
    })
}

cases!(
    #[needs(Results)]
    fn contents_stay_with_the_physical_page_wherever_it_is_mapped(t: &Rig) {
        let range = Reservation::new(t, 2);
        let physical = range.physical(2);
        for page in [0, 1] {
            range.map(page, physical, page).ok();
            t.store_slowly(t.queue, range.at(page), 10 + page as u32);
        }
        // rur waits for the second kernel, which is still queued.
        if !is_rur() {
            t.finish();
        }
        [0, 1].into_iter().for_each(|page| range.unmap(page).ok());
        [0, 1].into_iter().for_each(|page| range.map(page, physical, 1 - page).ok());
        assert_eq!([range.first_number(0), range.first_number(1)], [11, 10]);
        [0, 1].into_iter().for_each(|page| range.unmap(page).ok());
        urPhysicalMemRelease(physical).ok();
    }

    #[needs(Results, Rur)]
    fn mapped_memory_is_device_memory_that_fills_and_hints_take(t: &Rig) {
        let range = Reservation::new(t, 1);
        let physical = Owned::new(range.physical(1));
        range.map(0, *physical, 0).ok();
        assert_eq!(info((t.context, range.start), OfPointer::TYPE), UsmType::DEVICE);
        assert_eq!(info((t.context, range.start), OfPointer::DEVICE), t.device);
        enqueue!(urEnqueueUSMFill(t.queue, range.start, 4, source(&[7u32]), range.page)).ok();
        let to_device = UsmMigrationFlags::HOST_TO_DEVICE;
        enqueue!(urEnqueueUSMPrefetch(t.queue, range.start, range.page, to_device)).ok();
        assert_eq!(range.first_number(0), 7);
        range.unmap(0).ok();
    }

    #[needs(Results, Rur)]
    fn a_mapping_keeps_released_physical_memory(t: &Rig) {
        let range = Reservation::new(t, 1);
        let physical = range.physical(1);
        range.map(0, physical, 0).ok();
        urPhysicalMemRelease(physical).ok();
        t.store_slowly(t.queue, range.at(0), 5);
        assert_eq!(range.first_number(0), 5);
        range.unmap(0).ok();
    }

    #[needs(Results, Rur)]
    fn a_host_task_unmaps_and_maps_while_later_work_waits_for_it(t: &Rig) {
        let range = Reservation::new(t, 1);
        let (physical, mut codes) = (Owned::new(range.physical(2)), Vec::new());
        range.map(0, *physical, 0).ok();
        t.store_slowly(t.queue, range.start, 5);
        let task = host_task::host_task(t, t.queue, &[], || {
            let (context, read) = (t.context, Access::READ_ONLY);
            codes.push(urVirtualMemSetAccess(context, range.start, range.page, read).code);
            for page in [1, 0] {
                codes.extend([range.unmap(0).code, range.map(0, *physical, page).code]);
            }
        });
        wait(&[*task]);
        assert_eq!((codes, range.first_number(0)), (vec![Code::SUCCESS; 5], 5));
        range.unmap(0).ok();
    }

    #[needs(Results, Rur)]
    fn a_change_of_access_waits_for_work_that_does_not_name_the_memory(t: &Rig) {
        let range = Reservation::new(t, 1);
        range.map(0, *Owned::new(range.physical(1)), 0).ok();
        check_waits_for_other_work(t, || {
            urVirtualMemSetAccess(t.context, range.start, range.page, Access::READ_ONLY).ok();
        });
        range.unmap(0).ok();
    }

    #[needs(Results, Rur)]
    fn a_mapping_waits_for_the_work_that_may_use_the_one_before(t: &Rig) {
        let range = Reservation::new(t, 1);
        let physical = Owned::new(range.physical(2));
        range.map(0, *physical, 0).ok();
        check_waits_for_other_work(t, || {
            range.unmap(0).ok();
            range.map(0, *physical, 1).ok();
        });
        range.unmap(0).ok();
    }

    #[needs(Results, Rur)]
    fn memory_that_is_unmapped_and_freed_lasts_for_the_work_before(t: &Rig) {
        only_if(t.backend() == Backend::OPENCL, "the backend is OpenCL");
        let range = Reservation::new(t, 1);
        let (physical, start) = (range.physical(1), range.start.cast::<u32>());
        range.map(0, physical, 0).ok();
        t.copy(range.start, source(&[3u32]), 4);
        let (_, holder) = host_task::blocked(t, t.queue);
        let mut seen = 0;
        // No command names the memory, which on OpenCL is a CPU's.
        let task = host_task::host_task(t, t.queue, &[], || seen = start.read_volatile());
        range.unmap(0).ok();
        urPhysicalMemRelease(physical).ok();
        drop((range, holder));
        wait(&[*task]);
        assert_eq!(seen, 3);
    }

    #[needs(Rur)]
    fn the_driver_is_told_of_an_unmap_when_the_work_before_has_ended() {
        let soft = ze::Soft::start("");
        let t = soft.rig();
        let range = Reservation::new(&t, 1);
        range.map(0, *Owned::new(range.physical(1)), 0).ok();
        let (_, holder) = host_task::blocked(&t, t.queue);
        range.unmap(0).ok();
        let frees = soft.growth("calls.zeVirtualMemFree", || drop(range));
        let unmaps = soft.count("calls.zeVirtualMemUnmap");
        drop(holder);
        t.finish();
        assert_eq!([unmaps, frees], [0, 0]);
        eventually("it is unmapped", || soft.count("calls.zeVirtualMemUnmap") == 1);
    }

    fn a_mapping_tells_the_access_that_was_set(t: &Rig) {
        let range = Reservation::new(t, 1);
        let (physical, mode) = (range.physical(1), VirtualMemInfo::ACCESS_MODE);
        let access = || {
            output(|out: *mut Access| {
                urVirtualMemGetInfo(
                    t.context,
                    range.start,
                    range.page,
                    mode,
                    4,
                    out.cast(),
                    null_mut(),
                )
            })
        };
        range.map(0, physical, 0).ok();
        assert_eq!(access(), Access::READ_WRITE);
        urVirtualMemSetAccess(t.context, range.start, range.page, Access::READ_ONLY).ok();
        assert_eq!(access(), Access::READ_ONLY);
        range.unmap(0).ok();
        urPhysicalMemRelease(physical).ok();
    }

    fn physical_memory_knows_its_origin_and_counts_references(t: &Rig) {
        let range = Reservation::new(t, 1);
        let physical = range.physical(3);
        assert_eq!(info(physical, OfPhysical::CONTEXT), t.context);
        assert_eq!(info(physical, OfPhysical::DEVICE), t.device);
        assert_eq!(info(physical, OfPhysical::SIZE), 3 * range.page);
        check_counting(*Owned::new(physical));
    }

    #[needs(Rur)]
    fn a_range_must_be_reserved_to_be_mapped_and_mapped_to_be_unmapped(t: &Rig) {
        let range = Reservation::new(t, 1);
        urPhysicalMemCreate(t.context, t.device, range.page + 1, null(), unused())
            .is(Code::INVALID_SIZE)
            .naming(range.page);
        let physical = range.physical(1);
        range.map(0, physical, 1).is(Code::INVALID_SIZE);
        range.map(1, physical, 0).is(Code::INVALID_VALUE).naming("not reserved");
        range.unmap(0).is(Code::INVALID_VALUE).naming("mapped");
        range.map(0, physical, 0).ok();
        range.map(0, physical, 0).is(Code::INVALID_OPERATION).naming("mapped already");
        urVirtualMemFree(t.context, range.start, range.page)
            .is(Code::INVALID_OPERATION)
            .naming("still mapped");
        range.unmap(0).ok();
        urPhysicalMemRelease(physical).ok();
    }

    #[needs(Rur)]
    fn an_unmap_takes_whole_mappings_and_a_usm_free_takes_none(t: &Rig) {
        let range = Reservation::new(t, 3);
        let (physical, page) = (range.physical(3), range.page);
        range.map(0, physical, 0).ok();
        urVirtualMemMap(t.context, range.at(1), 2 * page, physical, page, Access::READ_WRITE).ok();
        urUSMFree(t.context, range.start).is(Code::INVALID_MEM_OBJECT).naming("virtual");
        range.unmap(2).is(Code::INVALID_VALUE).naming("cuts");
        urVirtualMemUnmap(t.context, range.start, 2 * page).is(Code::INVALID_VALUE).naming("cuts");
        urVirtualMemUnmap(t.context, range.start, 3 * page).ok();
        urPhysicalMemRelease(physical).ok();
    }

    #[needs(Rur)]
    fn the_driver_is_told_of_each_mapping_that_an_unmap_covers() {
        let soft = ze::Soft::start("");
        let t = soft.rig();
        let range = Reservation::new(&t, 2);
        let physical = range.physical(2);
        [0, 1].into_iter().for_each(|page| range.map(page, physical, page).ok());
        let unmap = || urVirtualMemUnmap(t.context, range.start, 2 * range.page).ok();
        assert_eq!(soft.growth("calls.zeVirtualMemUnmap", unmap), 2);
        urPhysicalMemRelease(physical).ok();
    }

    #[needs(Results)]
    fn a_part_with_peer_access_writes_the_memory_of_another(t: &Rig) {
        t.require(OfDevice::USM_P2P_SUPPORT_EXP);
        let parts = super::partition::split(t);
        let (owner, peer) = (*parts[0], *parts[1]);
        only_if(
            peer_answer(peer, owner, ExpPeerInfo::UR_PEER_ACCESS_SUPPORT) == 1,
            "the parts are peers",
        );
        let both = Rig::new(&[owner, peer]);
        let (cell, queue) = (both.usm(&[0u32]), ze::queue_on(&both, peer));
        urUsmP2PEnablePeerAccessExp(peer, owner).ok();
        wait(&[*both.store_slowly(*queue, &cell, 9)]);
        urUsmP2PDisablePeerAccessExp(peer, owner).ok();
        assert_eq!(cell.read::<u32>(), [9]);
    }
);
