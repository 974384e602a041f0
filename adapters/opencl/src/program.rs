use crate::driver::{ClProgram, Raw, Version, api, from_driver};
use crate::{Context, Device, OpenCl};
use opencl_sys::*;
use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};
use ur_api::adapter::{self, LinkFailure, Native};
use ur_api::spirv;
use ur_api::sys::{Code, ProgramBinaryType, ProgramBuildInfo, ProgramBuildStatus, ProgramInfo};
use ur_api::{Answer, Error, Object, Ref, Result, ensure, error};

const STATUSES: [(ProgramBuildStatus, u32); 4] = [
    (ProgramBuildStatus::NONE, CL_BUILD_NONE as u32),
    (ProgramBuildStatus::ERROR, CL_BUILD_ERROR as u32),
    (ProgramBuildStatus::SUCCESS, CL_BUILD_SUCCESS as u32),
    (ProgramBuildStatus::IN_PROGRESS, CL_BUILD_IN_PROGRESS as u32),
];

const BINARY_TYPES: [(ProgramBinaryType, cl_program_binary_type); 5] = [
    (ProgramBinaryType::NONE, CL_PROGRAM_BINARY_TYPE_NONE),
    (ProgramBinaryType::NONE, CL_PROGRAM_BINARY_TYPE_INTERMEDIATE),
    (ProgramBinaryType::COMPILED_OBJECT, CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT),
    (ProgramBinaryType::LIBRARY, CL_PROGRAM_BINARY_TYPE_LIBRARY),
    (ProgramBinaryType::EXECUTABLE, CL_PROGRAM_BINARY_TYPE_EXECUTABLE),
];

pub struct Program {
    raw: ClProgram,
    pub context: Ref<Context>,
}

impl Program {
    /// # Safety
    /// `raw` must be a program of `context`, with a reference to give away.
    pub(crate) unsafe fn adopt(raw: cl_program, context: &Object<Context>) -> Ref<Self> {
        // SAFETY: the caller's promise.
        Ref::new(Self { raw: unsafe { ClProgram::adopt(raw) }, context: context.share() })
    }

    pub fn raw(&self) -> cl_program {
        self.raw.raw()
    }

    pub fn ask(&self, query: cl_program_info) -> Result<Raw> {
        ask!(api(), clGetProgramInfo(self.raw(), query))
    }

    pub(crate) fn ask_build(&self, device: &Device, query: cl_program_build_info) -> Result<Raw> {
        let id = self.context.program_device(device);
        ask!(api(), clGetProgramBuildInfo(self.raw(), id, query))
    }

    pub fn devices(&self) -> Result<Vec<Ref<Device>>> {
        self.ask(CL_PROGRAM_DEVICES)?.list().into_iter().map(|id| self.context.device(id)).collect()
    }

    /// Adds the compiler's words to its failure.
    pub(crate) fn with_log(&self, error: Error) -> Error {
        let logs = self
            .context
            .devices
            .iter()
            .filter_map(|it| self.ask_build(it, CL_PROGRAM_BUILD_LOG).ok());
        let mut logs: Vec<_> = logs.map(|log| log.text().trim().to_owned()).collect();
        logs.retain(|log| !log.is_empty());
        logs.dedup();
        if logs.is_empty() {
            return error;
        }
        let message = format!("{}, with this log:\n{}", error.message(), logs.join("\n"));
        Error::new(error.code(), message).with_driver_code(error.driver_code())
    }
}

impl adapter::Program<OpenCl> for Program {
    fn from_il(context: &Object<Context>, il: &[u8]) -> Result<Ref<Self>> {
        if let Some(made) = crate::program_source::create(context, il) {
            return Ok(Ref::new(Self { raw: made?, context: context.share() }));
        }
        for device in &context.devices {
            let newest = device.spirv()?;
            let newest = newest.ok_or_else(|| {
                error!(COMPILER_NOT_AVAILABLE, "{} takes no SPIR-V", device.name())
            })?;
            spirv::check(il, newest, &device.name())?;
        }
        let is_core = context.devices.iter().all(|device| device.version >= Version(2, 1));
        let (raw, start) = (context.raw(), il.as_ptr().cast());
        // SAFETY: the driver copies `il`; the result is ours.
        unsafe {
            let made = match is_core {
                true => create!(api(), clCreateProgramWithIL(raw, start, il.len())),
                false => {
                    create!(context.functions(), clCreateProgramWithILKHR(raw, start, il.len()))
                }
            };
            made.map(|raw| Self::adopt(raw, context)).map_err(|error| match error.driver_code() {
                CL_INVALID_VALUE => {
                    error.explain(Code::INVALID_BINARY, "the driver refuses the SPIR-V")
                }
                _ => error,
            })
        }
    }

