use super::memory::buffer;
use super::*;

/// A submission that fails may have run some of its commands, so each run starts from scratch.
pub(super) unsafe fn command_buffers(stage: &Stage) {
    let set = stage.open(QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE);
    let program = code::basic(stage, &set);
    let kernel = made!(urKernelCreate(*program, c"scale".as_ptr()));
    let (input, numbers) = (buffer(stage, &set), buffer(stage, &set));
    let desc = ExpCommandBufferDesc { isUpdatable: Bool::TRUE, ..Default::default() };
    let commands = made!(urCommandBufferCreateExp(set.context, stage.devices[0], &desc));
    let mut copied = 0;
    #[rustfmt::skip]
    must!(urCommandBufferAppendMemBufferCopyExp(
        *commands, *input, *numbers, 0, 0, SIZE, 0, null(), 0, null(), &mut copied, null_mut(),
        null_mut()));
    for (arg, index) in args![*numbers, 3, 1].iter().zip(0..) {
        must!(arg.set(*kernel, index));
    }
    #[rustfmt::skip]
    let launch = got!(urCommandBufferAppendKernelLaunchExp(
        *commands, *kernel, 1, null(), &16, null(), 0, null_mut(), 1, &copied, 0, null(), null_mut(),
        null_mut()));
    must!(urCommandBufferFinalizeExp(*commands));
    let update = LaunchUpdate {
        hCommand: launch,
        newWorkDim: 1,
        pNewGlobalWorkSize: source(&[8usize]).cast(),
        ..Default::default()
    };
    // The first run is the driver's list where there is one, and the second a replay.
    for what in ["the first run", "the run after the update"] {
        let end = made!(urEnqueueCommandBufferExp(set.near, *commands, 0, null()));
        stage.read(what, |to| {
            must!(urEnqueueMemBufferRead(
                set.near,
                *numbers,
                Bool::TRUE,
                0,
                SIZE,
                to,
                1,
                &*end,
                null_mut()
            ))
        });
        must!(urCommandBufferUpdateKernelLaunchExp(*commands, 1, &update));
    }
}
