//! Programs that are built, compiled and linked for some devices of their context.

use super::*;

const NO_FLAGS: ExpProgramFlags = ExpProgramFlags::empty();

unsafe fn build(program: ProgramHandle, devices: &[DeviceHandle]) -> Status {
    urProgramBuildExp(program, devices.len() as u32, devices.as_ptr().cast_mut(), NO_FLAGS, null())
}

unsafe fn compiled(t: &Rig, il: &[u8], devices: &[DeviceHandle]) -> Owned<ProgramHandle> {
    t.require(OfDevice::LINKER_AVAILABLE);
    let (program, list) = (t.unbuilt(il), devices.as_ptr().cast_mut());
    urProgramCompileExp(*program, devices.len() as u32, list, NO_FLAGS, null()).ok();
    program
}

unsafe fn link(
    t: &Rig,
    mut device: DeviceHandle,
    inputs: &[ProgramHandle],
    out: *mut ProgramHandle,
) -> Status {
    let (count, inputs) = (inputs.len() as u32, inputs.as_ptr());
    urProgramLinkExp(t.context, 1, &mut device, NO_FLAGS, count, inputs, null(), out)
}

/// A context of two root devices, or else of two parts of one.
unsafe fn pair(t: &Rig) -> (Rig, [DeviceHandle; 2], Vec<Owned<DeviceHandle>>) {
    t.require(OfDevice::MULTI_DEVICE_COMPILE_SUPPORT_EXP);
    let roots = device::devices_of(t.platform, DeviceType::ALL);
    if let [near, far, ..] = roots[..] {
        return (Rig::new(&[near, far]), [near, far], Vec::new());
    }
    let parts = partition::split(t);
    (Rig::new(&[*parts[0], *parts[1]]), [*parts[0], *parts[1]], parts)
}

unsafe fn is_built(program: ProgramHandle, device: DeviceHandle) -> bool {
    info((program, device), OfBuild::BINARY_TYPE) == ProgramBinaryType::EXECUTABLE
}

/// The first three numbers that a kernel gives on `device`.
unsafe fn run(
    t: &Rig,
    program: ProgramHandle,
    name: &CStr,
    device: DeviceHandle,
) -> Result<Vec<u32>, Status> {
    let queue = create(|out| urQueueCreate(t.context, device, null(), out));
    let (kernel, out) = (kernel_of(program, name), t.buffer(&[0u32; 3]));
    let status = t.launch(*kernel, &[3], args![*out]).on(*queue).status();
    urQueueFinish(*queue).ok();
    if status.code == Code::SUCCESS { Ok(t.read(*out)) } else { Err(status) }
}

