//! Just enough of OpenCL to build a kernel and to run it once.

use libloading::Library;
use std::ffi::{CString, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};

type Handle = *mut c_void;
const NONE: Handle = null_mut();

pub const CPU: u64 = 2;
pub const GPU: u64 = 4;
const COPY_HOST_PTR: u64 = 32;
const BUILD_LOG: u32 = 0x1183;

/// Calls a function of the library, with the types of the given arguments.
macro_rules! call {
    ($library:expr, $name:ident($($argument:expr),*) -> $result:ty) => {
        $library.get::<unsafe extern "C" fn($(call!(@infer $argument)),*) -> $result>(stringify!($name))
            .unwrap()($($argument),*)
    };
    (@infer $argument:expr) => { _ };
}

pub enum Code<'a> {
    SpirV(&'a [u8]),
    Source { text: &'a str, options: &'a str },
}

pub enum Argument<'a> {
    Buffer(&'a mut [u8]),
    Value(&'a [u8]),
}

/// It lasts, with all that it creates, until the process ends.
pub struct Driver {
    library: &'static Library,
    device: Handle,
    context: Handle,
    queue: Handle,
}

impl Driver {
    /// The first device of that type.
    pub fn open(device_type: u64) -> Self {
        let path = std::env::var_os("RUR_OPENCL_LIBRARY").unwrap_or("libOpenCL.so.1".into());
        let (mut platforms, mut count, mut device) = ([NONE; 16], 0u32, NONE);
        // SAFETY: The library is OpenCL's loader, and the arguments have the types of its header.
        unsafe {
            // The loader in Intel's wheel has no run path to these. Other loaders need none.
            for name in ["libintlc.so.5", "libsvml.so", "libirng.so", "libimf.so"] {
                std::mem::forget(Library::new(Path::new(&path).with_file_name(name)));
            }
            let library: &Library = Box::leak(Box::new(Library::new(path).unwrap()));
            call!(library, clGetPlatformIDs(16u32, platforms.as_mut_ptr(), &raw mut count) -> i32);
            let found = platforms.iter().take(count as usize).any(|&platform| {
                call!(library, clGetDeviceIDs(platform, device_type, 1u32, &raw mut device, NONE) -> i32) == 0
            });
            assert!(found, "there is no such OpenCL device");
            let context = call!(library, clCreateContext(NONE, 1u32, &raw const device, NONE, NONE, NONE) -> Handle);
            let queue = call!(library, clCreateCommandQueue(context, device, 0u64, NONE) -> Handle);
            Self { library, device, context, queue }
        }
    }

    /// The error is the build's log.
    pub fn build(&self, code: Code) -> Result<Handle, String> {
        let Self { library, device, context, .. } = *self;
        // SAFETY: The arguments have the types of OpenCL's header, and each pointer its length.
        unsafe {
            let (program, options) = match code {
                Code::SpirV(module) => (
                    call!(library, clCreateProgramWithIL(context, module.as_ptr(), module.len(), NONE) -> Handle),
                    "",
                ),
                Code::Source { text, options } => {
                    let (start, length) = (text.as_ptr(), text.len());
                    let program = call!(library, clCreateProgramWithSource(context, 1u32, &raw const start, &raw const length, NONE) -> Handle);
                    (program, options)
                }
            };
            let options = CString::new(options).unwrap();
            if call!(library, clBuildProgram(program, 0u32, NONE, options.as_ptr(), NONE, NONE) -> i32)
                == 0
            {
                return Ok(program);
            }
            let mut log = vec![0u8; 1 << 20];
            call!(library, clGetProgramBuildInfo(program, device, BUILD_LOG, log.len(), log.as_mut_ptr(), NONE) -> i32);
            Err(String::from_utf8_lossy(&log).trim_end_matches('\0').into())
        }
    }

    /// Runs a kernel with a global and a local size, and reads its buffers back.
    pub fn run(
        &self,
        program: Handle,
        name: &str,
        [global, local]: [usize; 2],
        arguments: &mut [Argument],
    ) {
        let Self { library, context, queue, .. } = *self;
        let name = CString::new(name).unwrap();
        // SAFETY: As in `build`. The tests' kernels stay inside their buffers, and the reads block.
        unsafe {
            let kernel = call!(library, clCreateKernel(program, name.as_ptr(), NONE) -> Handle);
            let mut buffers = Vec::new();
            for (argument, index) in arguments.iter_mut().zip(0u32..) {
                let status = match argument {
                    Argument::Value(bytes) => {
                        call!(library, clSetKernelArg(kernel, index, bytes.len(), bytes.as_ptr()) -> i32)
                    }
                    Argument::Buffer(bytes) => {
                        let buffer = call!(library, clCreateBuffer(context, COPY_HOST_PTR, bytes.len(), bytes.as_ptr(), NONE) -> Handle);
                        buffers.push((buffer, bytes));
                        call!(library, clSetKernelArg(kernel, index, 8usize, &raw const buffer) -> i32)
                    }
                };
                assert_eq!(status, 0, "argument {index} of {name:?}");
            }
            let status = call!(library, clEnqueueNDRangeKernel(queue, kernel, 1u32, null::<usize>(), &raw const global, &raw const local, 0u32, NONE, NONE) -> i32);
            assert_eq!(status, 0, "the launch of {name:?}");
            for (buffer, bytes) in buffers {
                let status = call!(library, clEnqueueReadBuffer(queue, buffer, 1u32, 0usize, bytes.len(), bytes.as_mut_ptr(), 0u32, NONE, NONE) -> i32);
                assert_eq!(status, 0, "the read after {name:?}");
            }
        }
    }
}
