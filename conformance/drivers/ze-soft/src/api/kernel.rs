//! Kernels: their properties, and the settings that stick to them until a launch copies them.

use std::ffi::{CStr, CString};
use std::ptr::null_mut;
use std::sync::{RwLock, RwLockWriteGuard};

use opencl_sys::{
    CL_KERNEL_LOCAL_MEM_SIZE, CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, CL_KERNEL_PRIVATE_MEM_SIZE,
};

use super::prelude::*;
use super::{Image, MAX_GROUP_SIZE, Module, Sampler};
use crate::convert::FromC;
use crate::error::Error;
use crate::interface::{Parameter, Signature};
use crate::opencl::{self, Owned, check, created};

pub struct Kernel {
    pub module: Parent<Module>,
    pub compiled: Owned,
    pub signature: Signature,
    pub local_memory: u32,
    name: CString,
    private_memory: u32,
    sub_group_size: u32,
    settings: RwLock<Settings>,
}

object!(Kernel, ze_kernel_handle_t, "kernel");

#[derive(Clone, Default)]
pub struct Settings {
    pub arguments: Vec<Option<Argument>>,
    pub group_size: Option<[u32; 3]>,
    pub offset: [u32; 3],
    pub indirect_access: ze_kernel_indirect_access_flags_t,
}

#[derive(Clone)]
pub enum Argument {
    Value(Vec<u8>),
    Pointer(usize),
    Local(usize),
    Image(Ref<Image>),
    Sampler(Ref<Sampler>),
}

impl Argument {
    /// A null `value` means zeros.
    pub fn new(parameter: Parameter, size: usize, value: &Array<u8>) -> Result<Self> {
        let bytes = |expected: usize| {
            if value.is_null() {
                return Ok(vec![0; expected]);
            }
            // oneMKL passes 8 bytes for 4, and Intel's driver takes the first of them.
            let fits = size == expected || (size, expected) == (8, 4);
            ensure!(
                fits,
                ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE,
                "the argument has {expected} bytes, not {size}"
            );
            value.read(expected)
        };
        let word = || {
            bytes(8)
                .map(|bytes| usize::from_ne_bytes(bytes.try_into().expect("eight bytes were read")))
        };
        Ok(match parameter {
            Parameter::Value { size } => Self::Value(bytes(size)?),
            Parameter::Pointer => Self::Pointer(word()?),
            Parameter::Local => {
                ensure!(
                    value.is_null(),
                    ZE_RESULT_ERROR_INVALID_ARGUMENT,
                    "local memory takes a size and no value"
                );
                Self::Local(size)
            }
            Parameter::Image { written } => {
                let image = super::image_for(word()?)?;
                demand!(
                    image.kernel_writes || !written,
                    ZE_RESULT_ERROR_INVALID_ARGUMENT,
                    "the kernel writes an image that was not made for it"
                );
                Self::Image(image)
            }
            Parameter::Sampler => Self::Sampler(super::sampler_for(word()?)?),
        })
    }
}

fn shared_by_threads<T>(_: T) -> Error {
    violation!(
        ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE,
        "one thread changes a kernel while another uses it"
    )
}

impl Kernel {
    pub fn settings(&self) -> Result<Settings> {
        Ok(self.settings.try_read().map_err(shared_by_threads)?.clone())
    }

    fn change(&self) -> Result<RwLockWriteGuard<'_, Settings>> {
        self.settings.try_write().map_err(shared_by_threads)
    }

    pub fn required_group_size(&self) -> Option<[u32; 3]> {
        Some(self.signature.group_size).filter(|size| *size != [0; 3])
    }

    pub fn check_group_size(&self, size: [u32; 3]) -> Result {
        let total = size.iter().fold(1u32, |total, length| total.saturating_mul(*length));
        let allowed = (1..=MAX_GROUP_SIZE).contains(&total)
            && self.required_group_size().is_none_or(|required| required == size);
        ensure!(
            allowed,
            ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION,
            "the kernel cannot run in groups of {size:?}"
        );
        Ok(())
    }
}

