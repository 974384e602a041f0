//! Results that Intel's chips keep in a cache until it is flushed, on ze-soft's profiles of them.

use super::host_task::host_task;
use super::*;
use crate::harness::ze::{Soft, queue_on};
use std::sync::mpsc::{Sender, channel};

unsafe fn number_in(cell: &Usm) -> u32 {
    cell.start.cast::<u32>().read_volatile()
}

/// `learn` gets the event of a kernel on the last card, and says what the host then sees in the cell.
unsafe fn check_the_host_sees_it(
    settings: &str,
    learn: impl FnOnce(&Rig, EventHandle, &Usm) -> u32,
) {
    let soft = Soft::start(settings);
    let t = soft.rig();
    let (cell, kernel) = (t.usm_of(UsmType::HOST, &[1u32]), t.kernel(c"scale"));
    let queue = queue_on(&t, *soft.devices.last().unwrap());
    let event = t.launch(*kernel, &[1], args![&cell, 2, 5]).on(*queue).submit();
    assert_eq!(learn(&t, *event, &cell), 7);
}

cases!(
    #[needs(Rur)]
    fn a_copy_engine_reads_what_a_kernel_wrote_on_an_a770() {
        let soft = Soft::start("profile=a770-26.14");
        let (t, mut numbers) = (soft.rig(), vec![1u32; 1 << 16]);
        let (memory, kernel) = (t.usm_of(UsmType::DEVICE, &numbers), t.kernel(c"scale"));
        soft.set("hold=on");
        t.launch(*kernel, &[numbers.len()], args![&memory, 2, 5]).status().ok();
        let (to, size) = (numbers.as_mut_ptr().cast(), size_of_val(&numbers[..]));
        let download = enqueue!(urEnqueueUSMMemcpy(t.queue, Bool::FALSE, to, memory.start, size));
        soft.set("hold=off");
        eventually("the copy ends", || soft.count("pending") == 0);
        t.finish();
        download.ok();
        assert_same(&numbers, &vec![7; 1 << 16], "the download");
    }

    #[needs(Rur)]
    fn a_wait_for_an_event_shows_what_the_second_card_wrote() {
        check_the_host_sees_it("profile=a770-26.14;device=A;device=B", |_, event, cell| {
            wait(&[event]);
            number_in(cell)
        });
    }

    #[needs(Rur)]
    fn a_status_of_complete_shows_what_the_kernel_wrote() {
        check_the_host_sees_it("profile=lnl", |_, event, cell| {
            eventually("the kernel ends", || is_complete(event));
            number_in(cell)
        });
    }

    #[needs(Rur)]
    fn a_callback_sees_what_the_kernel_wrote() {
        unsafe extern "C" fn tell(_: EventHandle, _: ExecutionInfo, sender: *mut c_void) {
            Box::from_raw(sender.cast::<Sender<()>>()).send(()).unwrap();
        }
        check_the_host_sees_it("profile=a770-26.14", |_, event, cell| {
            let (sender, receiver) = channel::<()>();
            let (callback, data) = (EventCallback(Some(tell)), Box::into_raw(Box::new(sender)));
            urEventSetCallback(event, ExecutionInfo::COMPLETE, callback, data.cast()).ok();
            receiver.recv().unwrap();
            number_in(cell)
        });
    }

    #[needs(Rur)]
    fn a_host_task_sees_what_the_kernel_wrote() {
        check_the_host_sees_it("profile=a770-26.14", |t, event, cell| {
            let (sender, receiver) = channel();
            let task = host_task(t, t.queue, &[event], move || _ = sender.send(number_in(cell)));
            let seen = receiver.recv().unwrap();
            wait(&[*task]);
            seen
        });
    }
);
