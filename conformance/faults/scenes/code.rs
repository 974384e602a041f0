use super::memory::{Allocation, buffer};
use super::*;

unsafe fn unbuilt(set: &Set, il: &[u8]) -> Owned<ProgramHandle> {
    made!(urProgramCreateWithIL(set.context, source(il), il.len(), null()))
}

unsafe fn built(set: &Set, il: &[u8]) -> Owned<ProgramHandle> {
    let program = unbuilt(set, il);
    must!(urProgramBuild(set.context, *program, null()));
    program
}

/// The first device's.
unsafe fn binary_of(stage: &Stage, program: ProgramHandle) -> Vec<u8> {
    let mut sizes = vec![0usize; stage.devices.len()];
    let room = size_of_val(&*sizes);
    must!(ProgramInfo::BINARY_SIZES.ask(program, room, sizes.as_mut_ptr().cast(), null_mut()));
    let mut binaries: Vec<_> = sizes.into_iter().map(|size| vec![0u8; size]).collect();
    let mut starts: Vec<_> = binaries.iter_mut().map(|it| it.as_mut_ptr()).collect();
    must!(ProgramInfo::BINARIES.ask(program, room, starts.as_mut_ptr().cast(), null_mut()));
    binaries.swap_remove(0)
}

/// Over 16 work-items, with the arguments that are set unless it is given some.
unsafe fn launch(
    queue: QueueHandle,
    kernel: KernelHandle,
    args: Vec<Arg>,
    after: &[EventHandle],
) -> Owned<EventHandle> {
    let (none, size, waits) = (null(), &16usize, after.len() as u32);
    let after = if after.is_empty() { null() } else { after.as_ptr() };
    let args: Vec<_> = args.iter().zip(0..).map(|(arg, index)| arg.describe(index)).collect();
    match (args.len() as u32, args.as_ptr()) {
        (0, _) => {
            made!(urEnqueueKernelLaunch(queue, kernel, 1, none, size, none, null(), waits, after))
        }
        (count, args) => made!(urEnqueueKernelLaunchWithArgsExp(
            queue,
            kernel,
            1,
            none,
            size,
            &8,
            count,
            args,
            null(),
            waits,
            after
        )),
    }
}

/// Records what a kernel whose only argument is its output computes.
unsafe fn run(stage: &Stage, set: &Set, program: ProgramHandle, name: &CStr) {
    let (kernel, out) = (made!(urKernelCreate(program, name.as_ptr())), buffer(stage, set));
    launch(set.far, *kernel, args![*out], &[]);
    stage.read("the output", |to| {
        queued!(urEnqueueMemBufferRead(set.far, *out, Bool::TRUE, 0, SIZE, to))
    });
}

/// `basic.cl`, from its binary.
pub(super) unsafe fn basic(stage: &Stage, set: &Set) -> Owned<ProgramHandle> {
    let binary = stage.binary.get_or_init(|| binary_of(stage, *built(set, spirv!("basic"))));
    let (mut devices, count) = (stage.devices.clone(), stage.devices.len());
    let (mut sizes, mut starts) = (vec![binary.len(); count], vec![binary.as_ptr(); count]);
    let (devices, sizes, starts) = (devices.as_mut_ptr(), sizes.as_mut_ptr(), starts.as_mut_ptr());
    let program =
        made!(urProgramCreateWithBinary(set.context, count as u32, devices, sizes, starts, null()));
    must!(urProgramBuild(set.context, *program, null()));
    program
}

