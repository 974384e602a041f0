//! A test for each row, on whichever driver the rig shows. Where one call can show the fault, the
//! bare driver must have it if and only if the row applies. rur must be right either way.

mod bare;

use self::bare::{Bare, command, device, status, sub_buffer, survives};
use super::Quirk;
use super::compile_method::VARIABLE;
use crate::driver::api;
use crate::{Context, Kernel, Mem, OpenCl, Program, Queue};
use opencl_sys::*;
use rur_adapter_common::pool::Pooled;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use ur_api::adapter::Usm;
use ur_api::adapter::{At, Image, Native, Order, Partition, UsmRequest, Work};
use ur_api::adapter::{Context as _, Device as _, Kernel as _, Mem as _, Program as _, Queue as _};
use ur_api::sys::{Code, Command, ImageChannelOrder, ImageChannelType, ImageFormat, MemFlags};
use ur_api::sys::{
    KernelSubGroupInfo, MemType, QueueFlags, UsmDeviceMemFlags, UsmHostMemFlags, UsmType,
};
use ur_api::{Ref, Result};

fn has(quirk: Quirk) -> bool {
    device().has(quirk)
}

fn has_intels_usm() -> bool {
    device().extensions.has("cl_intel_unified_shared_memory")
}

fn context() -> Ref<Context> {
    Context::create(&[device()]).unwrap()
}

fn code<T>(result: Result<T>) -> Code {
    result.map_or_else(|error| error.code(), |_| Code::SUCCESS)
}

fn buffer(size: usize) -> Ref<Mem> {
    // SAFETY: there is no host memory.
    unsafe { Mem::buffer(&context(), MemFlags::READ_WRITE, size, null_mut()) }.unwrap()
}

fn image(order: ImageChannelOrder, channel: ImageChannelType, width: usize) -> Result<Ref<Mem>> {
    let format = ImageFormat { channelOrder: order, channelType: channel };
    let (kind, row_pitch, slice_pitch) = (MemType::IMAGE2D, 0, 0);
    let image =
        Image { format, kind, width, height: 1, depth: 1, layers: 0, row_pitch, slice_pitch };
    // SAFETY: there is no host memory.
    unsafe { Mem::image(&context(), MemFlags::READ_WRITE, image, null_mut()) }
}

