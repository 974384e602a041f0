use super::args;
use super::buffer::check_mem_flags;
use super::outputs::{Events, Out, Reply};
use crate::adapter::{Adapter, Context, Image, Mem, Pixel, Rect, Work};
use crate::sys::{
    Command, Enumerated, ImageDesc, ImageFormat, ImageInfo, MemFlags, MemHandle,
    MemNativeProperties, MemType,
};
use crate::{Answer, Error, Object, Result, ensure, error};
use std::ffi::c_void;
use std::ptr::NonNull;

pub(super) fn describe(format: &ImageFormat, desc: &ImageDesc) -> Result<Image> {
    let (kind, order, channel) = (desc.r#type, format.channelOrder, format.channelType);
    ensure!(
        kind <= MemType::IMAGE1D_ARRAY,
        INVALID_IMAGE_FORMAT_DESCRIPTOR,
        "no image is a {kind:?}"
    );
    let is_known = order.is_known() && channel.is_known();
    ensure!(is_known, INVALID_IMAGE_FORMAT_DESCRIPTOR, "no format is {order:?} of {channel:?}");
    let is_plain = desc.numMipLevel == 0 && desc.numSamples == 0;
    ensure!(is_plain, INVALID_IMAGE_FORMAT_DESCRIPTOR, "numMipLevel and numSamples must be zero");
    let size_for = |kinds: &[MemType], size| if kinds.contains(&kind) { size } else { 0 };
    Ok(Image {
        format: *format,
        kind,
        width: desc.width,
        height: size_for(
            &[MemType::IMAGE2D, MemType::IMAGE2D_ARRAY, MemType::IMAGE3D],
            desc.height,
        ),
        depth: size_for(&[MemType::IMAGE3D], desc.depth),
        layers: size_for(&[MemType::IMAGE1D_ARRAY, MemType::IMAGE2D_ARRAY], desc.arraySize),
        row_pitch: desc.rowPitch,
        slice_pitch: desc.slicePitch,
    })
}

pub(super) fn image_of<A: Adapter>(mem: &Object<A::Mem>) -> Result<&Image> {
    mem.as_image().ok_or_else(|| error!(INVALID_MEM_OBJECT, "a buffer is given for an image"))
}

/// Checks that `region` at `origin` is in the image.
pub(super) fn pixel<A: Adapter>(
    image: &Object<A::Mem>,
    origin: [usize; 3],
    region: [usize; 3],
) -> Result<Pixel<'_, A>> {
    let extent = image_of::<A>(image)?.extent();
    let fits = (0..3).all(|axis| origin[axis].saturating_add(region[axis]) <= extent[axis]);
    ensure!(
        fits,
        INVALID_SIZE,
        "{region:?} pixels at {origin:?} do not fit an image of {extent:?}"
    );
    Ok(Pixel { image, origin })
}

/// The host's side of a copy of `region`, which is in `image`.
fn host_rect<T>(
    memory: T,
    image: &Image,
    pitches: (usize, usize),
    region: [usize; 3],
) -> Result<Rect<T>> {
    let row = region[0] * image.element_size();
    let row_pitch = if pitches.0 == 0 { row } else { pitches.0 };
    // A slice of an array of rows is one row.
    let rows = if image.kind == MemType::IMAGE1D_ARRAY { 1 } else { region[1] };
    let slice = row_pitch.saturating_mul(rows);
    let slice_pitch = if pitches.1 == 0 { slice } else { pitches.1 };
    let fits = row_pitch >= row && slice_pitch >= slice;
    ensure!(fits, INVALID_SIZE, "the pitches {pitches:?} are under the region's ({row}, {slice})");
    Ok(Rect { memory, origin: [0; 3], row_pitch, slice_pitch })
}

pub unsafe fn mem_image_create<A: Adapter>(
    context: &Object<A::Context>,
    flags: MemFlags,
    format: &ImageFormat,
    desc: &ImageDesc,
    host: *mut c_void,
    out: Out<MemHandle>,
) -> Result<()> {
    let image = describe(format, desc)?;
    let pitches_apply = !host.is_null() || (image.row_pitch, image.slice_pitch) == (0, 0);
    ensure!(pitches_apply, INVALID_IMAGE_FORMAT_DESCRIPTOR, "pitches need a host pointer");
    check_mem_flags(flags, host)?;
    ensure!(
        !image.extent().contains(&0),
        INVALID_IMAGE_SIZE,
        "an image of {:?} is empty",
        image.extent()
    );
    // SAFETY: the ABI asks the same of `pHost`.
    out.give(context.with_room(|| unsafe { A::Mem::image(context, flags, image, host) })?)
}

