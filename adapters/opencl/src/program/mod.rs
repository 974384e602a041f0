mod build;
mod cached;
mod globals;
mod source;

pub use source::module_of_source;

use self::cached::CacheState;
use crate::driver::{ClProgram, FromInfo, Version, from_driver};
use crate::{Context, Device, OpenCl};
use opencl_sys::*;
use rur_adapter_common::lock;
use std::ffi::{CStr, CString, c_void};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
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
    /// The one that has the input. Code runs from [`Self::handle`].
    handle: ClProgram,
    cached: CacheState,
    /// The application's SPIR-V, if the driver has got another.
    original: OnceLock<Vec<u8>>,
    located: globals::Located,
    /// The driver has made no code of it before a build.
    is_portable: AtomicBool,
    was_built: AtomicBool,
    is_linked: AtomicBool,
    /// Its kernels are known to reach allocations of over 4 GB.
    pub reaches_large: AtomicBool,
    pub context: Ref<Context>,
}

impl Program {
    fn new(handle: ClProgram, context: &Object<Context>) -> Ref<Self> {
        let (cached, original, located, is_portable, was_built, reaches_large) = Default::default();
        Ref::new(Self {
            handle,
            cached,
            original,
            located,
            is_portable,
            is_linked: false.into(),
            was_built,
            reaches_large,
            context: context.share(),
        })
    }

    fn portable(handle: ClProgram, context: &Object<Context>) -> Ref<Self> {
        let program = Self::new(handle, context);
        program.is_portable.store(true, Relaxed);
        program
    }

    /// For kernels and variables.
    pub fn handle(&self) -> &ClProgram {
        self.cached.note_served();
        self.current()
    }

    fn current(&self) -> &ClProgram {
        self.cached.stand_in().unwrap_or(&self.handle)
    }

    pub fn raw(&self) -> cl_program {
        self.current().raw()
    }

    fn ask_build<T: FromInfo>(&self, device: &Device, name: cl_program_build_info) -> Result<T> {
        self.current().build_info(self.context.program_device(device), name)
    }

    pub fn devices(&self) -> Result<Vec<Ref<Device>>> {
        let ids: Vec<cl_device_id> = self.handle.info(CL_PROGRAM_DEVICES)?;
        ids.into_iter().map(|id| self.context.device(id)).collect()
    }

    pub fn kernel_names(&self) -> Result<Vec<String>> {
        let names: String = self.current().info(CL_PROGRAM_KERNEL_NAMES)?;
        let is_listed = |name: &&str| !name.is_empty() && !name.starts_with(spirv::LOCATOR_PREFIX);
        Ok(names.split(';').filter(is_listed).map(String::from).collect())
    }

