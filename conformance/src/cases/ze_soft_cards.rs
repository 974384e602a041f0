//! What one card of a context asks of another, on a ze-soft that each case sets up.

use super::ze_soft_devices::STRANGERS;
use super::*;
use crate::harness::ze::{Soft, native_context, native_device, queue_on, ze};
use ze_sys::*;

const PEERS: &str = "device=A;device=B";

unsafe fn residents_of_an_allocation(settings: &str) -> i64 {
    let soft = Soft::start(settings);
    let t = soft.rig();
    let allocate = || drop(t.alloc_with(UsmType::DEVICE, null(), 4));
    soft.growth("calls.zeContextMakeMemoryResident", allocate)
}

/// Events, USM and a buffer pass between two cards while their work is still queued.
unsafe fn check_two_cards_take_turns(profile: &str, cards: &str) {
    let soft = Soft::start(&format!("profile={profile};{cards}"));
    let t = soft.rig();
    let (kernel, far) = (t.kernel(c"scale"), queue_on(&t, soft.devices[1]));
    let (buffer, near, result) = (t.buffer(&[0u32]), t.usm(&[0u32]), t.usm(&[0u32]));
    let remote = output(|out| {
        urUSMDeviceAlloc(t.context, soft.devices[1], null(), UsmPoolHandle::NULL, 4, out)
    });
    let copy = |queue, to, from, after: EventHandle| {
        create(|out| urEnqueueUSMMemcpy(queue, Bool::FALSE, to, from, 4, 1, &after, out))
    };
    soft.set("hold=on");
    let first = t.launch(*kernel, &[1], args![&near, 10, 1]).submit();
    let there = copy(*far, remote, near.start, *first);
    let second = t.launch(*kernel, &[1], args![remote, 10, 2]).on(*far).after(&[*there]).submit();
    let mut last = copy(t.queue, result.start, remote, *second);
    for (queue, digit) in [(t.queue, 3), (*far, 4), (t.queue, 5)] {
        last =
            t.launch(*kernel, &[1], args![*buffer, 10, digit]).on(queue).after(&[*last]).submit();
    }
    soft.set("hold=off");
    eventually("the work ends with no wait for it", || is_complete(*last));
    assert_eq!([result.read::<u32>(), t.read(*buffer)], [[12], [345]]);
    urUSMFree(t.context, remote).ok();
    partition::check_2d_copy(soft.devices[0], soft.devices[1], [3 << 20, 3]);
}