/// A launch that failed must not have run, since `scale` would then run twice.
pub(super) unsafe fn launches(stage: &Stage) {
    let set = stage.open(QueueFlags::empty());
    let program = basic(stage, &set);
    let kernel = made!(urKernelCreate(*program, c"scale".as_ptr()));
    let (numbers, none) = (buffer(stage, &set), null());
    let first = launch(set.near, *kernel, args![*numbers, 3, 1], &[]);
    let second = launch(set.far, *kernel, args![*numbers, 5, 1], &[*first]);
    for (arg, index) in args![*numbers, 5, 2].iter().zip(0..) {
        must!(arg.set(*kernel, index));
    }
    must!(urKernelGetSuggestedLocalWorkSize(*kernel, set.near, 1, &0, &16, &mut 0));
    launch(set.near, *kernel, Vec::new(), &[*second]);
    stage.read("the buffer", |to| {
        queued!(urEnqueueMemBufferRead(set.near, *numbers, Bool::TRUE, 0, SIZE, to))
    });
    let Some(usm) = Allocation::new(stage, &set, UsmType::DEVICE) else { return };
    let mirror = made!(urKernelCreate(*program, c"mirror_groups".as_ptr()));
    let indirect = KernelExecInfo::USM_INDIRECT_ACCESS;
    must!(urKernelSetExecInfo(*mirror, indirect, 1, none, source(&[true])));
    launch(set.near, *mirror, args![usm.1, Arg::Local(32), Arg::Local(32)], &[]);
    launch(set.near, *kernel, args![usm.1, 7, 2], &[]);
    stage.read("the USM", |to| queued!(urEnqueueUSMMemcpy(set.near, Bool::TRUE, to, usm.1, SIZE)));
}

pub(super) unsafe fn programs(stage: &Stage) {
    let (set, device) = (stage.open(QueueFlags::empty()), stage.devices[0]);
    let program = unbuilt(&set, spirv!("constants"));
    if has(stage, OfDevice::PROGRAM_SET_SPECIALIZATION_CONSTANTS) {
        let constant = SpecializationConstantInfo { id: 3, size: 4, pValue: source(&stage.input) };
        must!(urProgramSetSpecializationConstants(*program, 1, &constant));
    }
    must!(urProgramBuild(set.context, *program, null()));
    run(stage, &set, *program, c"constants");
    binary_of(stage, *program);
    stage.ask_all(*program, &[ProgramInfo::BINARIES]);
    stage.ask_all::<ProgramBuildInfo>((*program, device), &[]);
    let kernel = made!(urKernelCreate(*program, c"constants".as_ptr()));
    stage.ask_all::<KernelInfo>(*kernel, &[]);
    stage.ask_all::<KernelGroupInfo>((*kernel, device), &[]);
    stage.ask_all::<KernelSubGroupInfo>((*kernel, device), &[]);
    let native = got!(urProgramGetNativeHandle(*program));
    let twin = made!(urProgramCreateWithNativeHandle(native, set.context, null()));
    let native = got!(urKernelGetNativeHandle(*kernel));
    made!(urKernelCreateWithNativeHandle(native, set.context, *twin, null()));
}

pub(super) unsafe fn links(stage: &Stage) {
    let set = stage.open(QueueFlags::empty());
    let parts = [spirv!("caller"), spirv!("callee")].map(|il| unbuilt(&set, il));
    parts.iter().for_each(|part| must!(urProgramCompile(set.context, **part, null())));
    let mut linked = None;
    must!({
        let mut out = ProgramHandle::NULL;
        let status =
            urProgramLink(set.context, 2, [*parts[0], *parts[1]].as_ptr(), null(), &mut out);
        // A link that fails may give a program too, for its log.
        linked = (!out.is_null()).then(|| Owned::new(out));
        status
    });
    run(stage, &set, *linked.unwrap(), c"squares");
    if has(stage, OfDevice::GLOBAL_VARIABLE_SUPPORT) {
        let (program, name) = (built(&set, spirv!("globals")), c"table".as_ptr());
        let (queue, block, input) = (set.near, Bool::TRUE, source(&stage.input));
        queued!(urEnqueueDeviceGlobalVariableWrite(queue, *program, name, block, 16, 0, input));
        stage.read("the global", |to| {
            queued!(urEnqueueDeviceGlobalVariableRead(queue, *program, name, block, 8, 4, to))
        });
    }
}
