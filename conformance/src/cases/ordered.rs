//! Allocations and frees in queue order.

use super::gate::with_gate;
use super::*;

pub const SIZE: usize = 1 << 16;
pub const NO_POOL: UsmPoolHandle = UsmPoolHandle::NULL;

pub unsafe fn try_take(
    queue: QueueHandle,
    pool: UsmPoolHandle,
    (kind, size): (UsmType, usize),
    after: &[EventHandle],
    out: *mut *mut c_void,
    event: *mut EventHandle,
) -> Status {
    let allocate = match kind {
        UsmType::HOST => urEnqueueUSMHostAllocExp,
        UsmType::DEVICE => urEnqueueUSMDeviceAllocExp,
        _ => urEnqueueUSMSharedAllocExp,
    };
    allocate(
        queue,
        pool,
        size,
        null(),
        after.len() as u32,
        after.first().map_or(null(), |it| it),
        out,
        event,
    )
}

#[track_caller]
pub unsafe fn take(
    queue: QueueHandle,
    pool: UsmPoolHandle,
    size: usize,
    after: &[EventHandle],
) -> *mut c_void {
    output(|out| try_take(queue, pool, (UsmType::DEVICE, size), after, out, null_mut()))
}

#[track_caller]
pub unsafe fn free(
    queue: QueueHandle,
    memory: *mut c_void,
    after: &[EventHandle],
) -> Owned<EventHandle> {
    let (count, after) = (after.len() as u32, after.first().map_or(null(), |it| it));
    create(|out| urEnqueueUSMFreeExp(queue, NO_POOL, memory, count, after, out))
}

/// A context of its own, whose pools no other case has used.
pub unsafe fn new_rig(t: &Rig) -> Rig {
    t.require(OfDevice::ASYNC_USM_ALLOCATIONS_SUPPORT_EXP);
    Rig::new(&[t.device])
}

/// Runs `work` while the rig's queue is held back, and then waits for the queue.
pub unsafe fn behind_gate(t: &Rig, work: impl FnOnce()) {
    with_gate(t, |gate, open| {
        urEnqueueEventsWait(t.queue, 1, &gate, null_mut()).ok();
        let worked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        open();
        t.finish();
        worked.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    });
}

/// Each round has its own numbers in the one block, and none waits for the gate.
unsafe fn check_loop(t: &Rig) {
    const ROUNDS: usize = 20;
    let (kernel, results, mut blocks) = (t.kernel(c"scale"), t.usm(&[0u32; ROUNDS]), Vec::new());
    behind_gate(t, || {
        for round in 0..ROUNDS {
            let memory = *blocks.push_mut(take(t.queue, NO_POOL, SIZE - round, &[]));
            enqueue!(urEnqueueUSMFill(t.queue, memory, 4, source(&[round as u32]), 4)).ok();
            t.launch(*kernel, &[1], args![memory, 10, 1]).status().ok();
            enqueue!(urEnqueueUSMMemcpy(t.queue, Bool::FALSE, results.at(4 * round), memory, 4))
                .ok();
            free(t.queue, memory, &[]);
        }
    });
    assert_eq!(blocks, [blocks[0]; ROUNDS]);
    assert_eq!(results.read::<u32>(), Vec::from_iter((0..ROUNDS as u32).map(|it| 10 * it + 1)));
}

