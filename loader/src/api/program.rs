use super::error::Result;
use super::handle::Owned;
use crate::Context;
use std::ffi::CString;
use std::ptr::null;
use std::sync::Arc;
use ur_api::sys::{Backend, KernelHandle, ProgramHandle};
use ur_api::{ensure, error};

/// Kernels that have been built for the devices of a context.
#[derive(Clone, Debug)]
pub struct Program {
    handle: Arc<Owned<ProgramHandle>>,
    context: Context,
}

/// A function of a [`Program`], for [`Queue::launch`](crate::Queue::launch). Threads may launch it
/// at the same time, each with its own arguments.
#[derive(Clone, Debug)]
pub struct Kernel {
    handle: Arc<Owned<KernelHandle>>,
    program: Program,
}

impl Program {
    /// Builds a SPIR-V module with the driver's compiler `options`, which may be empty. If the
    /// build fails, the error has its log.
    ///
    /// # Safety
    /// A module that is empty, cut short or of an unknown version is an error. Any other must be valid SPIR-V:
    /// drivers do not check it, and crash on one that is not.
    pub unsafe fn from_spirv(context: &Context, spirv: &[u8], options: &str) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::build(context, spirv, options) }
    }

    /// Builds OpenCL C with the driver's compiler `options`, which may be empty. If the build fails,
    /// the error has its log.
    ///
    /// It is the way to a kernel on an OpenCL device that takes no SPIR-V, whose
    /// [`IL_VERSION`](crate::info::DeviceQuery::IL_VERSION) is empty. Level Zero has no compiler for
    /// it, and gives `COMPILER_NOT_AVAILABLE`.
    pub fn from_source(context: &Context, source: &str, options: &str) -> Result<Self> {
        let backend = context.devices()[0].platform().backend()?;
        ensure!(
            backend == Backend::OPENCL,
            COMPILER_NOT_AVAILABLE,
            "only the OpenCL backend builds OpenCL C: give this device SPIR-V"
        );
        // Some drivers would end the text there.
        if let Some(at) = source.find('\0') {
            return Err(error!(INVALID_VALUE, "a NUL in the source, at byte {at}").into());
        }
        // SAFETY: a compiler checks its source.
        unsafe { Self::build(context, &rur_adapter_opencl::module_of_source(source), options) }
    }

    /// # Safety
    /// As for [`Self::from_spirv`], unless the module is a source.
    unsafe fn build(context: &Context, module: &[u8], options: &str) -> Result<Self> {
        let options = c_string("the options", options)?;
        let (first, size) = (module.as_ptr().cast(), module.len());
        // SAFETY: the context is live, the bytes are there, and the call gives a reference.
        let handle = unsafe {
            Owned::create(|out| {
                call!(urProgramCreateWithIL(context.handle(), first, size, null(), out))
            })
        }?;
        // SAFETY: the arguments are live.
        unsafe { call!(urProgramBuild(context.handle(), handle.get(), options.as_ptr())) }?;
        Ok(Self { handle: Arc::new(handle), context: context.clone() })
    }

    /// The kernel of that name.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let name = c_string("the kernel's name", name)?;
        // SAFETY: the arguments are live, and the call gives a reference.
        let handle = unsafe {
            Owned::create(|out| call!(urKernelCreate(self.handle.get(), name.as_ptr(), out)))
        }?;
        Ok(Kernel { handle: Arc::new(handle), program: self.clone() })
    }
}

impl Kernel {
    pub(super) fn handle(&self) -> KernelHandle {
        self.handle.get()
    }

    pub(super) fn context(&self) -> &Context {
        &self.program.context
    }
}

fn c_string(what: &str, text: &str) -> Result<CString> {
    Ok(CString::new(text).map_err(|_| error!(INVALID_VALUE, "a NUL in {what}: {text:?}"))?)
}
