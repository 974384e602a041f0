//! An allocation ends at the size that was asked for, however the runtime has rounded that.

use super::*;

const SIZE: usize = 1000;

/// Each command is one byte too long, and must change nothing.
unsafe fn check_refusals(t: &Rig, memory: *mut c_void) {
    let (queue, yes, mut host) = (t.queue, Bool::TRUE, [2u8; SIZE + 1]);
    let (room, inside) = (t.usm(&host), memory.byte_add(SIZE - 9));
    t.copy(memory, source(&[1u8; SIZE]), SIZE);
    let refused = |status: Status| _ = status.is(Code::INVALID_SIZE);
    for other in [target(&mut host), room.start] {
        for (at, size) in [(memory, SIZE + 1), (inside, 10)] {
            refused(enqueue!(urEnqueueUSMMemcpy(queue, yes, at, other, size)));
            refused(enqueue!(urEnqueueUSMMemcpy(queue, yes, other, at, size)));
            refused(enqueue!(urEnqueueUSMFill(queue, at, 1, other, size)));
        }
        refused(enqueue!(urEnqueueUSMMemcpy2D(queue, yes, inside, 6, other, 6, 4, 2)));
        refused(enqueue!(urEnqueueUSMMemcpy2D(queue, yes, other, 6, inside, 6, 4, 2)));
        refused(enqueue!(urEnqueueUSMFill2D(queue, inside, 6, 1, other, 4, 2)));
    }
    assert!(host == [2; SIZE + 1] && room.read::<u8>() == host, "a refused copy has written");
    t.copy(target(&mut host), memory, SIZE);
    assert_same(&host[..SIZE], &[1; SIZE], "the memory");
}

cases!(
    #[needs(Results, Rur, NoLayers)]
    fn a_copy_or_a_fill_one_byte_past_it_is_refused(t: &Rig) {
        for t in [&Rig::new(&[t.device]), &free::rig_of_native_code(t)] {
            for kind in t.usm_kinds() {
                // The next allocation may get this one's block.
                drop(t.alloc_with(kind, null(), SIZE + 20));
                check_refusals(t, t.alloc_with(kind, null(), SIZE).start);
            }
        }
    }

    #[needs(Results, Rur, NoLayers)]
    fn so_is_one_past_an_allocation_in_queue_order(t: &Rig) {
        t.require(OfDevice::ASYNC_USM_ALLOCATIONS_SUPPORT_EXP);
        let memory = ordered::take(t.queue, ordered::NO_POOL, SIZE, &[]);
        check_refusals(t, memory);
        ordered::free(t.queue, memory, &[]);
    }
);
