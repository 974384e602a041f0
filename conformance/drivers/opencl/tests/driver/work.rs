//! Real work gets through, and every handle that comes back is the test driver's own.

use std::ffi::c_char;
use std::sync::mpsc::{Sender, channel};

use crate::opencl::*;

const TWO_DEVICES: &str = "device=A; type=gpu; device=B";
const TWO_IDLE_DEVICES: &str = "driver=none; device=A; type=gpu; device=B";

#[test]
fn two_devices_share_a_context_and_have_a_binary_each() {
    check(TWO_DEVICES, || {
        let setup @ Setup { context, device, queue, .. } = Setup::new();
        assert_eq!(handles(info!(clGetContextInfo(context, CL_CONTEXT_DEVICES))), setup.devices);
        assert_eq!(handles(info!(clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE))), [device]);
        let built = setup.source(SCALE);
        ok!(clBuildProgram(built, 0, null(), null(), None, null_mut()));
        let sizes = words(info!(clGetProgramInfo(built, CL_PROGRAM_BINARY_SIZES)));
        let mut binaries = [vec![0u8; sizes[0]], vec![0; sizes[1]]];
        let mut targets = binaries.each_mut().map(|binary| binary.as_mut_ptr().cast_const());
        ok!(clGetProgramInfo(built, CL_PROGRAM_BINARIES, 16, raw(&mut targets), null_mut()));
        assert_eq!(binaries[0], binaries[1]);
        let (devices, mut statuses) = (setup.devices.as_ptr(), [1; 2]);
        let loaded = make!(clCreateProgramWithBinary(
            context,
            2,
            devices,
            sizes.as_ptr(),
            targets.as_mut_ptr(),
            statuses.as_mut_ptr()
        ));
        assert_eq!(statuses, [0; 2]);
        assert_eq!(setup.triple(setup.kernel(loaded.unwrap(), c"scale")), [3, 6, 9, 12]);

        let alone = Setup::on(vec![setup.devices[0]]);
        assert_eq!(make!(clCreateCommandQueue(alone.context, device, 0)), Err(CL_INVALID_DEVICE));
    });
}

#[test]
fn sub_devices_know_their_parent_and_compute() {
    check(TWO_DEVICES, || {
        let (parent, mut part) = (Setup::new().device, null_mut());
        let by_counts = [CL_DEVICE_PARTITION_BY_COUNTS, 1, 0, 0];
        ok!(clCreateSubDevices(parent, by_counts.as_ptr(), 1, &mut part, null_mut()));
        let setup = Setup::on(vec![part]);
        assert_eq!(handles(setup.ask(CL_DEVICE_PARENT_DEVICE)), [parent]);
        assert_eq!(text(setup.ask(CL_DEVICE_NAME)), "B");
        assert_eq!(uint(setup.ask(CL_DEVICE_MAX_COMPUTE_UNITS)), 1);
        setup.assert_computes();
        assert_eq!(live(c"sub-device"), 1);
        ok!(clReleaseDevice(part));
        assert_eq!(live(c"sub-device"), 0);
    });
}

#[test]
fn programs_specialize_compile_link_and_keep_their_logs() {
    check(TWO_DEVICES, || {
        let (setup @ Setup { context, device, .. }, il) = (Setup::new(), put_module());
        let put = make!(clCreateProgramWithIL(context, il.as_ptr().cast(), il.len())).unwrap();
        ok!(clSetProgramSpecializationConstant(put, 1, 4, raw(&mut 99u32)));
        assert_eq!(setup.apply(setup.kernel(put, c"put")), [99, 2, 3, 4]);

        let (header, main) = (setup.source(SCALE), setup.source(c"#include \"scale.h\""));
        let mut name = c"scale.h".as_ptr();
        ok!(clCompileProgram(main, 0, null(), null(), 1, &header, &mut name, None, null_mut()));
        let linked = make!(clLinkProgram(context, 1, &device, null(), 1, &main, None, null_mut()));
        let mut kernel = null_mut();
        ok!(clCreateKernelsInProgram(linked.unwrap(), 1, &mut kernel, null_mut()));
        assert_eq!(setup.triple(make!(clCloneKernel(kernel)).unwrap()), [3, 6, 9, 12]);

        let bad = setup.source(c"kernel void bad() { misspelt(); }");
        let code = cl!(clBuildProgram(bad, 0, null(), null(), None, null_mut()));
        assert_eq!(code, CL_BUILD_PROGRAM_FAILURE);
        let log = text(info!(clGetProgramBuildInfo(bad, device, CL_PROGRAM_BUILD_LOG)));
        assert!(log.contains("misspelt"), "{log}");
    });
}

