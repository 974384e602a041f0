//! Cards, tiles and slices, on a ze-soft that each case sets up.

use super::memory::peer_answer;
use super::*;
use crate::harness::ze::{Soft, native_device, queue_on, ze};
use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::FileExt;
use ze_sys::*;

pub const STRANGERS: &str = "peer_access=off;device=A;device=B";

unsafe fn parts(device: DeviceHandle, kind: DevicePartition) -> Vec<DeviceHandle> {
    let value = DevicePartitionValue { affinity_domain: DeviceAffinityDomainFlags::NUMA };
    let how = DevicePartitionProperty { r#type: kind, value };
    let how = DevicePartitionProperties { pProperties: &how, PropCount: 1, ..Default::default() };
    listed(|room, list, count| urDevicePartition(device, &how, room, list, count))
}

unsafe fn units(devices: &[DeviceHandle]) -> Vec<u32> {
    devices.iter().map(|device| info(*device, OfDevice::MAX_COMPUTE_UNITS)).collect()
}

/// Appends the digits from 1 on to a buffer's number, one on each queue and with no wait between.
unsafe fn check_a_buffer_follows(t: &Rig, devices: &[DeviceHandle]) {
    let (number, kernel) = (t.buffer(&[0u32]), t.kernel(c"scale"));
    let queues: Vec<_> = devices.iter().map(|device| queue_on(t, *device)).collect();
    let mut events = Vec::<Owned<EventHandle>>::new();
    for (digit, queue) in (1..=5u32).zip(queues.iter().cycle()) {
        let after: Vec<_> = events.last().map(|event| **event).into_iter().collect();
        events.push(
            t.launch(*kernel, &[1], args![*number, 10, digit]).on(**queue).after(&after).submit(),
        );
    }
    wait(&[*events[4]]);
    assert_eq!(t.read::<u32>(*number), [12345]);
}

cases!(
    #[needs(Rur)]
    fn queries_give_what_the_driver_was_told() {
        let uuid = "000102030405060708090a0b0c0d0e0f";
        let soft = Soft::start(&format!(
            "driver_version=0x01060123;device=G;id=0x1234;ip=20.1.4;uuid={uuid};pci=0001:3a:02.1;eus=96;memory_mib=512;spill=192"
        ));
        let t = soft.rig();
        assert_eq!(info(t.device, OfDevice::UUID), (0..16).collect::<Vec<u8>>());
        assert_eq!(info(t.device, OfDevice::PCI_ADDRESS), "0001:3a:02.1");
        assert_eq!(info(t.device, OfDevice::IP_VERSION), 20 << 22 | 1 << 14 | 4);
        assert_eq!(info(t.device, OfDevice::VERSION), "20.1.4");
        assert_eq!(info(t.device, OfDevice::DRIVER_VERSION), "1.6.291");
        assert_eq!(info(t.device, OfDevice::DEVICE_ID), 0x1234);
        assert_eq!(info(t.device, OfDevice::GPU_EU_COUNT), 96);
        assert_eq!(info(t.device, OfDevice::MAX_MEM_ALLOC_SIZE), 256 << 20);
        assert_eq!(info(*t.kernel(c"scale"), OfKernel::SPILL_MEM_SIZE), [192]);
        let free = info(t.device, OfDevice::GLOBAL_MEM_FREE);
        let _taken = t.alloc_with(UsmType::DEVICE, null(), 64 << 20);
        assert!(
            (64 << 20..128 << 20).contains(&(free - info(t.device, OfDevice::GLOBAL_MEM_FREE)))
        );
    }

    #[needs(Rur)]
    fn without_sysman_free_memory_is_unanswered() {
        let soft = Soft::start("sysman=off");
        assert_eq!(optional_info(soft.devices[0], OfDevice::GLOBAL_MEM_FREE), None);
    }

    #[needs(Rur)]
    fn a_composite_card_splits_into_tiles_and_those_into_slices() {
        let soft = Soft::start("hierarchy=composite;tiles=2;slices=4;eus=64");
        let tiles = parts(soft.devices[0], DevicePartition::BY_AFFINITY_DOMAIN);
        let slices = parts(tiles[1], DevicePartition::BY_CSLICE);
        assert_eq!(
            [units(&soft.devices), units(&tiles), units(&slices)],
            [&[128][..], &[64; 2], &[16; 4]]
        );
        assert_eq!(info(slices[3], OfDevice::PARENT_DEVICE), tiles[1]);
        assert!(info(tiles[0], OfDevice::COMPOSITE_DEVICE).is_null());
        let t = soft.rig();
        check_a_buffer_follows(&t, &[slices[0], tiles[0], slices[3]]);
        let list = output(|out| urQueueGetNativeHandle(*queue_on(&t, slices[2]), null_mut(), out));
        // The context keeps the list for as long as nothing else asks for one.
        let index: u32 =
            ze!(zeCommandListImmediateGetIndex(ze_command_list_handle_t(list as _); ..));
        assert_eq!(index, 2);
    }

    #[needs(Rur)]
    fn flat_tiles_are_root_devices_with_no_card() {
        let soft = Soft::start("hierarchy=flat;tiles=2;eus=64");
        assert_eq!(units(&soft.devices), [64, 64]);
        for tile in &soft.devices {
            assert!(info(*tile, OfDevice::PARENT_DEVICE).is_null());
            assert!(info(*tile, OfDevice::COMPOSITE_DEVICE).is_null());
        }
        check_a_buffer_follows(&soft.rig(), &soft.devices);
    }

    #[needs(Rur)]
    fn combined_tiles_are_root_devices_that_name_their_card() {
        let soft = Soft::start("hierarchy=combined;tiles=2;eus=64");
        let card = info(soft.devices[0], OfDevice::COMPOSITE_DEVICE);
        assert_eq!((units(&soft.devices), units(&[card])), (vec![64, 64], vec![128]));
        assert_eq!(info(card, OfDevice::COMPONENT_DEVICES), soft.devices);
        assert!(info(soft.devices[1], OfDevice::PARENT_DEVICE).is_null());
        check_a_buffer_follows(&Rig::new(&[card]), &[card, soft.devices[1]]);
    }

    #[needs(Rur)]
    fn a_buffer_follows_its_use_between_cards_that_are_peers() {
        let soft = Soft::start("device=A;device=B");
        assert_eq!(
            peer_answer(soft.devices[0], soft.devices[1], ExpPeerInfo::UR_PEER_ACCESS_SUPPORT),
            1
        );
        check_a_buffer_follows(&soft.rig(), &soft.devices);
        assert_eq!(soft.count("calls.zeMemAllocHost"), 0, "copies through the host");
    }

    #[needs(Rur)]
    fn buffers_images_and_usm_reach_a_card_that_is_no_peer() {
        let soft = Soft::start(STRANGERS);
        let (t, far) = (soft.rig(), soft.devices[1]);
        assert_eq!(peer_answer(far, t.device, ExpPeerInfo::UR_PEER_ACCESS_SUPPORT), 0);
        urUsmP2PEnablePeerAccessExp(far, t.device).is(Code::INVALID_OPERATION);
        check_a_buffer_follows(&t, &soft.devices);

        let (queue, bytes) = (queue_on(&t, far), noise(4 * 6, 1));
        let [from, to] = [&bytes[..], &[]].map(|pixels| t.image(RGBA8, image_2d(3, 2), pixels));
        let swap = kernel_of(*t.built(spirv!("images")), c"swap_channels");
        t.launch(*swap, &[3, 2], args![*from, *to]).on(*queue).run();
        let swapped: Vec<_> =
            bytes.chunks(4).flat_map(|pixel| pixel.iter().rev().copied()).collect();
        assert_eq!(t.read_image(*to, [3, 2, 1]), swapped);

        let (near, copy) = (t.usm(&[1u32, 2]), t.usm(&[0u32; 2]));
        enqueue!(urEnqueueUSMFill(*queue, near.start, 4, source(&[7u32]), 4)).ok();
        enqueue!(urEnqueueUSMMemcpy(*queue, Bool::TRUE, copy.start, near.start, 8)).ok();
        assert_eq!(copy.read::<u32>(), [7, 2]);
    }

    #[needs(Rur)]
    fn two_cards_write_their_halves_of_a_buffer_with_no_order_between_them() {
        let soft = Soft::start(STRANGERS);
        let t = soft.rig();
        let (whole, kernel) = (t.buffer(&[1u32, 2]), t.kernel(c"scale"));
        let half = |index: usize| {
            let region = BufferRegion { origin: 4 * index, size: 4, ..Default::default() };
            let half = create(|out| {
                urMemBufferPartition(
                    *whole,
                    MemFlags::READ_WRITE,
                    BufferCreateType::REGION,
                    &region,
                    out,
                )
            });
            t.launch(*kernel, &[1], args![*half, 10, 0])
                .on(*queue_on(&t, soft.devices[index]))
                .submit()
        };
        wait(&[*half(0), *half(1)]);
        assert_eq!(t.read::<u32>(*whole), [10, 20]);
    }

    #[needs(Rur)]
    fn an_imported_allocation_gets_what_another_card_wrote_to_its_buffer() {
        let soft = Soft::start(STRANGERS);
        let t = soft.rig();
        let (usm, far) = (t.usm(&[4u32]), queue_on(&t, soft.devices[1]));
        let buffer = create(|out| {
            urMemBufferCreateWithNativeHandle(usm.start as usize, t.context, null(), out)
        });
        t.launch(*t.kernel(c"scale"), &[1], args![*buffer, 10, 2]).on(*far).run();
        drop(buffer);
        assert_eq!(usm.read::<u32>(), [42]);
    }

    #[needs(Rur)]
    fn a_kernel_writes_through_to_an_imported_dma_buf() {
        let soft = Soft::start("");
        let (t, kind) = (soft.rig(), ExpExternalMemType::DMA_BUF);
        let imports = |kind| {
            output(|out| urBindlessImagesSupportsImportingHandleTypeExp(t.device, kind, out)).get()
        };
        assert!(imports(kind) && !imports(ExpExternalMemType::WIN32_NT));
        assert!(info(t.device, OfDevice::EXTERNAL_MEMORY_IMPORT_SUPPORT_EXP).get());
        // ze-soft takes any file that can be mapped.
        let file = File::from_raw_fd(libc::memfd_create(c"frame".as_ptr(), 0));
        file.write_all_at(&[1; 4096], 0).unwrap();
        let import = |fd, out| {
            let descriptor = ExpFileDescriptor { fd, ..Default::default() };
            let mut desc =
                ExpExternalMemDesc { pNext: (&raw const descriptor).cast(), ..Default::default() };
            urBindlessImagesImportExternalMemoryExp(t.context, t.device, 4096, kind, &mut desc, out)
        };
        import(-1, unused()).is(Code::INVALID_VALUE).naming("descriptor");
        let external = output(|out| import(file.as_raw_fd(), out));
        let map = |offset, out| {
            urBindlessImagesMapExternalLinearMemoryExp(
                t.context, t.device, offset, 4, external, out,
            )
        };
        map(4093, unused()).is(Code::INVALID_SIZE).naming(4096);
        let (start, mapped) = (output(|out| map(0, out)), output(|out| map(256, out)));
        urUSMFree(t.context, start).is(Code::INVALID_MEM_OBJECT).naming("imported");
        urBindlessImagesFreeMappedLinearMemoryExp(t.context, t.device, start).ok();
        t.launch(*t.kernel(c"scale"), &[1], args![mapped, 2, 1]).status().ok();
        urBindlessImagesFreeMappedLinearMemoryExp(t.context, t.device, mapped).ok();
        urBindlessImagesReleaseExternalMemoryExp(t.context, t.device, external).ok();
        t.finish();
        let mut bytes = [0; 6];
        file.read_exact_at(&mut bytes, 255).unwrap();
        assert_eq!(bytes, [1, 3, 2, 2, 2, 1]);
    }

    #[needs(Rur)]
    fn a_denoiser_picks_the_best_gpu_and_shares_a_frame_among_its_tiles() {
        let soft = Soft::start(
            "driver_version=0x01050042;device=old;ip=12.55.8;eus=512;device=small;ip=12.60.7;eus=64;\
             device=best;ip=12.60.7;eus=48;tiles=2;pci=0000:9a:00.0;uuid=a0a1a2a3a4a5a6a7a8a9aaabacadae00",
        );
        let rank = |it: &&DeviceHandle| (info(**it, OfDevice::IP_VERSION), units(&[**it]));
        let best = *soft.devices.iter().max_by_key(rank).unwrap();
        assert_eq!(info(best, OfDevice::NAME), "best");

        let driver = output(|out| urPlatformGetNativeHandle(info(best, OfDevice::PLATFORM), out));
        let driver: ze_driver_properties_t =
            ze!(zeDriverGetProperties(ze_driver_handle_t(driver as _); ..));
        let device: ze_device_properties_t = ze!(zeDeviceGetProperties(native_device(best); ..));
        let pci: ze_pci_ext_properties_t =
            ze!(zeDevicePciGetPropertiesExt(native_device(best); ..));
        assert_eq!(
            (driver.driverVersion, device.uuid.id[14], pci.address.bus),
            (0x0105_0042, 0xae, 0x9a)
        );

        let tiles = parts(best, DevicePartition::BY_AFFINITY_DOMAIN);
        let t = Rig::new(&tiles);
        let queues: Vec<_> = tiles.iter().map(|tile| queue_on(&t, *tile)).collect();
        let (frame, kernel) = (t.usm(&[1u32, 2, 3, 4]), t.kernel(c"scale"));
        let barrier = |queue: &Owned<QueueHandle>, after: &[EventHandle]| {
            let list = if after.is_empty() { null() } else { after.as_ptr() };
            create(|out| urEnqueueEventsWaitWithBarrier(**queue, after.len() as u32, list, out))
        };
        // In the second pass each tile takes the half that the other has written.
        for pass in 0..2 {
            for (tile, queue) in queues.iter().enumerate() {
                let half = frame.at(8 * ((tile + pass) % 2));
                t.launch(*kernel, &[2], args![half, 10, tile as u32 + 5]).on(**queue).status().ok();
            }
            let ends: Vec<_> = queues.iter().map(|queue| barrier(queue, &[])).collect();
            queues.iter().for_each(|queue| drop(barrier(queue, &[*ends[0], *ends[1]])));
        }
        let (result, mut plain) = (t.usm_of(UsmType::HOST, &[0u32; 4]), [0u32; 4]);
        enqueue!(urEnqueueUSMMemcpy(*queues[0], Bool::TRUE, result.start, frame.start, 16)).ok();
        assert_eq!(*result.start.cast::<[u32; 4]>(), [156, 256, 365, 465]);

        let shared = t.alloc_with(UsmType::SHARED, null(), 16);
        let kinds = [frame.at(4), result.at(4), shared.at(4), target(&mut plain)]
            .map(|it| info((t.context, it), OfPointer::TYPE));
        assert_eq!(kinds, [UsmType::DEVICE, UsmType::HOST, UsmType::SHARED, UsmType::UNKNOWN]);
        assert_eq!(info((t.context, frame.start), OfPointer::DEVICE), tiles[0]);
    }

    #[needs(Rur)]
    fn bandwidth_and_registers_are_the_drivers() {
        let soft = Soft::start("");
        let t = soft.rig();
        assert_eq!(info(t.device, OfDevice::MAX_MEMORY_BANDWIDTH), 50_000_000_000);
        assert_eq!(info(*t.kernel(c"scale"), OfKernel::NUM_REGS), 128);
    }
);
