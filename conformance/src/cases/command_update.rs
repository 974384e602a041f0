//! Changes to a recorded launch.

use super::command_buffer::{STEPS, scaled, scaling};
use super::gate::with_gate;
use super::*;

fn sizes(sizes: &[usize]) -> *mut usize {
    sizes.as_ptr().cast_mut()
}

cases!(
    #[needs(Results)]
    fn values_buffers_and_pointers_change_and_the_other_arguments_stay(t: &Rig) {
        for queue in t.each_kind_of_queue() {
            let (first, second, usm) = (t.buffer(&[0u32]), t.buffer(&[1u32]), t.usm(&[2u32]));
            let (commands, all) = scaling(t, UPDATABLE, *first);
            commands.run(*queue);
            commands.update(all[1].update(), &[(1, 11.into()), (2, 13.into())]).ok();
            // Often enough for a new list of the driver's.
            (0..3).for_each(|_| commands.run(*queue));
            let changed = [STEPS[0], (11, 13), STEPS[2]];
            let expected = scaled(&[&STEPS[..], &changed.repeat(3)].concat(), 1);
            assert_eq!(t.read::<u32>(*first), [expected]);
            commands.update(all[0].update(), &[(0, (*second).into())]).ok();
            commands.update(all[1].update(), &[(0, (&usm).into())]).ok();
            commands.run(*queue);
            let found = [t.read::<u32>(*second), usm.read(), t.read(*first)];
            assert_eq!(found, [[4], [35], [expected.wrapping_mul(7) + 4]]);
        }
    }

    #[needs(Results)]
    fn a_range_changes_its_sizes_its_offset_and_its_dimensions(t: &Rig) {
        let (kernel, out, commands) =
            (t.kernel(c"geometry"), t.buffer(&[0u32; 48]), t.commands(UPDATABLE));
        let launch = commands.launch_or(*kernel, &[], (&[4], &[2]), args![*out], Place::default());
        commands.finalize();
        let item_after = |desc, item: usize| {
            commands.update(desc, &[]).ok();
            commands.run(t.queue);
            t.read::<u32>(*out)[6 * item..][..6].to_vec()
        };
        let same = launch.update();
        assert_eq!(
            item_after(LaunchUpdate { pNewGlobalWorkOffset: sizes(&[10]), ..same }, 3),
            [13, 0, 0, 2, 1, 1]
        );
        assert_eq!(
            item_after(LaunchUpdate { pNewLocalWorkSize: sizes(&[4]), ..same }, 3),
            [13, 0, 0, 4, 1, 1]
        );
        // The old local size does not divide this one.
        assert_eq!(item_after(LaunchUpdate { pNewGlobalWorkSize: sizes(&[7]), ..same }, 6)[0], 16);
        let plane = LaunchUpdate {
            newWorkDim: 2,
            pNewGlobalWorkOffset: sizes(&[0, 5]),
            pNewGlobalWorkSize: sizes(&[2, 4]),
            pNewLocalWorkSize: sizes(&[1, 2]),
            ..same
        };
        assert_eq!(item_after(plane, 7), [1, 8, 0, 1, 2, 1]);
    }

    #[needs(Results, Rur)]
    fn an_empty_range_runs_nothing_until_it_is_updated(t: &Rig) {
        let (kernel, cell, commands) =
            (t.kernel(c"scale"), t.buffer(&[1u32]), t.commands(UPDATABLE));
        let launch = commands.launch(*kernel, &[0], args![*cell, 2, 0], Place::default());
        commands.finalize();
        for (size, expected) in [(0, 1), (1, 2), (0, 2)] {
            let size = [size];
            commands
                .update(LaunchUpdate { pNewGlobalWorkSize: sizes(&size), ..launch.update() }, &[])
                .ok();
            commands.run(t.queue);
            assert_eq!(t.read::<u32>(*cell), [expected]);
        }
    }

    #[needs(Results)]
    fn local_memory_grows_with_the_group(t: &Rig) {
        let (kernel, commands) = (t.kernel(c"mirror_groups"), t.commands(UPDATABLE));
        let numbers = t.buffer(&Vec::from_iter(0..32u32));
        let args = args![*numbers, Arg::Local(4), Arg::Local(4)];
        let launch = commands.launch_or(*kernel, &[], (&[32], &[1]), args, Place::default());
        commands.finalize();
        let larger = LaunchUpdate { pNewLocalWorkSize: sizes(&[32]), ..launch.update() };
        commands.update(larger, &[(1, Arg::Local(128)), (2, Arg::Local(128))]).ok();
        commands.run(t.queue);
        assert_same(
            &t.read::<u32>(*numbers),
            &Vec::from_iter((0..32).rev().map(|it| 3 * it)),
            "the sums",
        );
    }

    #[needs(Results)]
    fn a_launch_changes_to_an_alternative_and_to_no_other_kernel(t: &Rig) {
        let [scale, store, stranger] =
            [c"scale", c"store_slowly", c"is_null"].map(|it| t.kernel(it));
        let (cell, commands) = (t.buffer(&[1u32]), t.commands(UPDATABLE));
        let (none, mut itself) = (null(), *scale);
        let launch = commands.launch_or(
            *scale,
            &[*store],
            (&[1], &[]),
            args![*cell, 2, 1],
            Place::default(),
        );
        urCommandBufferAppendKernelLaunchExp(
            *commands.buffer,
            *scale,
            1,
            none,
            &1,
            none,
            1,
            &mut itself,
            0,
            null(),
            0,
            null(),
            null_mut(),
            null_mut(),
            null_mut(),
        )
        .is(Code::INVALID_VALUE);
        commands.finalize();
        let change = |kernel, [first, second]: [u32; 2]| {
            let args = [(0, (*cell).into()), (1, first.into()), (2, second.into())];
            commands.update(LaunchUpdate { hNewKernel: kernel, ..launch.update() }, &args)
        };
        change(*stranger, [0, 0]).is(Code::INVALID_VALUE).naming("alternatives");
        for (kernel, args, expected) in [(*store, [40, 1], 40), (*scale, [10, 2], 402)] {
            change(kernel, args).ok();
            commands.run(t.queue);
            assert_eq!(t.read::<u32>(*cell), [expected]);
        }
    }

    #[needs(Results, Rur)]
    fn an_update_neither_waits_for_a_submission_nor_changes_it(t: &Rig) {
        for queue in t.each_kind_of_queue() {
            let cell = t.buffer(&[0u32]);
            let (commands, all) = scaling(t, UPDATABLE, *cell);
            with_gate(t, |gate, open| {
                let _held = commands.submit(*queue, &[gate]);
                commands.update(all[2].update(), &[(1, 2.into())]).ok();
                let second = commands.submit(*queue, &[]);
                commands.update(all[2].update(), &[(1, 0.into())]).ok();
                open();
                wait(&[*second]);
            });
            let both = [&STEPS[..], &STEPS[..2], &[(2, 4)]].concat();
            assert_eq!(t.read::<u32>(*cell), [scaled(&both, 1)]);
        }
    }

    #[needs(Results, Checks, Rur)]
    fn a_wrong_update_is_refused_and_changes_nothing(t: &Rig) {
        let (kernel, cell, commands) =
            (t.kernel(c"scale"), t.buffer(&[1u32]), t.commands(UPDATABLE));
        let launch = commands.launch(*kernel, &[1], args![*cell, 2, 1], Place::default());
        let copy = commands.copy(*t.buffer(&[0u32]), *cell, 4, Place::default());
        commands.finalize();
        let (_other, others) = scaling(t, UPDATABLE, *cell);
        for command in [&copy, &others[0]] {
            commands
                .update(command.update(), &[])
                .is(Code::INVALID_COMMAND_BUFFER_COMMAND_HANDLE_EXP);
        }
        let same = launch.update();
        for (arg, code) in [
            ((3, 1.into()), Code::INVALID_KERNEL_ARGUMENT_INDEX),
            ((2, Arg::Local(0)), Code::INVALID_KERNEL_ARGUMENT_SIZE),
            ((2, Arg::Value(vec![1; 64])), Code::INVALID_KERNEL_ARGUMENT_SIZE),
            ((0, MemHandle(t.adapter.0).into()), Code::INVALID_MEM_OBJECT),
        ] {
            commands.update(same, &[(1, 9.into()), arg]).is(code);
        }
        commands
            .update(LaunchUpdate { newWorkDim: 2, ..same }, &[])
            .is(Code::INVALID_VALUE)
            .naming("dimensions");
        let access = KernelArgMemObjProperties {
            memoryAccess: MemFlags::from_bits_retain(1 << 30),
            ..Default::default()
        };
        let mem =
            ExpCommandBufferUpdateMemobjArgDesc { pProperties: &access, ..Default::default() };
        commands
            .update(LaunchUpdate { numNewMemObjArgs: 1, pNewMemObjArgList: &mem, ..same }, &[])
            .is(Code::INVALID_ENUMERATION);
        commands.run(t.queue);
        assert_eq!(t.read::<u32>(*cell), [3]);
    }

    #[needs(Checks, Rur)]
    fn each_call_needs_the_buffer_in_its_state(t: &Rig) {
        let (kernel, cell, wrong) =
            (t.kernel(c"scale"), t.buffer(&[1u32]), Code::INVALID_OPERATION);
        for shape in [UPDATABLE, IN_ORDER] {
            let commands = t.commands(shape);
            let launch = commands.launch(*kernel, &[1], args![*cell, 2, 1], Place::default());
            // Only an updatable buffer gives a launch a handle.
            let (buffer, none, mut handle) = (*commands.buffer, null(), launch.handle);
            let again = |handle| {
                urCommandBufferAppendKernelLaunchExp(
                    buffer,
                    *kernel,
                    1,
                    none,
                    &1,
                    none,
                    0,
                    null_mut(),
                    0,
                    null(),
                    0,
                    null(),
                    null_mut(),
                    null_mut(),
                    handle,
                )
            };
            if !shape.updatable {
                again(&raw mut handle).is(wrong).naming("updatable");
                let (none, no) = (null(), null_mut());
                let pattern = source(&[1u32]);
                urCommandBufferAppendMemBufferFillExp(
                    buffer,
                    *cell,
                    pattern,
                    4,
                    0,
                    4,
                    0,
                    none,
                    0,
                    null(),
                    no,
                    null_mut(),
                    &mut handle,
                )
                .ok();
            }
            let check_updates = |cause| {
                commands
                    .update(LaunchUpdate { hCommand: handle, ..launch.update() }, &[])
                    .is(wrong)
                    .naming(cause);
                urCommandBufferUpdateSignalEventExp(handle, unused()).is(wrong).naming(cause);
                urCommandBufferUpdateWaitEventsExp(handle, 0, null()).is(wrong).naming(cause);
            };
            check_updates(if shape.updatable { "not finalized" } else { "not updatable" });
            commands.status(t.queue).is(wrong).naming("not finalized");
            commands.finalize();
            urCommandBufferFinalizeExp(buffer).is(wrong).naming("finalized already");
            again(null_mut()).is(wrong).naming("finalized already");
            urCommandBufferUpdateSignalEventExp(handle, unused()).is(wrong);
        }
    }
);
