//! How a platform or a device appears: its version, its extensions and the queries that follow.

use std::ops::RangeInclusive;

use opencl_sys::*;

use crate::config::Settings;
use crate::object::Kind;
use crate::query::{Bytes, scalar, string, text_of, words_of};

/// An OpenCL version without its dot: 21 is 2.1.
pub type Version = u32;
const NEVER: Version = Version::MAX;
pub const USM: &str = "cl_intel_unified_shared_memory";

/// Queries that OpenCL 1.2 lacks: the version that made them core, and their extension.
const LATER_QUERIES: &[(RangeInclusive<cl_uint>, Version, &str)] = {
    const fn one(query: cl_uint) -> RangeInclusive<cl_uint> {
        query..=query
    }
    const VERSIONING: &str = "cl_khr_extended_versioning";
    &[
        (one(CL_PLATFORM_HOST_TIMER_RESOLUTION), 21, ""),
        (CL_PLATFORM_NUMERIC_VERSION..=CL_PLATFORM_EXTENSIONS_WITH_VERSION, 30, VERSIONING),
        (one(CL_PLATFORM_UNLOADABLE_KHR), NEVER, "cl_khr_icd_unloadable"),
        (one(CL_DEVICE_HALF_FP_CONFIG), NEVER, "cl_khr_fp16"),
        (
            CL_DEVICE_IMAGE_PITCH_ALIGNMENT..=CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT,
            20,
            "cl_khr_image2d_from_buffer",
        ),
        (CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS..=CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT, 20, ""),
        (one(CL_DEVICE_IL_VERSION), 21, "cl_khr_il_program"),
        (CL_DEVICE_MAX_NUM_SUB_GROUPS..=CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS, 21, ""),
        (CL_DEVICE_NUMERIC_VERSION..=CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION, 30, VERSIONING),
        (CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES..=CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT, 30, ""),
        (CL_DEVICE_UUID_KHR..=CL_DEVICE_NODE_MASK_KHR, NEVER, "cl_khr_device_uuid"),
        (CL_DEVICE_OPENCL_C_FEATURES..=CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED, 30, ""),
        (0x1073..=0x1075, NEVER, "cl_khr_integer_dot_product"),
        (one(CL_DEVICE_KERNEL_CLOCK_CAPABILITIES_KHR), NEVER, "cl_khr_kernel_clock"),
        (one(CL_QUEUE_SIZE), 20, ""),
        (one(CL_QUEUE_DEVICE_DEFAULT), 21, ""),
        (one(CL_QUEUE_PROPERTIES_ARRAY), 30, ""),
        (one(CL_MEM_USES_SVM_POINTER), 20, ""),
        (one(CL_MEM_PROPERTIES), 30, ""),
        (one(CL_PIPE_PROPERTIES), 30, ""),
        (one(CL_SAMPLER_PROPERTIES), 30, ""),
        (one(CL_PROGRAM_IL), 21, "cl_khr_il_program"),
        (CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT..=CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT, 22, ""),
        (one(CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE), 20, ""),
        (CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT..=CL_KERNEL_COMPILE_NUM_SUB_GROUPS, 21, ""),
        (one(CL_PROFILING_COMMAND_COMPLETE), 20, ""),
        (one(0x129A), NEVER, "cl_khr_command_buffer"),
        (0x12A9..=0x12B0, NEVER, "cl_khr_command_buffer"),
        (0x12B9..=0x12BB, NEVER, "cl_khr_spirv_queries"),
        (one(CL_DEVICE_SPIR_VERSIONS), NEVER, "cl_khr_spir"),
        (0x4000..=0x4009, NEVER, "cl_nv_device_attribute_query"),
        (0x4108..=0x410A, NEVER, "cl_intel_required_subgroup_size"),
        (one(CL_DEVICE_PCI_BUS_INFO_KHR), NEVER, "cl_khr_pci_bus_info"),
        (0x418B..=0x418D, NEVER, "cl_intel_command_queue_families"),
        (0x4190..=0x4194, NEVER, USM),
        (0x4231..=0x4233, NEVER, "cl_ext_float_atomics"),
        (0x4250..=0x4256, NEVER, "cl_intel_device_attribute_query"),
    ]
};

/// Beginnings of the names of extensions whose functions are not forwarded, and so are not shown.
const NOT_FORWARDED: &[&str] = &[
    "cl_ext_buffer_device_address",
    "cl_ext_device_fission",
    "cl_intel_program_scope_host_pipe",
    "cl_intel_va_api",
    "cl_khr_command_buffer",
    "cl_khr_egl_",
    "cl_khr_external_",
    "cl_khr_gl_",
    "cl_khr_icd_unloadable",
    "cl_khr_semaphore",
    "cl_pocl_command_buffer",
    "cl_pocl_content_size",
];

pub struct Profile {
    /// Its answers include the name, vendor, type, version and extensions.
    pub settings: Settings,
    pub version: Version,
    /// The bits that `clGetDeviceIDs` matches.
    pub device_type: cl_device_type,
    extensions: Vec<String>,
}

