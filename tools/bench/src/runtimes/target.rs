//! What the cases ask of a side.

use anyhow::Result;
use std::ffi::{CStr, c_void};

pub const SPIRV: &[u8] = include_bytes!("../../../../conformance/kernels/four.spv");
pub const SOURCE: &str = include_str!("../../../../conformance/kernels/four.cl");
pub const KERNEL: &CStr = c"affine";

/// A handle or a device address.
pub type Raw = *mut c_void;

/// An in-order queue, and a kernel of its own.
#[derive(Clone, Copy)]
pub struct Stream {
    pub queue: Raw,
    pub kernel: Raw,
}

/// One work-item of the kernel: `*out = *input * factor + addend`.
pub struct Launch<'a> {
    pub out: Raw,
    pub input: Raw,
    pub factor: u32,
    pub addend: u32,
    pub after: &'a [Raw],
    /// Where its event goes, or null.
    pub event: *mut Raw,
}

/// Rows that have the same pitch in the source and the target.
#[derive(Clone, Copy)]
pub struct Rows {
    pub pitch: usize,
    pub width: usize,
    pub height: usize,
}

/// The first OpenCL device. The process ends without releasing its context.
///
/// Each unsafe method needs handles that this value made, and addresses that are valid for the work.
pub trait Target: Sync + Sized {
    /// Loads the libraries, and finds the device.
    fn start(side: crate::sides::Side) -> Result<Self>;
    /// Makes the context and builds the program.
    fn prepare(&mut self) -> Result<()>;
    fn stream(&self) -> Result<Stream>;
    unsafe fn close(&self, stream: Stream) -> Result<()>;
    /// Takes the native handles of the context and the queue, if there is a runtime to ask.
    unsafe fn take_native(&self, _stream: Stream) -> Result<()> {
        Ok(())
    }
    fn name(&self, room: &mut [u8]) -> Result<()>;
    fn has_device_usm(&self) -> Result<bool>;
    fn is_device_memory(&self, pointer: Raw) -> Result<bool>;
    fn allocate(&self, size: usize) -> Result<Raw>;
    unsafe fn free(&self, memory: Raw) -> Result<()>;
    unsafe fn fill(&self, stream: Stream, to: Raw, pattern: &[u8], size: usize) -> Result<()>;
    unsafe fn copy_rows(&self, stream: Stream, to: Raw, from: Raw, rows: Rows) -> Result<()>;
    unsafe fn copy(&self, stream: Stream, to: Raw, from: Raw, size: usize) -> Result<()>;
    /// A blocking copy.
    unsafe fn read(&self, stream: Stream, from: Raw, to: &mut [u8]) -> Result<()>;
    unsafe fn launch(&self, stream: Stream, launch: &Launch) -> Result<()>;
    unsafe fn release_event(&self, event: Raw) -> Result<()>;
    unsafe fn finish(&self, stream: Stream) -> Result<()>;
}

pub fn or_null<T>(list: &[T]) -> *const T {
    if list.is_empty() { std::ptr::null() } else { list.as_ptr() }
}
