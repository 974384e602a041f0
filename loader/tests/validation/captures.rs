//! Graphs that a queue captures.

use crate::rig::*;
use rur::core::entry::*;
use std::ptr::{null, null_mut};
use ur_api::sys::*;

/// Lends the executable graph of what `calls` gives to the rig's queue.
unsafe fn with_graph(t: &Rig, calls: impl FnOnce(), body: impl FnOnce(ExpExecutableGraphHandle)) {
    ok(urQueueBeginGraphCaptureExp(t.queue));
    calls();
    let graph = output(|out| urQueueEndGraphCaptureExp(t.queue, out));
    let executable = output(|out| urGraphInstantiateGraphExp(graph, out));
    body(executable);
    ok(urGraphExecutableGraphDestroyExp(executable));
    ok(urGraphDestroyExp(graph));
}

#[test]
fn captured_transfers_are_compared_with_each_other_and_with_others_only_when_they_run() {
    let roles =
        [("captured", &["hazard"][..]), ("ordered", &[]), ("run", &["hazard"]), ("waits", &[])];
    for (role, ids) in roles {
        expect(role, ids, |t| unsafe {
            let mut events = vec![output(|out| t.fill(t.queue, &[], out))];
            let calls = || {
                let first = output(|out| t.fill(t.queue, &events[..(role == "waits").into()], out));
                ok(t.fill(t.queue, &[first][..(role != "captured").into()], null_mut()));
                events.push(first);
            };
            with_graph(t, calls, |graph| {
                if role == "run" || role == "waits" {
                    ok(enqueue!(urEnqueueGraphExp(t.queue, graph)));
                }
            });
            events.into_iter().for_each(|event| ok(urEventRelease(event)));
        });
    }
}

#[test]
fn memory_that_is_freed_after_its_capture_is_found_when_the_graph_is_submitted() {
    for (id, code) in
        [("usm-freed", Code::INVALID_MEM_OBJECT), ("arg-freed", Code::INVALID_KERNEL_ARGS)]
    {
        expect(id, &[id], |t| unsafe {
            t.with_kernel(|kernel| {
                let memory = t.allocate(4);
                let calls = || match id {
                    "arg-freed" => ok(t.launch(kernel, Some(memory))),
                    _ => {
                        ok(enqueue!(urEnqueueUSMMemcpy(t.queue, Bool::FALSE, t.memory, memory, 4)))
                    }
                };
                with_graph(t, calls, |graph| {
                    ok(urUSMFree(t.context, memory));
                    assert_eq!(urEnqueueGraphExp(t.queue, graph, 0, null(), null_mut()), code);
                });
            })
        });
    }
}

#[test]
fn a_freed_argument_is_not_captured() {
    expect("freed", &["arg-freed"], |t| unsafe {
        t.with_kernel(|kernel| {
            let memory = t.allocate(4);
            ok(urUSMFree(t.context, memory));
            let calls = || assert_eq!(t.launch(kernel, Some(memory)), Code::INVALID_KERNEL_ARGS);
            with_graph(t, calls, |_| {});
        })
    });
}

#[test]
fn a_pointer_that_the_kernel_had_before_its_capture_may_be_freed() {
    expect("replaced", &[], |t| unsafe {
        t.with_kernel(|kernel| {
            let earlier = t.allocate(4);
            ok(urKernelSetArgPointer(kernel, 1, null(), earlier));
            let (r#type, one) = (ExpKernelArgType::MEM_OBJ, &1);
            let tuple =
                ExpKernelArgMemObjTuple { flags: MemFlags::READ_WRITE, ..Default::default() };
            let value = ExpKernelArgValue { memObjTuple: tuple };
            let arg =
                &ExpKernelArgProperties { r#type, index: 1, size: 8, value, ..Default::default() };
            let (queue, launch) = (t.queue, urEnqueueKernelLaunchWithArgsExp);
            let calls = || ok(enqueue!(launch(queue, kernel, 1, null(), one, one, 1, arg, null())));
            with_graph(t, calls, |graph| {
                ok(urUSMFree(t.context, earlier));
                ok(enqueue!(urEnqueueGraphExp(queue, graph)));
            });
        })
    });
}

#[test]
fn a_graph_is_stale_after_its_end_and_a_leak_without_one() {
    expect("stale", &["handle-released", "handle-released-twice"], |t| unsafe {
        let graph = output(|out| urGraphCreateExp(t.context, out));
        ok(urGraphDestroyExp(graph));
        assert_eq!(urQueueBeginCaptureIntoGraphExp(t.queue, graph), Code::INVALID_GRAPH);
        assert_eq!(urGraphDestroyExp(graph), Code::INVALID_OPERATION);
    });
    expect("left", &["leak", "leak"], |t| unsafe {
        ok(urQueueBeginGraphCaptureExp(t.queue));
        let graph = output(|out| urQueueEndGraphCaptureExp(t.queue, out));
        output(|out| urGraphInstantiateGraphExp(graph, out));
    });
    // The graph of a capture that fails never reaches the program.
    expect("unjoined", &[], |t| unsafe {
        let fork = t.new_queue(QueueFlags::empty());
        ok(urQueueBeginGraphCaptureExp(t.queue));
        let event = t.marker();
        ok(urEnqueueEventsWait(fork, 1, &event, null_mut()));
        assert_ne!(urQueueEndGraphCaptureExp(t.queue, &mut Default::default()), Code::SUCCESS);
        ok(urEventRelease(event));
        ok(urQueueRelease(fork));
    });
}
