//! Images that a kernel names by a number, which not every backend has.

use super::{Adapter, Image, Sampling};
use crate::{Object, Ref, Result};

/// An image is a plain one of one to three dimensions, and is not empty. Handles may be any number.
pub trait BindlessImages<A: Adapter>: Sync {
    /// Whether `device` can have `image` in memory of its own kind, or else in USM.
    fn supports(&self, device: &A::Device, image: &Image, is_in_usm: bool) -> Result<bool>;
    /// Returns the handle of new image memory.
    fn allocate(
        &self,
        context: &Object<A::Context>,
        device: &A::Device,
        image: Image,
    ) -> Result<usize>;
    /// The image through which queues copy that memory.
    fn memory(&self, context: &A::Context, handle: usize) -> Result<Ref<A::Mem>>;
    /// Queued work and kernels' handles may still use the memory.
    fn free(&self, context: &A::Context, handle: usize) -> Result<()>;
    /// Returns a kernel's handle for `memory`, which is image memory or an address in USM.
    fn create(
        &self,
        context: &A::Context,
        device: &A::Device,
        memory: usize,
        image: &Image,
        sampling: Option<Sampling>,
    ) -> Result<usize>;
    /// Queued work may still use the handle.
    fn destroy(&self, context: &A::Context, device: &A::Device, handle: usize) -> Result<()>;
}
