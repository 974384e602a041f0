//! `urUSMFree` waits for the queued commands that name the memory, and for no other work.

use super::host_task::{A_WHILE, ORDERS, blocked};
use super::native::Exchanged;
use super::*;

const SIZE: usize = 4096;

type Enqueue<'a> = &'a dyn Fn(QueueHandle, EventHandle, *mut c_void) -> Owned<EventHandle>;
type Visit<'a> = &'a dyn Fn(&str, Enqueue);

/// Visits each command that names memory. It gets a queue, an event to wait for and a pointer.
unsafe fn naming_commands(t: &Rig, visit: Visit) {
    let (kernel, buffer, other) = (t.kernel(c"scale"), t.buffer(&[0u8; 64]), t.usm(&[0u8; 64]));
    let (no, host, other) = (Bool::FALSE, unused(), other.start);
    macro_rules! commands {
        ($at:ident: $($name:literal $function:ident($($argument:expr),*);)*) => {$(
            visit($name, &|queue, held, $at| {
                create(|out| $function(queue, $($argument,)* 1, &held, out))
            });
        )*};
    }
    commands! { at:
        "a fill" urEnqueueUSMFill(at, 4, host, 8);
        "a 2D fill" urEnqueueUSMFill2D(at, 16, 4, host, 8, 2);
        "a copy from it" urEnqueueUSMMemcpy(no, host, at, 8);
        "a copy to it" urEnqueueUSMMemcpy(no, at, other, 8);
        "a 2D copy from it" urEnqueueUSMMemcpy2D(no, other, 16, at, 16, 8, 2);
        "a 2D copy to it" urEnqueueUSMMemcpy2D(no, at, 16, other, 16, 8, 2);
    }
    if t.has_usm(UsmType::HOST) {
        commands! { at:
            "a buffer's write" urEnqueueMemBufferWrite(*buffer, no, 0, 8, at);
            "a buffer's read" urEnqueueMemBufferRead(*buffer, no, 0, 8, at);
        }
    }
    let scale = |at| t.launch(*kernel, &[1], args![at, 1, 1]);
    for style in STYLES {
        visit(&format!("a launch with {style:?}"), &|queue, held, at| {
            scale(at).style(style).on(queue).after(&[held]).submit()
        });
    }
    visit("a launch with the arguments of an earlier one", &|queue, held, at| {
        scale(at).style(Style::SetArgs).run();
        t.launch(*kernel, &[1], args![]).style(Style::SetArgs).on(queue).after(&[held]).submit()
    });
}

/// The graphs stay until the visit is over, since their release would wait for their runs.
unsafe fn naming_graphs(t: &Rig, visit: Visit) {
    let (kernel, other) = (t.kernel(c"scale"), t.usm(&[0u32]));
    let (buffers, graphs) = (std::cell::RefCell::new(vec![]), std::cell::RefCell::new(vec![]));
    // A runtime may make a list of the driver's only for a later run.
    for earlier_runs in [0, 2] {
        visit("a command buffer's launch", &|queue, held, at| {
            let commands = t.commands(IN_ORDER);
            commands.launch(*kernel, &[1], args![at, 1, 1], Place::default());
            commands.finalize();
            (0..earlier_runs).for_each(|_| commands.run(queue));
            buffers.borrow_mut().push_mut(commands).submit(queue, &[held])
        });
        visit("a captured copy", &|queue, held, at| {
            let copy = || enqueue!(urEnqueueUSMMemcpy(queue, Bool::FALSE, other.start, at, 4)).ok();
            let graph = t.capture(queue, copy).instantiate();
            (0..earlier_runs).for_each(|_| graph.run(queue));
            let graph = graphs.borrow_mut().push_mut(graph).0;
            create(|out| urEnqueueGraphExp(queue, graph, 1, &held, out))
        });
    }
}

unsafe fn take(t: &Rig, size: usize) -> *mut c_void {
    output(|out| t.try_alloc(t.preferring(UsmType::HOST), null(), size, out))
}

unsafe fn fill(queue: QueueHandle, memory: *mut c_void, after: &[EventHandle]) {
    let (count, after) = counted_list(after);
    urEnqueueUSMFill(queue, memory, 1, source(&[1u8]), 8, count, after, null_mut()).ok();
}

unsafe fn check_waits(t: &Rig, commands: unsafe fn(&Rig, Visit), releases_queue: bool) {
    let holding = t.new_queue(QueueFlags::empty());
    for (flags, offset) in ORDERS.into_iter().flat_map(|flags| [(flags, 0), (flags, 64)]) {
        commands(t, &|name, enqueue| {
            let (mut queue, memory) = (Some(t.new_queue(flags)), take(t, SIZE));
            let (held, holder) = blocked(t, *holding);
            let event = enqueue(**queue.as_ref().unwrap(), *held, memory.byte_add(offset));
            std::thread::scope(|scope| {
                scope.spawn(move || {
                    std::thread::sleep(A_WHILE);
                    drop(holder);
                });
                queue.take_if(|_| releases_queue);
                urUSMFree(t.context, memory).ok();
                let has_waited = is_complete(*event);
                assert!(has_waited, "the free did not wait for {name} at {offset}, with {flags:?}");
            });
        });
    }
}

