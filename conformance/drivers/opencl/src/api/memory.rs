//! Buffers, images, pipes and samplers.

use super::large;
use super::prelude::*;
use crate::idle;

type Format = *const cl_image_format;

fn new_buffer(context: Context, real: Raw, flags: u64, size: usize, host: Raw) -> Result<Raw> {
    let borrowed = if flags & CL_MEM_USE_HOST_PTR != 0 { host } else { null_mut() };
    let mut buffer = context.child(Kind::Mem, real).idle_facts(|| {
        let host = (CL_MEM_HOST_PTR, scalar(borrowed));
        [(CL_MEM_FLAGS, scalar(flags)), (CL_MEM_SIZE, scalar(size)), host]
    });
    if buffer.is_idle() {
        buffer.idle.owns_memory = borrowed.is_null();
        buffer.idle.memory = if borrowed.is_null() {
            idle::allocate(size, 0, large::flags_lift_limit(flags))?
        } else {
            borrowed
        };
    }
    let (is_idle, handle) = (buffer.is_idle(), buffer.publish());
    large::note_memory(handle.addr()..handle.addr() + 1, if is_idle { size } else { 0 });
    Ok(handle)
}

/// An image may be made over a buffer or another image, whose handle is inside its description.
unsafe fn new_image(
    context: Context,
    description: *const cl_image_desc,
    create: impl FnOnce(*const cl_image_desc) -> Result<Raw>,
) -> Result<Raw> {
    require(!context.is_idle(), CL_INVALID_OPERATION)?;
    // SAFETY: the caller passes null or a description, with a null or true handle.
    let (description, over) = unsafe {
        let description = *description.as_ref().ok_or(CL_INVALID_IMAGE_DESCRIPTOR)?;
        (description, Nullable::<Mem>::read(description.buffer)?)
    };
    let real = create(&cl_image_desc { buffer: over.real(), ..description })?;
    Ok(over.0.as_deref().unwrap_or(&context).child(Kind::Mem, real).publish())
}

macro_rules! buffers {
    ($($name:ident($($properties:ident)?))*) => {
        creators! {$(
            fn $name(context: Context, $($properties: *const u64,)? flags: u64, size: usize,
                host: Raw)
            {
                let real = create!(context, $name(context, $($properties,)? flags, size, host));
                new_buffer(context, real, flags, size, host)
            }
        )*}
    };
}

buffers! {
    clCreateBuffer()
    clCreateBufferWithProperties(properties)
    clCreateBufferWithPropertiesINTEL(properties)
}

/// Objects that need no translation, and that an idle device lacks.
macro_rules! real_only {
    ($($name:ident($($arg:ident: $type:ty),*) -> $kind:ident;)*) => {
        creators! {$(
            fn $name(context: Context, $($arg: $type),*) {
                require(!context.is_idle(), CL_INVALID_OPERATION)?;
                let real = create!(context, $name(context, $($arg),*));
                Ok(context.child(Kind::$kind, real).publish())
            }
        )*}
    };
}

real_only! {
    clCreateImage2D(flags: u64, format: Format, width: usize, height: usize, row: usize, host: Raw)
        -> Mem;
    clCreateImage3D(flags: u64, format: Format, width: usize, height: usize, depth: usize,
        row: usize, slice: usize, host: Raw) -> Mem;
    clCreatePipe(flags: u64, packet_size: cl_uint, packets: cl_uint, properties: *const isize)
        -> Mem;
    clCreateSampler(normalized: cl_bool, addressing: cl_uint, filter: cl_uint) -> Sampler;
    clCreateSamplerWithProperties(properties: *const u64) -> Sampler;
}

creators! {
    fn clCreateSubBuffer(buffer: Mem, flags: u64, form: cl_uint, region: In) {
        let range = *region.cast::<cl_buffer_region>().as_ref().ok_or(CL_INVALID_VALUE)?;
        let real = create!(buffer, clCreateSubBuffer(buffer, flags, form, region));
        let mut part = buffer.child(Kind::Mem, real).idle_facts(|| {
            let offset = (CL_MEM_OFFSET, scalar(range.origin));
            [(CL_MEM_FLAGS, scalar(flags)), (CL_MEM_SIZE, scalar(range.size)), offset]
        });
        part.idle.memory = buffer.idle.memory.wrapping_byte_add(range.origin);
        Ok(part.publish())
    }

    fn clCreateImage(context: Context, flags: u64, format: Format,
        description: *const cl_image_desc, host: Raw)
    {
        new_image(context, description, |real| {
            Ok(create!(context, clCreateImage(context, flags, format, real, host)))
        })
    }

    fn clCreateImageWithProperties(context: Context, properties: *const u64, flags: u64,
        format: Format, description: *const cl_image_desc, host: Raw)
    {
        new_image(context, description, |real| {
            Ok(create!(context, clCreateImageWithProperties(
                context, properties, flags, format, real, host
            )))
        })
    }
}

calls! {
    fn clGetSupportedImageFormats(context: Context, flags: u64, form: cl_uint, capacity: cl_uint,
        formats: *mut cl_image_format, count: *mut cl_uint)
    {
        write(count, 0);
        check(forward!(context, clGetSupportedImageFormats(
            context, flags, form, capacity, formats, count
        )))
    }
}
