use super::*;
use rur::Code;
use rur::core::{ask, select};
use rur::info::{
    DeviceQuery as Query, MemoryOrderCapabilityFlags as Order, MemoryScopeCapabilityFlags as Scope,
};
use ur_api::query::QueryKey;
use ur_api::reflect::Type;
use ur_api::sys::{Backend, DeviceInfo};

fn every_query_is_answered_with_the_size_of_its_type() {
    let _runtime = Runtime::new().unwrap();
    let device = select::roots(Backend::OPENCL).unwrap()[0].device();
    for &query in DeviceInfo::ALL {
        let facts = query.facts().unwrap();
        // SAFETY: the device is a root, and `answer` passes room as it states.
        let bytes = ask::answer::<[u8]>(|room, value, size| unsafe {
            rur::core::entry::urDeviceGetInfo(device, query, room, value, size)
        });
        match (bytes, facts.answer.unwrap()) {
            (Err(error), _) => assert!(
                facts.optional && error.code() == Code::UNSUPPORTED_ENUMERATION,
                "{query:?}: {error}"
            ),
            (Ok(bytes), Type::List(Type::Char)) => {
                assert_eq!(
                    bytes.iter().position(|byte| *byte == 0),
                    Some(bytes.len() - 1),
                    "{query:?}"
                );
            }
            (Ok(bytes), Type::List(item)) => {
                assert!(bytes.len().is_multiple_of(item.size()), "{query:?}")
            }
            (Ok(bytes), ty) => assert_eq!(bytes.len(), ty.size(), "{query:?}"),
        }
    }
}

#[test]
fn every_version_answers_every_query() {
    for version in ["1.2", "2.0", "2.1", "3.0"] {
        isolated(&format!("version={version}"), || {
            every_query_is_answered_with_the_size_of_its_type();
            assert_eq!(devices()[0].info(Query::BACKEND_RUNTIME_VERSION).unwrap(), version);
        });
    }
}

#[test]
fn answers_of_odd_sizes_come_out_whole_and_right() {
    // Strings without a NUL, a long count of units, a short size, and one and a half sizes more.
    let odd = "device=Odd; size.strings=-1; answer.0x1002=u64:7; answer.0x1004=u32:96; \
               answer.0x1005=u64:8,4,2; size.0x1005=+12; size.0x4108=+3";
    isolated(odd, || {
        every_query_is_answered_with_the_size_of_its_type();
        let device = &devices()[0];
        assert_eq!(device.info(Query::NAME).unwrap(), "Odd");
        assert_eq!(device.info(Query::MAX_COMPUTE_UNITS).unwrap(), 7);
        assert_eq!(device.info(Query::MAX_WORK_GROUP_SIZE).unwrap(), 96);
        assert_eq!(device.info(Query::MAX_WORK_ITEM_SIZES).unwrap(), [8, 4, 2]);
    });
}

#[test]
fn opencl_1_2_gets_the_minimum_that_sycl_demands() {
    isolated("version=1.2; hide=cl_intel_required_subgroup_size", || {
        let device = &devices()[0];
        assert_eq!(device.info(Query::ATOMIC_MEMORY_ORDER_CAPABILITIES).unwrap(), Order::RELAXED);
        assert_eq!(
            device.info(Query::ATOMIC_FENCE_ORDER_CAPABILITIES).unwrap(),
            Order::all() - Order::SEQ_CST
        );
        let local = Scope::WORK_ITEM | Scope::SUB_GROUP | Scope::WORK_GROUP;
        assert_eq!(device.info(Query::ATOMIC_MEMORY_SCOPE_CAPABILITIES).unwrap(), local);
        assert_eq!(device.info(Query::ATOMIC_FENCE_SCOPE_CAPABILITIES).unwrap(), local);
        assert_eq!(device.info(Query::MAX_NUM_SUB_GROUPS).unwrap(), 1);
        assert_eq!(device.info(Query::SUB_GROUP_SIZES_INTEL).unwrap(), [1]);
        assert!(device.info(Query::USM_DEVICE_SUPPORT).unwrap().is_empty());
        assert!(!device.info(Query::PROGRAM_SET_SPECIALIZATION_CONSTANTS).unwrap());
    });
}

#[test]
fn an_extension_counts_only_as_a_whole_word() {
    isolated(
        "hide=cl_khr_fp64,cl_khr_device_uuid; add=cl_khr_fp64_extended,x_cl_khr_device_uuid",
        || {
            let device = &devices()[0];
            assert!(device.info(Query::DOUBLE_FP_CONFIG).unwrap().is_empty());
            assert_eq!(device.info(Query::UUID).unwrap_err().code(), Code::UNSUPPORTED_ENUMERATION);
        },
    );
}

#[test]
fn a_gpu_shows_intels_attributes_its_uuid_and_its_pci_address() {
    let gpu = "device=G; type=gpu; add=cl_khr_pci_bus_info; answer.0x410F=u32:1,0x3a,2,7; \
               answer.0x106A=u8:1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16; answer.0x4250=u32:0x30f0007; \
               answer.0x4251=u32:0xbd5; answer.0x4252=u32:4; answer.0x4253=u32:16; \
               answer.0x4254=u32:8; answer.0x4255=u32:7; answer.0x1002=u32:512";
    isolated(gpu, || {
        let device = &devices()[0];
        assert_eq!(device.info(Query::PCI_ADDRESS).unwrap(), "0001:3a:02.7");
        assert_eq!(device.info(Query::UUID).unwrap(), Vec::from_iter(1..=16));
        let numbers = [
            Query::IP_VERSION,
            Query::DEVICE_ID,
            Query::GPU_EU_SLICES,
            Query::GPU_SUBSLICES_PER_SLICE,
            Query::GPU_EU_COUNT_PER_SUBSLICE,
            Query::GPU_HW_THREADS_PER_EU,
            Query::GPU_EU_COUNT,
            Query::NUM_COMPUTE_UNITS,
        ];
        assert_eq!(
            numbers.map(|it| device.info(it).unwrap()),
            [0x30f0007, 0xbd5, 4, 16, 8, 7, 512, 64]
        );
    });
}

#[test]
fn sub_group_sizes_that_start_at_zero_are_cleaned() {
    isolated("answer.0x4108=u64:0,1,2,3,4,5,6,7,8,4096", || {
        assert_eq!(devices()[0].info(Query::SUB_GROUP_SIZES_INTEL).unwrap(), [1, 2, 4, 8]);
    });
}

#[test]
fn the_driver_is_asked_once() {
    isolated("", || {
        let device = &devices()[0];
        let name = device.info(Query::NAME).unwrap();
        let calls = counter("calls", c"clGetDeviceInfo");
        assert_eq!(device.info(Query::NAME).unwrap(), name);
        assert_eq!(counter("calls", c"clGetDeviceInfo"), calls);
    });
}
