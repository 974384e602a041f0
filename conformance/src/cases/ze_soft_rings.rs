//! Work behind a host task, on ze-soft's profiles, where all queues of an engine share one ring.

use super::host_task::{A_WHILE, blocked, host_task};
use super::level_zero::append_fill;
use super::ze_soft_devices::STRANGERS;
use super::*;
use crate::harness::ze::{Gate, Soft, queue_on, ze};
use ze_sys::*;

const A770: &str = "profile=a770-25.13";
const B580: &str = "profile=b580";
const REFUSE_A_LAUNCH: &str =
    "fail_in=zeCommandListAppendLaunchKernel;fail_with=ZE_RESULT_ERROR_UNKNOWN;fail=1";

/// Appends a decimal digit to the number in `cell`.
unsafe fn append<'a>(t: &Rig, kernel: KernelHandle, cell: &Usm, digit: u32) -> Launch<'a> {
    t.launch(kernel, &[1], args![cell, 10, digit])
}

unsafe fn check_other_queues_pass_a_task(settings: &str) {
    let soft = Soft::start(settings);
    let t = soft.rig();
    let (cell, kernel) = (t.usm_of(UsmType::HOST, &[0u32]), t.kernel(c"scale"));
    let [follower, other] = [(); 2].map(|()| t.new_queue(QueueFlags::empty()));
    let (_, holder) = blocked(&t, t.queue);
    append(&t, *kernel, &cell, 2).status().ok();
    let behind = append(&t, *kernel, &cell, 3).submit();
    let last = append(&t, *kernel, &cell, 4).on(*follower).after(&[*behind]).submit();
    let passing = append(&t, *kernel, &cell, 1).on(*other).submit();
    let has_passed = comes_true(|| is_complete(*passing));
    assert!(!is_complete(*behind) && !is_complete(*last));
    drop(holder);
    assert!(has_passed, "the task has held up another queue");
    eventually("the work goes on with no wait for it", || is_complete(*last));
    assert_eq!(cell.read::<u32>(), [1234]);
}

