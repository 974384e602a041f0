//! Answers every `clGet*Info`. OpenCL's query numbers are unique across objects, so one path
//! serves them all: the reported version, the configuration, our handles, then the driver.

use std::ptr::null_mut;

use opencl_sys::*;
use smallvec::{SmallVec, smallvec};

use crate::config::Resize;
use crate::entry::{Raw, Result, check, require, write};
use crate::idle;
use crate::object::{Kind, Object};

pub type Bytes = SmallVec<[u8; 16]>;

/// The queries that `size.strings` stands for.
pub const STRINGS: &[cl_uint] = &[
    CL_PLATFORM_PROFILE,
    CL_PLATFORM_VERSION,
    CL_PLATFORM_NAME,
    CL_PLATFORM_VENDOR,
    CL_PLATFORM_EXTENSIONS,
    CL_DEVICE_NAME,
    CL_DEVICE_VENDOR,
    CL_DRIVER_VERSION,
    CL_DEVICE_PROFILE,
    CL_DEVICE_VERSION,
    CL_DEVICE_EXTENSIONS,
    CL_DEVICE_OPENCL_C_VERSION,
    CL_DEVICE_BUILT_IN_KERNELS,
    CL_DEVICE_IL_VERSION,
    CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED,
    CL_PROGRAM_SOURCE,
    CL_PROGRAM_KERNEL_NAMES,
    CL_PROGRAM_BUILD_OPTIONS,
    CL_PROGRAM_BUILD_LOG,
    CL_KERNEL_FUNCTION_NAME,
    CL_KERNEL_ATTRIBUTES,
    CL_KERNEL_ARG_TYPE_NAME,
    CL_KERNEL_ARG_NAME,
];

pub trait Scalar: Copy {
    fn append_to(self, bytes: &mut Bytes);
}

macro_rules! scalars {
    ($($type:ty),*) => {$(
        impl Scalar for $type {
            fn append_to(self, bytes: &mut Bytes) {
                bytes.extend_from_slice(&self.to_ne_bytes());
            }
        }
    )*};
}
scalars!(i32, u32, u64, isize, usize);

impl Scalar for Raw {
    fn append_to(self, bytes: &mut Bytes) {
        self.expose_provenance().append_to(bytes);
    }
}

pub fn array<T: Scalar>(values: &[T]) -> Bytes {
    let mut bytes = Bytes::new();
    values.iter().for_each(|value| value.append_to(&mut bytes));
    bytes
}

pub fn scalar(value: impl Scalar) -> Bytes {
    array(&[value])
}

pub fn string(text: &str) -> Bytes {
    text.bytes().chain([0]).collect()
}

pub fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into()
}

pub fn words_of(bytes: &[u8]) -> Vec<usize> {
    bytes.as_chunks().0.iter().map(|word| usize::from_ne_bytes(*word)).collect()
}

/// Gets a whole answer from a function that takes a size, a buffer and room for the true size.
pub fn fetch(get: impl Fn(usize, Raw, *mut usize) -> Result<cl_int>) -> Result<Bytes> {
    let mut size = 0;
    check(get(0, null_mut(), &mut size)?)?;
    // Drivers write typed values, so the buffer is aligned for them.
    let mut words: SmallVec<[u64; 2]> = smallvec![0; size.div_ceil(8)];
    if size > 0 {
        check(get(size, words.as_mut_ptr().cast(), null_mut())?)?;
    }
    let mut bytes = array(&words);
    bytes.truncate(size);
    Ok(bytes)
}

/// The last four parameters of a query function.
pub struct Query {
    pub name: cl_uint,
    pub size: usize,
    pub value: Raw,
    pub size_ret: *mut usize,
}

impl Query {
    /// Answers with `own` if that gives something, and else from the driver.
    pub unsafe fn answer(
        &self,
        object: &Object,
        own: impl FnOnce() -> Result<Option<Bytes>>,
        real: impl Fn(usize, Raw, *mut usize) -> Result<cl_int>,
    ) -> Result {
        require(object.profile.knows_query(self.name), CL_INVALID_VALUE)?;
        let settings = &object.profile.settings;
        let resize = latest(&settings.sizes, self.name);
        let known = match latest(&settings.answers, self.name) {
            Some(answer) => Some(answer.clone()?),
            None => own()?.or_else(|| relation(object, self.name)),
        };
        let mut bytes = match known {
            Some(bytes) => bytes,
            None if object.is_idle() => idle::answer(object, self.name)?,
            None if resize.is_none() => return check(real(self.size, self.value, self.size_ret)?),
            None => fetch(real)?,
        };
        match resize {
            Some(Resize::To(size)) => bytes.resize(*size, 0),
            Some(Resize::By(change)) => bytes.resize(bytes.len().saturating_add_signed(*change), 0),
            None => {}
        }
        // SAFETY: the caller passes null pointers, or room for `size` bytes and for a size.
        unsafe {
            if !self.value.is_null() {
                require(bytes.len() <= self.size, CL_INVALID_VALUE)?;
                self.value.cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            }
            write(self.size_ret, bytes.len());
        }
        Ok(())
    }
}

pub fn latest<T>(entries: &[(cl_uint, T)], name: cl_uint) -> Option<&T> {
    entries.iter().rfind(|(query, _)| *query == name).map(|(_, entry)| entry)
}

/// Answers that hold handles, which must be ours and not the real driver's.
fn relation(object: &Object, name: cl_uint) -> Option<Bytes> {
    let parent = |kind| {
        let parent = object.parent.as_ref().filter(|parent| parent.kind == kind);
        scalar(parent.map_or(null_mut(), |parent| parent.handle()))
    };
    Some(match (object.kind, name) {
        (Kind::Platform, CL_PLATFORM_ICD_SUFFIX_KHR) => string("RURTEST"),
        (Kind::Device, CL_DEVICE_PLATFORM) => scalar(object.platform.object().handle()),
        (Kind::Device, CL_DEVICE_PARENT_DEVICE) => parent(Kind::Device),
        (Kind::Mem, CL_MEM_ASSOCIATED_MEMOBJECT | CL_IMAGE_BUFFER) => parent(Kind::Mem),
        (Kind::Kernel, CL_KERNEL_PROGRAM) => parent(Kind::Program),
        (Kind::Event, CL_EVENT_COMMAND_QUEUE) => parent(Kind::Queue),
        (Kind::Queue, CL_QUEUE_DEVICE_DEFAULT) => scalar(null_mut()),
        (Kind::Context, CL_CONTEXT_NUM_DEVICES) | (Kind::Program, CL_PROGRAM_NUM_DEVICES) => {
            scalar(object.devices.len() as cl_uint)
        }
        (Kind::Context, CL_CONTEXT_DEVICES)
        | (Kind::Program, CL_PROGRAM_DEVICES)
        | (Kind::Queue, CL_QUEUE_DEVICE) => {
            object.devices.iter().flat_map(|device| scalar(device.handle())).collect()
        }
        (Kind::Queue, CL_QUEUE_CONTEXT)
        | (Kind::Mem, CL_MEM_CONTEXT)
        | (Kind::Sampler, CL_SAMPLER_CONTEXT)
        | (Kind::Program, CL_PROGRAM_CONTEXT)
        | (Kind::Kernel, CL_KERNEL_CONTEXT)
        | (Kind::Event, CL_EVENT_CONTEXT) => scalar(object.context().handle()),
        _ => return object.fact(name).cloned(),
    })
}
