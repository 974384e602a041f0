//! Calls on a program. An empty list of devices means all that the program or its context has.
//!
//! Builds share the program's lock `code`, so that none changes a binary while it is being read.

use super::query::{FromInfo, query};
use super::{ClContext, ClDevice, ClPlatform, ClProgram, Version, api, check_made, missing};
use opencl_sys::*;
use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};
use ur_api::{Error, Result, ensure};

/// Runs `call` with the devices as OpenCL takes a list.
fn with_ids<T>(devices: &[&ClDevice], call: impl FnOnce(u32, *const cl_device_id) -> T) -> T {
    let ids = Vec::from_iter(devices.iter().map(|device| device.raw()));
    call(ids.len() as u32, if ids.is_empty() { null() } else { ids.as_ptr() })
}

impl ClProgram {
    pub fn from_source(context: &ClContext, text: &[u8]) -> Result<Self> {
        // To the driver, a length of zero says that the text is terminated.
        ensure!(!text.is_empty(), INVALID_SIZE, "the source is empty");
        let (platform, mut start) = (ClPlatform::of(context)?, text.as_ptr().cast());
        // SAFETY: the context is live and the driver copies the text; the result is ours.
        unsafe {
            create!(api(), clCreateProgramWithSource(context.raw(), 1, &mut start, &text.len()))
                .map(|raw| Self::adopt(raw, platform))
        }
    }

    /// It goes through `cl_khr_il_program` unless `is_core`.
    ///
    /// # Safety
    /// The module must be valid: drivers crash on some that are not.
    pub unsafe fn from_il(context: &ClContext, il: &[u8], is_core: bool) -> Result<Self> {
        let (platform, raw, start) = (ClPlatform::of(context)?, context.raw(), il.as_ptr().cast());
        // SAFETY: the caller's promise, and the driver copies `il`; the result is ours.
        unsafe {
            let made = if is_core {
                platform.require(Version(2, 1), "clCreateProgramWithIL")?;
                create!(api(), clCreateProgramWithIL(raw, start, il.len()))
            } else {
                create!(platform.functions(), clCreateProgramWithILKHR(raw, start, il.len()))
            };
            Ok(Self::adopt(made?, platform))
        }
    }

    /// # Safety
    /// A driver trusts a binary that looks like one of its own, so it must be one.
    pub unsafe fn from_binaries(
        context: &ClContext,
        binaries: &[(&ClDevice, &[u8])],
    ) -> Result<Self> {
        let (platform, context) = (ClPlatform::of(context)?, context.raw());
        let devices = Vec::from_iter(binaries.iter().map(|(device, _)| *device));
        let sizes = Vec::from_iter(binaries.iter().map(|(_, binary)| binary.len()));
        let mut starts = Vec::from_iter(binaries.iter().map(|(_, binary)| binary.as_ptr()));
        let (sizes, starts) = (sizes.as_ptr(), starts.as_mut_ptr());
        // SAFETY: each list has `count` entries, and the driver copies the binaries; the result is ours.
        with_ids(&devices, |count, ids| unsafe {
            create!(
                api(),
                clCreateProgramWithBinary(context, count, ids, sizes, starts, null_mut())
            )
            .map(|raw| Self::adopt(raw, platform))
        })
    }

    pub fn build(&self, devices: &[&ClDevice], options: &CStr) -> Result<()> {
        let (_changing, options) = (self.code.read(), options.as_ptr());
        // SAFETY: the handles are live, and without a callback the call ends with the build.
        with_ids(devices, |count, ids| unsafe {
            call!(api(), clBuildProgram(self.raw(), count, ids, options, None, null_mut()))
        })
    }

    pub fn compile(&self, devices: &[&ClDevice], options: &CStr) -> Result<()> {
        let (_changing, raw, options) = (self.code.read(), self.raw(), options.as_ptr());
        // SAFETY: as for `build`; there are no headers.
        with_ids(devices, |count, ids| unsafe {
            call!(
                api(),
                clCompileProgram(raw, count, ids, options, 0, null(), null_mut(), None, null_mut())
            )
        })
    }

