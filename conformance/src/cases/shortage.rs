//! An allocation for which there is memory only once queued work has ended.

use super::host_task::blocked;
use super::*;
use crate::harness::ze::Soft;

const SIZE: usize = 30 << 20;

/// Two allocations fill the card. They are freed behind what `hold` queues, which runs the check.
unsafe fn check_fails_while_held(limit: &str, hold: impl FnOnce(&Rig, &dyn Fn())) {
    std::env::set_var("RUR_USM_POOL", limit);
    let soft = Soft::start("memory_mib=64");
    let t = &soft.rig();
    let take = || output(|out| t.try_alloc(UsmType::DEVICE, null(), SIZE, out));
    let all = [take(), take()];
    hold(t, &|| {
        all.into_iter().for_each(|memory| urUSMFree(t.context, memory).ok());
        t.try_alloc(UsmType::DEVICE, null(), SIZE, unused()).is(Code::OUT_OF_DEVICE_MEMORY);
    });
    urUSMFree(t.context, take()).ok();
}

cases!(
    #[needs(Rur)]
    fn it_does_not_hang_behind_a_host_task() {
        check_fails_while_held("1G", |t, work| {
            let _held = blocked(t, t.queue);
            work();
        });
    }

    #[needs(Rur)]
    fn it_does_not_hang_behind_an_event_of_native_code_with_the_pool_off() {
        check_fails_while_held("off", |t, work| ordered::behind_gate(t, work));
    }
);
