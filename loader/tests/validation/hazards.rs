//! Hazards in each kind of memory, and order across many queues.

use crate::rig::*;
use rur::core::entry::*;
use std::ffi::c_void;
use std::ptr::null_mut;
use ur_api::sys::*;

unsafe fn copy(t: &Rig, to: *mut c_void, from: *const c_void, size: usize) {
    ok(enqueue!(urEnqueueUSMMemcpy(t.queue, Bool::FALSE, to, from, size)));
}

#[test]
fn the_last_byte_of_a_long_range_of_host_memory_counts() {
    const LONG: usize = 20 << 20;
    for (role, ids, offset) in [("last", &["hazard"][..], LONG - 1), ("next", &[], LONG)] {
        expect(role, ids, |t| unsafe {
            let (mut host, source) = (vec![0u8; LONG + 1], t.allocate(LONG));
            let to = host.as_mut_ptr().cast::<c_void>();
            copy(t, to, source, LONG);
            copy(t, to.byte_add(offset), source, 1);
            ok(urQueueFinish(t.queue));
            ok(urUSMFree(t.context, source));
        });
    }
}

#[test]
fn a_wait_for_the_device_a_timestamp_and_a_host_task_give_order() {
    extern "C" fn task(_: *mut c_void) {}
    extern "C" fn native(_: QueueHandle, _: *mut c_void) {}
    for role in ["device", "timestamp", "task", "native"] {
        // A native command that waits for nothing tells nothing.
        expect(role, if role == "native" { &["hazard"] } else { &[] }, |t| unsafe {
            let (queue, none) = (t.queue, std::ptr::null());
            let mut events = vec![output(|out| t.fill(queue, &[], out))];
            let (task, native) = (Some(task as _), ExpEnqueueNativeCommandFunction(Some(native)));
            match role {
                "device" => ok(urDeviceWaitExp(t.device)),
                "timestamp" => events.push(output(|out| {
                    urEnqueueTimestampRecordingExp(queue, Bool::TRUE, 0, none, out)
                })),
                "task" => {
                    let (task, no) = (ExpHostTaskFunction(task), null_mut());
                    ok(urEnqueueHostTaskExp(
                        queue,
                        task,
                        no,
                        std::ptr::null(),
                        1,
                        &events[0],
                        null_mut(),
                    ))
                }
                _ => ok(enqueue!(urEnqueueNativeCommandExp(
                    queue,
                    native,
                    null_mut(),
                    0,
                    std::ptr::null(),
                    std::ptr::null()
                ))),
            }
            ok(t.fill(queue, &[], null_mut()));
            events.into_iter().for_each(|event| ok(urEventRelease(event)));
        });
    }
}

#[test]
fn a_sub_buffer_shares_its_bytes_with_its_buffer() {
    for (role, ids, offset) in [("shared", &["hazard"][..], 15), ("apart", &[], 16)] {
        expect(role, ids, |t| unsafe {
            let (kind, byte) = (BufferCreateType::REGION, c"x".as_ptr().cast());
            let region = BufferRegion { size: 16, ..Default::default() };
            let part = output(|out| {
                urMemBufferPartition(t.buffer, MemFlags::READ_WRITE, kind, &region, out)
            });
            ok(enqueue!(urEnqueueMemBufferFill(t.queue, part, byte, 1, 0, 16)));
            ok(enqueue!(urEnqueueMemBufferFill(t.queue, t.buffer, byte, 1, offset, 1)));
            ok(urMemRelease(part));
        });
    }
}

#[test]
fn a_write_must_wait_for_every_reader_however_many_queues_they_are_on() {
    for (role, ids, skipped) in [("one missing", &["hazard"][..], 1), ("all", &[], 0)] {
        expect(role, ids, |t| unsafe {
            let queues = [(); 9].map(|()| t.new_queue(QueueFlags::empty()));
            let mut host = [[0u8; 64]; 9];
            let read = |(queue, to): (&QueueHandle, &mut [u8; 64])| {
                let (to, none) = (to.as_mut_ptr().cast(), std::ptr::null());
                output(|out| {
                    urEnqueueUSMMemcpy(*queue, Bool::FALSE, to, t.memory, 64, 0, none, out)
                })
            };
            let reads = Vec::from_iter(queues.iter().zip(&mut host).map(read));
            ok(t.fill(t.queue, &reads[skipped..], null_mut()));
            ok(urEventWait(9, reads.as_ptr()));
            reads.into_iter().for_each(|event| ok(urEventRelease(event)));
            queues.into_iter().for_each(|queue| ok(urQueueRelease(queue)));
        });
    }
}
