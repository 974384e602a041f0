//! Command buffers, whose memory is named at one time and used at another.

use crate::rig::*;
use rur::core::entry::*;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use ur_api::sys::*;

type Buffer = ExpCommandBufferHandle;

unsafe fn new_buffer(t: &Rig) -> Buffer {
    let desc = ExpCommandBufferDesc { isUpdatable: Bool::TRUE, ..Default::default() };
    output(|out| urCommandBufferCreateExp(t.context, t.device, &desc, out))
}

/// Returns the sync point of a fill of 64 bytes.
unsafe fn fill(buffer: Buffer, to: *mut c_void, after: &[u32], event: *mut EventHandle) -> u32 {
    let (byte, count, after) = (c"x".as_ptr().cast(), after.len() as u32, after.as_ptr());
    let append = urCommandBufferAppendUSMFillExp;
    output(|out| append(buffer, to, byte, 1, 64, count, after, 0, null(), out, event, null_mut()))
}

unsafe fn submit(t: &Rig, buffer: Buffer) -> Code {
    enqueue!(urEnqueueCommandBufferExp(t.queue, buffer))
}

#[test]
fn two_commands_that_write_the_same_bytes_need_a_chain_of_sync_points() {
    for (role, ids, is_chained) in [("apart", &["hazard"][..], false), ("chained", &[], true)] {
        expect(role, ids, |t| unsafe {
            let (buffer, other) = (new_buffer(t), t.allocate(64));
            let first = fill(buffer, t.memory, &[], null_mut());
            let between = fill(buffer, other, &[first][..is_chained.into()], null_mut());
            fill(buffer, t.memory, &[between], null_mut());
            ok(urCommandBufferReleaseExp(buffer));
            ok(urUSMFree(t.context, other));
        });
    }
}

#[test]
fn a_submission_is_ordered_with_its_own_last_one_and_through_its_commands_events() {
    for (role, ids, waits) in [("unordered", &["hazard"][..], 0), ("ordered", &[], 1)] {
        expect(role, ids, |t| unsafe {
            let (buffer, mut event) = (new_buffer(t), EventHandle::NULL);
            fill(buffer, t.memory, &[], &mut event);
            ok(urCommandBufferFinalizeExp(buffer));
            (0..2).for_each(|_| ok(submit(t, buffer)));
            ok(t.fill(t.queue, &[event][..waits], null_mut()));
            ok(urEventRelease(event));
            ok(urCommandBufferReleaseExp(buffer));
        });
    }
}

#[test]
fn memory_that_is_freed_after_it_was_recorded_stops_the_submission() {
    expect("freed", &["usm-freed"], |t| unsafe {
        let (buffer, memory) = (new_buffer(t), t.allocate(64));
        fill(buffer, memory, &[], null_mut());
        ok(urCommandBufferFinalizeExp(buffer));
        ok(urUSMFree(t.context, memory));
        assert_eq!(submit(t, buffer), Code::INVALID_MEM_OBJECT);
        ok(urCommandBufferReleaseExp(buffer));
    });
}

#[test]
fn a_freed_argument_stops_it_until_an_update_and_a_command_ends_with_its_buffer() {
    expect("argument", &["arg-freed", "handle-released"], |t| unsafe {
        let (buffer, memory) = (new_buffer(t), t.allocate(64));
        let command = t.with_kernel(|kernel| {
            ok(urKernelSetArgPointer(kernel, 1, null(), memory));
            #[rustfmt::skip]
            let append = |out| urCommandBufferAppendKernelLaunchExp(
                buffer, kernel, 1, null(), &1, null(), 0, null_mut(), 0, null(), 0, null(),
                null_mut(), null_mut(), out);
            output(append)
        });
        ok(urCommandBufferFinalizeExp(buffer));
        ok(urUSMFree(t.context, memory));
        assert_eq!(submit(t, buffer), Code::INVALID_KERNEL_ARGS);
        let pointer = ExpCommandBufferUpdatePointerArgDesc {
            argIndex: 1,
            pNewPointerArg: (&raw const t.memory).cast(),
            ..Default::default()
        };
        let update = ExpCommandBufferUpdateKernelLaunchDesc {
            hCommand: command,
            newWorkDim: 1,
            numNewPointerArgs: 1,
            pNewPointerArgList: &pointer,
            ..Default::default()
        };
        ok(urCommandBufferUpdateKernelLaunchExp(buffer, 1, &update));
        ok(submit(t, buffer));
        ok(urCommandBufferReleaseExp(buffer));
        let stale = urCommandBufferUpdateWaitEventsExp(command, 0, null());
        assert_eq!(stale, Code::INVALID_COMMAND_BUFFER_COMMAND_HANDLE_EXP);
    });
}

#[test]
fn the_arguments_of_a_recorded_launch_do_not_stay_in_its_kernel() {
    expect("unset", &["arg-unset"], |t| unsafe {
        let (buffer, value) = (new_buffer(t), ExpKernelArgValue { pointer: t.memory });
        let r#type = ExpKernelArgType::POINTER;
        let arg = ExpKernelArgProperties { r#type, index: 1, size: 8, value, ..Default::default() };
        t.with_kernel(|kernel| {
            #[rustfmt::skip]
            ok(urCommandBufferAppendKernelLaunchWithArgsExp(
                buffer, kernel, 1, null(), &1, null(), 1, &arg, 0, null_mut(), 0, null(), 0, null(),
                null_mut(), null_mut(), null_mut()));
            assert_eq!(t.launch(kernel, None), Code::INVALID_KERNEL_ARGS);
        });
        ok(urCommandBufferReleaseExp(buffer));
    });
}

#[test]
fn a_buffer_leaks_or_is_released_twice_as_any_object() {
    expect("leaked", &["leak"], |t| unsafe {
        let (buffer, byte, mut command) = (new_buffer(t), c"x".as_ptr().cast(), Default::default());
        #[rustfmt::skip]
        ok(urCommandBufferAppendUSMFillExp(
            buffer, t.memory, byte, 1, 64, 0, null(), 0, null(), null_mut(), null_mut(), &mut command));
    });
    expect("twice", &["handle-released-twice"], |t| unsafe {
        let buffer = new_buffer(t);
        let codes = [(); 2].map(|()| urCommandBufferReleaseExp(buffer));
        assert_eq!(codes, [Code::SUCCESS, Code::INVALID_OPERATION]);
    });
}
