//! The cases' calls on the OpenCL driver itself, each in the plainest way that it offers.

use super::target::*;
use crate::sides::Side;
use anyhow::{Context, Result, ensure};
use libloading::Library;
use opencl_sys::*;
use std::ffi::{CString, c_char};
use std::ptr::{from_ref, null, null_mut};

type Status = *mut cl_int;
type Waits = *const Raw;

macro_rules! functions {
    ($table:ident { $($name:ident($($param:ty),*) -> $returns:ty;)* }) => {
        #[allow(non_snake_case)]
        struct $table {
            $($name: unsafe extern "C" fn($($param),*) -> $returns,)*
        }

        impl $table {
            /// # Safety
            /// `find` must give null, or the OpenCL function of that name.
            unsafe fn resolve(find: impl Fn(&str) -> Raw) -> Result<Self> {
                Ok(Self {$($name: {
                    type Function = Option<unsafe extern "C" fn($($param),*) -> $returns>;
                    // SAFETY: the caller's promise.
                    let found = unsafe { std::mem::transmute::<Raw, Function>(find(stringify!($name))) };
                    found.context(concat!("the driver lacks ", stringify!($name)))?
                },)*})
            }
        }
    };
}

functions!(Core {
    clGetPlatformIDs(u32, *mut Raw, *mut u32) -> cl_int;
    clGetDeviceIDs(Raw, cl_device_type, u32, *mut Raw, *mut u32) -> cl_int;
    clGetDeviceInfo(Raw, u32, usize, Raw, *mut usize) -> cl_int;
    clGetExtensionFunctionAddressForPlatform(Raw, *const c_char) -> Raw;
    clCreateContext(*const isize, u32, *const Raw, Raw, Raw, Status) -> Raw;
    clCreateProgramWithIL(Raw, *const u8, usize, Status) -> Raw;
    clCreateProgramWithSource(Raw, u32, *const *const u8, *const usize, Status) -> Raw;
    clSVMAlloc(Raw, u64, usize, u32) -> Raw;
    clSVMFree(Raw, Raw) -> ();
    clBuildProgram(Raw, u32, *const Raw, *const c_char, Raw, Raw) -> cl_int;
    clCreateKernel(Raw, *const c_char, Status) -> Raw;
    clCreateCommandQueue(Raw, Raw, u64, Status) -> Raw;
    clSetKernelArg(Raw, u32, usize, *const u32) -> cl_int;
    clEnqueueNDRangeKernel(Raw, Raw, u32, *const usize, *const usize, *const usize, u32, Waits, *mut Raw) -> cl_int;
    clReleaseEvent(Raw) -> cl_int;
    clReleaseKernel(Raw) -> cl_int;
    clReleaseCommandQueue(Raw) -> cl_int;
    clFinish(Raw) -> cl_int;
});

functions!(Usm {
    clDeviceMemAllocINTEL(Raw, Raw, *const u64, usize, u32, Status) -> Raw;
    clMemBlockingFreeINTEL(Raw, Raw) -> cl_int;
    clGetMemAllocInfoINTEL(Raw, Raw, u32, usize, Raw, *mut usize) -> cl_int;
});

// Intel's extension and SVM have these under different names.
functions!(Commands {
    set_pointer(Raw, u32, Raw) -> cl_int;
    fill(Raw, Raw, *const u8, usize, usize, u32, Waits, *mut Raw) -> cl_int;
    copy(Raw, cl_bool, Raw, Raw, usize, u32, Waits, *mut Raw) -> cl_int;
});

macro_rules! cl {
    ($table:expr, $name:ident($($argument:expr),*)) => {{
        let status = ($table.$name)($($argument),*);
        ensure!(status == CL_SUCCESS, "{} gave {status}", stringify!($name));
    }};
}

macro_rules! create {
    ($table:expr, $name:ident($($argument:expr),*)) => {{
        let mut status = 0;
        let made = ($table.$name)($($argument,)* &mut status);
        ensure!(status == CL_SUCCESS, "{} gave {status}", stringify!($name));
        made
    }};
}

/// Finds the functions of the OpenCL loader, which stays loaded.
fn loader() -> Result<impl Fn(&str) -> Raw> {
    let path = std::env::var_os("RUR_OPENCL_LIBRARY").unwrap_or("libOpenCL.so.1".into());
    // SAFETY: the library is an OpenCL loader.
    let library =
        unsafe { Library::new(&path) }.with_context(|| format!("cannot open {path:?}"))?;
    let library = &*Box::leak(Box::new(library));
    // SAFETY: only the address is taken.
    Ok(|name: &str| unsafe { library.get::<Raw>(name) }.map_or(null_mut(), |it| *it))
}

