//! What a queue is asked to do.

#![deny(unsafe_code)]

use super::{Adapter, HostTask};
use crate::Object;
pub use crate::edge::Args;
use crate::sys::{Command, MemFlags, UsmAdviceFlags, UsmMigrationFlags};
use std::ffi::{CStr, c_void};

/// Where work stands among other work, and what the caller wants back.
pub struct Order<'a, A: Adapter> {
    pub after: &'a [&'a Object<A::Event>],
    /// Return only when the work has ended.
    pub blocking: bool,
    pub wants_event: bool,
    /// What the event says that it is for.
    pub command: Command,
}

/// No size is zero. A fill's size is a multiple of its pattern's, which need last only for the call.
pub enum Work<'a, A: Adapter> {
    /// Ends after its wait list or, if that is empty, after all earlier work of the queue.
    Marker,
    /// A marker that all later work waits for.
    Barrier,
    /// A marker whose event has times on any queue: queued and submitted at the call, and started
    /// and ended when it is reached.
    Timestamp,
    /// Runs outside the driver, unless what it waits for has failed.
    HostTask(HostTask),
    Launch {
        kernel: &'a Object<A::Kernel>,
        range: &'a NdRange,
        args: Args<'a, A>,
    },

    BufferRead {
        src: At<'a, A>,
        dst: *mut c_void,
        size: usize,
    },
    BufferWrite {
        src: *const c_void,
        dst: At<'a, A>,
        size: usize,
    },
    BufferCopy {
        src: At<'a, A>,
        dst: At<'a, A>,
        size: usize,
    },
    /// The pattern's size is a power of two, and the offset a multiple of it.
    BufferFill {
        dst: At<'a, A>,
        pattern: &'a [u8],
        size: usize,
    },
    RectRead {
        src: Rect<&'a Object<A::Mem>>,
        dst: Rect<*mut c_void>,
        region: [usize; 3],
    },
    RectWrite {
        src: Rect<*const c_void>,
        dst: Rect<&'a Object<A::Mem>>,
        region: [usize; 3],
    },
    RectCopy {
        src: Rect<&'a Object<A::Mem>>,
        dst: Rect<&'a Object<A::Mem>>,
        region: [usize; 3],
    },
    Unmap {
        mem: &'a Object<A::Mem>,
        mapped: *mut c_void,
    },

    /// The host's origin is zero. Regions of images count pixels.
    ImageRead {
        src: Pixel<'a, A>,
        dst: Rect<*mut c_void>,
        region: [usize; 3],
    },
    ImageWrite {
        src: Rect<*const c_void>,
        dst: Pixel<'a, A>,
        region: [usize; 3],
    },
    ImageCopy {
        src: Pixel<'a, A>,
        dst: Pixel<'a, A>,
        region: [usize; 3],
    },

    UsmCopy {
        src: *const c_void,
        dst: *mut c_void,
        size: usize,
    },
    UsmCopy2D {
        src: Rows<*const c_void>,
        dst: Rows<*mut c_void>,
        width: usize,
        height: usize,
    },
    /// The pattern has any size, and `dst` any alignment.
    UsmFill {
        dst: *mut c_void,
        pattern: &'a [u8],
        size: usize,
    },
    /// The pattern runs on from the end of one row to the start of the next.
    UsmFill2D {
        dst: Rows<*mut c_void>,
        pattern: &'a [u8],
        width: usize,
        height: usize,
    },
    UsmPrefetch {
        memory: *const c_void,
        size: usize,
        flags: UsmMigrationFlags,
    },
    UsmAdvise {
        memory: *const c_void,
        size: usize,
        advice: UsmAdviceFlags,
    },

    GlobalRead {
        src: Global<'a, A>,
        dst: *mut c_void,
        size: usize,
    },
    GlobalWrite {
        src: *const c_void,
        dst: Global<'a, A>,
        size: usize,
    },
}

/// A place in a buffer.
pub struct At<'a, A: Adapter> {
    pub buffer: &'a Object<A::Mem>,
    pub offset: usize,
}

/// A place in an image.
pub struct Pixel<'a, A: Adapter> {
    pub image: &'a Object<A::Mem>,
    pub origin: [usize; 3],
}

/// A place in a device global.
pub struct Global<'a, A: Adapter> {
    pub program: &'a Object<A::Program>,
    pub name: &'a CStr,
    pub offset: usize,
}

/// One side of a three-dimensional copy. The pitches are in bytes, and never zero.
#[derive(Clone, Copy)]
pub struct Rect<T> {
    pub memory: T,
    /// In bytes, rows and slices.
    pub origin: [usize; 3],
    pub row_pitch: usize,
    pub slice_pitch: usize,
}

#[derive(Clone, Copy)]
pub struct Rows<T> {
    pub first: T,
    /// At least the width.
    pub pitch: usize,
}

/// Past `dimensions`, offsets are zero and sizes are one. No size is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NdRange {
    pub dimensions: usize,
    pub offset: [usize; 3],
    pub global: [usize; 3],
    pub local: Option<[usize; 3]>,
    /// The kernel may wait for all of its work-items. The range is then one work-group.
    pub is_cooperative: bool,
}

pub enum Arg<'a, A: Adapter> {
    Value(&'a [u8]),
    Pointer(*const c_void),
    /// With the kernel's access to it. `None` is a null pointer.
    Mem(Option<&'a Object<A::Mem>>, MemFlags),
    /// Bytes of local memory.
    Local(usize),
    Sampler(&'a Object<A::Sampler>),
}

impl<A: Adapter> Clone for Arg<'_, A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A: Adapter> Copy for Arg<'_, A> {}
