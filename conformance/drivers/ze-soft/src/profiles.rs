//! Settings that answer as Intel's chips and drivers do. The facts are from the drivers' source.

const INTEL: &str = "shared_rings=on; counters_need_peers=on; version_text=on";
const A770: &str = "id=0x56a0; ip=12.55.8; eus=512; memory_mib=16384; stateful=on; fp64=off; \
                    sysman_beside_variable=off; timestamp_bits=36; kernel_timestamp_bits=32; \
                    coherent_engines=off; coherent_host=off; cpu_copies=on";
const XE2: &str = "largest_is_all=on; timestamp_bits=64; kernel_timestamp_bits=64; staged_copies=on; \
     ipc=opaque";
const B580: &str = "id=0xe20b; ip=20.1.0; eus=160; memory_mib=12288";
const LUNAR_LAKE: &str =
    "id=0x64a0; ip=20.4.4; eus=64; memory_mib=16384; integrated=on; coherent_host=off";

const RELEASE_25_13: &str = "api=1.6; driver_version=0x010381fc; spirv=1.3; maps_gaps=off; counter_flush=signal; \
     without=ZE_extension_external_memmap_sysmem";
const RELEASE_26_14: &str = "api=1.15; driver_version=0x010393c9; spirv=1.5";

pub const PROFILES: [(&str, &[&str]); 4] = [
    ("a770-25.13", &[INTEL, A770, RELEASE_25_13]),
    ("a770-26.14", &[INTEL, A770, RELEASE_26_14]),
    ("b580", &[INTEL, XE2, B580, RELEASE_26_14]),
    ("lnl", &[INTEL, XE2, LUNAR_LAKE, RELEASE_26_14]),
];