    fn from_binaries(
        context: &Object<Context>,
        binaries: &[(&Object<Device>, &[u8])],
    ) -> Result<Ref<Self>> {
        for (device, binary) in binaries.iter().filter(|(_, binary)| spirv::is_module(binary)) {
            if let Some(newest) = device.spirv()? {
                spirv::check(binary, newest, &device.name())?;
            }
        }
        let devices: Vec<_> =
            binaries.iter().map(|(device, _)| context.program_device(device)).collect();
        let sizes: Vec<_> = binaries.iter().map(|(_, binary)| binary.len()).collect();
        let mut starts: Vec<_> = binaries.iter().map(|(_, binary)| binary.as_ptr()).collect();
        let (count, devices, sizes, starts) =
            (binaries.len() as u32, devices.as_ptr(), sizes.as_ptr(), starts.as_mut_ptr());
        // SAFETY: each list has `count` entries, and the driver copies the binaries; the result is ours.
        let made = unsafe {
            create!(
                api(),
                clCreateProgramWithBinary(context.raw(), count, devices, sizes, starts, null_mut())
            )
            .map(|raw| Self::adopt(raw, context))
        };
        made.map_err(|error| match error.driver_code() {
            CL_INVALID_BINARY => {
                error.explain(Code::INVALID_NATIVE_BINARY, "the binary is not for this device")
            }
            _ => error,
        })
    }

    fn build(&self, devices: &[&Object<Device>], options: &CStr) -> Result<()> {
        let (raw, options) = (self.raw(), options.as_ptr());
        // SAFETY: the handles are live, and without a callback the call ends with the build.
        self.translate(devices, |count, ids| unsafe {
            call!(api(), clBuildProgram(raw, count, ids, options, None, null_mut()))
        })
    }

    fn compile(&self, devices: &[&Object<Device>], options: &CStr) -> Result<()> {
        let (raw, options) = (self.raw(), options.as_ptr());
        // SAFETY: as for `build`; there are no headers.
        self.translate(devices, |count, ids| unsafe {
            call!(
                api(),
                clCompileProgram(raw, count, ids, options, 0, null(), null_mut(), None, null_mut())
            )
        })
    }

    fn link(
        context: &Object<Context>,
        devices: &[&Object<Device>],
        programs: &[&Object<Self>],
        options: &CStr,
    ) -> Result<Ref<Self>, LinkFailure<Self>> {
        Self::link_for(context, devices, programs, options)
    }

    fn specialize(&self, id: u32, value: &[u8]) -> Result<()> {
        let is_offered = self.context.devices.iter().all(|device| device.version >= Version(2, 2));
        ensure!(is_offered, UNSUPPORTED_FEATURE, "specialization constants need OpenCL 2.2");
        // PoCL 3.1 aborts on this call.
        let takes_spirv = self.context.devices[0].spirv()?.is_some();
        ensure!(takes_spirv, UNSUPPORTED_FEATURE, "specialization constants need SPIR-V");
        let (size, value) = (value.len(), value.as_ptr().cast());
        // SAFETY: the driver copies the value.
        unsafe { call!(api(), clSetProgramSpecializationConstant(self.raw(), id, size, value)) }
            .map_err(|error| {
                error.about(format_args!("cannot set constant {id} to a value of {size} bytes"))
            })
    }

    fn info(&self, query: ProgramInfo) -> Result<Answer> {
        Ok(match query {
            ProgramInfo::CONTEXT => (&self.context).into(),
            ProgramInfo::NUM_DEVICES => (self.devices()?.len() as u32).into(),
            ProgramInfo::DEVICES => Answer::objects(&self.devices()?),
            ProgramInfo::IL if self.context.devices[0].spirv()?.is_none() => {
                Answer::list::<u8>(&[])
            }
            ProgramInfo::IL => Answer::list(&self.ask(CL_PROGRAM_IL)?.0),
            ProgramInfo::NUM_KERNELS => self.ask(CL_PROGRAM_NUM_KERNELS)?.size().into(),
            ProgramInfo::KERNEL_NAMES => self.ask(CL_PROGRAM_KERNEL_NAMES)?.text_answer(),
            _ => return Err(Error::unanswered()),
        })
    }

