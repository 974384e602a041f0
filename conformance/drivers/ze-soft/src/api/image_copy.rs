//! Commands that copy images.

use std::ptr::null_mut;

use opencl_sys as cl;

use super::prelude::*;
use super::{Access, Image, Rows, Signalled, Waits, append};
use crate::opencl::{self, check};

type Region<'a> = Option<&'a ze_image_region_t>;

/// A box of pixels in an image.
struct Part {
    image: Ref<Image>,
    origin: [usize; 3],
    extent: [usize; 3],
}

impl Part {
    fn new(list: &CommandList, image: Ref<Image>, region: Region) -> Result<Self> {
        image.check_usable_by(list)?;
        let whole = image.shape.extent;
        let (origin, extent) = region.map_or(([0; 3], whole), |region| {
            let widen = |values: [u32; 3]| values.map(|value| value as usize);
            (
                widen([region.originX, region.originY, region.originZ]),
                widen([region.width, region.height, region.depth]),
            )
        });
        let inside =
            (0..3).all(|axis| extent[axis] != 0 && origin[axis] + extent[axis] <= whole[axis]);
        demand!(
            inside,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "{extent:?} pixels at {origin:?} are none, or leave an image of {whole:?}"
        );
        Ok(Self { image, origin, extent })
    }

    /// Its pixels in linear memory. A pitch of zero packs them.
    fn rows(&self, start: Address, row_pitch: u32, slice_pitch: u32) -> Rows {
        let extent = [self.extent[0] * self.image.shape.pixel_size, self.extent[1], self.extent[2]];
        let row_pitch = if row_pitch == 0 { extent[0] } else { row_pitch as usize };
        Rows {
            start,
            extent,
            row_pitch,
            slice_pitch: if slice_pitch == 0 {
                row_pitch * extent[1]
            } else {
                slice_pitch as usize
            },
        }
    }

    /// Reads the image into `rows` or writes it from them, as `access` to `rows` says.
    ///
    /// # Safety
    /// `rows` is valid memory.
    unsafe fn transfer(&self, rows: Rows, access: Access) -> Result {
        let slice_pitch = match self.image.shape.kind {
            cl::CL_MEM_OBJECT_IMAGE1D_ARRAY => rows.row_pitch,
            _ if self.extent[2] > 1 => rows.slice_pitch,
            _ => 0,
        };
        let transferred = opencl::unless_exiting(|cl| {
            let call = if access == Access::Write {
                cl.api.clEnqueueReadImage
            } else {
                cl.api.clEnqueueWriteImage
            };
            let (image, origin, extent, memory) = (
                self.image.memory.raw(),
                self.origin.as_ptr(),
                self.extent.as_ptr(),
                rows.start.0 as *mut c_void,
            );
            // SAFETY: the caller's promise, and the call blocks.
            check(unsafe {
                call(
                    cl.queue,
                    image,
                    cl::CL_TRUE,
                    origin,
                    extent,
                    rows.row_pitch,
                    slice_pitch,
                    memory,
                    0,
                    null_mut(),
                    null_mut(),
                )
            })
        });
        transferred.unwrap_or(Ok(()))
    }

    fn append_transfer(
        self,
        list: &Ref<CommandList>,
        memory: Address,
        pitches: [u32; 2],
        access: Access,
        events: Events,
    ) -> Result {
        let rows = self.rows(memory, pitches[0], pitches[1]);
        let mut uses = rows.memory(list, access)?;
        uses.push(self.image.clone());
        // SAFETY: the caller keeps the memory valid until the command has run.
        append(list, Command::work(events, uses, move || unsafe { self.transfer(rows, access) }))
    }
}

pub fn zeCommandListAppendImageCopy(
    list: Ref<CommandList>,
    target: Ref<Image>,
    source: Ref<Image>,
    signal: Signalled,
    count: u32,
    waits: Waits,
) -> Result {
    zeCommandListAppendImageCopyRegion(list, target, source, None, None, signal, count, waits)
}

pub fn zeCommandListAppendImageCopyRegion(
    list: Ref<CommandList>,
    target: Ref<Image>,
    source: Ref<Image>,
    target_region: Region,
    source_region: Region,
    signal: Signalled,
    count: u32,
    waits: Waits,
) -> Result {
    let uses: Vec<AnyRef> = vec![target.clone(), source.clone()];
    let (target, source) =
        (Part::new(&list, target, target_region)?, Part::new(&list, source, source_region)?);
    let alike = target.extent == source.extent
        && target.image.shape.pixel_size == source.image.shape.pixel_size;
    demand!(alike, ZE_RESULT_ERROR_INVALID_ARGUMENT, "the two regions differ in size or format");
    let overlap = target.image.is(&source.image)
        && (0..3)
            .all(|axis| target.origin[axis].abs_diff(source.origin[axis]) < target.extent[axis]);
    ensure!(!overlap, ZE_RESULT_ERROR_OVERLAPPING_REGIONS, "the two regions overlap");
    append(
        &list,
        Command::work(Events::new(signal, count, waits)?, uses, move || {
            let mut pixels =
                vec![0u8; source.extent.iter().product::<usize>() * source.image.shape.pixel_size];
            let rows = source.rows(Address(pixels.as_mut_ptr() as usize), 0, 0);
            // SAFETY: the buffer holds the packed rows.
            unsafe {
                source
                    .transfer(rows, Access::Write)
                    .and_then(|()| target.transfer(rows, Access::Read))
            }
        }),
    )
}

pub fn zeCommandListAppendImageCopyToMemory(
    list: Ref<CommandList>,
    target: Address,
    image: Ref<Image>,
    region: Region,
    signal: Signalled,
    count: u32,
    waits: Waits,
) -> Result {
    Part::new(&list, image, region)?.append_transfer(
        &list,
        target,
        [0, 0],
        Access::Write,
        Events::new(signal, count, waits)?,
    )
}

pub fn zeCommandListAppendImageCopyFromMemory(
    list: Ref<CommandList>,
    image: Ref<Image>,
    source: Address,
    region: Region,
    signal: Signalled,
    count: u32,
    waits: Waits,
) -> Result {
    Part::new(&list, image, region)?.append_transfer(
        &list,
        source,
        [0, 0],
        Access::Read,
        Events::new(signal, count, waits)?,
    )
}

pub fn zeCommandListAppendImageCopyToMemoryExt(
    list: Ref<CommandList>,
    target: Address,
    image: Ref<Image>,
    region: Region,
    row_pitch: u32,
    slice_pitch: u32,
    signal: Signalled,
    count: u32,
    waits: Waits,
) -> Result {
    need_extension(ZE_IMAGE_COPY_EXT_NAME)?;
    Part::new(&list, image, region)?.append_transfer(
        &list,
        target,
        [row_pitch, slice_pitch],
        Access::Write,
        Events::new(signal, count, waits)?,
    )
}

pub fn zeCommandListAppendImageCopyFromMemoryExt(
    list: Ref<CommandList>,
    image: Ref<Image>,
    source: Address,
    region: Region,
    row_pitch: u32,
    slice_pitch: u32,
    signal: Signalled,
    count: u32,
    waits: Waits,
) -> Result {
    need_extension(ZE_IMAGE_COPY_EXT_NAME)?;
    Part::new(&list, image, region)?.append_transfer(
        &list,
        source,
        [row_pitch, slice_pitch],
        Access::Read,
        Events::new(signal, count, waits)?,
    )
}
