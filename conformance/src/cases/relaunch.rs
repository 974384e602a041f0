//! What a runtime could get wrong by keeping arguments, sizes and event objects between launches.

use super::*;
use crate::harness::ze::{Soft, ze};
use libloading::os::unix::Library;

const SET_ARGUMENT: &str = "calls.zeKernelSetArgumentValue";

/// Sets a number behind the runtime's back.
unsafe fn set_natively(t: &Rig, kernel: usize, index: u32, value: u32) {
    let value = (&raw const value).cast();
    if t.backend() == Backend::LEVEL_ZERO {
        ze!(zeKernelSetArgumentValue(ze_sys::ze_kernel_handle_t(kernel as _), index, 4, value));
        return;
    }
    type Set = unsafe extern "C" fn(usize, u32, usize, *const c_void) -> i32;
    let opencl = Library::open(Some("libOpenCL.so.1"), libc::RTLD_NOW | libc::RTLD_NOLOAD).unwrap();
    assert_eq!(opencl.get::<Set>("clSetKernelArg").unwrap()(kernel, index, 4, value), 0);
}

/// Launches `scale` on one number with no event, after `change` has had its way with the arguments.
unsafe fn launch_changed(
    t: &Rig,
    kernel: KernelHandle,
    args: Vec<Arg>,
    change: impl FnOnce(&mut [ExpKernelArgProperties; 3]),
) -> Status {
    let mut list = [0, 1, 2].map(|index| args[index as usize].describe(index));
    change(&mut list);
    #[rustfmt::skip]
    return urEnqueueKernelLaunchWithArgsExp(
        t.queue, kernel, 1, null(), &1, null(), 3, list.as_ptr(), null(), 0, null(), null_mut());
}

