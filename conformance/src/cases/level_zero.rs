//! Native handles that Level Zero itself makes or uses.

use super::*;
use crate::harness::ze::{Gate, native_context, native_device, ze};
use ze_sys::*;

unsafe fn only_on_level_zero(t: &Rig) {
    only_if(t.backend() == Backend::LEVEL_ZERO, "the backend is Level Zero");
}

/// `is_list` is the number by which SYCL tells an immediate list from a command queue.
pub unsafe fn import_queue(t: &Rig, native: *mut c_void, mut is_list: i32) -> Owned<QueueHandle> {
    let mut desc = QueueNativeDesc { pNativeData: (&raw mut is_list).cast(), ..Default::default() };
    let (next, owned) = ((&raw mut desc).cast(), Bool::TRUE);
    let properties =
        QueueNativeProperties { pNext: next, isNativeHandleOwned: owned, ..Default::default() };
    create(|out| {
        urQueueCreateWithNativeHandle(native as usize, t.context, t.device, &properties, out)
    })
}

pub unsafe fn append_fill(list: ze_command_list_handle_t, usm: &Usm, value: &u32) {
    let (value, none) = (std::ptr::from_ref(value).cast(), ze_event_handle_t::NULL);
    ze!(zeCommandListAppendMemoryFill(list, usm.start, value, 4, usm.size, none, 0, null_mut()));
}

cases!(
    fn the_driver_knows_the_device_and_the_memory_by_their_handles(t: &Rig) {
        only_on_level_zero(t);
        let properties: ze_device_properties_t =
            ze!(zeDeviceGetProperties(native_device(t.device); ..));
        assert_eq!(info(t.device, OfDevice::UUID), properties.uuid.id);
        let (usm, mut about) = (t.alloc_with(UsmType::DEVICE, null(), 64), Default::default());
        let owner: ze_device_handle_t =
            ze!(zeMemGetAllocProperties(native_context(t), usm.start, &mut about; ..));
        assert_eq!((about.r#type, owner), (ZE_MEMORY_TYPE_DEVICE, native_device(t.device)));
    }

    #[needs(Results)]
    fn a_native_event_holds_work_back_until_the_host_signals_it(t: &Rig) {
        only_on_level_zero(t);
        let (number, kernel, gate) = (t.usm(&[1u32]), t.kernel(c"scale"), Gate::new(t));
        let scaled = t.launch(*kernel, &[1], args![&number, 3, 4]).after(&gate.event()).submit();
        std::thread::sleep(std::time::Duration::from_millis(20));
        assert!(!is_complete(*scaled) && !is_complete(gate.event()[0]));
        gate.open();
        let native = ze_event_handle_t(output(|out| urEventGetNativeHandle(*scaled, out)) as _);
        ze!(zeEventHostSynchronize(native, u64::MAX));
        assert!(is_complete(*scaled));
        assert_eq!(number.read::<u32>(), [7]);
    }

    #[needs(Results)]
    fn native_commands_on_a_queues_list_follow_its_work_and_count_in_its_finish(t: &Rig) {
        only_on_level_zero(t);
        let own = Rig::new(&[t.device]);
        let (cell, mut is_list) = (own.usm_of(UsmType::HOST, &[0u32]), 0i32);
        own.store_slowly(own.queue, &cell, 1);
        let mut desc =
            QueueNativeDesc { pNativeData: (&raw mut is_list).cast(), ..Default::default() };
        let list = output(|out| urQueueGetNativeHandle(own.queue, &mut desc, out));
        only_if(is_list == 1, "the queue is an immediate list");
        let list = ze_command_list_handle_t(list as _);
        ze!(zeCommandListAppendBarrier(list, ze_event_handle_t::NULL, 0, null_mut()));
        append_fill(list, &cell, &2);
        own.finish();
        assert_eq!(*cell.start.cast::<u32>(), 2);
    }

    #[needs(Results, Rur)]
    fn an_imported_list_that_is_not_in_order_keeps_the_queues_order(t: &Rig) {
        only_on_level_zero(t);
        let own = Rig::new(&[t.device]);
        let desc = ze_command_queue_desc_t {
            mode: ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
            ..Default::default()
        };
        let list: ze_command_list_handle_t = ze!(zeCommandListCreateImmediate(native_context(&own), native_device(t.device), &desc; ..));
        let (number, kernel, queue) =
            (own.usm(&[0u32]), own.kernel(c"scale"), import_queue(&own, list.0, 1));
        for digit in 1..=4u32 {
            own.launch(*kernel, &[1], args![&number, 10, digit]).on(*queue).status().ok();
        }
        urQueueFinish(*queue).ok();
        assert_eq!(number.read::<u32>(), [1234]);
    }

    #[needs(Results, Rur)]
    fn work_on_an_imported_command_queue_follows_what_native_code_has_queued(t: &Rig) {
        only_on_level_zero(t);
        let own = Rig::new(&[t.device]);
        let (context, device) = (native_context(&own), native_device(t.device));
        let native: ze_command_queue_handle_t =
            ze!(zeCommandQueueCreate(context, device, &Default::default(); ..));
        let mut list = ze!(zeCommandListCreate(context, device, &Default::default(); ..));
        let (number, kernel, queue) =
            (own.usm(&[0u32]), own.kernel(c"scale"), import_queue(&own, native.0, 0));
        append_fill(list, &number, &4);
        ze!(zeCommandListClose(list));
        ze!(zeCommandQueueExecuteCommandLists(native, 1, &mut list, ze_fence_handle_t::NULL));
        own.launch(*kernel, &[1], args![&number, 10, 2]).on(*queue).run();
        assert_eq!(number.read::<u32>(), [42]);
        ze!(zeCommandListDestroy(list));
    }

    #[needs(Results)]
    fn a_native_module_kernel_and_allocation_compute_and_stay_the_applications(t: &Rig) {
        only_on_level_zero(t);
        let (context, il) = (native_context(t), spirv!("basic"));
        let desc = ze_module_desc_t {
            inputSize: il.len(),
            pInputModule: il.as_ptr(),
            ..Default::default()
        };
        let mut module = Default::default();
        ze!(zeModuleCreate(context, native_device(t.device), &desc, &mut module, null_mut()));
        let desc = ze_kernel_desc_t { pKernelName: c"scale".as_ptr(), ..Default::default() };
        let kernel: ze_kernel_handle_t = ze!(zeKernelCreate(module, &desc; ..));
        let memory: *mut c_void = ze!(zeMemAllocHost(context, &Default::default(), 4, 4; ..));
        *memory.cast::<u32>() = 5;
        {
            let program = create(|out| {
                urProgramCreateWithNativeHandle(module.0 as usize, t.context, null(), out)
            });
            let kernel = create(|out| {
                urKernelCreateWithNativeHandle(kernel.0 as usize, t.context, *program, null(), out)
            });
            let buffer = create(|out| {
                urMemBufferCreateWithNativeHandle(memory as usize, t.context, null(), out)
            });
            t.launch(*kernel, &[1], args![*buffer, 2, 1]).run();
        }
        assert_eq!(*memory.cast::<u32>(), 11);
        ze!(zeMemFree(context, memory));
        ze!(zeKernelDestroy(kernel));
        ze!(zeModuleDestroy(module));
    }
);