pub unsafe fn mem_image_create_with_native_handle<A: Adapter>(
    native: usize,
    context: &Object<A::Context>,
    format: &ImageFormat,
    desc: &ImageDesc,
    properties: Option<&MemNativeProperties>,
    out: Out<MemHandle>,
) -> Result<()> {
    let native = args::native(native, properties.map(|it| it.isNativeHandleOwned))?;
    // SAFETY: the ABI asks for a live image of the context.
    out.give(unsafe { A::Mem::import(native, context, Some(describe(format, desc)?)) }?)
}

pub fn mem_image_get_info<A: Adapter>(
    mem: &Object<A::Mem>,
    query: ImageInfo,
    reply: Reply,
) -> Result<()> {
    let image = image_of::<A>(mem)?;
    let answer: Answer = match query {
        ImageInfo::FORMAT => image.format.into(),
        ImageInfo::ELEMENT_SIZE => image.element_size().into(),
        ImageInfo::ROW_PITCH => image.row_pitch.into(),
        ImageInfo::SLICE_PITCH => image.slice_pitch.into(),
        ImageInfo::WIDTH => image.width.into(),
        ImageInfo::HEIGHT => image.height.into(),
        ImageInfo::DEPTH => image.depth.into(),
        ImageInfo::ARRAY_SIZE => image.layers.into(),
        // `describe` admits no other.
        ImageInfo::NUM_MIP_LEVELS | ImageInfo::NUM_SAMPLES => 0u32.into(),
        _ => return Err(Error::unanswered()),
    };
    reply.send(query, &answer)
}

pub unsafe fn enqueue_mem_image_read<A: Adapter>(
    queue: &Object<A::Queue>,
    image: &Object<A::Mem>,
    blocking: bool,
    origin: [usize; 3],
    region: [usize; 3],
    row_pitch: usize,
    slice_pitch: usize,
    host: NonNull<c_void>,
    events: Events<A>,
) -> Result<()> {
    let src = pixel(image, origin, region)?;
    let dst = host_rect(host.as_ptr(), image_of::<A>(image)?, (row_pitch, slice_pitch), region)?;
    let work = Work::ImageRead { src, dst, region };
    // SAFETY: the ABI keeps the host memory valid until the work ends.
    unsafe { events.enqueue(queue, Command::MEM_IMAGE_READ, blocking, work) }
}

pub unsafe fn enqueue_mem_image_write<A: Adapter>(
    queue: &Object<A::Queue>,
    image: &Object<A::Mem>,
    blocking: bool,
    origin: [usize; 3],
    region: [usize; 3],
    row_pitch: usize,
    slice_pitch: usize,
    host: NonNull<c_void>,
    events: Events<A>,
) -> Result<()> {
    let (dst, host) = (pixel(image, origin, region)?, host.as_ptr().cast_const());
    let src = host_rect(host, image_of::<A>(image)?, (row_pitch, slice_pitch), region)?;
    let work = Work::ImageWrite { src, dst, region };
    // SAFETY: the ABI keeps the host memory valid until the work ends.
    unsafe { events.enqueue(queue, Command::MEM_IMAGE_WRITE, blocking, work) }
}

pub fn enqueue_mem_image_copy<A: Adapter>(
    queue: &Object<A::Queue>,
    src: &Object<A::Mem>,
    dst: &Object<A::Mem>,
    src_origin: [usize; 3],
    dst_origin: [usize; 3],
    region: [usize; 3],
    events: Events<A>,
) -> Result<()> {
    let (src, dst) = (pixel(src, src_origin, region)?, pixel(dst, dst_origin, region)?);
    let work = Work::ImageCopy { src, dst, region };
    // SAFETY: the work has no addresses.
    unsafe { events.enqueue(queue, Command::MEM_IMAGE_COPY, false, work) }
}
