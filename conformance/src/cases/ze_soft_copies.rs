//! Copies between the host and a device, on ze-soft's profiles, where the CPU does a part of them.

use super::*;
use crate::harness::ze::Soft;

const COPIES: [&str; 2] =
    ["calls.zeCommandListAppendMemoryCopy", "calls.zeCommandListAppendMemoryCopyRegion"];

unsafe fn start_copy(t: &Rig, to: *mut c_void, from: *mut c_void, size: usize) {
    enqueue!(urEnqueueUSMMemcpy(t.queue, Bool::FALSE, to, from, size)).ok();
}

/// Copies `count` numbers to the host and back, behind a kernel that does not start.
unsafe fn check_no_call_blocks(soft: &Soft, t: &Rig, on_host: *mut c_void, count: usize) {
    let (numbers, copy) = (t.usm(&vec![1u32; count]), t.usm(&vec![0u32; count]));
    let (kernel, size) = (t.kernel(c"scale"), 4 * count);
    soft.set("hold=on");
    t.launch(*kernel, &[count], args![&numbers, 2, 5]).status().ok();
    let addresses = [numbers.start, on_host, copy.start].map(|it| it as usize);
    let has_returned = std::thread::scope(|scope| {
        let copies = scope.spawn(|| {
            addresses.windows(2).for_each(|it| start_copy(t, it[1] as _, it[0] as _, size));
        });
        let has_returned = comes_true(|| copies.is_finished());
        soft.set("hold=off");
        has_returned
    });
    assert!(has_returned, "a copy waits in the driver, with the queue's locks");
    assert_same(&copy.read::<u32>(), &vec![7; count], "the copy");
}

unsafe fn check_copies_do_not_block(profile: &str) {
    let soft = Soft::start(&format!("profile={profile}"));
    let t = soft.rig();
    for count in [1, 1 << 10, 1 << 18] {
        check_no_call_blocks(&soft, &t, target(&mut vec![0u32; count]), count);
        let pinned = t.alloc_with(UsmType::HOST, null(), 4 * count);
        check_no_call_blocks(&soft, &t, pinned.start, count);
    }
}

/// The driver's copies for a mapping that is read and written between two kernels.
unsafe fn copies_of_a_mapping(profile: &str) -> i64 {
    let soft = Soft::start(&format!("profile={profile}"));
    let t = soft.rig();
    let (buffer, kernel) = (t.buffer(&[1u32, 2]), t.kernel(c"scale"));
    let copies = || COPIES.map(|name| soft.count(name)).iter().sum::<i64>();
    let (before, flags) = (copies(), MapFlags::READ | MapFlags::WRITE);
    t.launch(*kernel, &[2], args![*buffer, 10, 3]).status().ok();
    let mapped = output(|out| {
        let none = null_mut();
        urEnqueueMemBufferMap(t.queue, *buffer, Bool::TRUE, flags, 0, 8, 0, null(), none, out)
    });
    assert_eq!(mapped.cast::<[u32; 2]>().replace([4, 5]), [13, 23]);
    enqueue!(urEnqueueMemUnmap(t.queue, *buffer, mapped)).ok();
    t.launch(*kernel, &[2], args![*buffer, 10, 6]).run();
    let made = copies() - before;
    assert_eq!(t.read::<u32>(*buffer), [46, 56]);
    made
}

cases!(
    #[needs(Rur)]
    fn a_small_copy_behind_queued_work_does_not_block_on_an_a770() {
        check_copies_do_not_block("a770-26.14");
    }

    #[needs(Rur)]
    fn a_copy_of_ordinary_memory_behind_queued_work_does_not_block_on_lunar_lake() {
        check_copies_do_not_block("lnl");
    }

    #[needs(Rur)]
    fn an_upload_reads_ordinary_memory_only_after_earlier_work_on_a_b580() {
        let soft = Soft::start("profile=b580");
        let (t, mut on_host) = (soft.rig(), [0u32]);
        let (from, to, other) = (t.usm(&[7u32]), t.usm(&[0u32]), t.new_queue(QueueFlags::empty()));
        soft.set("hold=on");
        let (on_host, marker) = (target(&mut on_host), t.marker(*other));
        let none = null_mut();
        urEnqueueUSMMemcpy(t.queue, Bool::FALSE, on_host, from.start, 4, 1, &*marker, none).ok();
        start_copy(&t, to.start, on_host, 4);
        soft.set("hold=off");
        assert_eq!(to.read::<u32>(), [7]);
    }

    #[needs(Rur)]
    fn on_an_idle_queue_the_cpu_makes_a_small_copy_at_once() {
        let soft = Soft::start("profile=a770-26.14");
        let (t, mut seen) = (soft.rig(), [0u32]);
        let number = t.usm(&[7u32]);
        soft.set("hold=on");
        start_copy(&t, target(&mut seen), number.start, 4);
        let pending = soft.count("pending");
        soft.set("hold=off");
        assert_eq!((seen, pending), ([7], 0));
    }

    #[needs(Rur)]
    fn an_integrated_gpu_maps_a_buffer_without_copies() {
        assert_eq!(copies_of_a_mapping("lnl"), 0);
    }

    #[needs(Rur)]
    fn a_card_maps_a_buffer_with_a_copy_each_way() {
        assert_eq!(copies_of_a_mapping("b580"), 2);
    }
);
