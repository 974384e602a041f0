//! Buffers and images. A buffer is device memory, or host memory on an integrated GPU. A sub-buffer
//! is an address in it.

mod map;
mod storage;

pub use storage::Access;

use self::storage::{Backing, Storage};
use crate::driver::{ZeImage, ZeMemory};
use crate::queue::{Chain, Span};
use crate::{Context, Device, LevelZero, image};
use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;
use ur_api::adapter::{self, Image, Native};
use ur_api::sys::{MemFlags, UsmType};
use ur_api::{Object, Ref, Result, ensure, error};

pub struct Mem {
    /// Shared by a buffer and its sub-buffers.
    storage: Arc<Storage>,
    offset: usize,
    size: usize,
    flags: MemFlags,
}

impl Mem {
    fn whole(storage: Storage) -> Ref<Self> {
        Self::with_flags(storage, MemFlags::empty())
    }

    fn with_flags(storage: Storage, flags: MemFlags) -> Ref<Self> {
        Ref::new(Self { size: storage.size, offset: 0, storage: Arc::new(storage), flags })
    }

    /// An image that stays on its device.
    pub fn around_image(
        context: &Object<Context>,
        raw: ZeImage,
        image: Image,
    ) -> Result<Ref<Self>> {
        let (image, size) = image::laid_out(image)?;
        Ok(Self::whole(Storage::new(context, size, Some(image)).around(Backing::Image(raw), None)))
    }

    /// A buffer's address, if its context has one home and it therefore never moves.
    pub fn fixed_address(&self) -> Option<usize> {
        let is_fixed = self.storage.context.homes.len() == 1;
        Some(is_fixed.then(|| self.storage.backing(0))?.ok()? + self.offset)
    }

    /// A buffer's address or an image's handle on the chain's device, where the chain brings the
    /// content. The caller must [hold the buffers](Context::hold_buffers).
    #[inline]
    pub fn locate(&self, chain: &mut Chain, access: Access) -> Result<usize> {
        ensure!(
            std::ptr::eq(chain.context, &**self.storage.context),
            INVALID_MEM_OBJECT,
            "the buffer or image is of another context"
        );
        Ok(self.storage.locate(chain, access)? + self.offset)
    }
}

impl adapter::Mem<LevelZero> for Mem {
    #[allow(unsafe_code)]
    unsafe fn buffer(
        context: &Object<Context>,
        flags: MemFlags,
        size: usize,
        host: *mut c_void,
    ) -> Result<Ref<Self>> {
        let limit =
            context.homes.iter().map(|it| it.properties.allocation.largest).min().unwrap_or(0);
        ensure!(
            size as u64 <= limit,
            INVALID_BUFFER_SIZE,
            "{size} bytes are over the device's limit of {limit} for one allocation"
        );
        let mut storage = Storage::new(context, size, None);
        storage.host = flags.contains(MemFlags::USE_HOST_POINTER).then_some(host as usize);
        storage.backing(0)?;
        if !host.is_null() {
            Chain::run_now(context, &context.homes[0], |chain| {
                let address = storage.locate(chain, Access::Write)?;
                // SAFETY: the caller vouches for `host`, and the copy ends before this call.
                unsafe { chain.copy_bytes(host as usize, address, size) }
            })?;
        }
        Ok(Self::with_flags(storage, flags))
    }

    #[allow(unsafe_code)]
    unsafe fn image(
        context: &Object<Context>,
        _: MemFlags,
        image: Image,
        host: *mut c_void,
    ) -> Result<Ref<Self>> {
        let home = image::check(context, &image)?;
        let (image, size) = image::laid_out(image)?;
        let storage = Storage::new(context, size, Some(image));
        storage.backing(home)?;
        if !host.is_null() {
            Chain::run_now(context, &context.homes[home], |chain| {
                let target = image::Location::whole(storage.locate(chain, Access::Write)?, image);
                let host = Span {
                    address: host as usize,
                    row_pitch: image.row_pitch,
                    slice_pitch: image.slice_pitch,
                };
                // SAFETY: the caller vouches for `host`, and the copy ends before this call.
                unsafe { target.write(chain, host, image.extent()) }
            })?;
        }
        Ok(Self::whole(storage))
    }

    fn sub_buffer(this: &Object<Self>, flags: MemFlags, bytes: Range<usize>) -> Result<Ref<Self>> {
        Ok(Ref::new(Self {
            storage: this.storage.clone(),
            offset: this.offset + bytes.start,
            size: bytes.len(),
            flags,
        }))
    }

    fn rest_of_whole(this: &Object<Self>) -> (&Object<Self>, usize, usize) {
        (this, 0, this.storage.size - this.offset)
    }

    fn flags(&self) -> MemFlags {
        self.flags
    }

    fn context(&self) -> &Object<Context> {
        &self.storage.context
    }

    fn size(&self) -> usize {
        self.size
    }

    fn as_image(&self) -> Option<&Image> {
        self.storage.image.as_ref()
    }

    fn native(&self, device: Option<&Object<Device>>) -> Result<usize> {
        let context = &self.storage.context;
        let home = device.map_or(Ok(0), |device| context.home_of(device))?;
        Ok(self.storage.bring_now(home)? + self.offset)
    }

    #[allow(unsafe_code)]
    unsafe fn import(
        native: Native,
        context: &Object<Context>,
        image: Option<Image>,
    ) -> Result<Ref<Self>> {
        if let Some(image) = image {
            // Level Zero does not tell an image's device.
            let home = image::check(context, &image)?;
            let (image, size) = image::laid_out(image)?;
            // SAFETY: the caller's promise.
            let backing = Backing::Image(unsafe { ZeImage::import(context.raw(), native) });
            return Ok(Self::whole(
                Storage::new(context, size, Some(image)).around(backing, Some(home)),
            ));
        }
        let address = native.handle;
        let extent =
            context.extent(address)?.filter(|extent| extent.start == address || !native.owned);
        let extent = extent.ok_or_else(|| {
            error!(INVALID_VALUE, "{address:#x} is no allocation of this context")
        })?;
        let home = match context.owner(address)? {
            (UsmType::DEVICE, Some(device)) => Some(context.home_of(&device)?),
            _ => None,
        };
        if native.owned {
            context.pool.disown(address)?;
        }
        // SAFETY: the driver has just named it an allocation of the context.
        let backing = Backing::Linear(unsafe { ZeMemory::import(context.raw(), native) });
        Ok(Self::whole(Storage::new(context, extent.end - address, None).around(backing, home)))
    }
}
