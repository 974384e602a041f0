//! A program's variables on a CPU whose driver lacks Intel's functions for them. A kernel that rur
//! [adds to the SPIR-V](spirv::with_locators) tells where one is, and ordinary copies reach it.
//!
//! The first use of a variable runs its kernel and waits for it. UR's queries hide these kernels.
//! Programs in OpenCL C, and binaries that were built without rur, have none.

use crate::device::TRANSLATED;
use crate::driver::{ClCommand, ClKernel};
use crate::kernel::exclusive;
use crate::queue::Submission;
use crate::{Context, Device, OpenCl, Program};
use opencl_sys::{CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE, CL_INVALID_KERNEL_NAME};
use rur_adapter_common::arguments::Value;
use rur_adapter_common::lock;
use std::collections::HashMap;
use std::ffi::{CStr, CString, c_void};
use std::ops::Range;
use std::sync::Mutex;
use ur_api::adapter::{Global, NdRange};
use ur_api::sys::Code;
use ur_api::{Object, Result, ensure, spirv};

/// The variables that have been located since the last build, by the driver's device and their name.
pub type Located = Mutex<HashMap<(usize, CString), Range<usize>>>;

impl Device {
    /// Intel's drivers have the functions, and no extension name for them.
    pub fn has_intels_globals(&self) -> bool {
        let functions = &self.platform.functions;
        functions.clEnqueueReadGlobalVariableINTEL.is_some()
            && functions.clEnqueueWriteGlobalVariableINTEL.is_some()
    }

    pub fn locates_globals(&self) -> Result<bool> {
        // The translator has those functions wherever it can give a program variables.
        Ok(!self.has_intels_globals()
            && !self.extensions.has(TRANSLATED)
            && self.reaches_all_memory()?
            && self.spirv()?.is_some()
            && self.ask::<usize>(CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE)? > 0)
    }
}

impl Context {
    /// The module that the driver gets for `il`, if that is another.
    pub(super) fn with_locators(&self, il: &[u8]) -> Result<Option<Vec<u8>>> {
        let mut are_needed = false;
        for device in &self.devices {
            are_needed |= device.locates_globals()?;
        }
        Ok(are_needed.then(|| spirv::with_locators(il)).flatten())
    }
}

impl Program {
    pub(super) fn locate(&self, device: &Object<Device>, name: &CStr) -> Result<Range<usize>> {
        let key = (self.context.program_device(device).raw().addr(), name.to_owned());
        if let Some(known) = lock(&self.located).get(&key) {
            return Ok(known.clone());
        }
        let found = self.run_locator(device, name).map_err(|error| match error.driver_code() {
            CL_INVALID_KERNEL_NAME => {
                error.explain(Code::INVALID_VALUE, "the program has no such variable")
            }
            _ => error,
        });
        let found =
            found.map_err(|it| it.about(format_args!("cannot find the global {name:?}")))?;
        lock(&self.located).insert(key, found.clone());
        Ok(found)
    }

    #[allow(unsafe_code)]
    fn run_locator(&self, device: &Object<Device>, name: &CStr) -> Result<Range<usize>> {
        let locator = CString::new(spirv::locator_of(name.to_bytes())).unwrap_or_default();
        let mut kernel = exclusive(ClKernel::new(self.handle(), &locator)?, &self.context);
        let stream = self.context.service_stream(device)?;
        let range = NdRange {
            dimensions: 1,
            offset: [0; 3],
            global: [1; 3],
            local: None,
            is_cooperative: false,
        };
        // After a failure the kernel may still write to it, so only success frees it.
        let ends = Box::into_raw(Box::new([0usize; 2]));
        // SAFETY: the kernel takes one pointer and writes two words, and the device reaches them.
        let [start, end] = unsafe {
            kernel.set_arg(0, Value::Pointer(ends as usize))?;
            let launch = |command: ClCommand| kernel.launch(&range, command);
            stream.submit(Submission::default(), |chain| chain.only(launch))?;
            stream.timeline.wait()?;
            *Box::from_raw(ends)
        };
        Ok(start..end)
    }

    /// The address of `size` bytes of a variable.
    pub fn locate_part(
        global: &Global<OpenCl>,
        device: &Object<Device>,
        size: usize,
    ) -> Result<*mut c_void> {
        let &Global { program, name, offset } = global;
        let whole = program.locate(device, name)?;
        ensure!(
            offset.checked_add(size).is_some_and(|end| end <= whole.len()),
            INVALID_VALUE,
            "{size} bytes at {offset} do not fit {name:?}, which has {}",
            whole.len()
        );
        Ok((whole.start + offset) as *mut c_void)
    }
}
