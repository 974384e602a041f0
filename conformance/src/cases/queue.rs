use super::*;

const OUT_OF_ORDER: QueueFlags = QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE;

unsafe fn is_empty(queue: QueueHandle) -> bool {
    let answer = optional_info(queue, OfQueue::EMPTY);
    require(answer.is_some(), "UR_QUEUE_INFO_EMPTY");
    answer == Some(Bool::TRUE)
}

/// Checks that a launch comes after a slow one, when only `order` stands between them.
unsafe fn check_order(t: &Rig, queue: QueueHandle, order: impl Fn(EventHandle)) {
    let (kernel, number) = (t.kernel(c"scale"), t.buffer(&[0u32]));
    order(*t.store_slowly(queue, *number, 4));
    t.launch(*kernel, &[1], args![*number, 10, 2]).on(queue).run();
    assert_eq!(t.read::<u32>(*number), [42]);
}

cases!(
    fn it_knows_its_origin_and_flags_and_counts_references(t: &Rig) {
        for flags in [QueueFlags::empty(), QueueFlags::PROFILING_ENABLE, OUT_OF_ORDER] {
            let queue = t.new_queue(flags);
            assert_eq!(info(*queue, OfQueue::CONTEXT), t.context);
            assert_eq!(info(*queue, OfQueue::DEVICE), t.device);
            assert_eq!(info(*queue, OfQueue::FLAGS), flags);
            check_counting(*queue);
        }
    }

    #[needs(Results)]
    fn it_computes_whatever_the_hints(t: &Rig) {
        use QueueFlags as F;
        let kernel = t.kernel(c"scale");
        for flags in [
            F::PRIORITY_LOW,
            F::PRIORITY_HIGH,
            F::SUBMISSION_BATCHED,
            F::SUBMISSION_IMMEDIATE,
            F::DISCARD_EVENTS,
        ] {
            t.check_scale(*kernel, *t.new_queue(flags));
        }
        let mut index = QueueIndexProperties::default();
        let properties = QueueProperties { pNext: (&raw mut index).cast(), ..Default::default() };
        t.check_scale(*kernel, *create(|out| urQueueCreate(t.context, t.device, &properties, out)));
    }

    #[needs(Checks)]
    fn unknown_and_contradicting_flags_are_refused(t: &Rig) {
        use QueueFlags as F;
        for (flags, code) in [
            (F::PRIORITY_LOW | F::PRIORITY_HIGH, Code::INVALID_QUEUE_PROPERTIES),
            (F::SUBMISSION_BATCHED | F::SUBMISSION_IMMEDIATE, Code::INVALID_QUEUE_PROPERTIES),
            (F::from_bits_retain(1 << 20), Code::INVALID_ENUMERATION),
        ] {
            let properties = QueueProperties { flags, ..Default::default() };
            urQueueCreate(t.context, t.device, &properties, unused()).is(code);
        }
    }

    #[needs(Results)]
    fn in_order_launches_and_copies_need_no_events(t: &Rig) {
        check_order(t, t.queue, |_| ());
        let (kernel, first, second) = (t.kernel(c"scale"), t.usm(&[0u32]), t.usm(&[0u32]));
        let _busy = t.store_slowly(t.queue, &first, 1);
        for _ in 0..5 {
            enqueue!(urEnqueueUSMMemcpy(t.queue, Bool::FALSE, second.start, first.start, 4)).ok();
            t.launch(*kernel, &[1], args![&second, 10, 1]).status().ok();
            enqueue!(urEnqueueUSMMemcpy(t.queue, Bool::FALSE, first.start, second.start, 4)).ok();
        }
        assert_eq!(first.read::<u32>(), [111_111]);
    }

    #[needs(Results)]
    fn a_barrier_holds_back_later_work_out_of_order(t: &Rig) {
        let queue = t.new_queue(OUT_OF_ORDER);
        let (queue, properties) = (*queue, ExpEnqueueExtProperties::default());
        check_order(t, queue, |_| enqueue!(urEnqueueEventsWaitWithBarrier(queue)).ok());
        check_order(t, queue, |slow| {
            urEnqueueEventsWaitWithBarrier(queue, 1, &slow, null_mut()).ok()
        });
        check_order(t, queue, |_| {
            enqueue!(urEnqueueEventsWaitWithBarrierExt(queue, &properties)).ok()
        });
    }

    #[needs(Results)]
    fn a_marker_with_no_list_follows_all_earlier_work_out_of_order(t: &Rig) {
        let (queue, cells) = (t.new_queue(OUT_OF_ORDER), [0u32; 3].map(|zero| t.buffer(&[zero])));
        let busy = cells.each_ref().map(|cell| t.store_slowly(*queue, **cell, 1));
        wait(&[*create(|out| urEnqueueEventsWait(*queue, 0, null(), out))]);
        assert!(busy.iter().all(|event| is_complete(**event)));
    }

    #[needs(Results)]
    fn a_barrier_joins_two_other_queues(t: &Rig) {
        let (kernel, numbers) = (t.kernel(c"scale"), t.usm(&[0u32; 2]));
        let queues = [QueueFlags::empty(); 2].map(|flags| t.new_queue(flags));
        let busy = [0, 1].map(|at| t.store_slowly(*queues[at], numbers.at(4 * at), at as u32 + 1));
        urEnqueueEventsWaitWithBarrier(t.queue, 2, [*busy[0], *busy[1]].as_ptr(), null_mut()).ok();
        t.launch(*kernel, &[2], args![&numbers, 10, 0]).run();
        assert_eq!(numbers.read::<u32>(), [10, 20]);
    }

    #[needs(Results)]
    fn it_is_empty_only_when_its_work_has_ended(t: &Rig) {
        for flags in [QueueFlags::empty(), OUT_OF_ORDER] {
            let (queue, cell) = (t.new_queue(flags), t.buffer(&[0u32]));
            assert!(is_empty(*queue), "a new queue with {flags:?} is not empty");
            let busy = t.store_slowly(*queue, *cell, 1);
            eventually("the queue became empty", || is_empty(*queue));
            assert!(is_complete(*busy), "a queue with {flags:?} is empty while it works");
            let busy = t.store_slowly(*queue, *cell, 2);
            urQueueFinish(*queue).ok();
            assert!(is_complete(*busy) && is_empty(*queue));
        }
    }

    #[needs(Results)]
    fn its_work_ends_and_its_events_answer_after_its_release(t: &Rig) {
        let cell = t.buffer(&[0u32]);
        let busy = t.store_slowly(*t.new_queue(QueueFlags::empty()), *cell, 7);
        wait(&[*busy]);
        assert_eq!(info(*busy, OfEvent::CONTEXT), t.context);
        assert_eq!(t.read::<u32>(*cell), [7]);
    }

    #[needs(Results)]
    fn threads_allocate_fill_copy_and_wait_on_one_queue(t: &Rig) {
        drop(t.usm(&[0u8]));
        std::thread::scope(|scope| {
            for thread in 0..8u32 {
                scope.spawn(move || {
                    for value in (0..25).map(|round| 100 * thread + round) {
                        let usm = t.alloc_with(UsmType::DEVICE, null(), 64);
                        let (to, pattern) = (usm.start, (&raw const value).cast());
                        wait(&[*create(|out| {
                            urEnqueueUSMFill(t.queue, to, 4, pattern, 64, 0, null(), out)
                        })]);
                        assert_eq!(usm.read::<u32>(), [value; 16]);
                    }
                });
            }
        });
    }

    // Intel's CPU driver can lose a thread that waits while others submit to any of its queues.
    #[needs(Results, Rur, NoLayers)]
    fn threads_that_wait_on_out_of_order_queues_of_their_own_all_finish(t: &Rig) {
        const ROUNDS: u32 = 1000;
        const ITEMS: usize = 4096;
        only_if(!expects_no_result(), "the driver's commands run");
        only_if_undisguised();
        let own = [(); 8]
            .map(|()| (t.new_queue(OUT_OF_ORDER), t.kernel(c"scale"), t.usm(&[0u32; ITEMS])));
        std::thread::scope(|scope| {
            for (queue, kernel, numbers) in &own {
                let (queue, kernel, numbers) = (**queue, **kernel, numbers.start as usize);
                let add_one = move |after: &[EventHandle]| {
                    let args = args![numbers as *mut c_void, 1, 1];
                    t.launch(kernel, &[ITEMS], args).on(queue).after(after).submit()
                };
                scope.spawn(move || {
                    for round in 0..ROUNDS {
                        let last = (0..3).fold(add_one(&[]), |last, _| add_one(&[*last]));
                        if round % 2 == 0 { wait(&[*last]) } else { urQueueFinish(queue).ok() }
                    }
                });
            }
        });
        own.iter().for_each(|it| assert_same(&it.2.read(), &[4 * ROUNDS; ITEMS], "the numbers"));
    }

    #[needs(Results)]
    fn threads_make_queues_while_another_launches(t: &Rig) {
        let (kernel, number) = (t.kernel(c"scale"), t.buffer(&[0u32]));
        let launch = || t.launch(*kernel, &[1], args![*number, 1, 1]).status().ok();
        launch();
        let (mut launches, start) = (1, std::sync::Barrier::new(3));
        // All are kept, so that a runtime cannot hand out one of them again.
        let make = || {
            start.wait();
            drop([(); 32].map(|()| t.new_queue(QueueFlags::empty())));
        };
        std::thread::scope(|scope| {
            let makers = [(); 2].map(|()| scope.spawn(make));
            start.wait();
            while !makers.iter().all(|maker| maker.is_finished()) {
                (0..50).for_each(|_| launch());
                urQueueFinish(t.queue).ok();
                launches += 50;
            }
        });
        assert_eq!(t.read::<u32>(*number), [launches]);
    }
);
