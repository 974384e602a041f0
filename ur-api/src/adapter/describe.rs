//! What an object is made from.

#![deny(unsafe_code)]

use super::{Adapter, UsmPool};
use crate::sys::{
    DeviceAffinityDomainFlags, ImageChannelOrder, ImageChannelType, ImageFormat, KernelCacheConfig,
    MemType, SamplerAddressingMode, SamplerFilterMode, UsmDeviceMemFlags, UsmHostMemFlags, UsmType,
};
use crate::{Error, Object, Ref};
use std::ffi::c_void;

pub type Callback = Box<dyn FnOnce() + Send>;

/// A driver's handle that the application brings.
#[derive(Clone, Copy)]
pub struct Native {
    /// Never zero.
    pub handle: usize,
    /// The application gives up its reference, if the import succeeds.
    pub owned: bool,
}

/// No count is zero.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Partition {
    /// Compute units for each sub-device.
    Equally(u32),
    ByCounts(Vec<u32>),
    /// One flag.
    ByAffinityDomain(DeviceAffinityDomainFlags),
    ByComputeSlice,
}

pub struct UsmRequest<'a, A: Adapter> {
    pub kind: UsmType,
    /// `None` for host memory.
    pub device: Option<&'a Object<A::Device>>,
    /// Never zero.
    pub size: usize,
    /// Zero or a power of two.
    pub align: u32,
    pub host_flags: UsmHostMemFlags,
    pub device_flags: UsmDeviceMemFlags,
    /// It is of the same context.
    pub pool: Option<&'a Object<UsmPool<A>>>,
}

/// Sizes that an image's kind does not have are zero, and so are pitches left to the driver.
#[derive(Clone, Copy)]
pub struct Image {
    pub format: ImageFormat,
    pub kind: MemType,
    pub width: usize,
    pub height: usize,
    pub depth: usize,
    pub layers: usize,
    pub row_pitch: usize,
    pub slice_pitch: usize,
}

impl Image {
    /// The range of each coordinate. An array's index follows its last coordinate.
    pub fn extent(&self) -> [usize; 3] {
        match self.kind {
            MemType::IMAGE1D => [self.width, 1, 1],
            MemType::IMAGE1D_ARRAY => [self.width, self.layers, 1],
            MemType::IMAGE2D => [self.width, self.height, 1],
            MemType::IMAGE2D_ARRAY => [self.width, self.height, self.layers],
            _ => [self.width, self.height, self.depth],
        }
    }

    pub fn element_size(&self) -> usize {
        self.format.pixel_size()
    }
}

impl ImageFormat {
    /// The bytes of one pixel.
    pub fn pixel_size(self) -> usize {
        use {ImageChannelOrder as Order, ImageChannelType as Channel};
        let channels = match self.channelOrder {
            Order::A | Order::R | Order::INTENSITY | Order::LUMINANCE => 1,
            Order::RG | Order::RA | Order::RX => 2,
            Order::RGB | Order::RGX => 3,
            _ => 4,
        };
        match self.channelType {
            Channel::UNORM_SHORT_565 | Channel::UNORM_SHORT_555 => 2,
            Channel::INT_101010 => 4,
            Channel::SNORM_INT8 | Channel::UNORM_INT8 => channels,
            Channel::SIGNED_INT8 | Channel::UNSIGNED_INT8 => channels,
            Channel::SIGNED_INT32 | Channel::UNSIGNED_INT32 | Channel::FLOAT => channels * 4,
            _ => channels * 2,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Sampling {
    pub normalized: bool,
    pub addressing: SamplerAddressingMode,
    pub filter: SamplerFilterMode,
}

pub enum ExecInfo<'a> {
    /// The kernel may reach any USM through pointers that it loads.
    IndirectAccess(bool),
    /// The kernel reaches these allocations through pointers that it loads.
    Pointers(&'a [*mut c_void]),
    Cache(KernelCacheConfig),
}

pub struct LinkFailure<P> {
    pub error: Error,
    /// The caller gets it all the same, to read its log.
    pub program: Option<Ref<P>>,
}

impl<P> From<Error> for LinkFailure<P> {
    fn from(error: Error) -> Self {
        Self { error, program: None }
    }
}