cases!(
    #[needs(Results)]
    fn a_build_for_a_second_device_leaves_the_first_one_usable(t: &Rig) {
        let (t, [near, far], _parts) = pair(t);
        let program = t.unbuilt(spirv!("small"));
        build(*program, &[far]).ok();
        assert!(is_built(*program, far));
        build(*program, &[near, near]).ok();
        for device in [near, far] {
            assert!(is_built(*program, device));
            assert_eq!(run(&t, *program, c"odds", device).ok(), Some(vec![1, 3, 5]));
        }
    }

    #[needs(Results, Rur)]
    fn another_device_runs_it_if_it_says_that_it_is_built_and_else_refuses(t: &Rig) {
        let (t, [near, far], _parts) = pair(t);
        let program = t.unbuilt(spirv!("small"));
        build(*program, &[far]).ok();
        assert_eq!(run(&t, *program, c"odds", far).ok(), Some(vec![1, 3, 5]));
        match run(&t, *program, c"odds", near) {
            Ok(seen) => assert_eq!((seen, is_built(*program, near)), (vec![1, 3, 5], true)),
            Err(status) => {
                status.is(Code::INVALID_PROGRAM_EXECUTABLE).naming("not built for");
                assert_eq!(info((*program, near), OfBuild::STATUS), ProgramBuildStatus::NONE);
            }
        }
    }

    #[needs(Results, Rur)]
    fn a_build_for_a_part_runs_there_in_its_parents_context(t: &Rig) {
        let (parts, program) = (partition::split(t), t.unbuilt(spirv!("small")));
        build(*program, &[*parts[1]]).ok();
        assert_eq!(run(t, *program, c"evens", *parts[1]).ok(), Some(vec![0, 2, 4]));
    }

    #[needs(Results, Rur)]
    fn what_is_compiled_for_two_and_linked_for_one_can_still_reach_the_other(t: &Rig) {
        let (t, both @ [near, far], _parts) = pair(t);
        let inputs = [spirv!("caller"), spirv!("callee")].map(|il| compiled(&t, il, &both));
        let linked = create(|out| link(&t, far, &[*inputs[0], *inputs[1]], out));
        assert!(is_built(*linked, far));
        // As libsycl does with a native program.
        if !is_built(*linked, near) {
            build(*linked, &[near]).ok();
        }
        for device in both {
            assert_eq!(run(&t, *linked, c"squares", device).ok(), Some(vec![0, 1, 4]));
        }
    }

    #[needs(Results)]
    fn what_is_compiled_and_linked_for_the_second_device_runs_there(t: &Rig) {
        let (t, [_, far], _parts) = pair(t);
        let inputs = [spirv!("caller"), spirv!("callee")].map(|il| compiled(&t, il, &[far]));
        let linked = create(|out| link(&t, far, &[*inputs[0], *inputs[1]], out));
        assert_eq!(run(&t, *linked, c"squares", far).ok(), Some(vec![0, 1, 4]));
    }

    fn a_failure_has_its_log_and_every_device_answers_for_one(t: &Rig) {
        let (t, [_, far], _parts) = pair(t);
        let program = t.unbuilt(spirv!("caller"));
        build(*program, &[far]).is(Code::PROGRAM_BUILD_FAILURE).naming("square");
        assert_eq!(info((*program, far), OfBuild::STATUS), ProgramBuildStatus::ERROR);
        // libsycl joins the logs of all the program's devices.
        let devices = info(*program, OfProgram::DEVICES);
        let logs: String = devices.iter().map(|it| info((*program, *it), OfBuild::LOG)).collect();
        assert!(logs.contains("square"), "the logs are {logs:?}");
    }

    fn a_link_that_lacks_a_function_fails(t: &Rig) {
        t.require(OfDevice::MULTI_DEVICE_COMPILE_SUPPORT_EXP);
        let (caller, mut failed) =
            (compiled(t, spirv!("caller"), &[t.device]), ProgramHandle::NULL);
        link(t, t.device, &[*caller], &mut failed).is(Code::PROGRAM_LINK_FAILURE);
        if !failed.is_null() {
            assert_eq!(
                info((*Owned::new(failed), t.device), OfBuild::STATUS),
                ProgramBuildStatus::ERROR
            );
        }
    }

    #[needs(Rur)]
    fn no_device_a_stranger_and_unresolved_symbols_are_refused(t: &Rig) {
        let (_, [near, far], _parts) = pair(t);
        let (mut t, flags) = (Rig::new(&[near]), ExpProgramFlags::ALLOW_UNRESOLVED_SYMBOLS);
        let program = t.unbuilt(spirv!("small"));
        build(*program, &[]).is(Code::INVALID_SIZE).naming("numDevices");
        if partition::is_apart(near, far) {
            build(*program, &[near, far]).is(Code::INVALID_DEVICE);
        }
        if !info(near, OfDevice::DYNAMIC_LINK_SUPPORT_EXP).get() {
            urProgramBuildExp(*program, 1, &mut t.device, flags, null())
                .is(Code::UNSUPPORTED_FEATURE)
                .naming("dynamic linking");
        }
        assert!(!is_built(*program, near));
    }

    #[needs(Rur)]
    fn only_a_chosen_card_gets_a_module_and_each_must_accept_it() {
        let soft = ze::Soft::start("device=A;device=B");
        let (t, far) = (soft.rig(), soft.devices[1]);
        let program = t.unbuilt(spirv!("small"));
        assert_eq!(soft.growth("calls.zeModuleCreate", || build(*program, &[far]).ok()), 1);
        assert!(matches!(info(*program, OfProgram::BINARY_SIZES)[..], [0, size] if size > 0));
        soft.set("fail_in=zeModuleCreate;fail_with=ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;fail=1");
        build(*program, &[t.device, far]).is(Code::PROGRAM_BUILD_FAILURE);
        assert_eq!([t.device, far].map(|it| is_built(*program, it)), [false, true]);
    }
);
