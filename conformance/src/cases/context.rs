use super::*;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

unsafe extern "C" fn count_call(calls: *mut c_void) {
    (*calls.cast::<AtomicU32>()).fetch_add(1, SeqCst);
}

cases!(
    fn it_knows_its_devices_and_counts_references(t: &Rig) {
        let context = context_of(&[t.device]);
        assert_eq!(info(*context, OfContext::NUM_DEVICES), 1);
        assert_eq!(info(*context, OfContext::DEVICES), [t.device]);
        assert_eq!(context.count(), 1);
        check_counting(*context);
    }

    fn each_deleter_runs_once_after_the_last_release(t: &Rig) {
        static CALLS: [AtomicU32; 2] = [const { AtomicU32::new(0) }; 2];
        let calls = || CALLS.each_ref().map(|calls| calls.load(SeqCst));
        let context = context_of(&[t.device]);
        unsafe extern "C" fn count_second(_: *mut c_void) {
            count_call(CALLS[1].as_ptr().cast());
        }
        // The specification does not say that one function may be set twice.
        let second = if is_rur() { count_call } else { count_second };
        let functions = [count_call, second];
        for (counter, function) in CALLS.iter().zip(functions) {
            let deleter = ContextExtendedDeleter(Some(function));
            urContextSetExtendedDeleter(*context, deleter, counter.as_ptr().cast()).ok();
        }
        check_counting(*context);
        assert_eq!(calls(), [0, 0]);
        drop(context);
        eventually("the deleters ran", || !calls().contains(&0));
        assert_eq!(calls(), [1, 1]);
    }

    #[needs(Results, Rur)]
    fn its_objects_are_released_in_any_order_and_then_it_ends(t: &Rig) {
        static ENDED: AtomicU32 = AtomicU32::new(0);
        let binary = program::binary_of(t.program(spirv!("small")));
        // A layer cannot see the wait below, so no round and no later case shares the numbers.
        let numbers = vec![[0u32; 2]; 12].leak();
        // Each object is the first to go once and the last once, in either direction.
        for (round, numbers) in numbers.iter_mut().enumerate() {
            let context = context_of(&[t.device]);
            let deleter = ContextExtendedDeleter(Some(count_call));
            urContextSetExtendedDeleter(*context, deleter, ENDED.as_ptr().cast()).ok();
            let queue = create(|out| urQueueCreate(*context, t.device, null(), out));
            let program = create(|out| program::from_binary(*context, t.device, &binary, out));
            urProgramBuild(*context, *program, null()).ok();
            let kernel = kernel_of(*program, c"odds");
            let buffer =
                create(|out| urMemBufferCreate(*context, MemFlags::READ_WRITE, 8, null(), out));
            let to = target(numbers);
            t.launch(*kernel, &[2], args![*buffer]).on(*queue).status().ok();
            let read = create(|out| {
                urEnqueueMemBufferRead(*queue, *buffer, Bool::FALSE, 0, 8, to, 0, null(), out)
            });

            let mut objects: [Box<dyn std::any::Any>; 6] = [
                Box::new(context),
                Box::new(queue),
                Box::new(program),
                Box::new(kernel),
                Box::new(buffer),
                Box::new(read),
            ];
            objects.rotate_left(round % 6);
            if round >= 6 {
                objects.reverse();
            }
            drop(objects);
            eventually("the queued work ended", || to.cast::<[u32; 2]>().read_volatile() == [1, 3]);
            eventually("the context ended", || ENDED.load(SeqCst) as usize == round + 1);
        }
    }

    #[needs(Checks)]
    fn it_needs_a_device_and_known_flags(t: &Rig) {
        if is_rur() {
            urContextCreate(0, &t.device, null(), unused()).is(Code::INVALID_VALUE);
        }
        let flags = ContextFlags::from_bits_retain(1 << 9);
        let properties = ContextProperties { flags, ..Default::default() };
        urContextCreate(1, &t.device, &properties, unused()).is(Code::INVALID_ENUMERATION);
    }

    #[needs(Rur)]
    fn a_deleter_cannot_bring_its_context_back(t: &Rig) {
        static ANSWER: AtomicU32 = AtomicU32::new(0);
        unsafe extern "C" fn retain(context: *mut c_void) {
            ANSWER.store(urContextRetain(ContextHandle(context)).code.0, SeqCst);
        }
        let context = context_of(&[t.device]);
        urContextSetExtendedDeleter(*context, ContextExtendedDeleter(Some(retain)), (*context).0)
            .ok();
        drop(context);
        eventually("the retain was refused", || ANSWER.load(SeqCst) != 0);
    }
);