    /// Adds the compiler's words to its failure.
    fn with_log(&self, error: Error) -> Error {
        let logs = self
            .context
            .devices
            .iter()
            .filter_map(|it| self.ask_build(it, CL_PROGRAM_BUILD_LOG).ok());
        let mut logs: Vec<_> = logs.map(|log: String| log.trim().to_owned()).collect();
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
    #[allow(unsafe_code)]
    fn from_il(context: &Object<Context>, il: &[u8]) -> Result<Ref<Self>> {
        if let Some(text) = source::text_of(il) {
            return Ok(Self::portable(ClProgram::from_source(context.handle(), text)?, context));
        }
        for device in &context.devices {
            let newest = device.spirv()?;
            let newest = newest.ok_or_else(|| {
                error!(COMPILER_NOT_AVAILABLE, "{} takes no SPIR-V", device.name())
            })?;
            spirv::check(il, newest, &device.name())?;
        }
        let is_core = context.devices.iter().all(|device| device.version >= Version(2, 1));
        let extended = context.with_locators(il)?;
        let given = extended.as_deref().unwrap_or(il);
        // SAFETY: UR's caller vouches for the module.
        let made = unsafe { ClProgram::from_il(context.handle(), given, is_core) };
        let made = made.map(|it| Self::portable(it, context)).inspect(|program| {
            program.start_history(given);
            if extended.is_some() {
                program.original.get_or_init(|| il.to_vec());
            }
        });
        made.map_err(|error| match error.driver_code() {
            CL_INVALID_VALUE => {
                error.explain(Code::INVALID_BINARY, "the driver refuses the SPIR-V")
            }
            _ => error,
        })
    }

    #[allow(unsafe_code)]
    fn from_binaries(
        context: &Object<Context>,
        binaries: &[(&Object<Device>, &[u8])],
    ) -> Result<Ref<Self>> {
        for (device, binary) in binaries.iter().filter(|(_, binary)| spirv::is_module(binary)) {
            if let Some(newest) = device.spirv()? {
                spirv::check(binary, newest, &device.name())?;
            }
        }
        let binaries = binaries.iter().map(|(device, it)| (context.program_device(device), *it));
        // SAFETY: UR's caller vouches for the binaries.
        let made = unsafe { ClProgram::from_binaries(context.handle(), &Vec::from_iter(binaries)) };
        made.map(|it| Self::new(it, context)).map_err(|error| match error.driver_code() {
            CL_INVALID_BINARY => {
                error.explain(Code::INVALID_NATIVE_BINARY, "the binary is not for this device")
            }
            _ => error,
        })
    }

    fn build(&self, devices: &[&Object<Device>], options: &CStr) -> Result<()> {
        let widened = self.context.widened(options);
        self.build_or_load(devices, widened.as_deref().unwrap_or(options))?;
        lock(&self.located).clear();
        // A build for chosen devices leaves the others' code as it was.
        let is_whole = devices.is_empty() || devices.len() >= self.context.devices.len();
        let is_first = !self.was_built.swap(true, Relaxed);
        let is_new = self.is_portable.load(Relaxed) && widened.is_some();
        let was_fine = is_whole || is_first || self.reaches_large.load(Relaxed);
        self.reaches_large.store(is_new && was_fine, Relaxed);
        Ok(())
    }

    fn compile(&self, devices: &[&Object<Device>], options: &CStr) -> Result<()> {
        self.cached.record(&[b"compile", options.to_bytes()], || {
            self.translate(devices, |chosen| self.rebuildable(options)?.compile(chosen, options))
        })
    }

    fn link(
        context: &Object<Context>,
        devices: &[&Object<Device>],
        programs: &[&Object<Self>],
        options: &CStr,
    ) -> Result<Ref<Self>, LinkFailure<Self>> {
        // Intel's driver makes code in the link.
        let widened = context.widened(options);
        Self::link_or_load(context, devices, programs, widened.as_deref().unwrap_or(options))
            .inspect(|linked| linked.reaches_large.store(widened.is_some(), Relaxed))
    }

    fn specialize(&self, id: u32, value: &[u8]) -> Result<()> {
        let is_offered = self.context.devices.iter().all(|device| device.version >= Version(2, 2));
        ensure!(is_offered, UNSUPPORTED_FEATURE, "specialization constants need OpenCL 2.2");
        // PoCL 3.1 aborts on this call.
        let takes_spirv = self.context.devices[0].spirv()?.is_some();
        ensure!(takes_spirv, UNSUPPORTED_FEATURE, "specialization constants need SPIR-V");
        let set = || self.up_to_date()?.specialize(id, value);
        self.cached.record(&[b"constant", &id.to_le_bytes(), value], set).map_err(|error| {
            error
                .about(format_args!("cannot set constant {id} to a value of {} bytes", value.len()))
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
            ProgramInfo::IL => match self.original.get() {
                Some(original) => Answer::list(original),
                None => Answer::list(&self.handle.info::<Vec<u8>>(CL_PROGRAM_IL)?),
            },
            ProgramInfo::NUM_KERNELS => self.kernel_names()?.len().into(),
            ProgramInfo::KERNEL_NAMES => Answer::text(self.kernel_names()?.join(";")),
            _ => return Err(Error::unanswered()),
        })
    }

    fn binaries(&self) -> Result<Vec<Vec<u8>>> {
        self.current().binaries()
    }

    fn binary_sizes(&self) -> Result<Vec<usize>> {
        self.current().info(CL_PROGRAM_BINARY_SIZES)
    }

    fn build_info(&self, device: &Object<Device>, query: ProgramBuildInfo) -> Result<Answer> {
        let number = |name| self.ask_build::<u32>(device, name);
        let text =
            |name| self.ask_build(device, name).map(|it: CString| Answer::text(it.as_bytes()));
        Ok(match query {
            ProgramBuildInfo::STATUS => {
                from_driver(&STATUSES, number(CL_PROGRAM_BUILD_STATUS)?)?.into()
            }
            ProgramBuildInfo::OPTIONS => text(CL_PROGRAM_BUILD_OPTIONS)?,
            ProgramBuildInfo::LOG => {
                let drivers = text(CL_PROGRAM_BUILD_LOG)?;
                self.cached.log().map_or(drivers, Answer::text)
            }
            ProgramBuildInfo::BINARY_TYPE => {
                from_driver(&BINARY_TYPES, number(CL_PROGRAM_BINARY_TYPE)?)?.into()
            }
            _ => return Err(Error::unanswered()),
        })
    }

    fn function_pointer(&self, device: &Object<Device>, name: &CStr) -> Result<*mut c_void> {
        match self.handle().function_address(self.context.program_device(device), name) {
            Ok(address) if address != 0 => Ok(address as *mut c_void),
            Err(error)
                if !matches!(error.code(), Code::INVALID_VALUE | Code::INVALID_KERNEL_NAME) =>
            {
                Err(error)
            }
            _ if self.kernel_names()?.iter().any(|it| it.as_bytes() == name.to_bytes()) => Err(
                error!(FUNCTION_ADDRESS_NOT_AVAILABLE, "the driver gives no address for {name:?}"),
            ),
            _ => Err(error!(INVALID_KERNEL_NAME, "the program has no function {name:?}")),
        }
    }

    fn global(&self, device: &Object<Device>, name: &CStr) -> Result<(*mut c_void, usize)> {
        if device.locates_globals()? {
            return self.locate(device, name).map(|it| (it.start as *mut c_void, it.len()));
        }
        let found = self.handle().global(self.context.program_device(device), name);
        found.map_err(|error| error.about(format_args!("cannot find the global {name:?}")))
    }

    fn native(&self) -> Result<usize> {
        self.context.driver.expose();
        self.expose().map(|()| self.raw() as usize)
    }

    #[allow(unsafe_code)]
    unsafe fn import(native: Native, context: &Object<Context>) -> Result<Ref<Self>> {
        // SAFETY: the caller's promise.
        let handle = unsafe { ClProgram::import(native, context.devices[0].platform.handle) }?;
        Ok(Self::new(handle, context))
    }
}
