//! Cooperative launches, which SYCL uses for kernels that synchronize their root group.

use super::*;

/// Launches over `global` items with the arguments that `kernel` has.
unsafe fn launch(t: &Rig, kernel: KernelHandle, global: usize, local: *const usize) -> Status {
    let flags = KernelLaunchFlags::COOPERATIVE;
    let properties = KernelLaunchExtProperties { flags, ..Default::default() };
    enqueue!(urEnqueueKernelLaunch(t.queue, kernel, 1, null(), &global, local, &properties))
}

/// Runs one group of `mirror_groups`, in which each work-item reads what another has written.
unsafe fn mirrored(t: &Rig, local: *const usize) -> Vec<u32> {
    let (kernel, numbers) = (t.kernel(c"mirror_groups"), t.buffer(&[1u32, 2, 3, 4]));
    for (arg, index) in args![*numbers, Arg::Local(16), Arg::Local(16)].iter().zip(0..) {
        arg.set(*kernel, index).ok();
    }
    launch(t, *kernel, 4, local).ok();
    t.finish();
    t.read(*numbers)
}

unsafe fn most_groups(t: &Rig, kernel: KernelHandle, local: &[usize], memory: usize) -> u32 {
    let (dimensions, local) = (local.len() as u32, local.as_ptr());
    output(|out| {
        urKernelSuggestMaxCooperativeGroupCount(kernel, t.device, dimensions, local, memory, out)
    })
}

cases! {
    #[needs(Rur, Results)]
    fn a_launch_of_one_group_runs_with_or_without_a_local_size(t: &Rig) {
        let abilities = info(t.device, OfDevice::KERNEL_LAUNCH_CAPABILITIES);
        assert_eq!(abilities, KernelLaunchPropertiesFlags::COOPERATIVE);
        assert_eq!(mirrored(t, &4), [12, 9, 6, 3]);
        assert_eq!(mirrored(t, null()), [12, 9, 6, 3]);
    }

    #[needs(Rur)]
    fn a_launch_of_several_groups_is_refused(t: &Rig) {
        only_if(t.backend() == Backend::OPENCL, "the backend is OpenCL");
        let (kernel, number) = (t.kernel(c"scale"), t.buffer(&[0u32; 2]));
        t.launch(*kernel, &[2], args![*number, 1, 1]).style(Style::SetArgs).run();
        launch(t, *kernel, 2, &1).is(Code::UNSUPPORTED_FEATURE).naming("one work-group");
    }

    #[needs(Rur)]
    fn the_group_count_is_zero_only_for_a_group_that_does_not_fit(t: &Rig) {
        let (kernel, required) = (t.kernel(c"scale"), t.kernel(c"required_size"));
        let items = info((*kernel, t.device), OfGroup::WORK_GROUP_SIZE);
        let memory = info(t.device, OfDevice::LOCAL_MEM_SIZE) as usize;
        assert_ne!(most_groups(t, *kernel, &[items], 0), 0);
        assert_eq!(most_groups(t, *kernel, &[items, 2], 0), 0);
        assert_eq!(most_groups(t, *kernel, &[0], 0), 0);
        assert_ne!(most_groups(t, *kernel, &[1], memory / 2), 0);
        assert_eq!(most_groups(t, *kernel, &[1], memory + 1), 0);
        assert_ne!(most_groups(t, *required, &[4, 2], 0), 0);
        assert_eq!(most_groups(t, *required, &[8], 0), 0);
    }

    #[needs(Rur)]
    fn level_zero_runs_as_many_groups_as_its_driver_says_and_no_more() {
        let soft = ze::Soft::start("cooperative_groups=100");
        let t = soft.rig();
        let (kernel, numbers) = (t.kernel(c"scale"), t.buffer(&[1u32; 404]));
        t.launch(*kernel, &[404], args![*numbers, 2, 1]).style(Style::SetArgs).run();
        assert_eq!(most_groups(&t, *kernel, &[8], 0), 100);
        // The query has left another group size with the driver.
        t.launch(*kernel, &[404], args![*numbers, 2, 1]).style(Style::SetArgs).run();
        launch(&t, *kernel, 404, &4).is(Code::INVALID_ARGUMENT).naming("cooperative");
        let call = "calls.zeCommandListAppendLaunchCooperativeKernel";
        assert_eq!(soft.growth(call, || launch(&t, *kernel, 400, &4).ok()), 1);
        t.finish();
        assert_eq!(t.read::<u32>(*numbers), [[15; 400].as_slice(), &[7; 4]].concat());

        let memory = info(t.device, OfDevice::LOCAL_MEM_SIZE) as usize;
        let [with_all, with_half] = [memory, memory / 2].map(|it| most_groups(&t, *kernel, &[8], it));
        assert!(with_all > 0 && with_half == 2 * with_all, "{with_all} and {with_half} groups");
    }

    #[needs(Rur)]
    fn level_zero_is_told_that_the_launch_is_cooperative() {
        let soft = ze::Soft::start("");
        let t = soft.rig();
        let call = "calls.zeCommandListAppendLaunchCooperativeKernel";
        assert_eq!(soft.growth(call, || drop(mirrored(&t, &4))), 1);
    }
}
