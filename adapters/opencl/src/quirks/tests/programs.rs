use super::*;
use crate::driver::ClKernel;
use ur_api::adapter::Arg;

const ONE: &str = "kernel void one(global int *out) { *out = 1; }";

fn imported(bare: &Bare, program: &ClProgram) -> Ref<Program> {
    let native = |handle: *mut c_void| Native { handle: handle as usize, owned: false };
    // SAFETY: both handles are live.
    unsafe {
        let context = Context::import(native(bare.raw()), &[]).unwrap();
        Program::import(native(program.raw()), &context).unwrap()
    }
}

#[test]
fn slow_compile_method() {
    let method = || std::env::var(VARIABLE).ok();
    let step =
        |at| format!("if (m[{at}] > 0) {{ t[i] += t[i ^ 1]; barrier(CLK_LOCAL_MEM_FENCE); }}");
    let source = format!(
        "kernel void steps(global float *out, local float *t, global int *m) {{
            size_t i = get_local_id(0);
            t[i] = out[i];
            {}
            out[i] = t[i ^ 2];
        }}",
        String::from_iter((0..6).map(step))
    );
    // The code's size stands for the time, which no test may depend on. It grows by whole pages,
    // and by how many depends on the processor.
    assert!(survives("unset", &[(VARIABLE, None)], || {
        let applies = has(Quirk::SlowCompileMethod);
        assert_eq!(method(), None, "listing the device changes nothing");
        let before = applies.then(|| Bare::new().binary_size(&source));
        drop(context());
        assert_eq!(method().as_deref(), applies.then_some("cbs"));
        if let Some(before) = before {
            // SAFETY: the name ends with a zero, and `dladdr` only fills `file`.
            let is_in_a_file = unsafe {
                let (value, mut file) =
                    (libc::getenv(c"POCL_WORK_GROUP_METHOD".as_ptr()), std::mem::zeroed());
                libc::dladdr(value.cast(), &mut file) != 0
            };
            assert!(!is_in_a_file, "the variable would dangle once that file is unloaded");
            let after = Bare::new().binary_size(&source);
            assert!(
                before > after + 2048,
                "{before} bytes of code by default, and {after} with rur"
            );
        }
    }));
    assert!(survives("chosen", &[(VARIABLE, Some("loops"))], || {
        drop(context());
        let values = std::env::vars_os().filter(|(name, _)| name == VARIABLE).map(|it| it.1);
        assert_eq!(Vec::from_iter(values), ["loops"]);
    }));
}

#[test]
fn no_required_sub_group_size() {
    if !device().extensions.has("cl_intel_required_subgroup_size") {
        return assert!(!has(Quirk::NoRequiredSubGroupSize));
    }
    let (bare, id) = (Bare::new(), device().raw());
    let built = bare.build(ONE);
    let program = imported(&bare, &built);
    // SAFETY: the handles are live, and `size` has the size stated.
    unsafe {
        let kernel = Kernel::create(&program, c"one").unwrap();
        let (query, mut size) = (CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL, 0usize);
        let (raw, place) = (kernel.native() as cl_kernel, (&raw mut size).cast());
        let asked =
            call!(api(), clGetKernelSubGroupInfo(raw, id, query, 0, null(), 8, place, null_mut()));
        assert_eq!(asked.is_err(), has(Quirk::NoRequiredSubGroupSize));
        let answer = kernel.sub_group_info(device(), KernelSubGroupInfo::SUB_GROUP_SIZE_INTEL);
        assert_eq!(code(answer), Code::SUCCESS);
        let raw = ClKernel::borrow(raw, device().platform.handle);
        assert_eq!(crate::quirks::required_sub_group_size(&raw, &program), Some(0));
    }
}

#[test]
fn aborts_on_constants() {
    let bare = Bare::new();
    let program = bare.program(ONE);
    let lives = survives("bare", &[], || {
        let value = ONE.as_ptr().cast();
        // SAFETY: the program is live, and the value has a byte.
        _ = unsafe { call!(api(), clSetProgramSpecializationConstant(program.raw(), 0, 1, value)) };
    });
    assert_eq!(!lives, has(Quirk::AbortsOnConstants));
    assert!(imported(&bare, &program).specialize(0, &[0]).is_err());
}