impl Profile {
    /// `ask` gives the undisguised answers of the platform or device.
    pub fn new(
        kind: Kind,
        settings: Settings,
        ask: impl Fn(cl_uint) -> Option<Bytes>,
    ) -> Result<Self, String> {
        let pick = |platform, device| if kind == Kind::Platform { platform } else { device };
        let ask_text = |name| text_of(&ask(name).unwrap_or_default());
        let version_query = pick(CL_PLATFORM_VERSION, CL_DEVICE_VERSION);
        let extensions_query = pick(CL_PLATFORM_EXTENSIONS, CL_DEVICE_EXTENSIONS);
        let versioned_query =
            pick(CL_PLATFORM_EXTENSIONS_WITH_VERSION, CL_DEVICE_EXTENSIONS_WITH_VERSION);

        let reported = ask_text(version_query);
        let digits = reported.split(' ').nth(1).unwrap_or_default().replace('.', "");
        let real_version = digits.parse().map_err(|_| format!("unknown version {reported:?}"))?;
        let version = settings.version.unwrap_or(real_version);
        let (major, minor) = (version / 10, version % 10);
        if version > real_version {
            return Err(format!("version={major}.{minor} is later than the driver's {reported:?}"));
        }

        let real_type = words_of(&ask(CL_DEVICE_TYPE).unwrap_or_default()).pop().unwrap_or(0);
        let device_type = settings.device_type.unwrap_or(real_type as cl_device_type);
        let mut profile = Self { settings, version, device_type, extensions: Vec::new() };
        let mut names = ask_text(extensions_query);
        if version < 21 && !ask_text(CL_DEVICE_IL_VERSION).is_empty() {
            names += " cl_khr_il_program";
        }
        for name in names.split_whitespace().chain(profile.settings.added.iter().map(|s| &**s)) {
            if !profile.hides(name) && !profile.lists(name) {
                profile.extensions.push(name.into());
            }
        }

        let mut answers = vec![
            (extensions_query, string(&profile.extensions.join(" "))),
            (versioned_query, profile.versioned(&ask(versioned_query).unwrap_or_default())),
        ];
        let Settings { name, vendor, device_type, .. } = &profile.settings;
        answers.extend(name.iter().map(|s| (pick(CL_PLATFORM_NAME, CL_DEVICE_NAME), string(s))));
        let vendor_query = pick(CL_PLATFORM_VENDOR, CL_DEVICE_VENDOR);
        answers.extend(vendor.iter().map(|vendor| (vendor_query, string(vendor))));
        answers.extend(device_type.map(|bits| (CL_DEVICE_TYPE, scalar(bits))));
        if version != real_version {
            let numeric_query = pick(CL_PLATFORM_NUMERIC_VERSION, CL_DEVICE_NUMERIC_VERSION);
            let language = if major == 2 { "OpenCL C 2.0 " } else { "OpenCL C 1.2 " };
            answers.extend([
                (version_query, string(&format!("OpenCL {major}.{minor} rur test"))),
                (numeric_query, scalar(major << 22 | minor << 12)),
                (CL_DEVICE_OPENCL_C_VERSION, string(language)),
            ]);
        }
        if profile.hides("cl_khr_fp64") {
            // These queries are core, so they say "none" where an extension's would fail.
            answers.extend([
                (CL_DEVICE_DOUBLE_FP_CONFIG, scalar(0u64)),
                (CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE, scalar(0u32)),
                (CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE, scalar(0u32)),
            ]);
        }
        profile.settings.answers.splice(..0, answers.into_iter().map(|(q, bytes)| (q, Ok(bytes))));
        Ok(profile)
    }

    pub fn lists(&self, extension: &str) -> bool {
        self.extensions.iter().any(|name| name == extension)
    }

    pub fn hides(&self, name: &str) -> bool {
        let is_in = |names: &[String]| names.iter().any(|other| other.eq_ignore_ascii_case(name));
        let is_forwarded = !NOT_FORWARDED.iter().any(|start| name.starts_with(start));
        is_in(&self.settings.hidden) || !(is_forwarded || is_in(&self.settings.added))
    }

    pub fn knows_query(&self, query: cl_uint) -> bool {
        match LATER_QUERIES.iter().find(|(queries, ..)| queries.contains(&query)) {
            None => true,
            Some((_, NEVER, extension)) => !self.hides(extension),
            Some((_, since, extension)) => *since <= self.version || self.lists(extension),
        }
    }

    /// The extensions as `cl_name_version`s: as in `real`, or at version 1.0.
    fn versioned(&self, real: &[u8]) -> Bytes {
        const ENTRY: usize = size_of::<cl_name_version>();
        let mut entries = Bytes::new();
        for name in &self.extensions {
            let found = real.chunks_exact(ENTRY).find(|entry| text_of(&entry[4..]) == *name);
            let end = entries.len() + ENTRY;
            entries.extend_from_slice(found.map_or(&scalar(1u32 << 22), |entry| &entry[..4]));
            entries.extend_from_slice(name.as_bytes());
            entries.resize(end, 0);
        }
        entries
    }
}
