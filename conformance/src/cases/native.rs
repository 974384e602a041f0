//! Handles of the driver, in both directions.

use super::*;
pub use crate::harness::opencl;

macro_rules! native {
    ($getter:ident($($argument:expr),*)) => {{
        let native = output(|out| $getter($($argument,)* out));
        assert_ne!(native, 0, stringify!($getter));
        native
    }};
}

macro_rules! ownership {
    ($properties:ident, $owned:expr) => {
        &$properties { isNativeHandleOwned: $owned.into(), ..Default::default() }
    };
}

/// Exports `handle`'s driver object and imports it as a second object, owned or not.
pub trait Exchanged: Counted {
    /// OpenCL's name for the type, and its query for the count of references.
    const OPENCL: (&str, u32);

    unsafe fn export(self, t: &Rig) -> usize;
    unsafe fn import(self, t: &Rig, owned: bool) -> Owned<Self>;
}

macro_rules! exchanged {
    ($($ty:ty, $opencl:expr, |$it:ident, $t:ident, $native:ident, $owned:ident, $out:ident| $export:expr, $import:expr;)*) => {$(
        #[allow(unused_variables)]
        impl Exchanged for $ty {
            const OPENCL: (&str, u32) = $opencl;

            unsafe fn export(self, $t: &Rig) -> usize {
                let $it = self;
                $export
            }

            unsafe fn import(self, $t: &Rig, $owned: bool) -> Owned<Self> {
                let ($it, $native) = (self, self.export($t));
                let twin = create(|$out| $import);
                assert_eq!(twin.export($t), $native, "the imported object's native handle");
                twin
            }
        }
    )*};
}

exchanged! {
    ContextHandle, ("Context", 0x1080), |it, t, native, owned, out|
        native!(urContextGetNativeHandle(it)),
        urContextCreateWithNativeHandle(
            native, t.adapter, 1, &t.device, ownership!(ContextNativeProperties, owned), out);
    MemHandle, ("MemObject", 0x1105), |it, t, native, owned, out|
        native!(urMemGetNativeHandle(it, t.device)),
        urMemBufferCreateWithNativeHandle(
            native, t.context, ownership!(MemNativeProperties, owned), out);
    SamplerHandle, ("Sampler", 0x1150), |it, t, native, owned, out|
        native!(urSamplerGetNativeHandle(it)),
        urSamplerCreateWithNativeHandle(
            native, t.context, ownership!(SamplerNativeProperties, owned), out);
    ProgramHandle, ("Program", 0x1160), |it, t, native, owned, out|
        native!(urProgramGetNativeHandle(it)),
        urProgramCreateWithNativeHandle(
            native, t.context, ownership!(ProgramNativeProperties, owned), out);
    KernelHandle, ("Kernel", 0x1192), |it, t, native, owned, out|
        native!(urKernelGetNativeHandle(it)),
        urKernelCreateWithNativeHandle(native, t.context, info(it, OfKernel::PROGRAM),
            ownership!(KernelNativeProperties, owned), out);
    EventHandle, ("Event", 0x11d2), |it, t, native, owned, out|
        native!(urEventGetNativeHandle(it)),
        urEventCreateWithNativeHandle(
            native, t.context, ownership!(EventNativeProperties, owned), out);
}

impl Exchanged for QueueHandle {
    const OPENCL: (&str, u32) = ("CommandQueue", 0x1092);

    unsafe fn export(self, _: &Rig) -> usize {
        native!(urQueueGetNativeHandle(self, null_mut()))
    }

    unsafe fn import(self, t: &Rig, owned: bool) -> Owned<Self> {
        // Level Zero says here whether the handle is a queue or an immediate command list.
        let mut kind = 0i32;
        let mut desc =
            QueueNativeDesc { pNativeData: (&raw mut kind).cast(), ..Default::default() };
        let native = native!(urQueueGetNativeHandle(self, &raw mut desc));
        let next = (&raw mut desc).cast();
        let properties =
            QueueNativeProperties { pNext: next, ..*ownership!(QueueNativeProperties, owned) };
        create(|out| urQueueCreateWithNativeHandle(native, t.context, t.device, &properties, out))
    }
}