/// A free that waited would hang, since only this thread can end the task.
unsafe fn check_ignores_other_work(t: &Rig) {
    let other = t.usm(&[0u8; 8]);
    for flags in ORDERS {
        let queue = t.new_queue(flags);
        // The last is more than any pool keeps idle.
        let largest = info(t.device, OfDevice::MAX_MEM_ALLOC_SIZE).min(1 << 30) as usize;
        let [unused, used, large] = [SIZE, SIZE, largest].map(|size| take(t, size));
        fill(*queue, used, &[]);
        urQueueFinish(*queue).ok();
        let (task, holder) = blocked(t, *queue);
        fill(*queue, other.start, &[*task]);
        [unused, used, large].into_iter().for_each(|memory| urUSMFree(t.context, memory).ok());
        assert!(!is_complete(*task));
        drop(holder);
        urQueueFinish(*queue).ok();
    }
}

/// A context of its own, whose handle and queue native code has taken.
pub unsafe fn rig_of_native_code(t: &Rig) -> Rig {
    let own = Rig::new(&[t.device]);
    own.context.export(&own);
    own.queue.export(&own);
    own
}

cases!(
    #[needs(Results, Rur, NoLayers)]
    fn it_waits_for_each_command_with_a_pointer_into_the_memory(t: &Rig) {
        check_waits(&Rig::new(&[t.device]), naming_commands, false);
    }

    #[needs(Results, Rur, NoLayers)]
    fn it_waits_for_them_on_a_released_queue_once_native_code_has_the_context(t: &Rig) {
        check_waits(&rig_of_native_code(t), naming_commands, true);
    }

    #[needs(Results, Rur, NoLayers)]
    fn it_waits_for_a_graph_with_a_pointer_into_the_memory(t: &Rig) {
        check_waits(&Rig::new(&[t.device]), naming_graphs, false);
    }

    #[needs(Results, Rur, NoLayers)]
    fn it_waits_for_launches_on_its_parts_that_have_no_events(t: &Rig) {
        let [first, second, queue] = [(); 3].map(|()| t.new_queue(QueueFlags::empty()));
        let (kernel, memory, other) = (t.kernel(c"scale"), take(t, SIZE), t.usm(&[0u8; 8]));
        let scale = |at| t.launch(*kernel, &[1], args![memory.byte_add(at), 1, 1]).on(*queue);
        let ((held, holder), (later, holds_later)) = (blocked(t, *first), blocked(t, *second));
        scale(0).status().ok();
        scale(64).status().ok();
        scale(128).after(&[*held]).status().ok();
        fill(*queue, other.start, &[*later]);
        std::thread::scope(|scope| {
            scope.spawn(move || {
                std::thread::sleep(A_WHILE);
                drop(holder);
            });
            urUSMFree(t.context, memory).ok();
            assert!(is_complete(*held));
        });
        drop(holds_later);
        urQueueFinish(*queue).ok();
    }

    #[needs(Results, Rur, NoLayers)]
    fn it_waits_for_no_other_work(t: &Rig) {
        check_ignores_other_work(&Rig::new(&[t.device]));
    }

    #[needs(Results, Rur, NoLayers)]
    fn it_waits_for_no_other_work_once_native_code_has_the_context(t: &Rig) {
        check_ignores_other_work(&rig_of_native_code(t));
    }

    #[needs(Results, Rur, NoLayers)]
    fn it_does_not_wait_for_what_is_queued_after_the_memorys_last_command(t: &Rig) {
        let t = &Rig::new(&[t.device]);
        let other = t.usm(&[0u8; 8]);
        for flags in ORDERS {
            let (queue, memory) = (t.new_queue(flags), take(t, SIZE));
            let (task, holder) = blocked(t, t.queue);
            fill(*queue, memory, &[]);
            fill(*queue, other.start, &[*task]);
            urUSMFree(t.context, memory).ok();
            assert!(!is_complete(*task));
            drop(holder);
            urQueueFinish(*queue).ok();
        }
    }

    #[needs(Results, Rur, NoLayers)]
    fn out_of_order_it_does_not_wait_for_what_the_memorys_command_may_pass(t: &Rig) {
        // NVIDIA's driver runs such a queue in order, as OpenCL allows.
        let keeps_order = info(t.platform, OfPlatform::NAME).contains("NVIDIA");
        only_if(!keeps_order, "a command may pass an earlier one that waits");
        let t = &Rig::new(&[t.device]);
        let (other, queue, memory) = (t.usm(&[0u8; 8]), t.new_queue(ORDERS[1]), take(t, SIZE));
        let (task, holder) = blocked(t, t.queue);
        fill(*queue, other.start, &[*task]);
        fill(*queue, memory, &[]);
        urUSMFree(t.context, memory).ok();
        assert!(!is_complete(*task));
        drop(holder);
        urQueueFinish(*queue).ok();
    }
);
