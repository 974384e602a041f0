//! Command buffers: what they record, and in which order it runs.
//!
//! rur takes the driver's own list where it can, but never on a queue that profiles, nor while the
//! list still runs. So the cases that go through each kind of queue take both routes.

use super::gate::with_gate;
use super::native::Exchanged;
use super::*;

const SLOW: u32 = 2_000_000;

/// What `times` runs of `scale` with these factors and addends make of zero.
pub fn scaled(steps: &[(u32, u32)], times: usize) -> u32 {
    let all = steps.iter().cycle().take(steps.len() * times);
    all.fold(0u32, |number, (factor, addend)| number.wrapping_mul(*factor).wrapping_add(*addend))
}

pub const STEPS: [(u32, u32); 3] = [(3, 1), (5, 2), (7, 4)];

/// A finalized buffer whose commands scale `cell` by [`STEPS`].
pub unsafe fn scaling(t: &Rig, shape: Shape, cell: MemHandle) -> (Commands, Vec<Appended>) {
    let (commands, kernel, mut all) =
        (t.commands(shape), t.kernel(c"scale"), Vec::<Appended>::new());
    for (factor, addend) in STEPS {
        let previous = Vec::from_iter(all.last().map(|it| it.point));
        all.push(commands.launch(*kernel, &[1], args![cell, factor, addend], after(&previous)));
    }
    commands.finalize();
    (commands, all)
}

unsafe fn check_buffer_commands(t: &Rig, queue: QueueHandle) {
    let (input, pattern) = (noise(256, 1), noise(4, 2));
    let (a, b, commands) = (t.buffer(&[0u8; 256]), t.buffer(&[0u8; 256]), t.commands(IN_ORDER));
    let (mut linear, mut boxed, any) = (vec![0u8; 200], vec![0u8; 256], Place::default());
    let (near, far) = (
        Layout { origin: [1, 1, 0], row: 8, slice: 64 },
        Layout { origin: [2, 0, 1], row: 16, slice: 80 },
    );
    let (extent, [at_near, at_far]) = ([5, 3, 2], [near.origin, far.origin].map(origin));
    let (all, from) = (region(extent), source(&input));
    append!(commands, any, urCommandBufferAppendMemBufferWriteExp(*a, 6, 250, from));
    let mut changing = pattern.clone();
    append!(commands, any, urCommandBufferAppendMemBufferFillExp(*b, source(&changing), 4, 8, 240));
    changing.fill(0);
    append!(commands, any, urCommandBufferAppendMemBufferCopyExp(*a, *b, 10, 200, 30));
    append!(
        commands,
        any,
        urCommandBufferAppendMemBufferCopyRectExp(*a, *b, at_near, at_far, all, 8, 64, 16, 80)
    );
    append!(
        commands,
        any,
        urCommandBufferAppendMemBufferWriteRectExp(*b, at_near, at_far, all, 8, 64, 16, 80, from)
    );
    append!(commands, any, urCommandBufferAppendMemBufferReadExp(*b, 50, 200, target(&mut linear)));
    let to = target(&mut boxed);
    append!(
        commands,
        any,
        urCommandBufferAppendMemBufferReadRectExp(*b, at_far, at_near, all, 16, 80, 8, 64, to)
    );
    commands.finalize();
    assert_same(&t.read::<u8>(*a), &[0; 256], "the buffer before the submission");
    commands.run(queue);

    let in_a = [&[0; 6], &input[..250]].concat();
    let mut in_b = [vec![0; 8], pattern.repeat(60), vec![0; 8]].concat();
    in_b[200..230].copy_from_slice(&in_a[10..40]);
    let in_b =
        with_box((&with_box((&in_b, far), (&in_a, near), extent), near), (&input, far), extent);
    assert_same(&t.read::<u8>(*b), &in_b, "the buffer");
    assert_same(&linear, &in_b[50..250], "the range read");
    assert_same(&boxed, &with_box((&[0; 256], near), (&in_b, far), extent), "the box read");
}

