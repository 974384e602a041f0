//! What work costs the driver and what it keeps alive, on a ze-soft that each case sets up.

use super::*;
use crate::harness::ze::{Gate, Soft};
use std::time::{Duration, Instant};

/// No in-order lists, no counter-based events and no wait for a list.
pub const OLD_DRIVER: &str = "api=1.3;extensions=";

unsafe fn check_launches_leak_no_event(settings: &str) {
    let soft = Soft::start(&format!("work=off;{settings}"));
    let t = soft.rig();
    let (number, kernel) = (t.usm(&[0u32]), t.kernel(c"scale"));
    let launch = t.launch(*kernel, &[1], args![&number, 1, 1]);
    (0..2000).for_each(|_| launch.status().ok());
    (0..2000).for_each(|_| drop(launch.submit()));
    assert!(soft.count("live.event") <= 64, "{} events are alive", soft.count("live.event"));
}

unsafe fn check_queued_work_keeps_what_it_uses(settings: &str) {
    let soft = Soft::start(settings);
    let t = soft.rig();
    let result = t.usm_of(UsmType::HOST, &[0u32; 3]);
    let (other, queue) = (t.new_queue(QueueFlags::empty()), t.new_queue(QueueFlags::empty()));
    let scratch = output(|out| t.try_alloc(UsmType::DEVICE, null(), 12, out));
    let (buffer, kernel) = (t.buffer(&[0u32; 3]), kernel_of(*t.built(spirv!("basic")), c"scale"));
    soft.set("hold=on");
    let filled = create(|out| {
        urEnqueueUSMFill(*other, scratch, 12, source(&[1u32, 2, 3]), 12, 0, null(), out)
    });
    urEnqueueMemBufferWrite(*queue, *buffer, Bool::FALSE, 0, 12, scratch, 1, &*filled, null_mut())
        .ok();
    t.launch(*kernel, &[3], args![*buffer, 10, 1]).on(*queue).status().ok();
    let read = create(|out| {
        urEnqueueMemBufferRead(*queue, *buffer, Bool::FALSE, 0, 12, result.start, 0, null(), out)
    });
    drop((filled, other, buffer, kernel, queue));
    assert_eq!([soft.count("live.kernel"), soft.count("live.module")], [1, 1]);
    soft.set("hold=off");
    urUSMFree(t.context, scratch).ok();
    wait(&[*read]);
    assert_eq!(result.read::<u32>(), [11, 21, 31]);
    eventually("the ended work lets go", || {
        t.finish();
        soft.count("live.kernel") + soft.count("live.module") == 0
    });
}