/// # Safety
/// The context must be live.
pub unsafe fn program_from_source(context: Raw) -> Result<Raw> {
    // SAFETY: the loader gives OpenCL's functions, and the text has that length.
    unsafe {
        let core = Core::resolve(loader()?)?;
        Ok(create!(core, clCreateProgramWithSource(context, 1, &SOURCE.as_ptr(), &SOURCE.len())))
    }
}

pub struct Bare {
    core: Core,
    /// Without it, memory is coarse-grained SVM.
    usm: Option<Usm>,
    commands: Commands,
    device: Raw,
    context: Raw,
    program: Raw,
}

// SAFETY: OpenCL is thread-safe but for a kernel's arguments, and each stream has its own kernel.
unsafe impl Sync for Bare {}

impl Bare {
    #[inline]
    fn usm(&self) -> Result<&Usm> {
        self.usm.as_ref().context("this case needs cl_intel_unified_shared_memory")
    }

    unsafe fn memcpy(
        &self,
        stream: Stream,
        blocks: cl_bool,
        to: Raw,
        from: Raw,
        size: usize,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            cl!(self.commands, copy(stream.queue, blocks, to, from, size, 0, null(), null_mut()))
        };
        Ok(())
    }
}

impl Target for Bare {
    fn start(_: Side) -> Result<Self> {
        let (find, mut platform, mut device) = (loader()?, null_mut(), null_mut());
        // SAFETY: the loader and the platform give OpenCL's functions, and each output is given.
        unsafe {
            let core = Core::resolve(&find)?;
            cl!(core, clGetPlatformIDs(1, &mut platform, null_mut()));
            cl!(core, clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &mut device, null_mut()));
            let extension = |name: &str| {
                let name = CString::new(name).unwrap_or_default();
                (core.clGetExtensionFunctionAddressForPlatform)(platform, name.as_ptr())
            };
            let usm = Usm::resolve(extension).ok();
            let commands = Commands::resolve(|name| {
                let (intels, svms) = match name {
                    "set_pointer" => ("clSetKernelArgMemPointerINTEL", "clSetKernelArgSVMPointer"),
                    "fill" => ("clEnqueueMemFillINTEL", "clEnqueueSVMMemFill"),
                    _ => ("clEnqueueMemcpyINTEL", "clEnqueueSVMMemcpy"),
                };
                if usm.is_some() { extension(intels) } else { find(svms) }
            })?;
            Ok(Self { core, usm, commands, device, context: null_mut(), program: null_mut() })
        }
    }

    fn prepare(&mut self) -> Result<()> {
        let (core, none) = (&self.core, null_mut());
        // SAFETY: each call gets the handles that those before it gave.
        unsafe {
            self.context = create!(core, clCreateContext(null(), 1, &self.device, none, none));
            let mut versions = 0;
            (core.clGetDeviceInfo)(self.device, CL_DEVICE_IL_VERSION, 0, none, &mut versions);
            self.program = match versions {
                0 | 1 => program_from_source(self.context)?,
                _ => {
                    create!(core, clCreateProgramWithIL(self.context, SPIRV.as_ptr(), SPIRV.len()))
                }
            };
            cl!(core, clBuildProgram(self.program, 0, null(), null(), none, none));
        }
        Ok(())
    }

    fn stream(&self) -> Result<Stream> {
        // SAFETY: the handles are live.
        unsafe {
            let queue = create!(self.core, clCreateCommandQueue(self.context, self.device, 0));
            Ok(Stream {
                queue,
                kernel: create!(self.core, clCreateKernel(self.program, KERNEL.as_ptr())),
            })
        }
    }

    unsafe fn close(&self, stream: Stream) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            cl!(self.core, clReleaseKernel(stream.kernel));
            cl!(self.core, clReleaseCommandQueue(stream.queue));
        }
        Ok(())
    }

    #[inline]
    fn name(&self, room: &mut [u8]) -> Result<()> {
        let (size, to) = (room.len(), room.as_mut_ptr().cast());
        // SAFETY: `to` has `size` bytes.
        unsafe {
            cl!(self.core, clGetDeviceInfo(self.device, CL_DEVICE_NAME, size, to, null_mut()))
        };
        Ok(())
    }

    #[inline]
    fn has_device_usm(&self) -> Result<bool> {
        let (mut flags, query) = (0u64, CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL);
        let to = (&raw mut flags).cast();
        // SAFETY: the answer has eight bytes.
        unsafe { cl!(self.core, clGetDeviceInfo(self.device, query, 8, to, null_mut())) };
        Ok(flags != 0)
    }

    #[inline]
    fn is_device_memory(&self, pointer: Raw) -> Result<bool> {
        let (mut kind, query) = (0u32, CL_MEM_ALLOC_TYPE_INTEL);
        let to = (&raw mut kind).cast();
        // SAFETY: the answer has four bytes, and the pointer is only looked up.
        unsafe {
            cl!(
                self.usm()?,
                clGetMemAllocInfoINTEL(self.context, pointer, query, 4, to, null_mut())
            )
        };
        Ok(kind == CL_MEM_TYPE_DEVICE_INTEL)
    }

    #[inline]
    fn allocate(&self, size: usize) -> Result<Raw> {
        // SAFETY: the handles are live.
        let memory = unsafe {
            match &self.usm {
                Some(usm) => {
                    create!(usm, clDeviceMemAllocINTEL(self.context, self.device, null(), size, 0))
                }
                None => (self.core.clSVMAlloc)(self.context, CL_MEM_READ_WRITE, size, 0),
            }
        };
        ensure!(!memory.is_null(), "the driver has no {size} bytes");
        Ok(memory)
    }

    #[inline]
    unsafe fn free(&self, memory: Raw) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match &self.usm {
                Some(usm) => cl!(usm, clMemBlockingFreeINTEL(self.context, memory)),
                None => (self.core.clSVMFree)(self.context, memory),
            }
        };
        Ok(())
    }

    /// The driver takes only a power of two, so a longer pattern is uploaded and doubled.
    unsafe fn fill(&self, stream: Stream, to: Raw, pattern: &[u8], size: usize) -> Result<()> {
        let (bytes, mut done) = (pattern.as_ptr(), pattern.len());
        // SAFETY: the caller's promise; the upload ends before `pattern` is given back.
        unsafe {
            if done.is_power_of_two() {
                cl!(
                    self.commands,
                    fill(stream.queue, to, bytes, done, size, 0, null(), null_mut())
                );
                return Ok(());
            }
            self.memcpy(stream, CL_TRUE, to, bytes.cast_mut().cast(), done)?;
            while done < size {
                self.memcpy(stream, CL_FALSE, to.byte_add(done), to, done.min(size - done))?;
                done *= 2;
            }
        }
        Ok(())
    }

    unsafe fn copy_rows(&self, stream: Stream, to: Raw, from: Raw, rows: Rows) -> Result<()> {
        // SAFETY: the caller's promise.
        (0..rows.height).map(|row| row * rows.pitch).try_for_each(|at| unsafe {
            self.memcpy(stream, CL_FALSE, to.byte_add(at), from.byte_add(at), rows.width)
        })
    }

    unsafe fn copy(&self, stream: Stream, to: Raw, from: Raw, size: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.memcpy(stream, CL_FALSE, to, from, size) }
    }

    unsafe fn read(&self, stream: Stream, from: Raw, to: &mut [u8]) -> Result<()> {
        // SAFETY: the caller's promise, and the copy ends before `to` is given back.
        unsafe { self.memcpy(stream, CL_TRUE, to.as_mut_ptr().cast(), from, to.len()) }
    }

    #[inline]
    unsafe fn launch(&self, Stream { queue, kernel }: Stream, launch: &Launch) -> Result<()> {
        let (count, after, event) =
            (launch.after.len() as u32, or_null(launch.after), launch.event);
        // SAFETY: the caller's promise, and these are the kernel's arguments.
        unsafe {
            cl!(self.commands, set_pointer(kernel, 0, launch.out));
            cl!(self.commands, set_pointer(kernel, 1, launch.input));
            cl!(self.core, clSetKernelArg(kernel, 2, 4, from_ref(&launch.factor)));
            cl!(self.core, clSetKernelArg(kernel, 3, 4, from_ref(&launch.addend)));
            cl!(
                self.core,
                clEnqueueNDRangeKernel(queue, kernel, 1, null(), &1, null(), count, after, event)
            );
        }
        Ok(())
    }

    unsafe fn release_event(&self, event: Raw) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { cl!(self.core, clReleaseEvent(event)) };
        Ok(())
    }

    unsafe fn finish(&self, stream: Stream) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { cl!(self.core, clFinish(stream.queue)) };
        Ok(())
    }
}
