//! Mistakes that programs make. Each has its own code, a message that names the cause, and leaves
//! the objects usable.

use super::*;

/// Only launches, so that it holds on a simulator too.
unsafe fn still_runs(t: &Rig, program: ProgramHandle) {
    t.launch(*kernel_of(program, c"odds"), &[2], args![*t.buffer(&[0u32; 2])]).run();
}

unsafe fn largest_allocation(t: &Rig) -> usize {
    let [reported, all] =
        [OfDevice::MAX_MEM_ALLOC_SIZE, OfDevice::GLOBAL_MEM_SIZE].map(|it| info(t.device, it));
    // On Intel's chips that stop at 4 GB, rur goes beyond what it reports.
    let is_intels_gpu = info(t.platform, OfPlatform::EXTENSIONS)
        .contains("relaxed_allocation_limits")
        || info(t.device, OfDevice::EXTENSIONS).contains("cl_intel_driver_diagnostics");
    let is_relaxed = is_rur() && is_intels_gpu && reported <= 4 << 30 && all > 4 << 30;
    (if is_relaxed { all } else { reported }) as usize
}

cases!(
    fn a_missing_kernel_name(t: &Rig) {
        let program = t.program(spirv!("small"));
        urKernelCreate(program, c"absent".as_ptr(), unused())
            .is(Code::INVALID_KERNEL_NAME)
            .naming("absent");
        still_runs(t, program);
    }

    fn a_failed_build(t: &Rig) {
        let program = t.unbuilt(spirv!("caller"));
        urProgramBuild(t.context, *program, null())
            .is(Code::PROGRAM_BUILD_FAILURE)
            .naming("square");
        assert_eq!(info((*program, t.device), OfBuild::STATUS), ProgramBuildStatus::ERROR);
        let log = info((*program, t.device), OfBuild::LOG);
        assert!(log.contains("square"), "the log is {log:?}");
        urKernelCreate(*program, c"squares".as_ptr(), unused())
            .fails(Code::INVALID_PROGRAM_EXECUTABLE);
        still_runs(t, t.program(spirv!("small")));
    }

    #[needs(Checks)]
    fn empty_spirv(t: &Rig) {
        t.try_program(&[], unused()).is(Code::INVALID_SIZE).naming("empty");
        still_runs(t, t.program(spirv!("small")));
    }

    #[needs(Rur)]
    fn spirv_that_is_cut_short_anywhere(t: &Rig) {
        let il = spirv!("small");
        for length in [1, 4, 19, 20, 22, il.len() / 8 * 4, il.len() - 8, il.len() - 4, il.len() - 1]
        {
            println!("{length} of {} bytes", il.len());
            t.try_program(&il[..length], unused()).is(Code::INVALID_BINARY).naming("SPIR-V");
        }
        t.try_program(&noise(400, 1), unused()).is(Code::INVALID_BINARY).naming("SPIR-V");
        still_runs(t, *t.built(il));
    }

    #[needs(Rur)]
    fn spirv_of_a_version_that_does_not_exist(t: &Rig) {
        let mut il = spirv!("small").to_vec();
        il[4..8].copy_from_slice(&0x0001_0900u32.to_le_bytes());
        t.try_program(&il, unused()).is(Code::UNSUPPORTED_VERSION).naming("1.9");
        still_runs(t, t.program(spirv!("small")));
    }

    fn an_impossible_work_group_size(t: &Rig) {
        let (kernel, required) = (t.kernel(c"scale"), t.kernel(c"required_size"));
        let limit = info((*kernel, t.device), OfGroup::WORK_GROUP_SIZE);
        let numbers = t.buffer(&vec![0u32; 2 * limit.max(32)]);
        let launch = |global: &[usize], local: &[usize]| {
            t.launch(*kernel, global, args![*numbers, 1, 1]).local(local).status()
        };
        let code = Code::INVALID_WORK_GROUP_SIZE;
        t.launch(*required, &[8, 4], args![*numbers])
            .local(&[2, 2])
            .status()
            .is(code)
            .naming("4, 2");
        if is_rur() {
            launch(&[4], &[0]).is(code);
        }
        launch(&[limit, 2], &[limit, 2]).is(code).naming(limit);
        launch(&[2 * limit], &[2 * limit]).fails(code).naming(limit);
        launch(&[4], &[2]).ok();
        t.finish();
    }

    fn a_usm_allocation_over_the_limit(t: &Rig) {
        let limit = largest_allocation(t);
        for kind in t.usm_kinds() {
            for size in [limit.saturating_mul(1024), usize::MAX] {
                t.try_alloc(kind, null(), size, unused()).is(Code::INVALID_USM_SIZE).naming(limit);
            }
            t.alloc_with(kind, null(), 64);
        }
        t.try_alloc(UsmType::DEVICE, null(), limit + 1, unused())
            .is(Code::INVALID_USM_SIZE)
            .naming(limit);
    }

    #[needs(Rur)]
    fn a_buffer_over_the_limit(t: &Rig) {
        let limit = largest_allocation(t);
        for size in [limit + 1, usize::MAX] {
            t.try_buffer(MemFlags::READ_WRITE, size, null_mut(), unused())
                .is(Code::INVALID_BUFFER_SIZE)
                .naming(limit);
        }
        t.read::<u32>(*t.buffer(&[0u32]));
    }

    #[needs(Rur, Results)]
    fn a_range_that_does_not_fit_64_bits(t: &Rig) {
        let (kernel, numbers) = (t.kernel(c"scale"), t.buffer(&[0u32; 4]));
        let code = Code::INVALID_GLOBAL_WIDTH_DIMENSION;
        t.launch(*kernel, &[1 << 32; 3], args![*numbers, 1, 1]).status().is(code).naming("64 bits");
        t.launch(*kernel, &[4], args![*numbers, 1, 1]).offset(&[usize::MAX]).status().is(code);
        t.check_scale(*kernel, t.queue);
    }
);