cases!(
    #[needs(Rur)]
    fn two_a770_of_25_13_take_turns_as_peers() {
        check_two_cards_take_turns("a770-25.13", PEERS);
    }

    #[needs(Rur)]
    fn two_a770_of_25_13_take_turns_without_peer_access() {
        check_two_cards_take_turns("a770-25.13", STRANGERS);
    }

    #[needs(Rur)]
    fn two_a770_of_26_14_take_turns_as_peers() {
        check_two_cards_take_turns("a770-26.14", PEERS);
    }

    #[needs(Rur)]
    fn two_a770_of_26_14_take_turns_without_peer_access() {
        check_two_cards_take_turns("a770-26.14", STRANGERS);
    }

    #[needs(Rur)]
    fn two_b580_take_turns_as_peers() {
        check_two_cards_take_turns("b580", PEERS);
    }

    #[needs(Rur)]
    fn two_b580_take_turns_without_peer_access() {
        check_two_cards_take_turns("b580", STRANGERS);
    }

    #[needs(Rur)]
    fn two_lunar_lakes_take_turns_as_peers() {
        check_two_cards_take_turns("lnl", PEERS);
    }

    #[needs(Rur)]
    fn two_lunar_lakes_take_turns_without_peer_access() {
        check_two_cards_take_turns("lnl", STRANGERS);
    }

    #[needs(Rur)]
    fn a_b580_and_an_integrated_gpu_take_turns() {
        // Beside that chip rur uses ordinary events, of which the driver makes counters on the B580.
        let integrated = "device=B;ip=20.4.4;integrated=on;coherent_host=off";
        check_two_cards_take_turns("b580", &format!("peer_access=off;device=A;{integrated}"));
    }

    #[needs(Rur)]
    fn a_copy_of_many_megabytes_reaches_a_card_that_is_no_peer() {
        let soft = Soft::start(STRANGERS);
        partition::check_2d_copy(soft.devices[0], soft.devices[1], [3 << 20, 3]);
    }

    #[needs(Rur)]
    fn queued_copies_from_a_card_that_is_no_peer_share_one_list_there() {
        let soft = Soft::start(&format!("profile=b580;{STRANGERS}"));
        let t = soft.rig();
        let (far, near) = (soft.devices[1], t.usm(&[0u8; 40]));
        let remote =
            output(|out| urUSMDeviceAlloc(t.context, far, null(), UsmPoolHandle::NULL, 1, out));
        enqueue!(urEnqueueUSMMemcpy(t.queue, Bool::TRUE, remote, [7u8].as_ptr().cast(), 1)).ok();
        soft.set("hold=on");
        let lists = soft.growth("calls.zeCommandListCreateImmediate", || {
            for to in (0..40).map(|index| near.start.byte_add(index)) {
                enqueue!(urEnqueueUSMMemcpy(t.queue, Bool::FALSE, to, remote, 1)).ok();
            }
        });
        soft.set("hold=off");
        assert_eq!(near.read::<u8>(), [7; 40]);
        urUSMFree(t.context, remote).ok();
        assert_eq!(lists, 0);
    }

    #[needs(Rur)]
    fn device_memory_is_made_resident_on_its_card_and_not_on_its_peers() {
        assert_eq!(residents_of_an_allocation(PEERS), 1);
    }

    #[needs(Rur)]
    fn device_memory_is_not_made_resident_on_a_card_that_is_no_peer() {
        assert_eq!(residents_of_an_allocation(STRANGERS), 1);
    }

    #[needs(Rur)]
    fn memory_that_cannot_be_made_resident_is_freed_and_refused() {
        let soft = Soft::start(PEERS);
        let t = soft.rig();
        urUsmP2PEnablePeerAccessExp(soft.devices[1], t.device).ok();
        soft.set("fail_in=zeContextMakeMemoryResident;fail_with=ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;fail=2");
        let allocate =
            || _ = t.try_alloc(UsmType::DEVICE, null(), 4, unused()).is(Code::OUT_OF_DEVICE_MEMORY);
        assert_eq!(soft.growth("calls.zeMemFree", allocate), 1);
    }

    #[needs(Rur)]
    fn a_card_that_has_read_a_buffer_sees_each_later_change_by_another() {
        let soft = Soft::start(STRANGERS);
        let t = soft.rig();
        let (buffer, far) = (t.buffer(&[0u8; 4]), queue_on(&t, soft.devices[1]));
        let expect = |byte: u8| {
            let mut seen = [0u8; 4];
            t.finish();
            enqueue!(urEnqueueMemBufferRead(*far, *buffer, Bool::TRUE, 0, 4, target(&mut seen)))
                .ok();
            assert_eq!(seen, [byte; 4]);
        };
        expect(0);
        buffer::fill(&t, *buffer, &[1], 0, 4).ok();
        expect(1);
        buffer::write(&t, *buffer, 0, &[2; 4]).ok();
        expect(2);
        enqueue!(urEnqueueMemBufferCopy(t.queue, *t.buffer(&[3u8; 4]), *buffer, 0, 0, 4)).ok();
        expect(3);
        let (other, at, all) = (t.buffer(&[4u8; 4]), origin([0; 3]), region([2, 2, 1]));
        enqueue!(urEnqueueMemBufferCopyRect(t.queue, *other, *buffer, at, at, all, 0, 0, 0, 0))
            .ok();
        expect(4);
    }

    #[needs(Rur)]
    fn only_the_card_that_launches_is_given_a_pointer() {
        let soft = Soft::start(STRANGERS);
        let t = soft.rig();
        let (number, kernel) = (t.usm_of(UsmType::HOST, &[0u32]), t.kernel(c"scale"));
        let (far, other) = (queue_on(&t, soft.devices[1]), t.usm_of(UsmType::HOST, &[0u32]));
        t.launch(*kernel, &[1], args![&other, 10, 1]).run();
        let given = soft.growth("calls.zeKernelSetArgumentValue", || {
            t.launch(*kernel, &[1], args![&number]).run();
        });
        assert_eq!(given, 1);
        t.launch(*kernel, &[1], args![]).on(*far).run();
        assert_eq!(number.read::<u32>(), [11]);
    }

    #[needs(Rur)]
    fn a_program_that_one_card_rejects_runs_on_the_other() {
        let soft = Soft::start(PEERS);
        let (t, far) = (soft.rig(), soft.devices[1]);
        soft.set("fail_in=zeModuleCreate;fail_with=ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;fail=1");
        let (kernel, number) = (t.kernel(c"scale"), t.usm(&[0u32]));
        t.check_scale(*kernel, *queue_on(&t, far));
        let launch = t.launch(*kernel, &[1], args![&number, 1, 1]);
        launch.status().is(Code::INVALID_PROGRAM_EXECUTABLE).naming("A has rejected");
        let statuses = [t.device, far].map(|it| info((t.basic(), it), OfBuild::STATUS));
        assert_eq!(statuses, [ProgramBuildStatus::ERROR, ProgramBuildStatus::SUCCESS]);
    }

    #[needs(Rur)]
    fn a_native_module_and_kernel_of_the_second_card_run_there() {
        let soft = Soft::start(PEERS);
        let (t, far, il) = (soft.rig(), soft.devices[1], spirv!("basic"));
        let desc = ze_module_desc_t {
            inputSize: il.len(),
            pInputModule: il.as_ptr(),
            ..Default::default()
        };
        let mut module = Default::default();
        ze!(zeModuleCreate(native_context(&t), native_device(far), &desc, &mut module, null_mut()));
        let owned =
            ProgramNativeProperties { isNativeHandleOwned: Bool::TRUE, ..Default::default() };
        let program = create(|out| {
            urProgramCreateWithNativeHandle(module.0 as usize, t.context, &owned, out)
        });
        let (kernel, queue) = (kernel_of(*program, c"scale"), queue_on(&t, far));
        t.check_scale(*kernel, *queue);
        let native = output(|out| urKernelGetNativeHandle(*kernel, out));
        let twin =
            create(|out| urKernelCreateWithNativeHandle(native, t.context, *program, null(), out));
        t.check_scale(*twin, *queue);
    }
);
