//! The driver's `clGet*Info` functions.

use super::{Buffer, Context, Counted, Device, Event, Handle, Kernel, Owned, Platform, Program};
use super::{Queue, Raw, Result, check};
use bytemuck::Pod;
use opencl_sys::*;
use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

/// The answer to a query, from the driver or for the application.
pub struct Value(pub Vec<u8>);

impl Value {
    pub fn of<T: Pod>(value: T) -> Self {
        Self::list(&[value])
    }

    pub fn list<T: Pod>(values: &[T]) -> Self {
        Self(bytemuck::cast_slice(values).to_vec())
    }

    pub fn string(text: &str) -> Self {
        Self([text.as_bytes(), &[0]].concat())
    }

    pub fn text(&self) -> String {
        let text = self.0.split(|byte| *byte == 0).next().unwrap_or_default();
        String::from_utf8_lossy(text).into_owned()
    }

    /// An unsigned number of any width.
    pub fn number(&self) -> u64 {
        self.0.iter().take(8).rev().fold(0, |high, byte| high << 8 | u64::from(*byte))
    }

    fn handles(&self) -> impl Iterator<Item = Raw> {
        self.0.as_chunks().0.iter().map(|bytes| usize::from_ne_bytes(*bytes) as Raw)
    }

    fn ask(query: impl Fn(usize, *mut c_void, *mut usize) -> cl_int) -> Result<Self> {
        let mut size = 0;
        check(query(0, null_mut(), &mut size))?;
        let mut bytes = vec![0; size];
        if size > 0 {
            check(query(size, bytes.as_mut_ptr().cast(), null_mut()))?;
        }
        Ok(Self(bytes))
    }
}

macro_rules! queries {
    ($($handle:ident::$method:ident($($device:ident)?) = $function:ident;)*) => {$(
        impl $handle {
            pub fn $method(&self, $($device: &Device,)? name: cl_uint) -> Result<Value> {
                let query = next!($function);
                // SAFETY: the handles are live, and `ask` has as much room as it states.
                Value::ask(|room, place, size| unsafe {
                    query(self.raw(), $($device.raw(),)? name, room, place, size)
                })
            }
        }
    )*};
}

queries! {
    Platform::info() = clGetPlatformInfo;
    Device::info() = clGetDeviceInfo;
    Context::info() = clGetContextInfo;
    Queue::info() = clGetCommandQueueInfo;
    Buffer::info() = clGetMemObjectInfo;
    Event::info() = clGetEventInfo;
    Event::profiling_info() = clGetEventProfilingInfo;
    Kernel::info() = clGetKernelInfo;
    Kernel::group_info(device) = clGetKernelWorkGroupInfo;
    Program::build_info(device) = clGetProgramBuildInfo;
}

/// Devices that their platform, context or queue keeps alive.
pub struct Devices<'a>(Vec<Raw>, std::marker::PhantomData<&'a ()>);

impl Devices<'_> {
    fn new(answer: Value) -> Self {
        Self(answer.handles().collect(), std::marker::PhantomData)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Device> {
        // SAFETY: their keeper is borrowed.
        self.0.iter().map(|raw| unsafe { Device::borrow(raw) })
    }

    pub fn first(&self) -> Result<&Device> {
        self.iter().next().ok_or(super::Error(CL_INVALID_DEVICE))
    }
}

impl Platform {
    pub fn all() -> Result<Vec<super::Unowned<Self>>> {
        let (list, mut count) = (next!(clGetPlatformIDs), 0);
        // SAFETY: it only writes the count.
        check(unsafe { list(0, null_mut(), &mut count) })?;
        let mut ids = vec![null_mut(); count as usize];
        // SAFETY: there is room for `count`.
        check(unsafe { list(count, ids.as_mut_ptr(), null_mut()) })?;
        // SAFETY: platforms live as long as the process.
        Ok(ids.iter().map(|raw| unsafe { super::Unowned::new(Self::borrow(raw)) }).collect())
    }