cases!(
    #[needs(Rur)]
    fn launches_leak_no_counter_based_event() {
        check_launches_leak_no_event("");
    }

    #[needs(Rur)]
    fn launches_leak_no_event_on_an_old_driver() {
        check_launches_leak_no_event(OLD_DRIVER);
    }

    #[needs(Rur)]
    fn a_warm_launch_is_one_call_of_the_driver_and_one_for_each_argument() {
        let soft = Soft::start("work=off");
        let t = soft.rig();
        let (number, kernel) = (t.usm(&[0u32]), t.kernel(c"scale"));
        let launch = t.launch(*kernel, &[64], args![&number, 1, 1]);
        (0..100).for_each(|_| drop(launch.submit()));
        assert!(soft.growth("calls", || launch.status().ok()) <= 4);
        assert!(soft.growth("calls", || drop(launch.submit())) <= 4);
    }

    #[needs(Rur)]
    fn queued_work_keeps_what_it_uses() {
        check_queued_work_keeps_what_it_uses("");
    }

    #[needs(Rur)]
    fn queued_work_keeps_what_it_uses_on_an_old_driver() {
        check_queued_work_keeps_what_it_uses(OLD_DRIVER);
    }

    #[needs(Rur)]
    fn memory_that_queued_work_has_kept_is_given_back_before_an_allocation_fails() {
        let soft = Soft::start("memory_mib=64;latency_us=10000000");
        let (t, size) = (soft.rig(), 30 << 20);
        let kernel = t.indirect_kernel();
        for _ in 0..4 {
            let memory = output(|out| t.try_alloc(UsmType::DEVICE, null(), size, out));
            t.launch(*kernel, &[1], indirect_args([memory; 2], 1, 0, 0)).status().ok();
            urUSMFree(t.context, memory).ok();
        }
        assert!(soft.count("calls.zeMemAllocDevice") > 4, "the device was never full");
    }

    #[needs(Rur)]
    fn an_out_of_order_queue_runs_work_past_a_command_that_waits() {
        let soft = Soft::start("");
        let t = soft.rig();
        let (queue, kernel) =
            (t.new_queue(QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE), t.kernel(c"scale"));
        let (number, gate) = (t.usm(&[0u32]), Gate::new(&t));
        let append = |digit: u32| t.launch(*kernel, &[1], args![&number, 10, digit]).on(*queue);
        append(2).after(&gate.event()).status().ok();
        wait(&[*append(1).submit()]);
        enqueue!(urEnqueueEventsWaitWithBarrier(*queue)).ok();
        let last = append(3).submit();
        gate.open();
        wait(&[*last]);
        assert_eq!(number.read::<u32>(), [123]);
    }

    #[needs(Rur)]
    fn a_long_copy_takes_the_copy_engine_and_keeps_its_place() {
        let soft = Soft::start("copy_engines=1");
        let (t, count) = (soft.rig(), 1 << 16);
        let (numbers, kernel) =
            (t.alloc_with(UsmType::DEVICE, null(), 4 * count), t.kernel(c"scale"));
        let ones = vec![1u32; count];
        let upload = || {
            enqueue!(urEnqueueUSMMemcpy(
                t.queue,
                Bool::FALSE,
                numbers.start,
                source(&ones),
                4 * count
            ))
            .ok()
        };
        assert_eq!(soft.growth("live.command_list", upload), 1);
        t.launch(*kernel, &[count], args![&numbers, 2, 3]).status().ok();
        assert_same(&numbers.read::<u32>(), &vec![5; count], "the numbers");
    }

    #[needs(Rur)]
    fn profiles_go_on_rising_while_the_timer_wraps() {
        // An event's timestamps wrap every 2.7 s, and the timer every 5.4 s, both after 0.3 s.
        let start = (1 << 26) - 3_750_000;
        let soft = Soft::start(&format!(
            "timestamp_bits=26;kernel_timestamp_bits=25;timestamp_start={start}"
        ));
        let t = soft.rig();
        let now = || output(|out| urDeviceGetGlobalTimestamps(t.device, out, null_mut()));
        let (queue, began, first) =
            (t.new_queue(QueueFlags::PROFILING_ENABLE), Instant::now(), now());
        let (cell, period) = (t.alloc_with(UsmType::DEVICE, null(), 4), 80 << 26);
        let wrap = first.next_multiple_of(period);
        soft.set("hold=on");
        let event = create(|out| {
            urEnqueueUSMFill(*queue, cell.start, 4, source(&[1u32]), 4, 0, null(), out)
        });
        let queued = info(*event, OfProfile::COMMAND_QUEUED);
        eventually("the timer wraps", || now() > wrap);
        soft.set("hold=off");
        wait(&[*event]);
        let [start, end] =
            [OfProfile::COMMAND_START, OfProfile::COMMAND_END].map(|it| info(*event, it));
        // A stalled host can let a whole period pass, which no one can tell from none.
        only_if(began.elapsed() < Duration::from_millis(2500), "the host keeps up");
        assert!([first, queued, start, end, now()].is_sorted() && wrap <= start);
    }

    #[needs(Rur)]
    fn a_range_over_32_bits_is_split_or_refused_at_once() {
        let soft = Soft::start("work=off");
        let t = soft.rig();
        let (number, kernel) = (t.usm(&[0u32]), t.kernel(c"scale"));
        let suggest = |global: usize, out| {
            urKernelGetSuggestedLocalWorkSize(*kernel, t.queue, 1, &0, &global, out)
        };
        for global in [1 << 34, 3usize.pow(22), 32 * 251 * 100_000_007] {
            let local = output(|out| suggest(global, out));
            assert!(
                global.is_multiple_of(local) && global / local <= u32::MAX as usize,
                "{global}: {local}"
            );
            t.launch(*kernel, &[global], args![&number, 1, 1]).status().ok();
        }
        let prime = (1 << 32) + 15;
        suggest(prime, unused()).is(Code::INVALID_WORK_GROUP_SIZE).naming(prime);
        t.launch(*kernel, &[prime], args![&number, 1, 1])
            .status()
            .is(Code::INVALID_WORK_GROUP_SIZE)
            .naming(prime);
    }

    #[needs(Rur)]
    fn without_the_extension_a_global_offset_is_refused_and_other_launches_work() {
        let soft = Soft::start(OLD_DRIVER);
        let t = soft.rig();
        let (number, kernel) = (t.usm(&[0u32; 2]), t.kernel(c"scale"));
        let launch = t.launch(*kernel, &[1], args![&number, 1, 1]).offset(&[1]);
        launch.status().is(Code::UNSUPPORTED_FEATURE).naming("ZE_experimental_global_offset");
        t.check_scale(*kernel, t.queue);
    }
);