    /// A failure may come with a program, which has the log.
    pub fn link(
        context: &ClContext,
        devices: &[&ClDevice],
        programs: &[&Self],
        options: &CStr,
    ) -> Result<Self, (Error, Option<Self>)> {
        let link = api().clLinkProgram.ok_or_else(|| (missing("clLinkProgram"), None))?;
        let platform = ClPlatform::of(context).map_err(|error| (error, None))?;
        let inputs = Vec::from_iter(programs.iter().map(|program| program.raw()));
        let (length, inputs) = (inputs.len() as u32, inputs.as_ptr());
        let (context, options, mut status) = (context.raw(), options.as_ptr(), 0);
        // SAFETY: as for `build`.
        let raw = with_ids(devices, |count, ids| unsafe {
            link(context, count, ids, options, length, inputs, None, null_mut(), &mut status)
        });
        // SAFETY: what the driver has made is ours.
        let adopt = || unsafe { Self::adopt(raw, platform) };
        match check_made(raw, status, "clLinkProgram") {
            Ok(_) => Ok(adopt()),
            Err(error) => Err((error, (!raw.is_null()).then(adopt))),
        }
    }

    pub fn specialize(&self, id: u32, value: &[u8]) -> Result<()> {
        self.platform.require(Version(2, 2), "clSetProgramSpecializationConstant")?;
        let (size, value) = (value.len(), value.as_ptr().cast());
        // SAFETY: the driver copies the value.
        unsafe { call!(api(), clSetProgramSpecializationConstant(self.raw(), id, size, value)) }
    }

    pub fn build_info<T: FromInfo>(
        &self,
        device: &ClDevice,
        name: cl_program_build_info,
    ) -> Result<T> {
        // SAFETY: the handles are live, and `query` passes a buffer of the size that it states.
        query(|size, value, out| unsafe {
            call!(api(), clGetProgramBuildInfo(self.raw(), device.raw(), name, size, value, out))
        })
    }

    /// One for each of the program's devices.
    pub fn binaries(&self) -> Result<Vec<Vec<u8>>> {
        let _unchanging = self.code.write();
        let sizes: Vec<usize> = self.info(CL_PROGRAM_BINARY_SIZES)?;
        let mut binaries = Vec::from_iter(sizes.into_iter().map(|size| vec![0u8; size]));
        let start = |it: &mut Vec<u8>| if it.is_empty() { null_mut() } else { it.as_mut_ptr() };
        let mut starts = Vec::from_iter(binaries.iter_mut().map(start));
        let (size, starts) = (size_of_val(&*starts), starts.as_mut_ptr().cast());
        // SAFETY: each binary has the size that the driver has just given.
        unsafe {
            call!(
                api(),
                clGetProgramInfo(self.raw(), CL_PROGRAM_BINARIES, size, starts, null_mut())
            )
        }?;
        Ok(binaries)
    }

    /// Zero if the driver gives none.
    pub fn function_address(&self, device: &ClDevice, name: &CStr) -> Result<u64> {
        let (functions, name, mut address) = (self.platform.functions(), name.as_ptr(), 0);
        let (device, program) = (device.raw(), self.raw());
        // SAFETY: the handles are live, and the output is given.
        unsafe {
            call!(functions, clGetDeviceFunctionPointerINTEL(device, program, name, &mut address))
        }?;
        Ok(address)
    }

    /// The address and the size of a global variable.
    pub fn global(&self, device: &ClDevice, name: &CStr) -> Result<(*mut c_void, usize)> {
        let (device, program, name) = (device.raw(), self.raw(), name.as_ptr());
        let (mut size, mut start) = (0, null_mut());
        // SAFETY: the handles are live, and the outputs are given.
        unsafe {
            call!(
                self.platform.functions(),
                clGetDeviceGlobalVariablePointerINTEL(device, program, name, &mut size, &mut start)
            )
        }?;
        Ok((start, size))
    }
}
