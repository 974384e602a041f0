//! When a command buffer is a regular command list, on a ze-soft that each case sets up.

use super::command_buffer::{STEPS, scaled, scaling};
use super::ze_soft_work::OLD_DRIVER;
use super::*;
use crate::harness::ze::Soft;

const LAUNCHES: &str = "calls.zeCommandListAppendLaunchKernel";

unsafe fn check_the_list_is_used(settings: &str, runs_lists: &str) {
    let soft = Soft::start(settings);
    let t = soft.rig();
    let cell = t.buffer(&[0u32]);
    let (commands, all) = scaling(&t, UPDATABLE, *cell);
    // The launches that are appended to any list, and the lists that are run.
    let cost = |submit: &dyn Fn()| {
        let mut lists = 0;
        (soft.growth(LAUNCHES, || lists = soft.growth(runs_lists, submit)), lists)
    };
    let (run, replay, kept) = (|| commands.run(t.queue), (3, 0), (0, 1));
    assert_eq!([(); 2].map(|()| cost(&run)), [(3, 1), kept]);

    soft.set("hold=on");
    assert_eq!([(); 2].map(|()| cost(&|| commands.status(t.queue).ok())), [kept, replay]);
    commands.update(all[0].update(), &[(1, STEPS[0].0.into())]).ok();
    soft.set("hold=off");
    assert_eq!([(); 3].map(|()| cost(&run)), [replay, (3, 1), kept], "after an update");

    let _new = t.usm(&[0u32]);
    assert_eq!([(); 3].map(|()| cost(&run)), [replay, (3, 1), kept], "after an allocation");
    assert_eq!(t.read::<u32>(*cell), [scaled(&STEPS, 10)]);
}

cases!(
    #[needs(Rur, NoLayers)]
    fn commands_that_stay_as_they_are_run_as_one_list() {
        check_the_list_is_used("", "calls.zeCommandListImmediateAppendCommandListsExp");
    }

    #[needs(Rur, NoLayers)]
    fn on_an_old_driver_the_list_goes_to_a_command_queue() {
        check_the_list_is_used(OLD_DRIVER, "calls.zeCommandQueueExecuteCommandLists");
    }

    #[needs(Rur)]
    fn a_buffer_follows_the_commands_from_another_card() {
        let soft = Soft::start("peer_access=off;device=A;device=B");
        let t = soft.rig();
        let (cell, kernel, far) =
            (t.buffer(&[0u32]), t.kernel(c"scale"), ze::queue_on(&t, soft.devices[1]));
        let (commands, _) = scaling(&t, IN_ORDER, *cell);
        for _ in 0..2 {
            commands.run(t.queue);
            t.launch(*kernel, &[1], args![*cell, 2, 9]).on(*far).run();
        }
        assert_eq!(t.read::<u32>(*cell), [scaled(&[&STEPS[..], &[(2, 9)]].concat(), 2)]);
    }
);
