//! Device memory on a peer. ze-soft objects to a kernel that is handed an address which is not resident.

use super::*;
use crate::harness::ze::{Soft, queue_on};

const PEERS: &str = "profile=b580;device=A;device=B";
const RESIDENT: &str = "calls.zeContextMakeMemoryResident";

/// Queues a kernel on `queue` that loads the address of `cell` from `holder`, and adds one there.
unsafe fn increment(t: &Rig, queue: QueueHandle, holder: &Usm, cell: &Usm) {
    t.copy(holder.start, source(&[cell.start]), holder.size);
    let (kernel, access) = (t.kernel(c"increment_indirectly"), KernelExecInfo::USM_INDIRECT_ACCESS);
    urKernelSetExecInfo(*kernel, access, 1, null(), source(&[Bool::TRUE])).ok();
    t.launch(*kernel, &[1], args![holder]).on(queue).status().ok();
}

unsafe fn check_peer_increments(t: &Rig, peer: DeviceHandle, cell: &Usm) {
    let (queue, holder) = (queue_on(t, peer), t.usm_of(UsmType::HOST, &[0u64]));
    let before = cell.read::<u32>()[0];
    increment(t, *queue, &holder, cell);
    urQueueFinish(*queue).ok();
    assert_eq!(cell.read::<u32>()[0], before + 1);
}

cases!(
    #[needs(Rur)]
    fn without_peer_access_memory_stays_on_its_card_and_commands_that_name_it_work() {
        let soft = Soft::start(PEERS);
        let t = soft.rig();
        let (near, far, mut seen) = (t.usm(&[4u32]), queue_on(&t, soft.devices[1]), [0u32]);
        t.launch(*t.kernel(c"scale"), &[1], args![&near, 10, 2]).on(*far).run();
        enqueue!(urEnqueueUSMMemcpy(*far, Bool::TRUE, target(&mut seen), near.start, 4)).ok();
        assert_eq!((seen, soft.count(RESIDENT)), ([42], 1));
        partition::check_2d_copy(soft.devices[0], soft.devices[1], [1 << 20, 3]);
    }

    #[needs(Rur)]
    fn a_peer_reaches_earlier_later_and_reused_allocations_once_its_access_is_enabled() {
        let soft = Soft::start(PEERS);
        let (t, peer) = (soft.rig(), soft.devices[1]);
        let earlier = t.usm(&[1u32]);
        drop(t.usm(&[0u32; 1024]));
        let pool = create(|out| urUSMPoolCreate(t.context, &mut Default::default(), out));
        let mut in_slab = t.usm_of(UsmType::DEVICE, &[0u32]);
        urUSMFree(t.context, in_slab.start).ok();
        in_slab.start = output(|out| urUSMDeviceAlloc(t.context, t.device, null(), *pool, 4, out));
        urUsmP2PEnablePeerAccessExp(peer, t.device).ok();
        let (reused, later) = (t.usm(&[2u32; 1024]), t.usm(&[3u32; 4096]));
        for cell in [&earlier, &in_slab, &reused, &later] {
            check_peer_increments(&t, peer, cell);
        }
        assert_eq!(soft.growth(RESIDENT, || urUsmP2PEnablePeerAccessExp(peer, t.device).ok()), 0);
    }

    #[needs(Rur)]
    fn access_in_one_direction_makes_nothing_resident_in_the_other() {
        let soft = Soft::start(PEERS);
        let t = soft.rig();
        let _earlier = t.usm(&[1u32]);
        urUsmP2PEnablePeerAccessExp(t.device, soft.devices[1]).ok();
        let _later = t.usm(&[1u32]);
        assert_eq!(soft.count(RESIDENT), 2);
    }

    #[needs(Rur)]
    fn disabling_access_waits_for_queued_kernels_and_then_evicts() {
        let soft = Soft::start(&format!("latency_us=1000000;{PEERS}"));
        let (t, peer) = (soft.rig(), soft.devices[1]);
        let (cell, holder) = (t.usm(&[1u32]), t.usm_of(UsmType::HOST, &[0u64]));
        let queue = queue_on(&t, peer);
        urUsmP2PEnablePeerAccessExp(peer, t.device).ok();
        increment(&t, *queue, &holder, &cell);
        urUsmP2PDisablePeerAccessExp(peer, t.device).ok();
        assert_eq!(soft.count("calls.zeContextEvictMemory"), 1);
        urQueueFinish(*queue).ok();
        assert_eq!(cell.read::<u32>(), [2]);
        assert_eq!(soft.growth(RESIDENT, || drop(t.usm(&[0u32; 1024]))), 1);

        urUsmP2PEnablePeerAccessExp(peer, t.device).ok();
        check_peer_increments(&t, peer, &cell);
        // Intel's driver answers so.
        soft.set("fail_in=zeContextEvictMemory;fail_with=ZE_RESULT_ERROR_INVALID_ARGUMENT;fail=1");
        urUsmP2PDisablePeerAccessExp(peer, t.device).ok();
    }

    #[needs(Rur)]
    fn access_stays_disabled_if_there_is_no_room_for_it() {
        let soft = Soft::start(PEERS);
        let (t, peer) = (soft.rig(), soft.devices[1]);
        let cells = [t.usm(&[1u32]), t.usm(&[2u32])];
        soft.set("fail_in=zeContextMakeMemoryResident;fail=2");
        urUsmP2PEnablePeerAccessExp(peer, t.device).is(Code::OUT_OF_HOST_MEMORY);
        assert_eq!(soft.count("calls.zeContextEvictMemory"), 2);
        urUsmP2PEnablePeerAccessExp(peer, t.device).ok();
        cells.iter().for_each(|cell| check_peer_increments(&t, peer, cell));
    }

    #[needs(Rur)]
    fn intels_variable_makes_memory_resident_on_all_peers() {
        std::env::set_var("SYCL_UR_L0_RESTRICT_USM_RESIDENCY_TO_P2P", "0");
        let soft = Soft::start(PEERS);
        let t = soft.rig();
        check_peer_increments(&t, soft.devices[1], &t.usm(&[1u32]));
    }
);
