//! Copies of bindless images, as those of ordinary images and of rows.

use super::bindless::images;
use super::image::{image_of, pixel};
use super::outputs::Events;
use super::usm::span;
use crate::adapter::{Adapter, Pixel, Queue, Rect, Rows, Work};
use crate::sys::{
    Command, ExpImageCopyFlags, ExpImageCopyInputTypes as Sides, ExpImageCopyRegion, ImageDesc,
    ImageFormat, MemType, RectOffset,
};
use crate::{Object, Result, ensure, error};
use std::ffi::c_void;
use std::ptr::NonNull;

/// The first pixel and the pixels of a region whose x axis counts bytes.
fn in_image<A: Adapter>(
    image: &Object<A::Mem>,
    RectOffset { x, y, z }: RectOffset,
    [width, height, depth]: [usize; 3],
) -> Result<(Pixel<'_, A>, [usize; 3])> {
    let (size, [x, y, z]) = (image_of::<A>(image)?.element_size(), [x, y, z].map(|it| it as usize));
    ensure!(
        x.is_multiple_of(size) && width.is_multiple_of(size),
        INVALID_VALUE,
        "{width} bytes from {x} on are no whole pixels of {size}"
    );
    let region = [width / size, height, depth];
    Ok((pixel(image, [x / size, y, z], region)?, region))
}

/// A region of linear memory that is laid out as `desc` says.
fn in_memory(
    memory: NonNull<c_void>,
    desc: &ImageDesc,
    RectOffset { x, y, z }: RectOffset,
    [width, height, depth]: [usize; 3],
) -> Result<Rect<*mut c_void>> {
    let row_pitch = desc.rowPitch.max(width);
    let slice_pitch = row_pitch.saturating_mul(desc.height.max(height));
    let offset = |[x, y, z]: [usize; 3]| {
        x.saturating_add(y.saturating_mul(row_pitch)).saturating_add(z.saturating_mul(slice_pitch))
    };
    let first = offset([x, y, z].map(|it| it as usize));
    let memory = span(memory, first.saturating_add(offset([width, height - 1, depth - 1])))?;
    Ok(Rect { memory: memory.wrapping_byte_add(first), origin: [0; 3], row_pitch, slice_pitch })
}

fn readable(
    Rect { memory, origin, row_pitch, slice_pitch }: Rect<*mut c_void>,
) -> Rect<*const c_void> {
    Rect { memory, origin, row_pitch, slice_pitch }
}

fn between_memories<'a, A: Adapter>(
    src: Rect<*mut c_void>,
    dst: Rect<*mut c_void>,
    [width, height, depth]: [usize; 3],
) -> Result<Work<'a, A>> {
    let are_rows =
        depth == 1 || [&src, &dst].iter().all(|it| it.slice_pitch == it.row_pitch * height);
    ensure!(are_rows, UNSUPPORTED_FEATURE, "between two pointers, only whole slices can be copied");
    let src = Rows { first: src.memory.cast_const(), pitch: src.row_pitch };
    let dst = Rows { first: dst.memory, pitch: dst.row_pitch };
    Ok(Work::UsmCopy2D { src, dst, width, height: height * depth })
}

pub unsafe fn bindless_images_image_copy_exp<A: Adapter>(
    queue: &Object<A::Queue>,
    src: NonNull<c_void>,
    dst: NonNull<c_void>,
    src_desc: &ImageDesc,
    dst_desc: &ImageDesc,
    _: &ImageFormat,
    _: &ImageFormat,
    region: &ExpImageCopyRegion,
    _: ExpImageCopyFlags,
    sides: Sides,
    events: Events<A>,
) -> Result<()> {
    if let Some(kind) =
        [src_desc.r#type, dst_desc.r#type].iter().find(|it| **it > MemType::IMAGE_CUBEMAP_EXP)
    {
        return Err(error!(INVALID_IMAGE_FORMAT_DESCRIPTOR, "no image is a {kind:?}"));
    }
    let ExpImageCopyRegion { srcOffset: from, dstOffset: to, copyExtent: extent, .. } = *region;
    ensure!(extent.width > 0, INVALID_VALUE, "the region is empty");
    // An axis that the image lacks may be given as zero.
    let bytes = [extent.width, extent.height, extent.depth].map(|it| it.max(1) as usize);
    let image_at = |handle: NonNull<c_void>, kinds: [Sides; 2]| {
        let find = || images::<A>()?.memory(queue.home().0, handle.as_ptr() as usize);
        kinds.contains(&sides).then(find).transpose()
    };
    let src_image = image_at(src, [Sides::IMAGE_TO_MEM, Sides::IMAGE_TO_IMAGE])?;
    let dst_image = image_at(dst, [Sides::MEM_TO_IMAGE, Sides::IMAGE_TO_IMAGE])?;
    let (src, dst) =
        (|| in_memory(src, src_desc, from, bytes), || in_memory(dst, dst_desc, to, bytes));
    let work = match (&src_image, &dst_image) {
        (None, None) => between_memories(src()?, dst()?, bytes)?,
        (None, Some(image)) => {
            let (dst, region) = in_image(image, to, bytes)?;
            Work::ImageWrite { src: readable(src()?), dst, region }
        }
        (Some(image), None) => {
            let (src, region) = in_image(image, from, bytes)?;
            Work::ImageRead { src, dst: dst()?, region }
        }
        (Some(source), Some(target)) => {
            let ((src, region), (dst, _)) =
                (in_image(source, from, bytes)?, in_image(target, to, bytes)?);
            Work::ImageCopy { src, dst, region }
        }
    };
    // SAFETY: the ABI keeps the memory valid until the work ends.
    unsafe { events.enqueue(queue, Command::MEM_IMAGE_COPY, false, work) }
}