pub fn zeKernelCreate(
    module: Ref<Module>,
    desc: Desc<ze_kernel_desc_t>,
    kernel: &mut ze_kernel_handle_t,
) -> Result {
    check_range("kernel flags", desc.flags, 0x3)?;
    // SAFETY: the name is null or the caller's C string.
    let name: &CStr = unsafe { FromC::from_c(desc.pKernelName) }?;
    let program = module.program()?.raw();
    let signature = module.signature(name).cloned();
    let signature = signature.ok_or_else(|| {
        refusal!(ZE_RESULT_ERROR_INVALID_KERNEL_NAME, "the module has no kernel {name:?}")
    })?;
    let (mut local_memory, mut private_memory, mut sub_group_size) = (0, 0, 0);
    // SAFETY: the program is built, each answer has eight bytes, and the kernel is ours to release.
    let compiled = opencl::with(|cl| unsafe {
        let raw = created(|status| (cl.api.clCreateKernel)(program, name.as_ptr(), status))?;
        let compiled = Owned::new(raw, cl.api.clReleaseKernel);
        for (query, answer) in [
            (CL_KERNEL_LOCAL_MEM_SIZE, &mut local_memory),
            (CL_KERNEL_PRIVATE_MEM_SIZE, &mut private_memory),
        ] {
            check((cl.api.clGetKernelWorkGroupInfo)(raw, cl.device, query, 8, answer, null_mut()))?;
        }
        let (query, group) = (CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, MAX_GROUP_SIZE as usize);
        check((cl.api.clGetKernelSubGroupInfo)(
            raw,
            cl.device,
            query,
            8,
            &group,
            8,
            &mut sub_group_size,
            null_mut(),
        ))?;
        Ok(compiled)
    })?;
    let settings =
        Settings { arguments: vec![None; signature.parameters.len()], ..Settings::default() };
    let made = Kernel {
        module: Parent::new(module),
        compiled,
        signature,
        local_memory: local_memory as u32,
        name: name.into(),
        private_memory: private_memory as u32,
        sub_group_size: sub_group_size.max(1) as u32,
        settings: settings.into(),
    };
    give(kernel, objects::create(made).handle())
}

pub fn zeKernelDestroy(kernel: Ref<Kernel>) -> Result {
    kernel.destroy().map(|()| kernel.module.release())
}

pub fn zeKernelSetArgumentValue(
    kernel: Ref<Kernel>,
    index: u32,
    size: usize,
    value: Array<u8>,
) -> Result {
    let parameter = kernel.signature.parameters.get(index as usize);
    let parameter = parameter.ok_or_else(|| {
        refusal!(
            ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX,
            "the kernel has no argument {index}"
        )
    })?;
    give(
        &mut kernel.change()?.arguments[index as usize],
        Some(Argument::new(*parameter, size, &value)?),
    )
}

pub fn zeKernelSetGroupSize(kernel: Ref<Kernel>, x: u32, y: u32, z: u32) -> Result {
    kernel.check_group_size([x, y, z])?;
    give(&mut kernel.change()?.group_size, Some([x, y, z]))
}

pub fn zeKernelSetGlobalOffsetExp(kernel: Ref<Kernel>, x: u32, y: u32, z: u32) -> Result {
    need_extension(ZE_GLOBAL_OFFSET_EXP_NAME)?;
    give(&mut kernel.change()?.offset, [x, y, z])
}

pub fn zeKernelSetIndirectAccess(
    kernel: Ref<Kernel>,
    flags: ze_kernel_indirect_access_flags_t,
) -> Result {
    check_range("indirect access flags", flags, 0x7)?;
    give(&mut kernel.change()?.indirect_access, flags)
}