#[test]
fn images_samplers_sub_buffers_rectangles_and_maps_carry_data() {
    check("", || {
        let setup @ Setup { context, queue, .. } = Setup::new();
        let format = cl_image_format {
            image_channel_order: CL_R,
            image_channel_data_type: CL_UNSIGNED_INT32,
        };
        // SAFETY: the description holds only integers and a nullable handle.
        let mut description: cl_image_desc = unsafe { std::mem::zeroed() };
        (description.image_type, description.image_width) = (CL_MEM_OBJECT_IMAGE1D, 4);
        let mut pixels = [10u32, 20, 30, 40];
        let image = make!(clCreateImage(
            context,
            CL_MEM_COPY_HOST_PTR,
            &format,
            &description,
            raw(&mut pixels)
        ));
        let sampler =
            make!(clCreateSampler(context, 0, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_NEAREST));
        let source = c"kernel void next(global uint *to, read_only image1d_t from, sampler_t how) {
            int x = get_global_id(0); to[x] = read_imageui(from, how, x + 1).x; }";
        let kernel = setup.kernel(setup.source(source), c"next");
        ok!(clSetKernelArg(kernel, 1, 8, raw(&mut image.unwrap())));
        ok!(clSetKernelArg(kernel, 2, 8, raw(&mut sampler.unwrap())));
        assert_eq!(setup.apply(kernel), [20, 30, 40, 40]);

        let (from, to) = (setup.buffer([1, 2, 3, 4]).unwrap(), setup.buffer([0; 4]).unwrap());
        (description.image_type, description.buffer) = (CL_MEM_OBJECT_IMAGE1D_BUFFER, from);
        let view = make!(clCreateImage(context, 0, &format, &description, null_mut())).unwrap();
        assert_eq!(handles(info!(clGetImageInfo(view, CL_IMAGE_BUFFER))), [from]);

        let [right, left, column] = [&[4, 0, 0], &[0; 3], &[4, 2, 1]].map(|sizes| sizes.as_ptr());
        ok!(clEnqueueCopyBufferRect(
            queue,
            from,
            to,
            right,
            left,
            column,
            8,
            0,
            8,
            0,
            0,
            null(),
            null_mut()
        ));
        assert_eq!(setup.read(to), [2, 0, 4, 0]);

        let mut region = cl_buffer_region { origin: 0, size: 12 };
        let part = make!(clCreateSubBuffer(to, 0, CL_BUFFER_CREATE_TYPE_REGION, raw(&mut region)))
            .unwrap();
        assert_eq!(handles(info!(clGetMemObjectInfo(part, CL_MEM_ASSOCIATED_MEMOBJECT))), [to]);
        let mapped =
            make!(clEnqueueMapBuffer(queue, part, 1, CL_MAP_READ, 8, 4, 0, null(), null_mut()));
        // SAFETY: four bytes are mapped.
        assert_eq!(unsafe { *mapped.unwrap().cast::<u32>() }, 4);
    });
}

#[test]
fn usm_and_svm_are_usable_described_and_counted() {
    for (config, expected) in [(TWO_DEVICES, [3u32, 6, 9, 12]), (TWO_IDLE_DEVICES, [0; 4])] {
        check(config, || {
            let setup @ Setup { platform, device, context, queue, .. } = Setup::new();
            let usm = make!(platform, clSharedMemAllocINTEL_t =>
                clSharedMemAllocINTEL(context, device, null(), 16, 0))
            .unwrap();
            let svm = cl!(clSVMAlloc(context, CL_MEM_READ_WRITE, 16, 0));
            assert_eq!([c"usm", c"svm"].map(live), [1, 1]);
            let inside = usm.wrapping_byte_add(15);
            let ask = |name| {
                fetch(|size, to, ret| {
                    cl!(platform, clGetMemAllocInfoINTEL_t =>
                clGetMemAllocInfoINTEL(context, inside, name, size, to, ret))
                })
            };
            assert_eq!(handles(ask(CL_MEM_ALLOC_DEVICE_INTEL)), [device]);
            assert_eq!(handles(ask(CL_MEM_ALLOC_BASE_PTR_INTEL)), [usm]);
            assert_eq!(uint(ask(CL_MEM_ALLOC_TYPE_INTEL)), CL_MEM_TYPE_SHARED_INTEL);

            // SAFETY: the host may write shared memory, of which there are 16 bytes.
            unsafe { usm.cast::<[u32; 4]>().write([1, 2, 3, 4]) };
            let kernel = setup.kernel(setup.source(SCALE), c"scale");
            ok!(platform, clSetKernelArgMemPointerINTEL_t =>
                clSetKernelArgMemPointerINTEL(kernel, 0, usm));
            ok!(clSetKernelArg(kernel, 1, 4, raw(&mut 3u32)));
            setup.launch(kernel);
            let mut result = [0u32; 4];
            ok!(platform, clEnqueueMemcpyINTEL_t =>
                clEnqueueMemcpyINTEL(queue, 1, svm, usm, 16, 0, null(), null_mut()));
            ok!(clEnqueueSVMMemcpy(queue, 1, raw(&mut result), svm, 16, 0, null(), null_mut()));
            assert_eq!(result, expected);

            let mut local = 0;
            ok!(platform, clGetKernelSuggestedLocalWorkSizeKHR_t =>
                clGetKernelSuggestedLocalWorkSizeKHR(queue, kernel, 1, null(), &96, &mut local));
            assert_eq!(96 % local, 0);
            let (query, mut width) = (CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE_KHR, 0usize);
            ok!(platform, clGetKernelSubGroupInfoKHR_t => clGetKernelSubGroupInfoKHR(
                kernel, device, query, 8, raw(&mut local), 8, raw(&mut width), null_mut()));
            assert!(words(setup.ask(CL_DEVICE_SUB_GROUP_SIZES_INTEL)).contains(&width));

            ok!(platform, clMemBlockingFreeINTEL_t => clMemBlockingFreeINTEL(context, usm));
            cl!(clSVMFree(context, svm));
            assert_eq!([c"usm", c"svm"].map(live), [0, 0]);
        });
    }
}