cases!(
    #[needs(Rur)]
    fn a_host_task_holds_up_no_other_queue_on_an_a770() {
        check_other_queues_pass_a_task(A770);
    }

    #[needs(Rur)]
    fn a_host_task_holds_up_no_other_queue_on_a_b580() {
        check_other_queues_pass_a_task(B580);
    }

    #[needs(Rur)]
    fn a_host_task_may_wait_for_another_queue() {
        let soft = Soft::start(B580);
        let t = soft.rig();
        let (cell, kernel) = (t.usm(&[0u32]), t.kernel(c"scale"));
        let other = t.new_queue(QueueFlags::empty());
        host_task(&t, t.queue, &[], || append(&t, *kernel, &cell, 1).on(*other).run());
        append(&t, *kernel, &cell, 2).run();
        assert_eq!(cell.read::<u32>(), [12]);
    }

    #[needs(Rur)]
    fn a_wait_for_an_imported_event_holds_up_no_other_queue() {
        let soft = Soft::start(B580);
        let t = soft.rig();
        let (cell, kernel) = (t.usm_of(UsmType::HOST, &[0u32]), t.kernel(c"scale"));
        let (gate, other) = (Gate::new(&t), t.new_queue(QueueFlags::empty()));
        let waiting = append(&t, *kernel, &cell, 2).after(&gate.event()).submit();
        let passing = append(&t, *kernel, &cell, 1).on(*other).submit();
        let has_passed = comes_true(|| is_complete(*passing));
        gate.open();
        eventually("the work goes on with no wait for it", || is_complete(*waiting));
        assert!(has_passed, "the wait has held up another queue");
        assert_eq!(cell.read::<u32>(), [12]);
    }

    #[needs(Rur)]
    fn a_later_wait_for_an_imported_event_does_not_hold_up_the_work_behind_a_task() {
        let soft = Soft::start(B580);
        let t = soft.rig();
        let (cell, kernel) = (t.usm_of(UsmType::HOST, &[0u32]), t.kernel(c"scale"));
        let (gate, other) = (Gate::new(&t), t.new_queue(QueueFlags::empty()));
        let (_, holder) = blocked(&t, t.queue);
        let earlier = append(&t, *kernel, &cell, 1).submit();
        let later = append(&t, *kernel, &cell, 2).on(*other).after(&gate.event()).submit();
        drop(holder);
        let has_ended = comes_true(|| is_complete(*earlier));
        assert!(!is_complete(*later));
        gate.open();
        eventually("the later work ends with no wait for it", || is_complete(*later));
        assert!(has_ended, "the later wait has got into the ring first");
        assert_eq!(cell.read::<u32>(), [12]);
    }

    #[needs(Rur)]
    fn launches_behind_a_task_keep_their_own_arguments_and_ranges() {
        let soft = Soft::start(B580);
        let t = soft.rig();
        let (numbers, kernel) = (t.buffer(&[0u32; 4]), t.kernel(c"scale"));
        let (_, holder) = blocked(&t, t.queue);
        t.launch(*kernel, &[2], args![*numbers, 10, 1]).offset(&[2]).status().ok();
        t.launch(*kernel, &[3], args![*numbers, 10, 2]).local(&[3]).status().ok();
        t.launch(*kernel, &[1], args![]).status().ok();
        let mirror = t.kernel(c"mirror_groups");
        let local = || Arg::Local(8);
        t.launch(*mirror, &[4], args![*numbers, local(), local()]).local(&[2]).status().ok();
        drop((kernel, mirror, holder));
        assert_eq!(t.read::<u32>(*numbers), [6, 66, 3, 36]);
    }

    #[needs(Rur)]
    fn work_behind_a_task_has_no_times_until_it_has_run() {
        let soft = Soft::start(B580);
        let t = soft.rig();
        let queue = t.new_queue(QueueFlags::PROFILING_ENABLE);
        let (_, holder) = blocked(&t, *queue);
        let marker = t.marker(*queue);
        let (end, size) = (ProfilingInfo::COMMAND_END, size_of::<u64>());
        let early = urEventGetProfilingInfo(*marker, end, size, target(&mut [0u64]), null_mut());
        drop(holder);
        wait(&[*marker]);
        early.is(Code::PROFILING_INFO_NOT_AVAILABLE);
        assert!(info(*marker, OfProfile::COMMAND_END) > info(*marker, OfProfile::COMMAND_QUEUED));
    }

    #[needs(Rur)]
    fn native_code_finds_the_work_behind_a_task_in_its_place() {
        let soft = Soft::start(B580);
        let t = soft.rig();
        let (cell, kernel) = (t.usm_of(UsmType::HOST, &[0u32]), t.kernel(c"scale"));
        let (_, holder) = blocked(&t, t.queue);
        append(&t, *kernel, &cell, 1).status().ok();
        let list = output(|out| urQueueGetNativeHandle(t.queue, null_mut(), out));
        append_fill(ze_command_list_handle_t(list as _), &cell, &2);
        append(&t, *kernel, &cell, 3).status().ok();
        drop(holder);
        assert_eq!(cell.read::<u32>(), [23]);
    }

    #[needs(Rur)]
    fn a_task_starts_while_a_queue_that_was_just_exported_waits_for_it_on_another_card() {
        let soft = Soft::start(&format!("{B580};{STRANGERS}"));
        let t = soft.rig();
        let far = queue_on(&t, soft.devices[1]);
        // The call must begin between two polls of the thread that starts tasks.
        for _ in 0..5 {
            let queue = t.new_queue(QueueFlags::empty());
            let (first, holder) = blocked(&t, *queue);
            let second = host_task(&t, *far, &[*first], || {});
            std::thread::spawn(move || {
                std::thread::sleep(3 * A_WHILE);
                drop(holder);
            });
            std::thread::sleep(A_WHILE);
            output(|out| urQueueGetNativeHandle(*queue, null_mut(), out));
            urEnqueueEventsWait(*queue, 1, &*second, null_mut()).ok();
            urQueueFinish(*queue).ok();
            assert!(is_complete(*second));
        }
    }

    #[needs(Rur)]
    fn the_native_event_and_the_native_kernel_of_work_behind_a_task_wait_for_it() {
        let soft = Soft::start(B580);
        let t = soft.rig();
        let (cell, kernel) = (t.usm_of(UsmType::HOST, &[0u32]), t.kernel(c"scale"));
        for is_native_kernel in [false, true] {
            let (_, holder) = blocked(&t, t.queue);
            if is_native_kernel {
                output(|out| urKernelGetNativeHandle(*kernel, out));
            }
            let event = append(&t, *kernel, &cell, 1).submit();
            let native = ze_event_handle_t(output(|out| urEventGetNativeHandle(*event, out)) as _);
            std::thread::sleep(A_WHILE);
            let status = crate::harness::ze::functions().zeEventQueryStatus.unwrap()(native);
            drop(holder);
            assert_eq!(status, ZE_RESULT_NOT_READY);
            ze!(zeEventHostSynchronize(native, u64::MAX));
        }
        assert_eq!(cell.read::<u32>(), [11]);
    }

    #[needs(Rur)]
    fn a_command_that_the_driver_refuses_after_a_task_fails_its_event_and_the_finish() {
        let soft = Soft::start(B580);
        let t = soft.rig();
        let (cell, kernel) = (t.usm_of(UsmType::HOST, &[0u32]), t.kernel(c"scale"));
        let (task, holder) = blocked(&t, t.queue);
        let [refused, later] = [1, 2].map(|digit| append(&t, *kernel, &cell, digit).submit());
        soft.set(REFUSE_A_LAUNCH);
        drop(holder);
        wait(&[*task]);
        for event in [*refused, *later] {
            urEventWait(1, &event).is(Code::UNKNOWN).naming("cannot launch \"scale\"");
            assert_eq!(info(event, OfEvent::COMMAND_EXECUTION_STATUS), EventStatus::ERROR);
        }
        urQueueFinish(t.queue).is(Code::UNKNOWN);
        append(&t, *kernel, &cell, 3).run();
        assert_eq!(cell.read::<u32>(), [3]);
    }

    #[needs(Rur)]
    fn no_download_succeeds_after_a_launch_that_the_driver_has_refused_late() {
        let soft = Soft::start(B580);
        let t = soft.rig();
        // So many that their copy takes another list than the launch.
        let mut numbers = vec![0u32; 1 << 16];
        let (cell, kernel, size) = (t.usm(&numbers), t.kernel(c"scale"), size_of_val(&*numbers));
        let (from, to) = (cell.start, numbers.as_mut_ptr().cast());
        for is_queued_early in [true, false] {
            let (_, holder) = blocked(&t, t.queue);
            let refused = append(&t, *kernel, &cell, 1).submit();
            let early = is_queued_early.then(|| {
                create(|out| {
                    urEnqueueUSMMemcpy(t.queue, Bool::FALSE, to, from, size, 0, null(), out)
                })
            });
            soft.set(REFUSE_A_LAUNCH);
            drop(holder);
            let status = || info(*refused, OfEvent::COMMAND_EXECUTION_STATUS);
            eventually("the launch fails", || status() == EventStatus::ERROR);
            if let Some(early) = early {
                urEventWait(1, &*early).is(Code::UNKNOWN).naming("cannot launch \"scale\"");
            }
            let download = || enqueue!(urEnqueueUSMMemcpy(t.queue, Bool::TRUE, to, from, size));
            download().is(Code::UNKNOWN).naming("cannot launch \"scale\"");
            download().ok();
            t.finish();
        }
    }

    #[needs(Rur)]
    fn no_command_runs_after_an_event_that_has_failed_already() {
        let soft = Soft::start(B580);
        let t = soft.rig();
        let (cell, kernel) = (t.usm_of(UsmType::HOST, &[0u32]), t.kernel(c"scale"));
        let (other, (_, holder)) = (t.new_queue(QueueFlags::empty()), blocked(&t, t.queue));
        let refused = append(&t, *kernel, &cell, 1).submit();
        soft.set(REFUSE_A_LAUNCH);
        drop(holder);
        urQueueFinish(t.queue).is(Code::UNKNOWN);
        for queue in [*other, t.queue] {
            let status = append(&t, *kernel, &cell, 2).on(queue).after(&[*refused]).status();
            status.is(Code::UNKNOWN).naming("cannot launch \"scale\"");
        }
        append(&t, *kernel, &cell, 3).on(*other).run();
        assert_eq!(cell.read::<u32>(), [3]);
    }

    #[needs(Rur)]
    fn a_command_that_a_lost_device_has_refused_holds_up_no_other_queue() {
        let soft = Soft::start(B580);
        let t = soft.rig();
        let (cell, kernel) = (t.usm_of(UsmType::HOST, &[0u32]), t.kernel(c"scale"));
        let (other, (_, holder)) = (t.new_queue(QueueFlags::empty()), blocked(&t, t.queue));
        let refused = append(&t, *kernel, &cell, 1).submit();
        let follower = append(&t, *kernel, &cell, 2).on(*other).after(&[*refused]).submit();
        // Only the first queue hears of a loss, as if the other were on another card.
        soft.set(&REFUSE_A_LAUNCH.replace("UNKNOWN", "DEVICE_LOST"));
        drop(holder);
        urEventWait(1, &*follower).is(Code::IN_EVENT_LIST_EXEC_STATUS).naming("lost device");
        urQueueFinish(*other).is(Code::IN_EVENT_LIST_EXEC_STATUS);
        let status = append(&t, *kernel, &cell, 2).on(*other).after(&[*refused]).status();
        status.is(Code::IN_EVENT_LIST_EXEC_STATUS);
        append(&t, *kernel, &cell, 3).on(*other).run();
        assert_eq!(*cell.start.cast::<u32>(), 3);
        urEnqueueEventsWait(t.queue, 0, null(), null_mut()).is(Code::DEVICE_LOST);
        wait(&[*t.marker(t.queue)]);
    }
);