/// An import that owns the handle must release it once, and one that does not must leave it.
unsafe fn check_opencl_ownership<H: Exchanged>(t: &Rig, handle: H) {
    only_if(t.backend() == Backend::OPENCL, "the backend is OpenCL");
    let (name, query) = H::OPENCL;
    type Ask = unsafe extern "C" fn(usize, u32, usize, *mut u32, *mut usize) -> i32;
    let ask = opencl::<Ask>(&format!("clGet{name}Info"));
    let retain = opencl::<unsafe extern "C" fn(usize) -> i32>(&format!("clRetain{name}"));

    let native = handle.export(t);
    let references = || {
        let mut count = 0;
        assert_eq!(ask(native, query, 4, &mut count, null_mut()), 0, "clGet{name}Info");
        count
    };
    let before = references();
    for owned in [false, true] {
        if owned {
            assert_eq!(retain(native), 0);
        }
        drop(handle.import(t, owned));
        // A marker that a queue leaves behind may hold a reference for a moment.
        let what = format!("a {name} has its {before} references after an import, owned: {owned}");
        eventually(&what, || references() == before);
    }
}

cases!(
    fn a_platform_and_a_device_come_back_as_themselves(t: &Rig) {
        let native = native!(urPlatformGetNativeHandle(t.platform));
        let platform =
            output(|out| urPlatformCreateWithNativeHandle(native, t.adapter, null(), out));
        assert_eq!(platform, t.platform);
        let native = native!(urDeviceGetNativeHandle(t.device));
        let device = create(|out| urDeviceCreateWithNativeHandle(native, t.adapter, null(), out));
        assert_eq!(*device, t.device);
    }

    fn a_sub_device_comes_back_with_its_parent(t: &Rig) {
        let parts = partition::split(t);
        let native = native!(urDeviceGetNativeHandle(*parts[1]));
        only_if(
            native != native!(urDeviceGetNativeHandle(t.device)),
            "a part has a handle of its own",
        );
        let twin = create(|out| urDeviceCreateWithNativeHandle(native, t.adapter, null(), out));
        assert_eq!(info(*twin, OfDevice::PARENT_DEVICE), t.device);
        assert_eq!(native!(urDeviceGetNativeHandle(*twin)), native);
    }

    fn an_imported_context_knows_the_originals_memory(t: &Rig) {
        let (twin, usm) = (t.context.import(t, false), t.usm(&[0u32]));
        assert_eq!(info(*twin, OfContext::DEVICES), [t.device]);
        assert_eq!(info((*twin, usm.start), OfPointer::TYPE), UsmType::DEVICE);
    }

    #[needs(Results)]
    fn an_imported_queue_and_kernel_compute_and_leave_the_originals_usable(t: &Rig) {
        let (queue, kernel) = (t.new_queue(QueueFlags::empty()), t.kernel(c"scale"));
        let twins = (queue.import(t, false), kernel.import(t, false));
        assert_eq!(info(*twins.0, OfQueue::DEVICE), t.device);
        assert_eq!(info(*twins.1, OfKernel::NUM_ARGS), 3);
        t.check_scale(*twins.1, *twins.0);
        drop(twins);
        t.check_scale(*kernel, *queue);
    }

    #[needs(Results)]
    fn an_imported_program_has_the_kernels(t: &Rig) {
        t.check_scale(*kernel_of(*t.basic().import(t, false), c"scale"), t.queue);
        t.check_scale(*t.kernel(c"scale"), t.queue);
    }

    #[needs(Results)]
    fn an_imported_buffer_has_the_contents(t: &Rig) {
        let bytes = noise(4096, 1);
        let buffer = t.buffer(&bytes);
        let mut imported = t.read(*buffer.import(t, false));
        // It has the size of the driver's allocation, which the specification lets be larger.
        imported.truncate(if is_rur() { usize::MAX } else { bytes.len() });
        assert_same(&imported, &bytes, "the imported buffer");
        assert_same(&t.read(*buffer), &bytes, "the original");
    }

    #[needs(Results)]
    fn an_imported_image_has_the_pixels(t: &Rig) {
        let (pixels, desc) = (noise(64, 1), image_2d(4, 4));
        let image = t.image(RGBA8, desc, &pixels);
        let native = image.export(t);
        let twin = create(|out| {
            urMemImageCreateWithNativeHandle(native, t.context, &RGBA8, &desc, null(), out)
        });
        assert_same(&t.read_image(*twin, [4, 4, 1]), &pixels, "the imported image");
    }

    #[needs(Results)]
    fn an_imported_sampler_samples_as_the_original(t: &Rig) {
        let sampler = t.sampler(true, SamplerAddressingMode::REPEAT, SamplerFilterMode::NEAREST);
        let format = ImageFormat { channelType: ImageChannelType::FLOAT, ..RGBA8 };
        let (image, x) =
            (t.image(format, image_2d(2, 1), &[[1f32; 4], [2.0; 4]]), t.buffer(&[1.25f32]));
        let kernel = kernel_of(t.program(spirv!("images")), c"sample");
        t.launch(*kernel, &[1], args![*image, *sampler.import(t, false), *x]).run();
        assert_eq!(t.read::<f32>(*x), [1.0]);
    }

    #[needs(Results)]
    fn an_imported_event_orders_work(t: &Rig) {
        let (other, kernel, number) =
            (t.new_queue(QueueFlags::empty()), t.kernel(c"scale"), t.buffer(&[0u32]));
        let busy = t.store_slowly(*other, *number, 4);
        let twin = busy.import(t, false);
        t.launch(*kernel, &[1], args![*number, 10, 2]).after(&[*twin]).run();
        assert!(is_complete(*twin));
        assert_eq!(t.read::<u32>(*number), [42]);
    }

    fn an_imported_event_knows_its_queue(t: &Rig) {
        let queue = t.new_queue(QueueFlags::empty());
        let event = t.marker(*queue);
        let twin = event.import(t, false);
        assert_eq!(info(*twin, OfEvent::COMMAND_QUEUE).export(t), queue.export(t));
        wait(&[*twin]);
    }

    #[needs(Rur)]
    fn a_level_zero_event_of_native_code_says_that_its_queue_is_unknown(t: &Rig) {
        only_if(t.backend() == Backend::LEVEL_ZERO, "the backend is Level Zero");
        let gate = ze::Gate::new(t);
        let status = EventInfo::COMMAND_QUEUE.ask(gate.event()[0], 8, unused(), null_mut());
        gate.open();
        status.is(Code::UNSUPPORTED_ENUMERATION).naming("native code");
    }

    #[needs(Rur)]
    fn an_opencl_event_names_no_queue_that_may_be_gone(t: &Rig) {
        only_if(t.backend() == Backend::OPENCL, "the backend is OpenCL");
        type Release = unsafe extern "C" fn(usize) -> i32;
        let new_context: unsafe extern "C" fn(usize, u32, &usize, usize, usize, usize) -> usize =
            opencl("clCreateContext");
        let new_queue: unsafe extern "C" fn(usize, usize, u64, usize) -> usize =
            opencl("clCreateCommandQueue");
        let mark: unsafe extern "C" fn(usize, u32, usize, *mut usize) -> i32 =
            opencl("clEnqueueMarkerWithWaitList");
        let device = native!(urDeviceGetNativeHandle(t.device));
        let (raw, mut marker) = (new_context(0, 1, &device, 0, 0, 0), 0);
        let queue = new_queue(raw, device, 0, 0);
        assert_eq!(mark(queue, 0, 0, &mut marker), 0);
        assert_eq!(
            ["clFinish", "clReleaseCommandQueue"].map(|it| opencl::<Release>(it)(queue)),
            [0; 2]
        );
        let owned = ownership!(ContextNativeProperties, true);
        let context =
            create(|out| urContextCreateWithNativeHandle(raw, t.adapter, 1, &t.device, owned, out));
        let owned = ownership!(EventNativeProperties, true);
        let event = create(|out| urEventCreateWithNativeHandle(marker, *context, owned, out));
        let mut answer = QueueHandle::NULL;
        match EventInfo::COMMAND_QUEUE.ask(*event, 8, (&raw mut answer).cast(), null_mut()) {
            // A driver may have forgotten the queue itself.
            status if status.code == Code::SUCCESS => assert!(answer.is_null()),
            status => status.is(Code::UNSUPPORTED_ENUMERATION).naming("gone"),
        }
    }

    fn an_imported_sampler_knows_its_modes(t: &Rig) {
        let (addressing, filter) = (SamplerAddressingMode::REPEAT, SamplerFilterMode::LINEAR);
        let sampler = t.sampler(true, addressing, filter);
        let twin = sampler.import(t, false);
        assert_eq!(info(*twin, OfSampler::ADDRESSING_MODE), addressing);
        assert_eq!(info(*twin, OfSampler::FILTER_MODE), filter);
        assert_eq!(info(*twin, OfSampler::NORMALIZED_COORDS), Bool::TRUE);
    }

    fn opencl_objects_are_released_only_if_owned(t: &Rig) {
        let queue = t.new_queue(QueueFlags::empty());
        check_opencl_ownership(t, *context_of(&[t.device]));
        check_opencl_ownership(t, *queue);
        check_opencl_ownership(t, *t.buffer(&[0u32]));
        let event = create(|out| urEnqueueEventsWait(*queue, 0, null(), out));
        urQueueFinish(*queue).ok();
        // The driver drops its own references to an event a moment after it completes.
        std::thread::sleep(std::time::Duration::from_millis(100));
        check_opencl_ownership(t, *event);
        let program = t.built(spirv!("small"));
        check_opencl_ownership(t, *program);
        check_opencl_ownership(t, *kernel_of(*program, c"odds"));
    }

    fn an_opencl_sampler_is_released_only_if_owned(t: &Rig) {
        check_opencl_ownership(t, *t.any_sampler());
    }

    #[needs(Checks)]
    fn an_optional_handle_is_done_without_or_asked_for(t: &Rig) {
        let (buffer, mut native) = (t.buffer(&[0u32]), 0);
        match urMemGetNativeHandle(*buffer, DeviceHandle::NULL, &mut native) {
            status if status.code == Code::SUCCESS => assert_eq!(native, buffer.export(t)),
            status => status.is(Code::INVALID_NULL_HANDLE).naming("device"),
        }
        let (kernel, none, mut twin) =
            (t.kernel(c"scale"), ProgramHandle::NULL, KernelHandle::NULL);
        match urKernelCreateWithNativeHandle(kernel.export(t), t.context, none, null(), &mut twin) {
            status if status.code == Code::SUCCESS => {
                let twin = Owned::new(twin);
                assert_eq!(info(*twin, OfKernel::FUNCTION_NAME), "scale");
                let program = |kernel| info(kernel, OfKernel::PROGRAM).export(t);
                assert_eq!(program(*twin), program(*kernel));
            }
            status => status.is(Code::INVALID_NULL_HANDLE).naming("rogram"),
        }
    }

    #[needs(Rur)]
    fn a_null_handle_is_refused(t: &Rig) {
        urMemBufferCreateWithNativeHandle(0, t.context, null(), unused())
            .is(Code::INVALID_NULL_HANDLE);
        urEventCreateWithNativeHandle(0, t.context, null(), unused()).is(Code::INVALID_NULL_HANDLE);
        urPlatformCreateWithNativeHandle(0, t.adapter, null(), unused()).is(Code::INVALID_PLATFORM);
    }
);