cases!(
    #[needs(Results)]
    fn arguments_go_by_their_index_when_a_launch_brings_them_in_another_order(t: &Rig) {
        let (kernel, number) = (t.kernel(c"scale"), t.usm(&[1u32]));
        for swaps in [false, false, true, true, false] {
            let args = if swaps { args![&number, 1, 10] } else { args![&number, 10, 1] };
            let swap = |list: &mut [ExpKernelArgProperties; 3]| {
                (list[1].index, list[2].index) = if swaps { (2, 1) } else { (1, 2) }
            };
            launch_changed(t, *kernel, args, swap).ok();
        }
        urQueueFinish(t.queue).ok();
        assert_eq!(number.read::<u32>(), [111_111]);
    }

    #[needs(Results, Rur)]
    fn a_launch_that_is_like_the_last_but_for_one_fault_is_refused(t: &Rig) {
        type Change = fn(&mut [ExpKernelArgProperties; 3]);
        let faults: [(Change, Code); 5] = [
            (|list| list[2].index = 3, Code::INVALID_KERNEL_ARGUMENT_INDEX),
            (|list| list[2].index = u32::MAX, Code::INVALID_KERNEL_ARGUMENT_INDEX),
            (|list| list[2].r#type = ExpKernelArgType(77), Code::INVALID_ENUMERATION),
            (|list| list[2].value.value = null(), Code::INVALID_NULL_POINTER),
            (|list| list[2].size = usize::MAX, Code::INVALID_SIZE),
        ];
        let (kernel, number) = (t.kernel(c"scale"), t.usm(&[0u32]));
        for (fault, code) in faults {
            launch_changed(t, *kernel, args![&number, 1, 1], |_| {}).ok();
            launch_changed(t, *kernel, args![&number, 1, 1], |_| {}).ok();
            launch_changed(t, *kernel, args![&number, 1, 1], fault).is(code);
        }
        urQueueFinish(t.queue).ok();
        assert_eq!(number.read::<u32>(), [10]);
    }

    #[needs(Results)]
    fn a_pointer_becomes_null_and_a_pointer_again(t: &Rig) {
        let (kernel, out) = (t.kernel(c"is_null"), t.usm(&[7u32]));
        for pointer in [out.start, null_mut(), null_mut(), out.start, null_mut()] {
            t.launch(*kernel, &[1], args![&out, pointer]).run();
            assert_eq!(out.read::<u32>(), [if pointer.is_null() { 1 } else { 2 }]);
        }
    }

    #[needs(Results)]
    fn arguments_arrive_when_they_stay_change_and_change_back(t: &Rig) {
        for style in STYLES {
            let (kernel, outs) = (t.kernel(c"values"), [(); 2].map(|()| t.usm(&[0u64; 10])));
            for (which, n) in [(0, 1u8), (0, 1), (1, 1), (1, 2), (0, 1), (0, 0), (1, 0), (1, 1)] {
                let (short, long) = ([0, n], [0, 0, 0, 0, 0, 0, 0, n]);
                let mut record = [0; 20];
                record[19] = n;
                let (out, int) = (&outs[which], u32::from(n));
                t.copy(out.start, source(&[9u64; 10]), out.size);
                let args = args![out, &[n][..], &short[..], int, &long[..], int, &record[..]];
                t.launch(*kernel, &[1], args).style(style).run();
                let n = u64::from(n);
                assert_eq!(out.read::<u64>(), [n, n << 8, n, n << 56, n, 0, 0, 0, 0, n << 24]);
            }
        }
    }

    #[needs(Results)]
    fn a_parameter_takes_buffers_and_pointers_in_turn(t: &Rig) {
        for style in STYLES {
            let (kernel, usm, buffer) = (t.kernel(c"scale"), t.usm(&[0u32]), t.buffer(&[0u32]));
            for memory in args![&usm, *buffer, &usm, &usm, *buffer, *buffer, &usm] {
                t.launch(*kernel, &[1], args![memory, 1, 1]).style(style).run();
            }
            assert_eq!([usm.read::<u32>(), t.read(*buffer)], [[4], [3]], "{style:?}");
        }
    }

    #[needs(Results)]
    fn new_memory_is_used_where_freed_memory_was(t: &Rig) {
        for style in STYLES {
            let kernel = t.kernel(c"scale");
            // Allocators are likely to give the address that was freed last.
            for (kind, round) in t.usm_kinds().into_iter().cycle().zip(0..9) {
                let usm = t.usm_of(kind, &[round; 64]);
                t.launch(*kernel, &[64], args![&usm, 2, 1]).style(style).run();
                assert_eq!(usm.read::<u32>(), [2 * round + 1; 64], "{kind:?}, {style:?}");
            }
            for round in 0..9 {
                let buffer = t.buffer(&[round; 64]);
                t.launch(*kernel, &[64], args![*buffer, 2, 1]).style(style).run();
                assert_eq!(t.read::<u32>(*buffer), [2 * round + 1; 64], "{style:?}");
            }
        }
    }

    #[needs(Results)]
    fn a_new_image_and_a_new_sampler_are_used_where_released_ones_were(t: &Rig) {
        use SamplerAddressingMode as Address;
        let format = ImageFormat { channelType: ImageChannelType::FLOAT, ..RGBA8 };
        // This ends the case on a device without images.
        drop(t.any_sampler());
        let kernel = kernel_of(*t.built(spirv!("images")), c"sample");
        for round in 1..=6 {
            let image = t.image(format, image_2d(1, 1), &[[round as f32; 4]]);
            let (mode, expected) =
                [(Address::CLAMP, 0.0), (Address::CLAMP_TO_EDGE, round as f32)][round % 2];
            let sampler = t.sampler(false, mode, SamplerFilterMode::NEAREST);
            let x = t.buffer(&[9.5f32]);
            t.launch(*kernel, &[1], args![*image, *sampler, *x]).run();
            assert_eq!(t.read::<f32>(*x), [expected], "round {round}");
        }
    }

    #[needs(Results)]
    fn sizes_and_local_memory_change_and_change_back(t: &Rig) {
        let kernel = t.kernel(c"mirror_groups");
        for group in [2, 2, 4, 2, 4] {
            let numbers = t.buffer(&[1u32, 2, 3, 4]);
            let args = args![*numbers, Arg::Local(4 * group), Arg::Local(4 * group)];
            t.launch(*kernel, &[4], args).local(&[group]).run();
            let expected = if group == 2 { [6, 3, 12, 9] } else { [12, 9, 6, 3] };
            assert_eq!(t.read::<u32>(*numbers), expected);
        }
    }

    #[needs(Results, Checks)]
    fn a_refusal_is_repeated_and_the_launch_before_it_works_again(t: &Rig) {
        let (kernel, number) = (t.kernel(c"scale"), t.buffer(&[0u32; 4]));
        let good = || t.launch(*kernel, &[4], args![*number, 1, 1]).local(&[2]).run();
        good();
        for _ in 0..2 {
            Arg::from(&[0u8; 64][..]).set(*kernel, 1).is(Code::INVALID_KERNEL_ARGUMENT_SIZE);
        }
        good();
        for _ in 0..2 {
            let launch = t.launch(*kernel, &[4], args![*number, 1, 1]).local(&[1 << 30]);
            launch.status().is(Code::INVALID_WORK_GROUP_SIZE);
        }
        good();
        assert_eq!(t.read::<u32>(*number), [3; 4]);
    }

    #[needs(Results)]
    fn an_argument_that_native_code_has_changed_is_set_again(t: &Rig) {
        let (kernel, number) = (t.kernel(c"scale"), t.buffer(&[0u32]));
        let add_one = |kernel| t.launch(kernel, &[1], args![*number, 1, 1]).run();
        add_one(*kernel);
        let native = output(|out| urKernelGetNativeHandle(*kernel, out));
        let twin =
            create(|out| urKernelCreateWithNativeHandle(native, t.context, t.basic(), null(), out));
        for kernel in [*kernel, *kernel, *twin, *twin] {
            set_natively(t, native, 2, 100);
            add_one(kernel);
        }
        assert_eq!(t.read::<u32>(*number), [5]);
    }

    #[needs(Results)]
    fn threads_that_share_a_kernel_all_get_its_indirect_access(t: &Rig) {
        const LAUNCHES: u32 = 300;
        let (kernel, key) =
            (t.kernel(c"increment_indirectly"), KernelExecInfo::USM_INDIRECT_ACCESS);
        // This ends the case on a device without USM.
        drop(t.usm(&[0u32]));
        urKernelSetExecInfo(*kernel, key, 1, null(), source(&[Bool::TRUE])).ok();
        let kernel = *kernel;
        let count = || {
            let (queue, number) = (t.new_queue(QueueFlags::empty()), t.usm(&[0u32]));
            let holder = t.usm(&[number.start as u64]);
            (0..LAUNCHES)
                .for_each(|_| t.launch(kernel, &[1], args![&holder]).on(*queue).status().ok());
            urQueueFinish(*queue).ok();
            assert_eq!(number.read::<u32>(), [LAUNCHES]);
        };
        std::thread::scope(|scope| (0..6).for_each(|_| _ = scope.spawn(count)));
    }

    #[needs(Results)]
    fn an_event_shows_nothing_of_one_that_was_released_before_it(t: &Rig) {
        let cell = t.usm_of(UsmType::HOST, &[0u32]);
        let marker = create(|out| urEnqueueEventsWait(t.queue, 0, null(), out));
        wait(&[*marker]);
        drop(marker);
        let event = t.store_slowly(t.queue, &cell, 7);
        assert_eq!(info(*event, OfEvent::COMMAND_TYPE), Command::KERNEL_LAUNCH);
        check_counting(*event);
        wait(&[*event]);
        assert_eq!(cell.start.cast::<u32>().read(), 7);
    }

    #[needs(Rur)]
    fn the_driver_gets_only_arguments_that_changed_or_may_mean_other_memory() {
        let soft = Soft::start("work=off");
        let t = soft.rig();
        let (kernel, number) = (t.kernel(c"scale"), t.usm(&[0u32]));
        let sets = |addend: u32| {
            soft.growth(SET_ARGUMENT, || t.launch(*kernel, &[1], args![&number, 1, addend]).run())
        };
        assert_eq!([sets(1), sets(1), sets(2), sets(2), sets(1)], [3, 0, 1, 0, 1]);
        drop(soft.rig().usm(&[0u32]));
        assert_eq!([sets(1), sets(1)], [1, 0], "after the driver has freed memory");
        output(|out| urContextGetNativeHandle(t.context, out));
        assert_eq!([sets(1), sets(1)], [1, 1], "once native code can free memory");
        output(|out| urKernelGetNativeHandle(*kernel, out));
        assert_eq!([sets(1), sets(1)], [3, 3], "once native code has the kernel");
    }
);