pub fn zeKernelGetIndirectAccess(
    kernel: Ref<Kernel>,
    flags: &mut ze_kernel_indirect_access_flags_t,
) -> Result {
    give(flags, kernel.settings()?.indirect_access)
}

pub fn zeKernelSetCacheConfig(_: Ref<Kernel>, flags: ze_cache_config_flags_t) -> Result {
    check_range("cache flags", flags, 0x3)?;
    ensure!(flags == 0, ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, "the cache cannot be configured");
    Ok(())
}

/// The specification does not say that a suggestion obeys a required size, so this one does not.
pub fn zeKernelSuggestGroupSize(
    _: Ref<Kernel>,
    width: u32,
    height: u32,
    depth: u32,
    x: &mut u32,
    y: &mut u32,
    z: &mut u32,
) -> Result {
    let mut room = 256;
    for (global, local) in [(width, x), (height, y), (depth, z)] {
        ensure!(
            global != 0,
            ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION,
            "a global size is zero"
        );
        *local = (1..=room.min(global)).rfind(|size| global.is_multiple_of(*size)).unwrap_or(1);
        room /= *local;
    }
    Ok(())
}

pub fn zeKernelSuggestMaxCooperativeGroupCount(kernel: Ref<Kernel>, count: &mut u32) -> Result {
    give(count, kernel.module.device.facts().cooperative_groups)
}

pub fn zeKernelGetProperties(
    kernel: Ref<Kernel>,
    mut properties: Properties<ze_kernel_properties_t>,
) -> Result {
    let [requiredGroupSizeX, requiredGroupSizeY, requiredGroupSizeZ] = kernel.signature.group_size;
    properties.set(ze_kernel_properties_t {
        numKernelArgs: kernel.signature.parameters.len() as u32,
        requiredGroupSizeX,
        requiredGroupSizeY,
        requiredGroupSizeZ,
        requiredSubgroupSize: kernel.signature.sub_group_size,
        maxSubgroupSize: kernel.sub_group_size,
        maxNumSubgroups: MAX_GROUP_SIZE / kernel.sub_group_size,
        localMemSize: kernel.local_memory,
        privateMemSize: kernel.private_memory,
        spillMemSize: kernel.module.device.facts().spill,
        ..Default::default()
    });
    if let Some(preferred) = properties.next::<ze_kernel_preferred_group_size_properties_t>() {
        preferred.preferredMultiple = kernel.sub_group_size;
    }
    if let Some(registers) = properties.next::<zex_kernel_register_file_size_exp_t>() {
        registers.registerFileSize = 128;
    }
    if has_extension(ZE_KERNEL_MAX_GROUP_SIZE_PROPERTIES_EXT_NAME)
        && let Some(limit) = properties.next::<ze_kernel_max_group_size_properties_ext_t>()
    {
        limit.maxGroupSize = MAX_GROUP_SIZE;
    }
    Ok(())
}

pub fn zeKernelGetName(kernel: Ref<Kernel>, size: &mut usize, name: Array<c_char>) -> Result {
    name.answer_all(size, &c_text(&kernel.name.to_string_lossy()))
}

pub fn zeKernelGetSourceAttributes(
    kernel: Ref<Kernel>,
    size: &mut u32,
    text: Option<&mut *mut c_char>,
) -> Result {
    let group =
        kernel.required_group_size().map(|[x, y, z]| format!("reqd_work_group_size({x},{y},{z})"));
    let sub_group = Some(kernel.signature.sub_group_size).filter(|size| *size != 0);
    let attributes: Vec<_> = group
        .into_iter()
        .chain(sub_group.map(|size| format!("intel_reqd_sub_group_size({size})")))
        .collect();
    let mut room = *size as usize;
    // SAFETY: the buffer is null, or the caller's and of `size` bytes.
    let buffer = unsafe { Array::from_c(text.map_or(null_mut(), |text| *text)) }?;
    buffer.answer_all(&mut room, &c_text(&attributes.join(" ")))?;
    give(size, room as u32)
}