cases!(
    #[needs(Results)]
    fn each_kind_has_its_extent_its_commands_and_its_contents(t: &Rig) {
        t.require(OfDevice::ASYNC_USM_ALLOCATIONS_SUPPORT_EXP);
        let commands = [
            Command::ENQUEUE_USM_HOST_ALLOC_EXP,
            Command::ENQUEUE_USM_DEVICE_ALLOC_EXP,
            Command::ENQUEUE_USM_SHARED_ALLOC_EXP,
        ];
        for (kind, command) in USM_KINDS.into_iter().zip(commands).filter(|it| t.has_usm(it.0)) {
            let (bytes, mut seen, mut memory) = (noise(1001, 1), [0u8; 1001], null_mut());
            let made =
                create(|out| try_take(t.queue, NO_POOL, (kind, 1001), &[], &mut memory, out));
            wait(&[*made]);
            assert_eq!(info((t.context, memory), OfPointer::TYPE), kind);
            assert!(!is_rur() || info((t.context, memory), OfPointer::SIZE) == 1001);
            t.copy(memory, source(&bytes), 1001);
            enqueue!(urEnqueueUSMMemcpy(t.queue, Bool::FALSE, target(&mut seen), memory, 1001))
                .ok();
            let freed = free(t.queue, memory, &[]);
            wait(&[*freed]);
            assert_same(&seen, &bytes, "what was read before the free");
            let told = [made, freed].map(|it| info(*it, OfEvent::COMMAND_TYPE));
            assert_eq!(told, [command, Command::ENQUEUE_USM_FREE_EXP]);
        }
    }

    #[needs(Results)]
    fn both_commands_wait_for_their_lists(t: &Rig) {
        t.require(OfDevice::ASYNC_USM_ALLOCATIONS_SUPPORT_EXP);
        let (other, mut memory) = (t.new_queue(QueueFlags::empty()), null_mut());
        let wanted = (UsmType::DEVICE, SIZE);
        assert!(gate::waits(t, *other, |held| {
            create(|out| try_take(t.queue, NO_POOL, wanted, &[held], &mut memory, out))
        }));
        assert!(gate::waits(t, *other, |held| free(t.queue, memory, &[held])));
    }

    #[needs(Results, Rur)]
    fn a_loop_behind_a_blocked_queue_has_one_block_also_once_native_code_has_the_queue(t: &Rig) {
        let t = &new_rig(t);
        check_loop(t);
        let _native = output(|out| urQueueGetNativeHandle(t.queue, null_mut(), out));
        check_loop(t);
    }

    #[needs(Results, Rur)]
    fn another_queue_gets_a_block_only_after_its_free_or_by_waiting_for_that(t: &Rig) {
        let t = &new_rig(t);
        let (other, mut all) = (t.new_queue(QueueFlags::empty()), Vec::new());
        let [first, second] = [(); 2].map(|()| take(t.queue, NO_POOL, SIZE, &[]));
        behind_gate(t, || {
            let [_, freed] = [first, second].map(|it| free(t.queue, it, &[]));
            let plain = output(|out| t.try_alloc(UsmType::DEVICE, null(), SIZE, out));
            all = vec![plain, take(*other, NO_POOL, SIZE, &[])];
            assert!(!all.contains(&first) && !all.contains(&second));
            assert_eq!(*all.push_mut(take(*other, NO_POOL, SIZE, &[*freed])), second);
        });
        assert_eq!(*all.push_mut(take(*other, NO_POOL, SIZE, &[])), first);
        all.into_iter().for_each(|memory| drop(free(*other, memory, &[])));
        urQueueFinish(*other).ok();
    }

    #[needs(Results, Rur)]
    fn a_queue_that_reorders_or_takes_a_released_ones_place_gets_no_block_early(t: &Rig) {
        let t = &new_rig(t);
        for flags in [QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE, QueueFlags::empty()] {
            with_gate(t, |gate, open| {
                let mut queue = t.new_queue(flags);
                let first = take(*queue, NO_POOL, SIZE, &[]);
                let freed = free(*queue, first, &[gate]);
                if flags.is_empty() {
                    drop(queue);
                    queue = t.new_queue(flags);
                }
                let all = [&[][..], &[*freed]].map(|after| take(*queue, NO_POOL, SIZE, after));
                open();
                assert!(all[0] != first && all[1] == first, "{all:?} after {first:?}");
                urQueueFinish(*queue).ok();
                wait(&all.map(|memory| free(*queue, memory, &[])).each_ref().map(|it| **it));
            });
        }
    }

    #[needs(Rur)]
    fn a_free_takes_a_start_once_whichever_call_has_allocated_it(t: &Rig) {
        let t = &new_rig(t);
        let refused = |memory| {
            enqueue!(urEnqueueUSMFreeExp(t.queue, NO_POOL, memory)).is(Code::INVALID_MEM_OBJECT)
        };
        let plain = output(|out| t.try_alloc(UsmType::DEVICE, null(), SIZE, out));
        for memory in [take(t.queue, NO_POOL, SIZE, &[]), plain] {
            refused(memory.byte_add(8));
            free(t.queue, memory, &[]);
            assert_eq!(info((t.context, memory), OfPointer::TYPE), UsmType::UNKNOWN);
            refused(memory);
            urUSMFree(t.context, memory).is(Code::INVALID_MEM_OBJECT);
        }
        refused(unused());
        for size in [0, usize::MAX, 1 << 60] {
            try_take(t.queue, NO_POOL, (UsmType::DEVICE, size), &[], unused(), null_mut())
                .is(Code::INVALID_USM_SIZE);
        }
        t.finish();
    }

    #[needs(Rur)]
    fn without_the_contexts_pool_a_loop_asks_the_driver_once_and_leaves_it_nothing() {
        std::env::set_var("RUR_USM_POOL", "off");
        let soft = ze::Soft::start("");
        let t = &soft.rig();
        let round = |_| drop(free(t.queue, take(t.queue, NO_POOL, SIZE, &[]), &[]));
        behind_gate(t, || {
            assert_eq!(soft.growth("calls.zeMemAllocDevice", || (0..50).for_each(round)), 1)
        });
        let ask = || assert_eq!(ordered_pools::figures(ordered_pools::default_pool(t)), [0, 0]);
        assert_eq!(soft.growth("calls.zeMemFree", ask), 1);
    }
);
