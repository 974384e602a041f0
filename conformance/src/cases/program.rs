use super::*;

pub unsafe fn compiled(t: &Rig, il: &[u8]) -> Owned<ProgramHandle> {
    let program = t.unbuilt(il);
    urProgramCompile(t.context, *program, null()).ok();
    program
}

unsafe fn link(t: &Rig, programs: &[ProgramHandle], out: *mut ProgramHandle) -> Status {
    urProgramLink(t.context, programs.len() as u32, programs.as_ptr(), null(), out)
}

unsafe fn state(t: &Rig, program: ProgramHandle) -> (ProgramBuildStatus, ProgramBinaryType) {
    (info((program, t.device), OfBuild::STATUS), info((program, t.device), OfBuild::BINARY_TYPE))
}

pub unsafe fn binary_of(program: ProgramHandle) -> Vec<u8> {
    let [size] = info(program, OfProgram::BINARY_SIZES)[..] else {
        panic!("it has several binaries")
    };
    let mut binary = vec![0u8; size];
    let mut rooms = [binary.as_mut_ptr()];
    ProgramInfo::BINARIES
        .ask(program, size_of_val(&rooms), rooms.as_mut_ptr().cast(), null_mut())
        .ok();
    binary
}

pub unsafe fn from_binary(
    context: ContextHandle,
    mut device: DeviceHandle,
    binary: &[u8],
    out: *mut ProgramHandle,
) -> Status {
    let (mut size, mut start) = (binary.len(), binary.as_ptr());
    urProgramCreateWithBinary(context, 1, &mut device, &mut size, &mut start, null(), out)
}

pub unsafe fn specialize(program: ProgramHandle, constants: &[(u32, &[u8])]) -> Status {
    let describe = |&(id, value): &(u32, &[u8])| SpecializationConstantInfo {
        id,
        size: value.len(),
        pValue: source(value),
    };
    let constants: Vec<_> = constants.iter().map(describe).collect();
    urProgramSetSpecializationConstants(program, constants.len() as u32, constants.as_ptr())
}

unsafe fn with_globals(t: &Rig) -> Owned<ProgramHandle> {
    t.require(OfDevice::GLOBAL_VARIABLE_SUPPORT);
    t.built(spirv!("globals"))
}

/// No query tells of this capability: these two codes do.
pub unsafe fn require_addresses(t: &Rig, program: ProgramHandle, kernel: &CStr) {
    let lacks = [Code::UNSUPPORTED_FEATURE, Code::FUNCTION_ADDRESS_NOT_AVAILABLE];
    let code = urProgramGetFunctionPointer(t.device, program, kernel.as_ptr(), unused()).code;
    require(!lacks.contains(&code), "function pointers");
}