#[test]
fn intels_global_variable_functions_reach_the_program() {
    type Find = unsafe extern "C" fn(Raw, Raw, *const c_char, *mut usize, *mut Raw) -> cl_int;
    check(TWO_DEVICES, || {
        let setup @ Setup { platform, device, .. } = Setup::new();
        let program = setup.source(c"global uint total = 5; kernel void add() { total++; }");
        ok!(clBuildProgram(program, 0, null(), c"-cl-std=CL2.0".as_ptr(), None, null_mut()));
        let (mut size, mut pointer) = (0, null_mut());
        ok!(platform, Option<Find> => clGetDeviceGlobalVariablePointerINTEL(
            device, program, c"total".as_ptr(), &mut size, &mut pointer));
        // SAFETY: the CPU device's memory is the host's.
        assert_eq!((size, unsafe { *pointer.cast::<u32>() }), (4, 5));
    });
}

#[test]
fn callbacks_and_events_give_back_the_callers_handles() {
    unsafe extern "C" fn send(object: Raw, sender: Raw) {
        // SAFETY: the test leaks a sender for this.
        unsafe { &*sender.cast::<Sender<usize>>() }.send(object.addr()).unwrap();
    }
    unsafe extern "C" fn send_event(event: Raw, _: cl_int, sender: Raw) {
        // SAFETY: as for `send`.
        unsafe { send(event, sender) }
    }
    for config in ["", "driver=none"] {
        check(config, || {
            let setup @ Setup { context, device, queue, .. } = Setup::new();
            let (sender, receiver) = channel::<usize>();
            let sender = raw(Box::leak(Box::new(sender)));
            let next = || receiver.recv().unwrap() as Raw;

            let (gate, mut marker) = (make!(clCreateUserEvent(context)).unwrap(), null_mut());
            ok!(clSetEventCallback(gate, CL_COMPLETE, Some(send_event), sender));
            ok!(clEnqueueMarkerWithWaitList(queue, 1, &gate, &mut marker));
            assert!(receiver.try_recv().is_err());
            ok!(clSetUserEventStatus(gate, CL_COMPLETE));
            assert_eq!(next(), gate);
            ok!(clSetEventCallback(marker, CL_COMPLETE, Some(send_event), sender));
            ok!(clFinish(queue));
            assert_eq!(next(), marker);
            assert_eq!(handles(info!(clGetEventInfo(marker, CL_EVENT_COMMAND_QUEUE))), [queue]);
            assert_eq!(handles(info!(clGetEventInfo(marker, CL_EVENT_CONTEXT))), [context]);
            let end = words(info!(clGetEventProfilingInfo(marker, CL_PROFILING_COMMAND_END)))[0];
            let mut now = 0;
            ok!(clGetDeviceAndHostTimer(device, &mut now, &mut 0));
            assert!((1..=now).contains(&(end as u64)), "{end} is not before {now}");

            let program = setup.source(SCALE);
            ok!(clBuildProgram(program, 0, null(), null(), Some(send), sender));
            assert_eq!(next(), program);
            let buffer = setup.buffer([0; 4]).unwrap();
            ok!(clSetMemObjectDestructorCallback(buffer, Some(send), sender));
            ok!(clReleaseMemObject(buffer));
            assert_eq!(next(), buffer);
        });
    }
}
