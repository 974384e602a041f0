//! USM, copies, virtual memory and imports.

use std::ptr::{null, null_mut};

use ze_sys::*;

use crate::harness::*;

const PAGE: usize = 64 << 10;

fn region(x: u32, y: u32, width: u32, height: u32) -> ze_copy_region_t {
    ze_copy_region_t { originX: x * 4, originY: y, originZ: 0, width: width * 4, height, depth: 0 }
}

fn free_with(gpu: &Gpu, policy: u32, memory: *mut c_void) {
    ok!(zeMemFreeExt(
        gpu.context,
        &ze_memory_free_ext_desc_t { freePolicy: policy, ..Default::default() },
        memory
    ));
}

#[test]
fn an_inner_pointer_leads_to_its_allocation_until_that_is_freed() {
    with("", || {
        let gpu = Gpu::open();
        let base = gpu.device_memory(gpu.device, 100);
        let inner = base.wrapping_byte_add(99);
        let kind = |pointer| {
            let (mut properties, mut device) =
                (ze_memory_allocation_properties_t::default(), ze_device_handle_t::NULL);
            ok!(zeMemGetAllocProperties(gpu.context, pointer, &mut properties, &mut device));
            (properties.r#type, device)
        };
        let (mut found, mut size) = (null_mut(), 0);
        ok!(zeMemGetAddressRange(gpu.context, inner, &mut found, &mut size));
        assert_eq!((found, size, kind(inner)), (base, 100, (ZE_MEMORY_TYPE_DEVICE, gpu.device)));
        assert_eq!(
            (kind(inner.wrapping_byte_add(1)).0, count("live.allocation")),
            (ZE_MEMORY_TYPE_UNKNOWN, 1)
        );
        ok!(zeMemFree(gpu.context, base));
        assert_eq!((kind(inner).0, count("live.allocation")), (ZE_MEMORY_TYPE_UNKNOWN, 0));
    });
}

#[test]
fn device_memory_runs_out_and_comes_back() {
    with("memory_mib=2", || {
        let gpu = Gpu::open();
        let allocate = |size| {
            call!(zeMemAllocDevice(
                gpu.context,
                &Default::default(),
                size,
                0,
                gpu.device,
                &mut null_mut()
            ))
        };
        assert_eq!(allocate((1 << 20) + 1), ZE_RESULT_ERROR_UNSUPPORTED_SIZE);
        let halves = [(); 2].map(|()| gpu.device_memory(gpu.device, 1 << 20));
        assert_eq!(allocate(1), ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
        ok!(zeMemFree(gpu.context, halves[0]));
        assert_eq!(allocate(1 << 20), ZE_RESULT_SUCCESS);
    });
}

#[test]
fn a_blocking_free_waits_and_a_deferred_one_does_not() {
    with("latency_us=60000000", || {
        let gpu = Gpu::open();
        let (list, first, second) = (gpu.in_order(), gpu.ints(&[0]), gpu.ints(&[0]));
        fill(list, first, 1, NO_EVENT, &[]);
        fill(list, second, 1, NO_EVENT, &[]);
        free_with(&gpu, ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE, first.0);
        assert_eq!(count("pending"), 2);
        free_with(&gpu, ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE, second.0);
        assert_eq!((count("pending"), count("live.allocation")), (0, 0));
    });
}

#[test]
fn a_blocking_free_waits_for_a_command_queue() {
    with("latency_us=60000000", || {
        let gpu = Gpu::open();
        let (mut list, target) = (gpu.regular(), gpu.ints(&[0]));
        fill(list, target, 1, NO_EVENT, &[]);
        ok!(zeCommandListClose(list));
        ok!(zeCommandQueueExecuteCommandLists(gpu.queue(), 1, &mut list, Default::default()));
        assert_eq!(target.read(), [0]);
        free_with(&gpu, ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE, target.0);
        assert_eq!((count("pending"), count("live.allocation")), (0, 0));
    });
}

#[test]
fn a_region_is_copied_between_pitches_unless_it_overlaps_itself() {
    with("", || {
        let gpu = Gpu::open();
        let (list, source, target) =
            (gpu.in_order(), gpu.ints(&[1, 2, 3, 4, 5, 6, 7, 8, 9]), gpu.ints(&[0; 8]));
        let copy = |target: Ints, to, pitch, from| {
            append!(zeCommandListAppendMemoryCopyRegion(
                list, target.0, &to, pitch, 0, source.0, &from, 12, 0
            ))
        };
        assert_eq!(copy(target, region(2, 0, 2, 2), 16, region(1, 1, 2, 2)), ZE_RESULT_SUCCESS);
        assert_eq!(
            copy(source, region(0, 0, 2, 2), 12, region(1, 1, 2, 2)),
            ZE_RESULT_ERROR_OVERLAPPING_REGIONS
        );
        assert_eq!(copy(source, region(0, 0, 1, 3), 12, region(2, 0, 1, 3)), ZE_RESULT_SUCCESS);
        finish(list);
        assert_eq!(target.read(), [0, 0, 5, 6, 0, 0, 8, 9]);
        assert_eq!(source.read(), [3, 2, 3, 6, 5, 6, 9, 8, 9]);
    });
}

#[test]
fn a_copy_engine_reaches_the_memory_of_a_peer() {
    with("device=A; device=B", || {
        let gpu = Gpu::open();
        let list = gpu.immediate_on(
            gpu.device,
            ze_command_queue_desc_t {
                ordinal: 1,
                flags: ZE_COMMAND_QUEUE_FLAG_IN_ORDER,
                ..Default::default()
            },
        );
        let (remote, target) = (Ints(gpu.device_memory(gpu.devices[1], 20), 5), gpu.ints(&[0; 6]));
        fill(list, remote, 9, NO_EVENT, &[]);
        assert_eq!(
            append!(zeCommandListAppendMemoryCopy(list, target.0, remote.0, 20)),
            ZE_RESULT_SUCCESS
        );
        finish(list);
        assert_eq!(target.read(), [9, 9, 9, 9, 9, 0]);
    });
}

#[test]
fn physical_memory_shows_through_each_mapping_with_its_access() {
    with("", || {
        let gpu = Gpu::open();
        let (context, list, out) = (gpu.context, gpu.in_order(), gpu.ints(&[0]));
        let first: *mut c_void = get!(zeVirtualMemReserve(context, null(), 2 * PAGE));
        let second = first.wrapping_byte_add(PAGE);
        let physical = get!(zePhysicalMemCreate(
            context,
            gpu.device,
            &mut ze_physical_mem_desc_t { size: PAGE, ..Default::default() }
        ));
        ok!(zeVirtualMemMap(
            context,
            first,
            PAGE,
            physical,
            0,
            ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE
        ));
        violates!(
            append!(zeCommandListAppendMemoryCopy(list, out.0, second, 4)),
            ZE_RESULT_ERROR_INVALID_ARGUMENT
        );
        ok!(zeVirtualMemMap(context, second, PAGE, physical, 0, ZE_MEMORY_ACCESS_ATTRIBUTE_NONE));
        ok!(zeVirtualMemSetAccessAttribute(
            context,
            second,
            PAGE,
            ZE_MEMORY_ACCESS_ATTRIBUTE_READONLY
        ));
        let (mut access, mut same_for) = Default::default();
        ok!(zeVirtualMemGetAccessAttribute(context, first, 2 * PAGE, &mut access, &mut same_for));
        assert_eq!((access, same_for), (ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE, PAGE));

        fill(list, Ints(first, 1), 6, NO_EVENT, &[]);
        assert_eq!(
            append!(zeCommandListAppendMemoryCopy(list, out.0, second, 4)),
            ZE_RESULT_SUCCESS
        );
        violates!(
            append!(zeCommandListAppendMemoryCopy(list, second, out.0, 4)),
            ZE_RESULT_ERROR_INVALID_ARGUMENT
        );
        finish(list);
        assert_eq!(out.read(), [6]);
        violates!(
            call!(zePhysicalMemDestroy(context, physical)),
            ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE
        );
        ok!(zeVirtualMemUnmap(context, first, 2 * PAGE));
        ok!(zePhysicalMemDestroy(context, physical));
        ok!(zeVirtualMemFree(context, first, 2 * PAGE));
        assert_eq!(
            ["live.mapped_page", "live.physical_memory", "live.reservation"].map(count),
            [0; 3]
        );
    });
}

#[test]
fn an_imported_descriptor_shares_its_bytes() {
    with("", || {
        use std::os::{fd::AsRawFd, unix::fs::FileExt};
        let (gpu, file) = (Gpu::open(), tempfile::tempfile().unwrap());
        file.set_len(4096).unwrap();
        let import = ze_external_memory_import_fd_t {
            flags: ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF,
            fd: file.as_raw_fd(),
            ..Default::default()
        };
        let desc = ze_device_mem_alloc_desc_t { pNext: chain(&import), ..Default::default() };
        assert_eq!(
            call!(zeMemAllocDevice(gpu.context, &desc, 8192, 0, gpu.device, &mut null_mut())),
            ZE_RESULT_ERROR_INVALID_ARGUMENT
        );
        let (memory, list) =
            (get!(zeMemAllocDevice(gpu.context, &desc, 4096, 0, gpu.device)), gpu.in_order());
        fill(list, Ints(memory, 1024), 0x0403_0201, NO_EVENT, &[]);
        finish(list);
        let mut last = [0; 4];
        file.read_exact_at(&mut last, 4092).unwrap();
        assert_eq!(last, [1, 2, 3, 4]);
    });
}
