//! Native code among recorded commands.

use super::*;
use crate::harness::ze::ze;
use ze_sys::*;

/// OpenCL gives its commands other signatures before this version of the extension.
const OPENCL_VERSION: u32 = 9 << 12 | 5;

unsafe fn has_native_lists(t: &Rig) -> bool {
    let extensions = info(t.device, OfDevice::EXTENSIONS);
    t.backend() != Backend::OPENCL || extensions.split(' ').any(|it| it == "cl_khr_command_buffer")
}

pub unsafe fn require_native_lists(t: &Rig) {
    require(has_native_lists(t), "cl_khr_command_buffer");
}

unsafe fn has_present_signatures(t: &Rig) -> bool {
    const EXTENSIONS_WITH_VERSION: u32 = 0x1060;
    let ask: unsafe extern "C" fn(usize, u32, usize, *mut u8, *mut usize) -> i32 =
        native::opencl("clGetDeviceInfo");
    let (device, mut all) =
        (output(|out| urDeviceGetNativeHandle(t.device, out)), vec![0; 68 << 10]);
    ask(device, EXTENSIONS_WITH_VERSION, all.len(), all.as_mut_ptr(), null_mut());
    let mut entries = all.chunks(68).filter_map(|entry| entry.split_first_chunk());
    entries.any(|(version, name)| {
        name.starts_with(b"cl_khr_command_buffer\0")
            && u32::from_ne_bytes(*version) >= OPENCL_VERSION
    })
}

struct Copy<'a> {
    t: &'a Rig,
    buffer: ExpCommandBufferHandle,
    to: MemHandle,
    from: MemHandle,
}

/// Adds a copy of four bytes through the driver's own API.
unsafe extern "C" fn add_copy(copy: *mut c_void) {
    let &Copy { t, buffer, to, from } = &*copy.cast::<Copy>();
    let list = output(|out| urCommandBufferGetNativeHandleExp(buffer, out));
    let [to, from] = [to, from].map(|mem| output(|out| urMemGetNativeHandle(mem, t.device, out)));
    if t.backend() == Backend::LEVEL_ZERO {
        let (list, none) = (ze_command_list_handle_t(list as _), ze_event_handle_t::NULL);
        return ze!(zeCommandListAppendMemoryCopy(
            list,
            to as _,
            from as _,
            4,
            none,
            0,
            null_mut()
        ));
    }
    type Word = usize;
    type Add = unsafe extern "C" fn(
        Word,
        Word,
        Word,
        Word,
        Word,
        Word,
        Word,
        Word,
        u32,
        Word,
        Word,
        Word,
    ) -> i32;
    let find: unsafe extern "C" fn(usize, *const c_char) -> Option<Add> =
        native::opencl("clGetExtensionFunctionAddressForPlatform");
    let platform = output(|out| urPlatformGetNativeHandle(t.platform, out));
    let add = find(platform, c"clCommandCopyBufferKHR".as_ptr()).expect("clCommandCopyBufferKHR");
    assert_eq!(add(list, 0, 0, from, to, 0, 0, 4, 0, 0, 0, 0), 0, "clCommandCopyBufferKHR");
}

/// Then throws, as C++ would.
unsafe extern "C-unwind" fn add_copy_and_throw(copy: *mut c_void) {
    unsafe extern "C-unwind" {
        fn _Unwind_RaiseException(exception: *mut [u128; 4]) -> i32;
    }
    add_copy(copy);
    // Of no language, and with nothing to clean up.
    _Unwind_RaiseException(Box::leak(Box::default()));
}

cases!(
    #[needs(Rur, Results)]
    fn a_native_command_that_throws_never_runs(t: &Rig) {
        require_native_lists(t);
        let is_known = t.backend() == Backend::LEVEL_ZERO || has_present_signatures(t);
        only_if(is_known, "cl_khr_command_buffer is of version 0.9.5 or later");
        let (commands, [from, to]) = (t.commands(IN_ORDER), [7u32, 0].map(|it| t.buffer(&[it])));
        let mut copy = Copy { t, buffer: *commands.buffer, to: *to, from: *from };
        type Throwing = unsafe extern "C-unwind" fn(*mut c_void);
        let add = std::mem::transmute::<Throwing, unsafe extern "C" fn(_)>(add_copy_and_throw);
        let (add, data) =
            (ExpCommandBufferNativeCommandFunction(Some(add)), (&raw mut copy).cast());
        let (buffer, no_child) = (*commands.buffer, ExpCommandBufferHandle::NULL);
        urCommandBufferAppendNativeCommandExp(buffer, add, data, no_child, 0, null(), null_mut())
            .is(Code::UNKNOWN)
            .naming("exception");
        commands.finalize();
        commands.run(t.queue);
        assert_eq!(t.read::<u32>(*to), [0]);
    }

    #[needs(Results)]
    fn a_native_command_runs_between_those_around_it_at_every_submission(t: &Rig) {
        require_native_lists(t);
        let is_known = t.backend() == Backend::LEVEL_ZERO || has_present_signatures(t);
        only_if(is_known, "cl_khr_command_buffer is of version 0.9.5 or later");
        let (scale, commands) = (t.kernel(c"scale"), t.commands(Shape::default()));
        let [from, to, slow] = [(); 3].map(|()| t.buffer(&[0u32]));
        let first = commands.launch(
            *t.kernel(c"store_slowly"),
            &[1],
            args![*slow, 1, 1_000_000],
            after(&[]),
        );
        let counted = commands.launch(*scale, &[1], args![*from, 1, 1], after(&[first.point]));
        let mut copy = Copy { t, buffer: *commands.buffer, to: *to, from: *from };
        let (add, data) =
            (ExpCommandBufferNativeCommandFunction(Some(add_copy)), (&raw mut copy).cast());
        let (buffer, no_child) = (*commands.buffer, ExpCommandBufferHandle::NULL);
        let copied = output(|out| {
            urCommandBufferAppendNativeCommandExp(
                buffer,
                add,
                data,
                no_child,
                1,
                &counted.point,
                out,
            )
        });
        commands.launch(*scale, &[1], args![*to, 10, 0], after(&[copied]));
        commands.finalize();
        for (queue, turn) in t.each_kind_of_queue().iter().zip(1..) {
            commands.status(**queue).ok();
            commands.run(**queue);
            assert_eq!(t.read::<u32>(*to), [20 * turn]);
        }
    }

    #[needs(Rur)]
    fn only_a_buffer_that_records_has_a_native_handle_and_only_if_the_driver_has_lists(t: &Rig) {
        let commands = t.commands(IN_ORDER);
        let ask = || urCommandBufferGetNativeHandleExp(*commands.buffer, unused());
        ask().is(if has_native_lists(t) { Code::SUCCESS } else { Code::UNSUPPORTED_FEATURE });
        commands.finalize();
        ask().is(Code::UNSUPPORTED_FEATURE).naming("finalized");
        commands.run(t.queue);
    }
);
