//! Handles that are released at the end of their scope.

use super::api::*;
use super::{Status, info, output};
use std::any::Any;
use ur_api::query::Queries;
use ur_api::sys::*;

pub trait Counted: Handle + Default + 'static {
    unsafe fn retain(self) -> Status;
    unsafe fn release(self) -> Status;
    unsafe fn count(self) -> u32;
}

macro_rules! counted {
    ($($handle:ident $queries:ident $retain:ident $release:ident;)*) => {$(
        impl Counted for $handle {
            unsafe fn retain(self) -> Status {
                $retain(self)
            }

            unsafe fn release(self) -> Status {
                $release(self)
            }

            unsafe fn count(self) -> u32 {
                info(self, Queries::<$queries>::REFERENCE_COUNT)
            }
        }
    )*};
}

counted! {
    LoaderConfigHandle LoaderConfigInfo urLoaderConfigRetain urLoaderConfigRelease;
    AdapterHandle AdapterInfo urAdapterRetain urAdapterRelease;
    DeviceHandle DeviceInfo urDeviceRetain urDeviceRelease;
    ContextHandle ContextInfo urContextRetain urContextRelease;
    UsmPoolHandle UsmPoolInfo urUSMPoolRetain urUSMPoolRelease;
    MemHandle MemInfo urMemRetain urMemRelease;
    PhysicalMemHandle PhysicalMemInfo urPhysicalMemRetain urPhysicalMemRelease;
    SamplerHandle SamplerInfo urSamplerRetain urSamplerRelease;
    ProgramHandle ProgramInfo urProgramRetain urProgramRelease;
    KernelHandle KernelInfo urKernelRetain urKernelRelease;
    QueueHandle QueueInfo urQueueRetain urQueueRelease;
    EventHandle EventInfo urEventRetain urEventRelease;
    ExpCommandBufferHandle ExpCommandBufferInfo urCommandBufferRetainExp urCommandBufferReleaseExp;
}

pub struct Owned<H: Counted>(H);

impl<H: Counted> Owned<H> {
    /// Takes over one reference.
    #[track_caller]
    pub unsafe fn new(handle: H) -> Self {
        assert!(!handle.as_ptr().is_null(), "a call succeeded and gave a null handle");
        Self(handle)
    }
}

impl<H: Counted> std::ops::Deref for Owned<H> {
    type Target = H;

    fn deref(&self) -> &H {
        &self.0
    }
}

impl<H: Counted> Drop for Owned<H> {
    fn drop(&mut self) {
        // SAFETY: this value owns a reference.
        unsafe { self.0.release().ok() }
    }
}

/// The object that a call makes.
#[track_caller]
pub unsafe fn create<H: Counted>(call: impl FnOnce(*mut H) -> Status) -> Owned<H> {
    Owned::new(output(call))
}

#[track_caller]
pub unsafe fn check_counting(handle: impl Counted) {
    let before = handle.count();
    handle.retain().ok();
    assert_eq!(handle.count(), before + 1, "the count after a retain");
    handle.release().ok();
    assert_eq!(handle.count(), before, "the count after a release");
}

/// Arguments by their type, for calling any entry point.
pub struct Samples(pub Vec<Box<dyn Any>>);

impl Samples {
    pub fn get<T: Copy + Default + 'static>(&self) -> T {
        self.0.iter().find_map(|sample| sample.downcast_ref()).copied().unwrap_or_default()
    }
}
