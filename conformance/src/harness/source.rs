//! Programs from OpenCL C, for a device that takes no SPIR-V. UR has no call for that, so the
//! driver makes the program and the runtime imports it.

use super::api::*;
use super::*;
use libloading::os::unix::Library;
use std::ptr::null_mut;
use ur_api::sys::*;

macro_rules! sources {
    ($($name:literal)*) => {
        [$((
            spirv!($name),
            include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/", $name, ".cl")),
        )),*]
    };
}

/// The modules that are plain OpenCL C 1.2, and their text.
const SOURCES: &[(&[u8], &str)] =
    &sources!("basic" "callee" "caller" "four" "images" "mix" "small");

/// A function of the OpenCL loader that the runtime has opened.
pub unsafe fn opencl<F: Copy>(name: &str) -> F {
    let opencl = Library::open(Some("libOpenCL.so.1"), libc::RTLD_NOW | libc::RTLD_NOLOAD).unwrap();
    *opencl.get::<F>(name).unwrap()
}

impl Rig {
    pub unsafe fn takes_spirv(&self) -> bool {
        !info(self.device, OfDevice::IL_VERSION).is_empty()
    }

    /// Ends the case as unsupported unless the device takes SPIR-V or OpenCL C.
    pub unsafe fn require_programs(&self) {
        let takes_source = || {
            self.backend() == Backend::OPENCL
                && info(self.device, OfDevice::COMPILER_AVAILABLE).get()
        };
        require(self.takes_spirv() || takes_source(), "SPIR-V");
    }

    /// Ends the case as unsupported unless the device takes `il` or its source.
    pub(super) unsafe fn require_module(&self, il: &[u8]) {
        self.require_programs();
        require(self.takes_spirv() || SOURCES.iter().any(|it| it.0 == il), "SPIR-V");
    }

    /// The program of the source of `il`.
    #[track_caller]
    pub(super) unsafe fn unbuilt_source(&self, il: &[u8]) -> Owned<ProgramHandle> {
        type Make = unsafe extern "C" fn(usize, u32, &*const u8, &usize, *mut i32) -> usize;
        let text = SOURCES.iter().find(|it| it.0 == il).expect("the module has a source").1;
        let context = output(|out| urContextGetNativeHandle(self.context, out));
        let make: Make = opencl("clCreateProgramWithSource");
        let native = make(context, 1, &text.as_ptr(), &text.len(), null_mut());
        assert_ne!(native, 0, "clCreateProgramWithSource");
        let owned =
            ProgramNativeProperties { isNativeHandleOwned: Bool::TRUE, ..Default::default() };
        create(|out| urProgramCreateWithNativeHandle(native, self.context, &owned, out))
    }
}
