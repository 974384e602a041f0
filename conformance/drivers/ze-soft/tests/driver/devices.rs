//! What the settings make of the driver and its devices.

use std::ptr::null;

use ze_sys::*;

use crate::harness::*;

fn properties(device: ze_device_handle_t) -> ze_device_properties_t {
    get!(zeDeviceGetProperties(device))
}

fn is_sub_device(device: ze_device_handle_t) -> bool {
    properties(device).flags & ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE != 0
}

fn root(device: ze_device_handle_t) -> ze_device_handle_t {
    get!(zeDeviceGetRootDevice(device))
}

fn queue_counts(device: ze_device_handle_t) -> Vec<u32> {
    let groups: Vec<ze_command_queue_group_properties_t> =
        list!(zeDeviceGetCommandQueueGroupProperties(device));
    groups.iter().map(|group| group.numQueues).collect()
}

#[test]
fn a_device_has_its_configured_identity() {
    with(
        "device=Small; device=Big; ip=12.60.7; eus=448; tiles=2; pci=0001:3a:02.1; \
                                          uuid=000102030405060708090a0b0c0d0e0f",
        || {
            let gpu = Gpu::open();
            let (mut ip, mut eus) =
                (ze_device_ip_version_ext_t::default(), ze_eu_count_ext_t::default());
            eus.pNext = chain_mut(&mut ip);
            let mut big =
                ze_device_properties_t { pNext: chain_mut(&mut eus), ..Default::default() };
            ok!(zeDeviceGetProperties(gpu.devices[1], &mut big));
            assert_eq!(
                (text(&properties(gpu.device).name), text(&big.name)),
                ("Small".into(), "Big".into())
            );
            assert_eq!((ip.ipVersion, eus.numTotalEUs), (0x030f_0007, 896));
            assert_eq!(big.uuid.id, std::array::from_fn(|index| index as u8));
            let pci: ze_pci_ext_properties_t = get!(zeDevicePciGetPropertiesExt(gpu.devices[1]));
            assert_eq!(
                [pci.address.domain, pci.address.bus, pci.address.device, pci.address.function],
                [1, 0x3a, 2, 1]
            );
        },
    );
}

#[test]
fn composite_tiles_are_sub_devices_with_the_compute_slices() {
    with("tiles=2; slices=4; copy_engines=0", || {
        let gpu = Gpu::open();
        let tiles = list!(zeDeviceGetSubDevices(gpu.device));
        assert_eq!((gpu.devices.len(), tiles.len()), (1, 2));
        assert!(is_sub_device(tiles[1]) && !is_sub_device(gpu.device));
        assert_eq!((root(tiles[1]), properties(tiles[1]).subdeviceId), (gpu.device, 1));
        assert_ne!(properties(tiles[0]).uuid.id, properties(tiles[1]).uuid.id);
        assert_eq!((queue_counts(gpu.device), queue_counts(tiles[0])), (vec![1], vec![4]));
    });
}

#[test]
fn flat_tiles_are_devices_without_a_root() {
    with("tiles=2; hierarchy=flat", || {
        let gpu = Gpu::open();
        assert_eq!(gpu.devices.len(), 2);
        assert!(!is_sub_device(gpu.device) && root(gpu.device).is_null());
    });
}

#[test]
fn combined_tiles_are_devices_that_lead_to_their_card() {
    with("tiles=2; hierarchy=combined", || {
        let gpu = Gpu::open();
        assert_eq!(list!(zeDeviceGetSubDevices(root(gpu.device))), gpu.devices);
    });
}

#[test]
fn an_old_driver_lacks_newer_functions_and_hidden_extensions() {
    with("api=1.3; extensions=ZE_extension_eu_count", || {
        let gpu = Gpu::open();
        let version: ze_api_version_t = get!(zeDriverGetApiVersion(gpu.driver));
        let extensions: Vec<ze_driver_extension_properties_t> =
            list!(zeDriverGetExtensionProperties(gpu.driver));
        assert_eq!((version, extensions.len()), (ZE_API_VERSION_1_3, 1));
        assert_eq!(
            call!(zeCommandListHostSynchronize(gpu.immediate(0), 0)),
            ZE_RESULT_ERROR_UNSUPPORTED_FEATURE
        );
        assert_eq!(count("calls.zeCommandListHostSynchronize"), 0);
        assert_eq!(
            call!(zeDevicePciGetPropertiesExt(gpu.device, &mut Default::default())),
            ZE_RESULT_ERROR_UNSUPPORTED_FEATURE
        );
    });
}

#[test]
fn the_timer_has_two_units_and_wraps() {
    with("timestamp_bits=32; timestamp_start=0xffffff00", || {
        let gpu = Gpu::open();
        let mut later_form = ze_device_properties_t {
            stype: ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2,
            ..Default::default()
        };
        ok!(zeDeviceGetProperties(gpu.device, &mut later_form));
        assert_eq!(
            (properties(gpu.device).timerResolution, later_form.timerResolution),
            (80, 12_500_000)
        );

        let pool =
            gpu.pool(ZE_EVENT_POOL_FLAG_HOST_VISIBLE | ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP, null());
        let (event, list) = (get!(zeEventCreate(pool, &Default::default())), gpu.in_order());
        assert_eq!(
            call!(zeEventQueryKernelTimestamp(event, &mut Default::default())),
            ZE_RESULT_NOT_READY
        );
        fill(list, gpu.ints(&vec![0; 8 << 20]), 1, event, &[]);
        let written = gpu.ints(&[-1; 2]);
        assert_eq!(
            append!(zeCommandListAppendWriteGlobalTimestamp(list, written.0.cast())),
            ZE_RESULT_SUCCESS
        );
        finish(list);
        let times: ze_kernel_timestamp_result_t = get!(zeEventQueryKernelTimestamp(event));
        let now: u64 = get!(zeDeviceGetGlobalTimestamps(gpu.device, &mut 0));
        assert!(
            times.global.kernelEnd < 0xffff_ff00
                && times.global.kernelEnd != times.global.kernelStart
        );
        assert!((times.global.kernelEnd..=now).contains(&(written.read()[0] as u64)));
    });
}

#[test]
fn sysman_sees_the_free_memory_of_each_tile() {
    with("tiles=2; memory_mib=64", || {
        let gpu = Gpu::open();
        let tile = list!(zeDeviceGetSubDevices(gpu.device))[1];
        gpu.device_memory(tile, 1 << 20);
        ok!(zesInit(0));
        let (driver, uuid) =
            (list!(zesDriverGet())[0], zes_uuid_t { id: properties(tile).uuid.id });
        let (mut card, mut is_tile, mut index) = Default::default();
        ok!(zesDriverGetDeviceByUuidExp(driver, uuid, &mut card, &mut is_tile, &mut index));
        assert_eq!((is_tile, index), (1, 1));
        let state = |memory| -> zes_mem_state_t { get!(zesMemoryGetState(memory)) };
        let free: Vec<_> = list!(zesDeviceEnumMemoryModules(card))
            .into_iter()
            .map(|memory| state(memory).free >> 20)
            .collect();
        assert_eq!(free, [64, 63]);
    });
}