/// The conformance suite shows the remedy.
#[test]
fn dies_on_linked_builds() {
    let lives = survives("bare", &[], || {
        let bare = Bare::new();
        let input = bare.program("kernel void own(global int *out) { out[get_global_id(0)] = 1; }");
        input.compile(&[], c"").unwrap();
        let linked = ClProgram::link(bare.handle(), &[], &[&input], c"").ok().unwrap();
        _ = [c"", c"-cl-mad-enable"].map(|options| linked.build(&[], options));
    });
    assert_eq!(!lives, has(Quirk::DiesOnLinkedBuilds));
}

/// The step `cache-states` shows that the kept programs work.
#[test]
fn no_program_cache() {
    if device().spirv().unwrap().is_none() {
        return assert!(!has(Quirk::NoProgramCache));
    }
    let folder = tempfile::tempdir().unwrap();
    assert!(survives("builds", &[("RUR_CACHE", folder.path().to_str())], || {
        let spirv = include_bytes!("../../../../../conformance/kernels/small.spv");
        Program::from_il(&context(), spirv).unwrap().build(&[], c"").unwrap();
    }));
    assert_eq!(folder.path().join("programs").exists(), has(Quirk::NoProgramCache));
}

#[test]
fn unchecked_argument_index() {
    let bare = Bare::new();
    let kernel = Kernel::create(&imported(&bare, &bare.build(ONE)), c"one").unwrap();
    let lives = survives("bare", &[], || {
        let (raw, value) = (kernel.native() as cl_kernel, ONE.as_ptr().cast());
        // SAFETY: OpenCL demands an error here, and this process is for the driver's fault.
        assert!(unsafe { call!(api(), clSetKernelArg(raw, u32::MAX, 4, value)) }.is_err());
    });
    assert_eq!(!lives, has(Quirk::UncheckedArgumentIndex));
    let set = kernel.set_arg(u32::MAX, Arg::Value(&[0; 4]));
    assert_eq!(code(set), Code::INVALID_KERNEL_ARGUMENT_INDEX);
}

/// The conformance cases `chosen_devices::` show rur's answer.
#[test]
fn one_build_for_all_devices() {
    let keeps_both = survives("bare", &[("POCL_DEVICES", Some("pthread pthread"))], || {
        let [first, second, ..] = device().platform.devices() else { return };
        let ids = [first.raw(), second.raw()];
        let program = Bare::over(&ids).program(ONE);
        for id in &ids {
            // SAFETY: the handles are live.
            unsafe { call!(api(), clBuildProgram(program.raw(), 1, id, null(), None, null_mut())) }
                .unwrap();
        }
        let sizes: Vec<usize> = program.info(CL_PROGRAM_BINARY_SIZES).unwrap();
        assert_eq!(sizes.iter().filter(|size| **size > 0).count(), 2);
    });
    assert_eq!(!keeps_both, has(Quirk::OneBuildForAllDevices));
}

#[test]
fn lists_need_indirect_access() {
    if !has_intels_usm() {
        return assert!(!has(Quirk::ListsNeedIndirectAccess));
    }
    let (bare, usm) = (Bare::new(), &device().platform.functions);
    let (program, queue) = (imported(&bare, &bare.build(ONE)), bare.queue(device(), 0).unwrap());
    let [theirs, ours] = [(); 2].map(|()| Kernel::create(&program, c"one").unwrap());
    // SAFETY: the handles are live, the list has the size stated, and each launch is waited for.
    unsafe {
        let list = [create!(usm, clHostMemAllocINTEL(bare.raw(), null(), 4, 0)).unwrap()];
        let launch = |kernel: cl_kernel| {
            call!(usm, clSetKernelArgMemPointerINTEL(kernel, 0, list[0]))?;
            let next = ClCommand { queue: &queue, after: &WaitList::default(), wants_event: false };
            enqueue!(api(), next, clEnqueueNDRangeKernel(kernel, 1, null(), &1, null()))?;
            call!(api(), clFinish(queue.raw()))
        };
        let (raw, name) = (theirs.native() as cl_kernel, CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL);
        call!(api(), clSetKernelExecInfo(raw, name, 8, list.as_ptr().cast())).unwrap();
        assert_eq!(launch(raw).is_err(), has(Quirk::ListsNeedIndirectAccess));
        ours.set_exec_info(ExecInfo::Pointers(&list)).unwrap();
        assert_eq!(code(launch(ours.native() as cl_kernel)), Code::SUCCESS);
    }
}
