//! When a command buffer is a regular command list, on a ze-soft that each case sets up.

use super::command_buffer::{STEPS, scaled, scaling};
use super::level_zero::import_queue;
use super::ze_soft_work::OLD_DRIVER;
use super::*;
use crate::harness::ze::{Soft, native_context, native_device, ze};
use ze_sys::{
    ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS, ze_command_list_handle_t, ze_command_queue_desc_t,
};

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
    fn an_imported_list_of_the_copy_engine_gets_a_replay_from_the_first_submission() {
        let soft = Soft::start("copy_engines=1");
        let t = soft.rig();
        let (context, device) = (native_context(&t), native_device(t.device));
        let mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS;
        let desc = ze_command_queue_desc_t { ordinal: 1, mode, ..Default::default() };
        let list: ze_command_list_handle_t =
            ze!(zeCommandListCreateImmediate(context, device, &desc; ..));
        let (queue, commands) = (import_queue(&t, list.0, 1), t.commands(IN_ORDER));
        let cells = [7u32, 0, 0].map(|it| t.buffer(&[it]));
        commands.copy(*cells[1], *cells[0], 4, Place::default());
        commands.copy(*cells[2], *cells[1], 4, Place::default());
        commands.finalize();
        commands.run(*queue);
        assert_eq!(t.read::<u32>(*cells[2]), [7]);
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
