use super::*;
use rur_adapter_common::usm::Pooled;
use ur_api::adapter::Usm;

fn image(order: ImageChannelOrder, channel: ImageChannelType, width: usize) -> Result<Ref<Mem>> {
    let format = ImageFormat { channelOrder: order, channelType: channel };
    let (kind, row_pitch, slice_pitch) = (MemType::IMAGE2D, 0, 0);
    let image =
        Image { format, kind, width, height: 1, depth: 1, layers: 0, row_pitch, slice_pitch };
    // SAFETY: there is no host memory.
    unsafe { Mem::image(&context(), MemFlags::READ_WRITE, image, null_mut()) }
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
fn unchecked_sub_buffer_offsets() {
    let takes = sub_buffer(&Bare::new().buffer(&[0; 64]), 1, 8).is_ok();
    assert_eq!(takes, has(Quirk::UncheckedSubBufferOffsets));
    let made = Mem::sub_buffer(&buffer(64), MemFlags::READ_WRITE, 1..9);
    assert_eq!(code(made.unwrap().raw()), Code::MISALIGNED_SUB_BUFFER_OFFSET);
}

#[test]
fn sub_buffers_of_host_pointers() {
    let memory = Box::leak(Box::new([0u32; 4096]));
    let start = memory.as_ptr().align_offset(4096) + 1;
    let host = memory[start..].as_mut_ptr().cast();
    // SAFETY: the memory has that many bytes, and is never freed.
    let whole = unsafe { Mem::buffer(&context(), MemFlags::USE_HOST_POINTER, 8192, host) }.unwrap();
    let part = Mem::sub_buffer(&whole, MemFlags::READ_WRITE, 4096..4160).unwrap();
    let queue = Queue::create(whole.context(), device(), QueueFlags::empty(), None).unwrap();

    let bare = sub_buffer(whole.in_whole().0, 4096, 64).unwrap();
    let command =
        ClCommand { queue: queue.handle(), after: &WaitList::from_iter([]), wants_event: true };
    let filled = command.fill_buffer((&bare, 0), &[7], 64).map(|it| it.unwrap().wait().unwrap());
    assert_eq!(filled.is_err(), has(Quirk::SubBuffersOfHostPointers));

    let work = Work::BufferFill { dst: At { buffer: &part, offset: 0 }, pattern: &[7], size: 64 };
    let order =
        Order { after: &[], blocking: true, wants_event: false, command: Command::MEM_BUFFER_FILL };
    // SAFETY: the work names no address.
    assert_eq!(code(unsafe { Queue::enqueue(&queue, work, &order) }), Code::SUCCESS);
}

#[test]
fn unchecked_image_sizes() {
    let width = device().ask::<usize>(CL_DEVICE_IMAGE2D_MAX_WIDTH).unwrap() + 1;
    let refusal = status(Bare::new().image((CL_RGBA, CL_FLOAT), width));
    assert_eq!(refusal != CL_INVALID_IMAGE_SIZE, has(Quirk::UncheckedImageSizes), "{refusal}");
    let made = image(ImageChannelOrder::RGBA, ImageChannelType::FLOAT, width);
    assert_eq!(code(made), Code::INVALID_IMAGE_SIZE);
}

#[test]
fn wrong_code_for_image_formats() {
    let refusal = status(Bare::new().image((CL_sRGBA, CL_UNORM_INT_101010), 4));
    assert_eq!(refusal == CL_INVALID_OPERATION, has(Quirk::WrongCodeForImageFormats), "{refusal}");
    let made = image(ImageChannelOrder::SRGBA, ImageChannelType::INT_101010, 4);
    assert_eq!(code(made), Code::UNSUPPORTED_IMAGE_FORMAT);
}

/// The crash is too rare to provoke. Only the driver's blocking free waits for a queue that native
/// code has made before rur knew the context, so such a queue shows whether that has run.
#[test]
fn racy_blocking_free() {
    if !has(Quirk::RacyBlockingFree) {
        return;
    }
    let (bare, usm) = (Bare::new(), device().platform.functions);
    bare.held_marker(|gate, _| {
        // SAFETY: the context is live.
        let context =
            unsafe { Context::import(Native { handle: bare.raw() as _, owned: false }, &[]) };
        let (driver, memory) = (&context.unwrap().driver.clone(), || {
            bare.handle().allocate_usm(usm, (UsmType::HOST, None), (0, 0), (4, 0)).unwrap()
        });
        let submitting = driver.begin_submission();
        // SAFETY: no work uses the memory.
        unsafe { driver.free(memory()) }.expect("it keeps out of the blocking free");
        drop(submitting);
        std::thread::scope(|scope| {
            // SAFETY: no work uses the memory.
            let freeing = scope.spawn(|| unsafe { driver.free(memory()) }.unwrap());
            std::thread::sleep(std::time::Duration::from_millis(100));
            let has_waited = !freeing.is_finished();
            // SAFETY: it is a live user event.
            unsafe { call!(api(), clSetUserEventStatus(gate.raw(), CL_COMPLETE)) }.unwrap();
            assert!(has_waited);
        });
    });
}

#[test]
fn sub_buffers_in_rect_copies() {
    use ur_api::adapter::Rect;
    fn row<T>(memory: T, x: usize) -> Rect<T> {
        Rect { memory, origin: [x, 0, 0], row_pitch: 8, slice_pitch: 8 }
    }
    let lives = survives("bare", &[], || {
        let bare = Bare::new();
        let (whole, other) = (bare.buffer(&[0; 8192]), bare.buffer(&[0; 8]));
        let (part, queue) =
            (sub_buffer(&whole, 4096, 64).unwrap(), bare.queue(device(), 0).unwrap());
        command(&queue, |it| it.copy_rect(row(&other, 0), row(&part, 0), [4, 1, 1]))
            .wait()
            .unwrap();
        command(&queue, |it| it.copy_rect(row(&part, 0), row(&other, 0), [4, 1, 1]))
            .wait()
            .unwrap();
    });
    assert_eq!(!lives, has(Quirk::SubBuffersInRectCopies));
    let (whole, mut bytes) = (buffer(8192), [0u8; 4]);
    let part = Mem::sub_buffer(&whole, MemFlags::READ_WRITE, 4096..4160).unwrap();
    let queue = Queue::create(whole.context(), device(), QueueFlags::empty(), None).unwrap();
    let order =
        Order { after: &[], blocking: true, wants_event: false, command: Command::EVENTS_WAIT };
    let at = |offset| At::<OpenCl> { buffer: &whole, offset };
    for work in [
        Work::BufferFill { dst: at(0), pattern: &[7], size: 8 },
        Work::RectCopy { src: row(&whole, 0), dst: row(&part, 4), region: [4, 1, 1] },
        Work::BufferRead { src: at(4100), dst: bytes.as_mut_ptr().cast(), size: 4 },
    ] {
        // SAFETY: each command blocks, and the read fits the bytes.
        unsafe { Queue::enqueue(&queue, work, &order) }.unwrap();
    }
    assert_eq!(bytes, [7; 4]);
}

/// The conformance suite shows rur's answer with work queued. Here the driver's count shows it.
#[test]
fn dangling_sub_buffers() {
    let whole = buffer(8192);
    let part = || Mem::sub_buffer(&whole, MemFlags::READ_WRITE, 0..64).unwrap();
    // Each sub-buffer holds a reference to its whole.
    let kept = || whole.in_whole().0.info::<u32>(CL_MEM_REFERENCE_COUNT).unwrap() - 1;
    (0..100).for_each(|_| drop(part()));
    assert_eq!(
        kept(),
        if has(Quirk::DanglingSubBuffers) { 2 } else { 0 },
        "the cover and the last"
    );
}

/// The conformance cases `reuse::` show rur's answer. Another driver would wait for ever here.
#[test]
fn hasty_blocking_free() {
    if !has(Quirk::HastyBlockingFree) {
        return;
    }
    let (bare, usm) = (Bare::new(), &device().platform.functions);
    // SAFETY: the handles are live, and nothing uses the memory.
    bare.held_marker(|gate, marker| unsafe {
        let memory = create!(usm, clHostMemAllocINTEL(bare.raw(), null(), 4, 0)).unwrap();
        call!(usm, clMemBlockingFreeINTEL(bare.raw(), memory)).unwrap();
        assert!(marker.status().unwrap() > CL_COMPLETE);
        call!(api(), clSetUserEventStatus(gate.raw(), CL_COMPLETE)).unwrap();
    });
}

#[test]
fn native_code_counts_as_able_to_free_once_it_may_have_the_function() {
    let may_free = || device().platform.handle.may_free_natively();
    assert!(survives("after rur", &[], || {
        if device().is_cpu_of(crate::quirks::Maker::Intel) {
            assert!(!may_free());
        }
        let find = api().clGetExtensionFunctionAddressForPlatform.unwrap();
        // SAFETY: the platform is live, and the name ends with a zero.
        unsafe { find(device().platform.raw(), c"clMemBlockingFreeINTEL".as_ptr()) };
        assert!(may_free());
    }));
    assert!(survives("before rur", &[], || {
        crate::driver::open().unwrap();
        // SAFETY: it only writes the count.
        unsafe { call!(api(), clGetPlatformIDs(0, null_mut(), &mut 0)) }.unwrap();
        assert!(may_free());
    }));
}