cases!(
    #[needs(Results)]
    fn it_is_built_from_spirv_that_the_caller_has_overwritten(t: &Rig) {
        t.require_spirv();
        let mut il = spirv!("small").to_vec();
        let program = t.unbuilt(&il);
        std::hint::black_box(&mut il).fill(0);
        urProgramBuild(t.context, *program, null()).ok();
        assert_eq!(t.results(*program, c"odds", 3), [1, 3, 5]);
        assert_eq!(t.results(*program, c"evens", 3), [0, 2, 4]);
    }

    fn it_knows_its_origin_and_kernels_and_counts_references(t: &Rig) {
        let program = t.built(spirv!("small"));
        assert_eq!(info(*program, OfProgram::CONTEXT), t.context);
        assert_eq!(info(*program, OfProgram::NUM_DEVICES), 1);
        assert_eq!(info(*program, OfProgram::DEVICES), [t.device]);
        if t.takes_spirv() {
            assert_same(&raw_info(*program, ProgramInfo::IL), spirv!("small"), "the SPIR-V");
        }
        assert!(matches!(optional_info(*program, OfProgram::NUM_KERNELS), None | Some(2)));
        if let Some(names) = optional_info(*program, OfProgram::KERNEL_NAMES) {
            assert!(names == "odds;evens" || names == "evens;odds", "the kernels are {names:?}");
        }
        check_counting(*program);
    }

    fn its_status_and_options_follow_the_build(t: &Rig) {
        let program = t.unbuilt(spirv!("small"));
        assert_eq!(state(t, *program).0, ProgramBuildStatus::NONE);
        urKernelCreate(*program, c"odds".as_ptr(), unused())
            .fails(Code::INVALID_PROGRAM_EXECUTABLE);
        urProgramBuild(t.context, *program, c"-cl-fast-relaxed-math".as_ptr()).ok();
        assert_eq!(
            state(t, *program),
            (ProgramBuildStatus::SUCCESS, ProgramBinaryType::EXECUTABLE)
        );
        assert!(info((*program, t.device), OfBuild::OPTIONS).contains("-cl-fast-relaxed-math"));
    }

    #[needs(Results)]
    fn its_binary_makes_a_program_that_computes_the_same(t: &Rig) {
        let binary = binary_of(*t.built(spirv!("small")));
        let program = create(|out| from_binary(t.context, t.device, &binary, out));
        drop(binary);
        urProgramBuild(t.context, *program, null()).ok();
        assert_eq!(t.results(*program, c"odds", 3), [1, 3, 5]);
    }

    #[needs(Results, Checks)]
    fn a_query_for_the_spirv_of_a_binary_needs_an_output(t: &Rig) {
        let binary = binary_of(*t.built(spirv!("small")));
        let program = create(|out| from_binary(t.context, t.device, &binary, out));
        ProgramInfo::IL.ask(*program, 0, null_mut(), null_mut()).is(Code::INVALID_NULL_POINTER);
    }

    #[needs(Rur)]
    fn bytes_that_are_no_binary_are_refused(t: &Rig) {
        t.require_programs();
        from_binary(t.context, t.device, &[], unused()).is(Code::INVALID_SIZE);
        let mut program = ProgramHandle::NULL;
        let mut status = from_binary(t.context, t.device, &noise(256, 1), &mut program);
        // A driver may look at the bytes only when it builds.
        if status.code == Code::SUCCESS {
            status = urProgramBuild(t.context, *Owned::new(program), null());
        }
        let others = [Code::INVALID_NATIVE_BINARY, Code::PROGRAM_BUILD_FAILURE];
        status.is(if others.contains(&status.code) { status.code } else { Code::INVALID_BINARY });
    }

    #[needs(Results)]
    fn two_compiled_modules_link_into_one_that_calls_across(t: &Rig) {
        t.require(OfDevice::LINKER_AVAILABLE);
        let (caller, callee) = (compiled(t, spirv!("caller")), compiled(t, spirv!("callee")));
        assert_eq!(
            state(t, *caller),
            (ProgramBuildStatus::SUCCESS, ProgramBinaryType::COMPILED_OBJECT)
        );
        let linked = create(|out| link(t, &[*caller, *callee], out));
        drop((caller, callee));
        assert_eq!(state(t, *linked), (ProgramBuildStatus::SUCCESS, ProgramBinaryType::EXECUTABLE));
        assert_eq!(t.results(*linked, c"squares", 4), [0, 1, 4, 9]);
    }

    #[needs(Rur, Results)]
    fn a_second_link_takes_a_build_as_the_first_does(t: &Rig) {
        t.require(OfDevice::LINKER_AVAILABLE);
        // With the cache on, it answers the second.
        let codes = [(); 2].map(|()| {
            let input = compiled(t, spirv!("four"));
            let linked = create(|out| link(t, &[*input], out));
            [c"", c"-cl-mad-enable"].map(|it| urProgramBuild(t.context, *linked, it.as_ptr()).code)
        });
        assert_eq!(codes[0], codes[1]);
    }

    fn a_failed_link_names_the_missing_function(t: &Rig) {
        t.require(OfDevice::LINKER_AVAILABLE);
        let (caller, mut failed) = (compiled(t, spirv!("caller")), ProgramHandle::NULL);
        link(t, &[*caller], &mut failed).is(Code::PROGRAM_LINK_FAILURE).naming("square");
        if !failed.is_null() {
            assert!(info((*Owned::new(failed), t.device), OfBuild::LOG).contains("square"));
        }
    }

    fn a_failed_links_inputs_stay_usable(t: &Rig) {
        t.require(OfDevice::LINKER_AVAILABLE);
        let (caller, mut failed) = (compiled(t, spirv!("caller")), ProgramHandle::NULL);
        link(t, &[*caller], &mut failed).is(Code::PROGRAM_LINK_FAILURE);
        let _failed = (!failed.is_null()).then(|| Owned::new(failed));
        kernel_of(
            *create(|out| link(t, &[*caller, *compiled(t, spirv!("callee"))], out)),
            c"squares",
        );
    }

    #[needs(Results)]
    fn specialization_constants_replace_their_defaults(t: &Rig) {
        t.require(OfDevice::PROGRAM_SET_SPECIALIZATION_CONSTANTS);
        assert_eq!(t.results(*t.built(spirv!("constants")), c"constants", 3), [30, 70, 0]);
        let program = t.unbuilt(spirv!("constants"));
        specialize(*program, &[(3, &1u32.to_ne_bytes()), (7, &(5u64 << 32 | 4).to_ne_bytes())])
            .ok();
        specialize(*program, &[(3, &2u32.to_ne_bytes())]).ok();
        urProgramBuild(t.context, *program, null()).ok();
        assert_eq!(t.results(*program, c"constants", 3), [2, 4, 5]);
    }

    #[needs(Rur, Results)]
    fn each_link_and_each_rebuild_has_the_constants_of_its_time(t: &Rig) {
        t.require(OfDevice::PROGRAM_SET_SPECIALIZATION_CONSTANTS);
        t.require(OfDevice::LINKER_AVAILABLE);
        for value in [1u32, 2, 1] {
            let input = t.unbuilt(spirv!("constants"));
            specialize(*input, &[(3, &value.to_ne_bytes())]).ok();
            urProgramCompile(t.context, *input, null()).ok();
            let linked = create(|out| link(t, &[*input], out));
            assert_eq!(t.results(*linked, c"constants", 1), [value]);
        }
        let program = t.built(spirv!("constants"));
        specialize(*program, &[(3, &9u32.to_ne_bytes())]).ok();
        // With the same options, Intel's CPU driver does not build again.
        urProgramBuild(t.context, *program, c"-cl-mad-enable".as_ptr()).ok();
        assert_eq!(t.results(*program, c"constants", 1), [9]);
    }

    #[needs(Rur)]
    fn a_rebuild_reaches_the_native_handle_of_the_first_build(t: &Rig) {
        only_if(t.backend() == Backend::OPENCL, "the backend is OpenCL");
        let program = t.built(spirv!("constants"));
        let native = || output(|out| urProgramGetNativeHandle(*program, out));
        let first = native();
        urProgramBuild(t.context, *program, c"-cl-mad-enable".as_ptr()).ok();
        assert_eq!(native(), first);
    }

    fn a_constant_needs_its_id_and_its_size(t: &Rig) {
        t.require(OfDevice::PROGRAM_SET_SPECIALIZATION_CONSTANTS);
        let program = t.unbuilt(spirv!("constants"));
        specialize(*program, &[(99, &[0; 4])]).is(Code::INVALID_SPEC_ID).naming(99);
        specialize(*program, &[(3, &[0; 2])]).is(Code::INVALID_VALUE);
    }

    #[needs(Results)]
    fn the_host_and_a_kernel_share_a_global(t: &Rig) {
        let program = with_globals(t);
        let (q, name, block, mut seen) = (t.queue, c"table".as_ptr(), Bool::TRUE, [0u32; 3]);
        enqueue!(urEnqueueDeviceGlobalVariableWrite(
            q,
            *program,
            name,
            block,
            8,
            4,
            source(&[20u32, 30])
        ))
        .ok();
        assert_eq!(t.results(*program, c"double_table", 4), [2, 40, 60, 8]);
        enqueue!(urEnqueueDeviceGlobalVariableRead(
            q,
            *program,
            name,
            block,
            8,
            8,
            target(&mut seen)
        ))
        .ok();
        assert_eq!(seen, [60, 8, 0]);
    }

    #[needs(Results)]
    fn a_globals_address_and_size_reach_its_contents(t: &Rig) {
        let program = with_globals(t);
        require(!info(t.device, OfDevice::USM_DEVICE_SUPPORT).is_empty(), "USM");
        let (mut size, mut seen) = (0, [0u32; 4]);
        let find = |name: &CStr, size, out| {
            urProgramGetGlobalVariablePointer(t.device, *program, name.as_ptr(), size, out)
        };
        let address = output(|out| find(c"table", &raw mut size, out));
        assert_eq!(size, 16);
        t.copy(target(&mut seen), address, 16);
        assert_eq!(seen, [1, 2, 3, 4]);
        find(c"absent", null_mut(), unused()).is(Code::INVALID_VALUE).naming("absent");
    }

    #[needs(Rur)]
    fn a_program_with_globals_shows_only_its_own_kernels_and_spirv(t: &Rig) {
        let program = with_globals(t);
        assert_eq!(info(*program, OfProgram::KERNEL_NAMES), "double_table");
        assert_eq!(info(*program, OfProgram::NUM_KERNELS), 1);
        let (given, mut size) = (spirv!("globals").len(), 0);
        ProgramInfo::IL.ask(*program, 0, null_mut(), &mut size).ok();
        assert_eq!(size, given);
    }

    #[needs(Rur)]
    fn a_read_beyond_a_globals_end_is_refused(t: &Rig) {
        let (program, name) = (with_globals(t), c"table".as_ptr());
        let (q, block) = (t.queue, Bool::TRUE);
        enqueue!(urEnqueueDeviceGlobalVariableRead(q, *program, name, block, 16, 4, unused()))
            .is(Code::INVALID_VALUE)
            .naming("table");
    }

    fn functions_have_addresses_of_their_own(t: &Rig) {
        let program = t.built(spirv!("small"));
        let find =
            |name: &CStr, out| urProgramGetFunctionPointer(t.device, *program, name.as_ptr(), out);
        require_addresses(t, *program, c"odds");
        let [odds, evens] = [c"odds", c"evens"].map(|name| output(|out| find(name, out)));
        assert!(!odds.is_null() && !evens.is_null() && odds != evens, "{odds:?} and {evens:?}");
        find(c"absent", unused()).is(Code::INVALID_KERNEL_NAME).naming("absent");
    }
);
