//! Platforms and root devices.

use super::*;
use std::time::{Duration, Instant};

pub unsafe fn devices_of(platform: PlatformHandle, kind: DeviceType) -> Vec<DeviceHandle> {
    listed(|room, list, count| urDeviceGet(platform, kind, room, list, count))
}

unsafe fn select(t: &Rig, targets: &[&CStr], out: *mut u32) -> Status {
    let binary = |it: &&CStr| DeviceBinary { pDeviceTargetSpec: it.as_ptr(), ..Default::default() };
    let binaries: Vec<_> = targets.iter().map(binary).collect();
    urDeviceSelectBinary(t.device, binaries.as_ptr(), binaries.len() as u32, out)
}

unsafe fn backend_option(t: &Rig, option: &CStr) -> &'static CStr {
    CStr::from_ptr(output(|out| urPlatformGetBackendOption(t.platform, option.as_ptr(), out)))
}

cases!(
    fn its_platform_is_listed_and_has_names_and_a_version(t: &Rig) {
        assert!(platforms_of(t.adapter).contains(&t.platform));
        for query in [OfPlatform::NAME, OfPlatform::VENDOR_NAME, OfPlatform::VERSION] {
            assert_ne!(info(t.platform, query), "");
        }
        assert_eq!(output(|out| urPlatformGetApiVersion(t.platform, out)), ApiVersion::CURRENT);
    }

    fn backend_options_are_translated_and_the_compiler_takes_them(t: &Rig) {
        assert_eq!(backend_option(t, c""), c"");
        assert_ne!(backend_option(t, c"-O0"), backend_option(t, c"-O2"));
        urPlatformGetBackendOption(t.platform, c"-nonsense".as_ptr(), unused())
            .is(Code::INVALID_VALUE)
            .naming("-nonsense");
        for option in [c"-O0", c"-O2"] {
            let program = t.unbuilt(spirv!("small"));
            urProgramBuild(t.context, *program, backend_option(t, option).as_ptr()).ok();
        }
    }

    fn each_device_is_listed_under_its_own_type_and_no_other(t: &Rig) {
        let all = devices_of(t.platform, DeviceType::ALL);
        assert!(!all.is_empty());
        for kind in [DeviceType::CPU, DeviceType::GPU, DeviceType::FPGA] {
            let mut expected = all.clone();
            expected.retain(|device| info(*device, OfDevice::TYPE) == kind);
            assert_eq!(devices_of(t.platform, kind), expected, "{kind:?}");
        }
        let default = devices_of(t.platform, DeviceType::DEFAULT);
        assert!(default.len() == 1 && all.contains(&default[0]), "the default is {default:?}");
    }

    fn with_no_selector_every_device_is_selected(t: &Rig) {
        let is_unset =
            ["ONEAPI_DEVICE_SELECTOR", "SYCL_DEVICE_FILTER"].map(std::env::var_os) == [None, None];
        only_if(is_unset, "no selector is set");
        let all = DeviceType::ALL;
        let selected = listed(|room, list, n| urDeviceGetSelected(t.platform, all, room, list, n));
        assert_eq!(selected, devices_of(t.platform, all));
    }

    #[needs(Rur)]
    fn a_selector_with_an_empty_place_in_its_list_is_refused() {
        std::env::remove_var("SYCL_DEVICE_FILTER");
        std::env::set_var("ONEAPI_DEVICE_SELECTOR", "*:0,,2");
        let runtime = Runtime::start();
        let platforms = Vec::from_iter(runtime.adapters.iter().flat_map(|it| platforms_of(**it)));
        assert!(!platforms.is_empty(), "there is no platform");
        for platform in platforms {
            urDeviceGetSelected(platform, DeviceType::ALL, 0, null_mut(), unused())
                .is(Code::INVALID_VALUE)
                .naming("*:0,2");
        }
    }

    #[needs(Checks)]
    fn a_list_needs_room_and_a_known_type(t: &Rig) {
        let list = |kind, room, devices| urDeviceGet(t.platform, kind, room, devices, &mut 0);
        list(DeviceType::ALL, 0, unused()).is(Code::INVALID_SIZE);
        list(DeviceType::ALL, 1, null_mut()).is(Code::INVALID_NULL_POINTER);
        list(DeviceType(99), 0, null_mut()).is(Code::INVALID_ENUMERATION);
        urPlatformGet(t.adapter, 0, unused(), &mut 0).is(Code::INVALID_SIZE);
    }

    fn a_root_device_has_no_parent_and_outlives_its_releases(t: &Rig) {
        let root = devices_of(t.platform, DeviceType::ALL)[0];
        let name = info(root, OfDevice::NAME);
        assert_ne!(name, "");
        root.retain().ok();
        (0..3).for_each(|_| root.release().ok());
        assert_eq!(info(root, OfDevice::NAME), name);
        assert!(info(root, OfDevice::PARENT_DEVICE).is_null());
        assert_eq!(info(root, OfDevice::PARTITION_TYPE).len(), 0);
    }

    fn its_limits_are_at_least_what_sycl_demands(t: &Rig) {
        macro_rules! at_least {
            ($($query:ident $least:expr),*) => {$(
                let value = info(t.device, OfDevice::$query);
                assert!(value >= $least, "{} is {value}, under {}", stringify!($query), $least);
            )*};
        }
        at_least!(MAX_COMPUTE_UNITS 1, NUM_COMPUTE_UNITS 1);
        at_least!(MAX_WORK_ITEM_DIMENSIONS 3, ADDRESS_BITS 32);
        at_least!(MAX_WORK_GROUP_SIZE 1, MAX_PARAMETER_SIZE 1024, MAX_COMPUTE_QUEUE_INDICES 1);
        at_least!(LOCAL_MEM_SIZE 32 << 10, MAX_MEM_ALLOC_SIZE 1 << 20, MEM_BASE_ADDR_ALIGN 8);
        at_least!(GLOBAL_MEM_SIZE info(t.device, OfDevice::MAX_MEM_ALLOC_SIZE));
        if info(t.device, OfDevice::IMAGE_SUPPORT).get() {
            at_least!(IMAGE2D_MAX_WIDTH 2048, IMAGE2D_MAX_HEIGHT 2048, MAX_SAMPLERS 16);
        }
        let items = info(t.device, OfDevice::MAX_WORK_ITEM_SIZES);
        assert!(items.len() >= 3 && !items.contains(&0), "the work-item sizes are {items:?}");
        assert!(!info(t.device, OfDevice::MAX_WORK_GROUPS_3D).contains(&0));
        assert!(info(t.device, OfDevice::AVAILABLE).get());
    }

    fn its_arithmetic_and_atomics_are_at_least_what_sycl_demands(t: &Rig) {
        use MemoryScopeCapabilityFlags as Scope;
        use {DeviceFpCapabilityFlags as Fp, MemoryOrderCapabilityFlags as Order};
        let single = info(t.device, OfDevice::SINGLE_FP_CONFIG);
        assert!(single.contains(Fp::ROUND_TO_NEAREST | Fp::INF_NAN), "{single:?}");
        assert!(
            info(t.device, OfDevice::ATOMIC_MEMORY_ORDER_CAPABILITIES).contains(Order::RELAXED)
        );
        let fences = info(t.device, OfDevice::ATOMIC_FENCE_ORDER_CAPABILITIES);
        assert!(fences.contains(Order::RELAXED | Order::ACQUIRE | Order::RELEASE | Order::ACQ_REL));
        for query in
            [OfDevice::ATOMIC_MEMORY_SCOPE_CAPABILITIES, OfDevice::ATOMIC_FENCE_SCOPE_CAPABILITIES]
        {
            let scopes = info(t.device, query);
            assert!(scopes.contains(Scope::WORK_ITEM | Scope::SUB_GROUP | Scope::WORK_GROUP));
        }
    }

    fn no_sub_group_size_is_zero_or_over_the_work_group_size(t: &Rig) {
        let sane = 1..=info(t.device, OfDevice::MAX_WORK_GROUP_SIZE);
        for size in info(t.device, OfDevice::SUB_GROUP_SIZES_INTEL) {
            assert!(sane.contains(&(size as usize)), "a sub-group size is {size}");
        }
    }

    fn its_uuid_and_pci_address_have_their_forms(t: &Rig) {
        let uuid = optional_info(t.device, OfDevice::UUID);
        let address = optional_info(t.device, OfDevice::PCI_ADDRESS);
        require(uuid.is_some() || address.is_some(), "UUID or PCI address");
        assert!(uuid.as_ref().is_none_or(|uuid| uuid.len() == 16), "the UUID is {uuid:?}");
        if let Some(address) = address {
            assert_eq!(address.replace(|c: char| c.is_ascii_hexdigit(), "0"), "0000:00:00.0");
        }
    }

    fn a_binary_for_the_device_is_preferred_to_spirv_and_that_to_none(t: &Rig) {
        t.require_spirv();
        assert_eq!(output(|out| select(t, &[c"nvptx64", c"spir64", c"amdgcn"], out)), 1);
        select(t, &[c"nvptx64"], unused()).is(Code::INVALID_BINARY).naming("nvptx64");
        // PoCL may give the number of Intel too, and takes none of its binaries.
        let is_pocl = info(t.platform, OfPlatform::NAME) == "Portable Computing Language";
        if info(t.device, OfDevice::VENDOR_ID) == 0x8086 && !is_pocl {
            let expected = if info(t.device, OfDevice::TYPE) == DeviceType::CPU { 1 } else { 2 };
            let targets = [c"spir64", c"spir64_x86_64", c"spir64_gen"];
            assert_eq!(output(|out| select(t, &targets, out)), expected);
        }
    }

    #[needs(Results)]
    fn both_clocks_count_nanoseconds(t: &Rig) {
        t.require_timer();
        let now = || {
            let mut times = [0; 2];
            urDeviceGetGlobalTimestamps(t.device, &mut times[0], &mut times[1]).ok();
            times
        };
        let (started, before) = (Instant::now(), now());
        std::thread::sleep(Duration::from_millis(40));
        let (after, most) = (now(), started.elapsed() * 2);
        for (before, after) in before.into_iter().zip(after) {
            let passed = Duration::from_nanos(after.wrapping_sub(before));
            assert!((Duration::from_millis(20)..most).contains(&passed), "40 ms took {passed:?}");
        }
        urDeviceGetGlobalTimestamps(t.device, null_mut(), null_mut()).ok();
    }
);