    pub fn devices(&self) -> Result<Devices<'_>> {
        let (list, mut count) = (next!(clGetDeviceIDs), 0);
        // SAFETY: it only writes the count.
        check(unsafe { list(self.raw(), CL_DEVICE_TYPE_ALL, 0, null_mut(), &mut count) })?;
        let mut ids = vec![null_mut(); count as usize];
        // SAFETY: there is room for `count`.
        check(unsafe {
            list(self.raw(), CL_DEVICE_TYPE_ALL, count, ids.as_mut_ptr(), null_mut())
        })?;
        Ok(Devices(ids, std::marker::PhantomData))
    }

    /// The address of one of the driver's own extension functions, or null.
    pub fn function(&self, name: &CStr) -> Result<*mut c_void> {
        // SAFETY: the name is a C string.
        Ok(unsafe { next!(clGetExtensionFunctionAddressForPlatform)(self.raw(), name.as_ptr()) })
    }
}

impl Device {
    pub fn number(&self, name: cl_device_info) -> Result<u64> {
        Ok(self.info(name)?.number())
    }

    pub fn is_cpu(&self) -> Result<bool> {
        Ok(self.number(CL_DEVICE_TYPE)? & CL_DEVICE_TYPE_CPU != 0)
    }

    pub fn has_extension(&self, name: &str) -> bool {
        let list = self.info(CL_DEVICE_EXTENSIONS);
        list.is_ok_and(|list| list.text().split_whitespace().any(|it| it == name))
    }

    pub fn platform(&self) -> Result<super::Unowned<Platform>> {
        let raw = self.number(CL_DEVICE_PLATFORM)? as Raw;
        // SAFETY: platforms live as long as the process.
        Ok(unsafe { super::Unowned::new(Platform::borrow(&raw)) })
    }

    pub fn has_timer(&self) -> Result<bool> {
        // SAFETY: both outputs are given.
        let status = unsafe { next!(clGetDeviceAndHostTimer)(self.raw(), &mut 0, &mut 0) };
        Ok(status != CL_INVALID_OPERATION)
    }
}

impl Context {
    pub fn devices(&self) -> Result<Devices<'_>> {
        self.info(CL_CONTEXT_DEVICES).map(Devices::new)
    }
}

/// # Safety
/// `answer` must be the handle of a live object of that type.
unsafe fn shared<T: Counted>(answer: Value) -> Result<Owned<T>> {
    let raw = answer.number() as Raw;
    // SAFETY: the caller's promise.
    unsafe { T::borrow(&raw) }.share()
}

impl Queue {
    pub fn context(&self) -> Result<Owned<Context>> {
        // SAFETY: a queue keeps its context alive.
        unsafe { shared(self.info(CL_QUEUE_CONTEXT)?) }
    }

    pub fn device(&self) -> Result<Devices<'_>> {
        self.info(CL_QUEUE_DEVICE).map(Devices::new)
    }
}

impl Program {
    /// Not public, since the driver follows pointers in the room for `CL_PROGRAM_BINARIES`.
    fn info(&self, name: cl_program_info) -> Result<Value> {
        let query = next!(clGetProgramInfo);
        // SAFETY: the program is live, and `ask` has as much room as it states.
        Value::ask(|room, place, size| unsafe { query(self.raw(), name, room, place, size) })
    }

    pub fn source(&self) -> Result<String> {
        Ok(self.info(CL_PROGRAM_SOURCE)?.text())
    }

    pub fn context(&self) -> Result<Owned<Context>> {
        // SAFETY: a program keeps its context alive.
        unsafe { shared(self.info(CL_PROGRAM_CONTEXT)?) }
    }
}

impl Kernel {
    pub fn program(&self) -> Result<Owned<Program>> {
        // SAFETY: a kernel keeps its program alive.
        unsafe { shared(self.info(CL_KERNEL_PROGRAM)?) }
    }
}