cases!(
    fn it_counts_its_references_and_tells_its_description(t: &Rig) {
        let commands = t.commands(Shape { in_order: true, updatable: false, profiles: true });
        check_counting(*commands.buffer);
        let desc = info(*commands.buffer, OfCommands::DESCRIPTOR);
        assert_eq!(
            [desc.isInOrder, desc.isUpdatable, desc.enableProfiling].map(Bool::get),
            [true, false, true]
        );
    }

    #[needs(Results)]
    fn each_command_on_buffers_does_what_its_twin_on_a_queue_does(t: &Rig) {
        t.each_kind_of_queue().iter().for_each(|queue| check_buffer_commands(t, **queue));
    }

    #[needs(Results)]
    fn each_command_on_usm_does_what_its_twin_on_a_queue_does(t: &Rig) {
        for (queue, length) in t.each_kind_of_queue().iter().flat_map(|it| [(**it, 4), (**it, 12)])
        {
            let (a, b, pattern) = (t.usm(&[0u8; 120]), t.usm(&[0u8; 120]), noise(length, 3));
            let (commands, any, mut host) = (t.commands(IN_ORDER), Place::default(), [0u8; 120]);
            append!(
                commands,
                any,
                urCommandBufferAppendUSMFillExp(a.start, source(&pattern), length, 120)
            );
            append!(
                commands,
                any,
                urCommandBufferAppendUSMPrefetchExp(
                    a.start,
                    120,
                    UsmMigrationFlags::HOST_TO_DEVICE
                )
            );
            if length == 12 {
                append!(
                    commands,
                    any,
                    urCommandBufferAppendUSMAdviseExp(a.start, 120, UsmAdviceFlags::DEFAULT)
                );
            }
            append!(commands, any, urCommandBufferAppendUSMMemcpyExp(b.at(20), a.start, 100));
            append!(
                commands,
                any,
                urCommandBufferAppendUSMMemcpyExp(target(&mut host), b.start, 120)
            );
            commands.finalize();
            commands.run(queue);
            assert_same(&host, &[&[0; 20], &pattern.repeat(30)[..100]].concat(), "the copy");
        }
    }

    #[needs(Results)]
    fn a_command_waits_for_its_sync_points_and_the_event_for_every_branch(t: &Rig) {
        let (slowly, scale) = (t.kernel(c"store_slowly"), t.kernel(c"scale"));
        for queue in t.each_kind_of_queue() {
            let [root, left, right, apart] = [(); 4].map(|()| t.buffer(&[0u32; 2]));
            let commands = t.commands(Shape::default());
            commands.launch(*slowly, &[1], args![*apart, 9, 2 * SLOW], after(&[]));
            let first = commands.launch(*slowly, &[1], args![*root, 5, SLOW], after(&[])).point;
            let copies =
                [&left, &right].map(|to| commands.copy(**to, *root, 4, after(&[first])).point);
            let a = commands.launch(*scale, &[1], args![*left, 10, 1], after(&copies[..1])).point;
            let b = commands.launch(*scale, &[1], args![*right, 100, 2], after(&copies[1..])).point;
            append!(
                commands,
                after(&[b, a]),
                urCommandBufferAppendMemBufferCopyExp(*left, *right, 0, 4, 4)
            );
            commands.finalize();
            wait(&[*commands.submit(*queue, &[])]);
            assert_eq!([t.read::<u32>(*right), t.read(*apart)], [[502, 51], [9, 0]]);
        }
    }

    #[needs(Results)]
    fn submissions_run_one_after_another_on_whichever_queues(t: &Rig) {
        let queues = t.each_kind_of_queue();
        for (shape, queue) in [IN_ORDER, Shape::default()].into_iter().zip(queues.iter().cycle()) {
            let cell = t.buffer(&[0u32]);
            let (commands, _) = scaling(t, shape, *cell);
            (0..3).for_each(|_| commands.run(**queue));
            for queue in queues.iter().chain(queues.iter().rev()) {
                (0..3).for_each(|_| commands.status(**queue).ok());
            }
            wait(&[*commands.submit(t.queue, &[])]);
            assert_eq!(t.read::<u32>(*cell), [scaled(&STEPS, 4 + 6 * queues.len())]);
        }
    }

    #[needs(Results, Rur)]
    fn a_submission_waits_for_its_list_and_a_later_one_does_not_overtake_it(t: &Rig) {
        for queue in t.each_kind_of_queue() {
            let (cell, other) = (t.buffer(&[0u32]), t.new_queue(QueueFlags::empty()));
            let (commands, _) = scaling(t, Shape::default(), *cell);
            with_gate(t, |gate, open| {
                let events = [commands.submit(*queue, &[gate]), commands.submit(*other, &[])];
                std::thread::sleep(std::time::Duration::from_millis(15));
                let have_ended = events.each_ref().map(|event| is_complete(**event));
                open();
                wait(&[*events[1]]);
                assert_eq!(have_ended, [false; 2]);
                assert_eq!(
                    info(*events[0], OfEvent::COMMAND_TYPE),
                    Command::ENQUEUE_COMMAND_BUFFER_EXP
                );
            });
            assert_eq!(t.read::<u32>(*cell), [scaled(&STEPS, 2)]);
        }
    }

    #[needs(Results)]
    fn on_a_queue_in_order_it_keeps_its_place_among_other_work(t: &Rig) {
        let (cell, kernel) = (t.buffer(&[0u32]), t.kernel(c"scale"));
        let (commands, _) = scaling(t, IN_ORDER, *cell);
        let _stored = t.store_slowly(t.queue, *cell, 2);
        commands.status(t.queue).ok();
        t.launch(*kernel, &[1], args![*cell, 2, 0]).status().ok();
        assert_eq!(t.read::<u32>(*cell), [2 * (2 * 105 + scaled(&STEPS, 1))]);
    }

    #[needs(Results, Rur)]
    fn barriers_and_markers_order_it_on_a_queue_out_of_order(t: &Rig) {
        let queue = t.new_queue(QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE);
        let (cell, slow, commands) = (t.buffer(&[0u32]), t.buffer(&[0u32]), t.commands(IN_ORDER));
        let (scale, any) = (t.kernel(c"scale"), Place::default());
        commands.launch(*scale, &[1], args![*cell, 2, 0], any);
        commands.launch(*t.kernel(c"store_slowly"), &[1], args![*slow, 1, SLOW], any);
        commands.launch(*scale, &[1], args![*cell, 1, 1], any);
        commands.finalize();
        let _stored = t.store_slowly(*queue, *cell, 20);
        enqueue!(urEnqueueEventsWaitWithBarrier(*queue)).ok();
        commands.status(*queue).ok();
        wait(&[*t.marker(*queue)]);
        assert_eq!(t.read::<u32>(*cell), [41]);
    }

    fn an_empty_one_runs(t: &Rig) {
        let commands = t.commands(Shape::default());
        commands.finalize();
        for queue in t.each_kind_of_queue() {
            let event = commands.submit(*queue, &[]);
            wait(&[*event]);
            assert!(is_complete(*event));
        }
    }

    #[needs(Results)]
    fn a_launch_keeps_the_arguments_that_it_found_and_leaves_the_kernels_own_alone(t: &Rig) {
        let (kernel, out, commands) =
            (t.kernel(c"values"), t.usm(&[0u64; 10]), t.commands(IN_ORDER));
        let words = [6u32, 7, 8, 9, 10].map(u32::to_ne_bytes);
        let (small, wide) = (&2u16.to_ne_bytes()[..], &(4u64 << 32).to_ne_bytes()[..]);
        let args = args![&out, &[1u8][..], small, 3, wide, 5, words.as_flattened()];
        args.iter().zip(0..).for_each(|(arg, index)| arg.set(*kernel, index).ok());
        // The driver's allocation makes rur set addresses again, and must not make it lose them.
        let other = t.usm(&[0u64; 40_000]);
        Arg::from(3).set(*kernel, 3).ok();
        commands.launch(*kernel, &[1], Vec::new(), Place::default());
        commands.finalize();
        args![&other, &[11u8][..]]
            .iter()
            .zip(0..)
            .for_each(|(arg, index)| arg.set(*kernel, index).ok());
        commands.run(t.queue);
        t.launch(*kernel, &[1], Vec::new()).style(Style::SetArgs).run();
        assert_eq!(out.read::<u64>(), [1, 2, 3, 4 << 32, 5, 6, 7, 8, 9, 10]);
        assert_eq!(other.read::<u64>()[..10], [11, 2, 3, 4 << 32, 5, 6, 7, 8, 9, 10]);
    }

    #[needs(Results)]
    fn a_launch_keeps_its_kernels_right_to_reach_memory_indirectly(t: &Rig) {
        let (kernel, numbers) = (t.kernel(c"increment_indirectly"), t.usm(&[5u32, 6]));
        let (address, commands) = (t.usm(&[numbers.start as u64]), t.commands(IN_ORDER));
        urKernelSetExecInfo(
            *kernel,
            KernelExecInfo::USM_INDIRECT_ACCESS,
            1,
            null(),
            source(&[true]),
        )
        .ok();
        (0..2).for_each(|_| _ = commands.launch(*kernel, &[2], args![&address], Place::default()));
        commands.finalize();
        commands.run(t.queue);
        assert_eq!(numbers.read::<u32>(), [7, 8]);
    }

    #[needs(Results, Rur)]
    fn it_keeps_what_it_has_recorded_and_its_last_release_waits(t: &Rig) {
        for queue in t.each_kind_of_queue() {
            let (result, commands) = (t.buffer(&[0u32]), t.commands(IN_ORDER));
            let (scratch, kernel) = (t.buffer(&[0u32]), t.kernel(c"store_slowly"));
            commands.launch(*kernel, &[1], args![*scratch, 8, SLOW], Place::default());
            commands.copy(*result, *scratch, 4, Place::default());
            drop((scratch, kernel));
            commands.finalize();
            commands.status(*queue).ok();
            drop((queue, commands));
            assert_eq!(t.read::<u32>(*result), [8]);
        }
    }

    #[needs(Results, Rur, NoLayers)]
    fn memory_that_is_freed_while_it_runs_is_not_handed_out_again(t: &Rig) {
        let t = &Rig::new(&[t.device]);
        let (kernel, commands, other) =
            (t.kernel(c"store_slowly"), t.commands(IN_ORDER), t.new_queue(QueueFlags::empty()));
        let cell = output(|out| t.try_alloc(UsmType::DEVICE, null(), 4, out));
        (0..2).for_each(|_| {
            _ = commands.launch(*kernel, &[1], args![cell, 8, 3 * SLOW], Place::default())
        });
        commands.finalize();
        commands.status(*other).ok();
        urUSMFree(t.context, cell).ok();
        let next = t.usm(&[1u32]);
        urQueueFinish(*other).ok();
        assert_eq!(next.read::<u32>(), [1]);
    }

    #[needs(Results, Rur, NoLayers)]
    fn a_free_spares_a_run_from_before_native_code_had_a_queue(t: &Rig) {
        let t = &Rig::new(&[t.device]);
        let (kernel, commands) = (t.kernel(c"store_slowly"), t.commands(IN_ORDER));
        // So large that a driver on a CPU unmaps it.
        let cell = output(|out| t.try_alloc(UsmType::DEVICE, null(), 40 << 20, out));
        let seen = t.usm(&[0u32]);
        commands.launch(*kernel, &[1], args![cell, 8, 3 * SLOW], Place::default());
        commands.launch(*kernel, &[1], args![&seen, 9, 1], Place::default());
        commands.finalize();
        commands.status(t.queue).ok();
        t.new_queue(QueueFlags::empty()).export(t);
        urUSMFree(t.context, cell).ok();
        t.finish();
        assert_eq!(seen.read::<u32>(), [9]);
    }

    #[needs(Results)]
    fn the_profile_of_a_submission_spans_all_its_commands(t: &Rig) {
        let (kernel, cell) = (t.kernel(c"store_slowly"), t.buffer(&[0u32]));
        let commands = t.commands(Shape { profiles: true, ..Shape::default() });
        let place = Place { signals: is_rur(), ..Place::default() };
        let first = commands.launch(*kernel, &[1], args![*cell, 1, SLOW], place);
        let last = commands.launch(
            *kernel,
            &[1],
            args![*cell, 2, 1],
            Place { after: &[first.point], ..place },
        );
        commands.finalize();
        let span =
            |event| [OfProfile::COMMAND_START, OfProfile::COMMAND_END].map(|it| info(event, it));
        let profiles =
            |queue: &Owned<_>| info(**queue, OfQueue::FLAGS).contains(QueueFlags::PROFILING_ENABLE);
        for queue in t.each_kind_of_queue().into_iter().filter(profiles) {
            let event = commands.submit(*queue, &[]);
            wait(&[*event]);
            let [start, end] = span(*event);
            assert!(info(*event, OfProfile::COMMAND_SUBMIT) <= start && start < end);
            assert!(!is_rur() || start <= span(first.event())[0] && span(last.event())[1] <= end);
        }
    }

    #[needs(Rur)]
    fn what_could_never_run_is_refused_when_it_is_recorded_or_submitted(t: &Rig) {
        let (commands, stranger) = (t.commands(IN_ORDER), Rig::new(&[t.device]));
        let (kernel, none, no) = (t.kernel(c"scale"), null(), null_mut());
        let launch = urCommandBufferAppendKernelLaunchExp;
        launch(
            *commands.buffer,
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
            no,
            null_mut(),
            null_mut(),
        )
        .is(Code::INVALID_KERNEL_ARGS)
        .naming("argument 0");
        commands.finalize();
        let code = if has_layers() { Code::INVALID_CONTEXT } else { Code::INVALID_QUEUE };
        commands.status(stranger.queue).is(code).naming("context");
    }
);