    fn binaries(&self) -> Result<Vec<Vec<u8>>> {
        let mut binaries: Vec<_> =
            self.binary_sizes()?.into_iter().map(|size| vec![0u8; size]).collect();
        let room =
            |binary: &mut Vec<u8>| if binary.is_empty() { null_mut() } else { binary.as_mut_ptr() };
        let mut rooms: Vec<_> = binaries.iter_mut().map(room).collect();
        let (size, rooms) = (size_of_val(&*rooms), rooms.as_mut_ptr().cast());
        // SAFETY: each room has the size that the driver has just given.
        unsafe {
            call!(api(), clGetProgramInfo(self.raw(), CL_PROGRAM_BINARIES, size, rooms, null_mut()))
        }?;
        Ok(binaries)
    }

    fn binary_sizes(&self) -> Result<Vec<usize>> {
        Ok(self.ask(CL_PROGRAM_BINARY_SIZES)?.list())
    }

    fn build_info(&self, device: &Object<Device>, query: ProgramBuildInfo) -> Result<Answer> {
        let ask = |name| self.ask_build(device, name);
        Ok(match query {
            ProgramBuildInfo::STATUS => {
                from_driver(&STATUSES, ask(CL_PROGRAM_BUILD_STATUS)?.number() as u32)?.into()
            }
            ProgramBuildInfo::OPTIONS => ask(CL_PROGRAM_BUILD_OPTIONS)?.text_answer(),
            ProgramBuildInfo::LOG => ask(CL_PROGRAM_BUILD_LOG)?.text_answer(),
            ProgramBuildInfo::BINARY_TYPE => {
                from_driver(&BINARY_TYPES, ask(CL_PROGRAM_BINARY_TYPE)?.number() as u32)?.into()
            }
            _ => return Err(Error::unanswered()),
        })
    }

    fn function_pointer(&self, device: &Object<Device>, name: &CStr) -> Result<*mut c_void> {
        let (functions, mut address) = (self.context.functions(), 0);
        // SAFETY: the handles are live, and the output is given.
        let found = unsafe {
            call!(
                functions,
                clGetDeviceFunctionPointerINTEL(
                    self.context.program_device(device),
                    self.raw(),
                    name.as_ptr(),
                    &mut address
                )
            )
        };
        match found {
            Ok(()) if address != 0 => Ok(address as *mut c_void),
            Err(error)
                if !matches!(error.code(), Code::INVALID_VALUE | Code::INVALID_KERNEL_NAME) =>
            {
                Err(error)
            }
            _ if self
                .ask(CL_PROGRAM_KERNEL_NAMES)?
                .text()
                .split(';')
                .any(|it| it.as_bytes() == name.to_bytes()) =>
            {
                Err(error!(
                    FUNCTION_ADDRESS_NOT_AVAILABLE,
                    "the driver gives no address for {name:?}"
                ))
            }
            _ => Err(error!(INVALID_KERNEL_NAME, "the program has no function {name:?}")),
        }
    }

    fn global(&self, device: &Object<Device>, name: &CStr) -> Result<(*mut c_void, usize)> {
        let (functions, mut size, mut address) = (self.context.functions(), 0, null_mut());
        let (device, program) = (self.context.program_device(device), self.raw());
        // SAFETY: the handles are live, and the outputs are given.
        unsafe {
            call!(
                functions,
                clGetDeviceGlobalVariablePointerINTEL(
                    device,
                    program,
                    name.as_ptr(),
                    &mut size,
                    &mut address
                )
            )
        }
        .map_err(|error| error.about(format_args!("cannot find the global {name:?}")))?;
        Ok((address, size))
    }

    fn native(&self) -> Result<usize> {
        Ok(self.raw() as usize)
    }

    unsafe fn import(native: Native, context: &Object<Context>) -> Result<Ref<Self>> {
        // SAFETY: the caller's promise.
        Ok(Ref::new(Self { raw: unsafe { ClProgram::import(native) }?, context: context.share() }))
    }
}
