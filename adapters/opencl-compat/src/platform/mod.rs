//! Which platforms the layer serves, and what it adds to each.

mod info;

pub use info::{device_info, platform_info, spirv_device_info};

use crate::driver::{Context, Device, Handle, Platform, Result};
use dashmap::DashMap;
use opencl_sys::*;
use rur_translate::{Dialect, Target};
use std::sync::{Arc, LazyLock};

const VARIABLE: &str = "RUR_TRANSLATE_SPIRV";

/// The first generation whose warps have the scoped atomics and shuffles that translations use.
const VOLTA: u64 = 7;

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Auto,
    Always,
    Never,
}

static MODE: LazyLock<Mode> = LazyLock::new(|| {
    let value = std::env::var_os(VARIABLE).unwrap_or_default();
    match value.to_string_lossy().trim().to_ascii_lowercase().as_str() {
        "" | "auto" => Mode::Auto,
        "always" => Mode::Always,
        "never" => Mode::Never,
        _ => {
            crate::warn(format_args!("{VARIABLE} is {value:?}, not auto, always or never"));
            Mode::Auto
        }
    }
});

static PROFILES: LazyLock<DashMap<usize, Option<Arc<Profile>>>> = LazyLock::new(DashMap::new);

/// Where host and shared USM come from.
#[derive(Clone, Copy, PartialEq)]
pub enum HostMemory {
    FineGrainedSvm,
    Pinned,
}

/// What the layer adds to a platform. It always translates SPIR-V there.
#[derive(PartialEq)]
pub struct Profile {
    pub target: Target,
    /// `None` if the driver has USM of its own, or nothing to make it from.
    pub usm: Option<HostMemory>,
    pub adds_timers: bool,
    pub is_gpu: bool,
    /// A CPU gains nothing by it, but lets tests run it without a card.
    pub stages_copies: bool,
}

impl Profile {
    /// `None` for a platform that the layer leaves alone.
    pub fn of_platform(platform: &Platform) -> Option<Arc<Self>> {
        if let Some(known) = PROFILES.get(&platform.id()) {
            return known.clone();
        }
        // A query that fails may pass later, so that outcome is not kept.
        let profile = Self::choose(platform).ok()?.map(Arc::new);
        PROFILES.entry(platform.id()).or_insert(profile).clone()
    }

    pub fn of_device(device: &Device) -> Option<Arc<Self>> {
        Self::of_platform(&*device.platform().ok()?)
    }

    pub fn of_context(context: &Context) -> Option<Arc<Self>> {
        Self::of_device(context.devices().ok()?.first().ok()?)
    }

    pub fn is_nvidia(&self) -> bool {
        self.target.dialect == Dialect::Nvidia
    }

    /// In rising order, so the last is the default. Empty where the driver has its own sub-groups.
    pub fn sub_group_sizes(&self) -> &'static [u32] {
        self.target.dialect.sub_group_sizes()
    }

    /// One translation serves a whole context, so all devices must be alike.
    fn choose(platform: &Platform) -> Result<Option<Self>> {
        if *MODE == Mode::Never {
            return Ok(None);
        }
        let mut profiles = Vec::new();
        if platform.info(CL_PLATFORM_VERSION)?.text().starts_with("OpenCL 3.") {
            for device in platform.devices()?.iter() {
                profiles.push(Self::for_device(device)?);
            }
        }
        profiles.dedup();
        let profile = profiles.pop().flatten().filter(|_| profiles.is_empty());
        if profile.is_none() && *MODE == Mode::Always {
            let name = platform.info(CL_PLATFORM_NAME)?.text();
            crate::warn(format_args!("cannot translate SPIR-V for the platform {name:?}"));
        }
        Ok(profile)
    }

    fn for_device(device: &Device) -> Result<Option<Self>> {
        let is_cpu = device.is_cpu()?;
        if *MODE != Mode::Always && (takes_spirv(device) || is_cpu && has_better_cpu()) {
            return Ok(None);
        }
        let has = |extension| device.has_extension(extension);
        let is_nvidia = has("cl_nv_compiler_options")
            && device.number(CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV)? >= VOLTA;
        let has_sub_groups = has("cl_intel_subgroups") && has("cl_intel_required_subgroup_size");
        let target = match () {
            () if is_nvidia => Target::NVIDIA,
            () if has_sub_groups && compiles_version_2(device)? => Target::INTEL_CPU,
            () if is_cpu => Target::POCL_3,
            () => return Ok(None),
        };
        let svm = device.number(CL_DEVICE_SVM_CAPABILITIES).unwrap_or(0);
        // On these two, a kernel reaches all of its device's memory without being given a list.
        let usm = match () {
            () if has("cl_intel_unified_shared_memory") => None,
            () if is_cpu && svm & CL_DEVICE_SVM_FINE_GRAIN_BUFFER != 0 => {
                Some(HostMemory::FineGrainedSvm)
            }
            () if is_nvidia && svm != 0 && has("cl_nv_create_buffer") => Some(HostMemory::Pinned),
            () => None,
        };
        let target =
            Target { double: has("cl_khr_fp64"), address_parameters: usm.is_some(), ..target };
        let (adds_timers, stages_copies) = (!device.has_timer()?, !is_cpu || *MODE == Mode::Always);
        Ok(Some(Self { target, usm, adds_timers, is_gpu: !is_cpu, stages_copies }))
    }
}

fn takes_spirv(device: &Device) -> bool {
    device.info(CL_DEVICE_IL_VERSION).is_ok_and(|versions| versions.text().contains("SPIR-V"))
}

/// PoCL 5 has Intel's sub-groups, but refuses OpenCL C 2.0.
fn compiles_version_2(device: &Device) -> Result<bool> {
    let (versions, wanted) = (device.info(CL_DEVICE_OPENCL_C_ALL_VERSIONS)?, make_version(2, 0, 0));
    let mut versions = versions.0.chunks_exact(size_of::<cl_name_version>());
    Ok(versions.any(|it| it.starts_with(&wanted.to_ne_bytes())))
}

/// Whether a CPU takes SPIR-V itself. SYCL programs would not prefer it to a translated one.
fn has_better_cpu() -> bool {
    let is_better = |device: &Device| device.is_cpu() == Ok(true) && takes_spirv(device);
    let platforms = Platform::all().unwrap_or_default();
    platforms.iter().filter_map(|it| it.devices().ok()).any(|it| it.iter().any(is_better))
}