#[test]
fn odd_sub_group_sizes() {
    let listed = device().listed_sub_group_sizes().unwrap();
    assert_eq!(listed.first() == Some(&0), has(Quirk::OddSubGroupSizes));
    let sizes = device().sub_group_sizes().unwrap();
    assert!(!sizes.is_empty() && sizes.iter().all(|size| size.is_power_of_two()), "{sizes:?}");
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
    // The code's size stands for the time, which no test may depend on.
    assert!(survives("unset", &[(VARIABLE, None)], || {
        let applies = has(Quirk::SlowCompileMethod);
        assert_eq!(method(), None, "listing the device changes nothing");
        let before = applies.then(|| Bare::new().binary_size(&source));
        drop(context());
        assert_eq!(method().as_deref(), applies.then_some("cbs"));
        if let Some(before) = before {
            let after = Bare::new().binary_size(&source);
            assert!(
                before > after + after / 4,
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
    let built = bare.build("kernel void one(global int *out) { *out = 1; }");
    let native = |handle: *mut c_void| Native { handle: handle as usize, owned: false };
    // SAFETY: the handles are live, and `size` has the size stated.
    unsafe {
        let context = Context::import(native(bare.raw()), &[]).unwrap();
        let program = Program::import(native(built.raw()), &context).unwrap();
        let kernel = Kernel::create(&program, c"one").unwrap();
        let (query, mut size) = (CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL, 0usize);
        let (raw, place) = (kernel.native() as cl_kernel, (&raw mut size).cast());
        let asked =
            call!(api(), clGetKernelSubGroupInfo(raw, id, query, 0, null(), 8, place, null_mut()));
        assert_eq!(asked.is_err(), has(Quirk::NoRequiredSubGroupSize));
        let answer = kernel.sub_group_info(device(), KernelSubGroupInfo::SUB_GROUP_SIZE_INTEL);
        assert_eq!(code(answer), Code::SUCCESS);
        assert_eq!(super::required_sub_group_size(&kernel, &program), Some(0));
    }
}

/// The hang takes too long to provoke. It needs a waiting thread that works, so that is watched.
#[test]
fn lost_waiters() {
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
    static WORKER: AtomicU64 = AtomicU64::new(0);
    fn this_thread() -> u64 {
        // SAFETY: it has no conditions.
        unsafe { libc::pthread_self() }
    }
    extern "C" fn note_thread(_: *mut c_void) {
        WORKER.store(this_thread(), Relaxed);
    }
    let flags = QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE;
    let queue = Queue::create(&context(), device(), flags, None).unwrap();
    queue.submitters.note_this_thread();
    assert!(!queue.submitters.must_wait_aside());
    std::thread::scope(|scope| _ = scope.spawn(|| queue.submitters.note_this_thread()));
    assert_eq!(queue.submitters.must_wait_aside(), has(Quirk::LostWaiters));

    let bare = Bare::new();
    let queue = bare.queue(device(), CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE).unwrap();
    for round in (0..200).filter(|_| has(Quirk::LostWaiters)) {
        // SAFETY: the function has no arguments.
        let event = command(&queue, |slot| unsafe {
            let (run, none) = (Some(note_thread as unsafe extern "C" fn(_)), null_mut());
            enqueue!(api(), slot, clEnqueueNativeKernel(run, none, 0, 0, null(), null_mut()))
        });
        if round % 2 == 0 { event.wait_on_shared_queue(device()) } else { event.poll() }.unwrap();
        assert!(![0, this_thread()].contains(&WORKER.swap(0, Relaxed)));
    }
}

/// The benchmark shows the speed, and this the route.
#[test]
fn slow_fill() {
    const SIZE: usize = 1 << 20;
    let (buffer, mut bytes) = (buffer(SIZE), vec![0u8; SIZE]);
    let queue = Queue::create(buffer.context(), device(), QueueFlags::empty(), None).unwrap();
    let command = Command::MEM_BUFFER_FILL;
    let order = Order::<OpenCl> { after: &[], blocking: true, wants_event: true, command };
    // SAFETY: both commands block, and keep within the buffer and the bytes.
    let run = |work| unsafe { Queue::enqueue(&queue, work, &order) }.unwrap().unwrap();
    let start = || At { buffer: &buffer, offset: 0 };
    let fill = run(Work::BufferFill { dst: start(), pattern: &[1, 2, 3, 4], size: SIZE });
    run(Work::BufferRead { src: start(), dst: bytes.as_mut_ptr().cast(), size: SIZE });
    assert!(bytes == [1, 2, 3, 4].repeat(SIZE / 4));
    let route = ask!(api(), clGetEventInfo(fill.raw(), CL_EVENT_COMMAND_TYPE)).unwrap().number();
    assert_eq!(route != CL_COMMAND_FILL_BUFFER.into(), has(Quirk::SlowFill));
}

#[test]
fn no_timer() {
    let refuses = status(device().read_timers()) == CL_INVALID_OPERATION;
    assert_eq!(refuses, has(Quirk::NoTimer));
    let expected = if refuses { Code::UNSUPPORTED_FEATURE } else { Code::SUCCESS };
    assert_eq!(code(device().timestamps()), expected);
}

/// `slow_fill` shows that rur passes such a driver no buffer.
#[test]
fn sub_buffers_in_native_kernels() {
    #[repr(C)]
    struct Arguments(*const c_void, *mut u8);
    unsafe extern "C" fn read_first(arguments: *mut c_void) {
        // SAFETY: the driver passes its copy of the arguments, with the buffer's address in it.
        unsafe {
            let Arguments(from, to) = arguments.cast::<Arguments>().read_unaligned();
            to.write(from.cast::<u8>().read());
        }
    }
    let is_right = survives("bare", &[], || {
        if device().native_kernels().unwrap().is_none() {
            return;
        }
        let (bare, mut seen) = (Bare::new(), 0);
        let whole = bare.buffer(&[[1; 4096], [2; 4096]].concat());
        let part = sub_buffer(&whole, 4096, 4096).unwrap();
        let queue = bare.queue(device(), 0).unwrap();
        for (buffer, first) in [(&part, 2), (&whole, 1)] {
            let mut arguments = Arguments(buffer.raw(), &raw mut seen);
            let (start, size) = ((&raw mut arguments).cast::<c_void>(), size_of::<Arguments>());
            let (buffer, mut place) = (buffer.raw(), start.cast_const());
            // SAFETY: the driver copies the arguments, and the wait comes before `seen` is read.
            let event = command(&queue, |slot| unsafe {
                let run = Some(read_first as unsafe extern "C" fn(_));
                enqueue!(
                    api(),
                    slot,
                    clEnqueueNativeKernel(run, start, size, 1, &buffer, &mut place)
                )
            });
            event.wait().unwrap();
            assert_eq!(seen, first);
        }
    });
    assert_eq!(!is_right, has(Quirk::SubBuffersInNativeKernels));
}

#[test]
fn frees_interior_addresses() {
    if !has_intels_usm() {
        return assert!(!has(Quirk::FreesInteriorAddresses));
    }
    let usm = &device().platform.functions;
    // SAFETY: the context is live, and the address inside the allocation.
    let inside = |context| unsafe {
        create!(usm, clHostMemAllocINTEL(context, null(), 4096, 0)).unwrap().byte_add(64)
    };
    let lives = survives("bare", &[], || {
        let bare = Bare::new();
        // SAFETY: the extension demands an error here, and this process is for the driver's fault.
        assert!(unsafe { call!(usm, clMemFreeINTEL(bare.raw(), inside(bare.raw()))) }.is_err());
    });
    assert_eq!(!lives, has(Quirk::FreesInteriorAddresses));
    let context = context();
    // SAFETY: nothing uses the memory.
    assert!(unsafe { <Pooled as Usm<OpenCl>>::free(&context, inside(context.raw())) }.is_err());
}

#[test]
fn refuses_placement_hints() {
    if !has_intels_usm() {
        return assert!(!has(Quirk::RefusesPlacementHints));
    }
    let (usm, context) = (&device().platform.functions, context());
    let hint = [CL_MEM_ALLOC_FLAGS_INTEL, CL_MEM_ALLOC_INITIAL_PLACEMENT_DEVICE_INTEL, 0];
    // SAFETY: the handles are live, and the properties terminated.
    let made = unsafe {
        create!(usm, clSharedMemAllocINTEL(context.raw(), device().raw(), hint.as_ptr(), 64, 0))
    };
    assert_eq!(made.is_err(), has(Quirk::RefusesPlacementHints));
    let request = UsmRequest {
        kind: UsmType::SHARED,
        device: Some(device()),
        size: 64,
        align: 0,
        host_flags: UsmHostMemFlags::empty(),
        device_flags: UsmDeviceMemFlags::INITIAL_PLACEMENT,
        pool: None,
    };
    assert_eq!(code(<Pooled as Usm<OpenCl>>::allocate(&context, &request)), Code::SUCCESS);
}

#[test]
fn no_sub_devices_in_parent_context() {
    let Ok(parts) = crate::Device::partition(device(), &Partition::Equally(1)) else {
        return assert!(device().ask(CL_DEVICE_PARTITION_MAX_SUB_DEVICES).unwrap().number() <= 1);
    };
    let refuses = status(Bare::new().queue(&parts[0], 0)) == CL_INVALID_DEVICE;
    assert_eq!(refuses, has(Quirk::NoSubDevicesInParentContext));
    assert_eq!(
        code(Queue::create(&context(), &parts[0], QueueFlags::empty(), None)),
        Code::SUCCESS
    );
}

#[test]
fn unchecked_sub_buffer_offsets() {
    let takes = sub_buffer(&Bare::new().buffer(&[0; 64]), 1, 8).is_ok();
    assert_eq!(takes, has(Quirk::UncheckedSubBufferOffsets));
    let made = Mem::sub_buffer(&buffer(64), MemFlags::READ_WRITE, 1..9);
    assert_eq!(code(made), Code::MISALIGNED_SUB_BUFFER_OFFSET);
}

#[test]
fn unchecked_image_sizes() {
    let width = device().ask(CL_DEVICE_IMAGE2D_MAX_WIDTH).unwrap().size() + 1;
    let refusal = status(Bare::new().image((CL_RGBA, CL_FLOAT), width));
    assert_eq!(refusal != CL_INVALID_IMAGE_SIZE, has(Quirk::UncheckedImageSizes), "{refusal}");
    let made = image(ImageChannelOrder::RGBA, ImageChannelType::FLOAT, width);
    assert_eq!(code(made), Code::INVALID_IMAGE_SIZE);
}

#[test]
fn wrong_code_for_image_formats() {
    let refusal = status(Bare::new().image((CL_RGB, CL_UNORM_SHORT_555), 4));
    assert_eq!(refusal == CL_INVALID_OPERATION, has(Quirk::WrongCodeForImageFormats), "{refusal}");
    let made = image(ImageChannelOrder::RGB, ImageChannelType::UNORM_SHORT_555, 4);
    assert_eq!(code(made), Code::UNSUPPORTED_IMAGE_FORMAT);
}
