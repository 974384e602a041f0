//! Programs from SPIR-V and from the layer's binaries.

use super::arguments::{list, made, reply, string};
use super::{object, status};
use crate::driver::{Context, Error, Handle, Owned, Result, Value, check, require};
use crate::platform::Profile;
use crate::program::{PROGRAMS, Program, is_binary, source};
use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;
use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;

type Notify = Option<unsafe extern "C" fn(cl_program, *mut c_void)>;

pub fn install(table: &mut cl_icd_dispatch) {
    table.clCreateProgramWithSource = Some(clCreateProgramWithSource);
    table.clCreateProgramWithIL = Some(clCreateProgramWithIL);
    table.clCreateProgramWithBinary = Some(clCreateProgramWithBinary);
    table.clRetainProgram = Some(clRetainProgram);
    table.clReleaseProgram = Some(clReleaseProgram);
    table.clSetProgramSpecializationConstant = Some(clSetProgramSpecializationConstant);
    table.clBuildProgram = Some(clBuildProgram);
    table.clCompileProgram = Some(clCompileProgram);
    table.clLinkProgram = Some(clLinkProgram);
    table.clGetProgramInfo = Some(clGetProgramInfo);
    table.clGetProgramBuildInfo = Some(clGetProgramBuildInfo);
}

unsafe extern "C" fn clCreateProgramWithSource(
    context: cl_context,
    count: cl_uint,
    texts: *mut *const c_char,
    lengths: *const usize,
    error: *mut cl_int,
) -> cl_program {
    // SAFETY: the caller's arguments. A text without a length is a C string.
    unsafe {
        object(error.as_mut(), || {
            let known = Context::borrow(&context);
            if Profile::of_context(known).is_some_and(|it| it.is_nvidia()) {
                let mut whole = Vec::new();
                for (at, text) in list(texts, count as usize, CL_INVALID_VALUE)?.iter().enumerate()
                {
                    require(!text.is_null(), CL_INVALID_VALUE)?;
                    whole.extend(match if lengths.is_null() { 0 } else { *lengths.add(at) } {
                        0 => CStr::from_ptr(*text).to_bytes(),
                        length => list(text.cast(), length, CL_INVALID_VALUE)?,
                    });
                }
                // A length may count the terminator.
                whole.retain(|byte| *byte != 0);
                if let Some(changed) = source::with_sub_groups(&String::from_utf8_lossy(&whole)) {
                    return crate::driver::Program::from_source(known, &changed)
                        .map(Owned::into_raw);
                }
            }
            let create = next!(clCreateProgramWithSource);
            made(|error| create(context, count, texts, lengths, error))
        })
    }
}

pub unsafe extern "C" fn clCreateProgramWithIL(
    context: cl_context,
    il: *const c_void,
    length: usize,
    error: *mut cl_int,
) -> cl_program {
    // SAFETY: the caller's arguments.
    unsafe {
        object(error.as_mut(), || {
            if Profile::of_context(Context::borrow(&context)).is_none() {
                let create = next!(clCreateProgramWithIL);
                return made(|error| create(context, il, length, error));
            }
            let spirv = list(il.cast(), length, CL_INVALID_VALUE)?;
            Program::from_il(Context::borrow(&context), spirv)?.register().map(Owned::into_raw)
        })
    }
}

unsafe extern "C" fn clCreateProgramWithBinary(
    context: cl_context,
    count: cl_uint,
    devices: *const cl_device_id,
    lengths: *const usize,
    binaries: *mut *const u8,
    statuses: *mut cl_int,
    error: *mut cl_int,
) -> cl_program {
    // SAFETY: the caller's arguments. Each list has `count` entries.
    unsafe {
        object(error.as_mut(), || {
            let is_given = count > 0 && !lengths.is_null() && !binaries.is_null();
            let first =
                is_given.then(|| list(*binaries, *lengths, CL_INVALID_VALUE).ok()).flatten();
            let is_served = || Profile::of_context(Context::borrow(&context)).is_some();
            let Some(binary) = first.filter(|it| is_binary(it) && is_served()) else {
                let create = next!(clCreateProgramWithBinary);
                return made(|error| {
                    create(context, count, devices, lengths, binaries, statuses, error)
                });
            };
            // A translated program has one binary for all devices.
            let program = Program::from_binary(Context::borrow(&context), binary);
            if !statuses.is_null() {
                let status = program.as_ref().err().map_or(CL_SUCCESS, |error| error.0);
                (0..count as usize).for_each(|at| statuses.add(at).write(status));
            }
            program?.register().map(Owned::into_raw)
        })
    }
}

unsafe extern "C" fn clRetainProgram(program: cl_program) -> cl_int {
    status(|| {
        // SAFETY: the caller's argument.
        check(unsafe { next!(clRetainProgram)(program) })?;
        PROGRAMS.retain(program as usize);
        Ok(())
    })
}

unsafe extern "C" fn clReleaseProgram(program: cl_program) -> cl_int {
    status(|| {
        PROGRAMS.release(program as usize);
        // SAFETY: the caller's argument.
        check(unsafe { next!(clReleaseProgram)(program) })
    })
}

unsafe extern "C" fn clSetProgramSpecializationConstant(
    program: cl_program,
    id: cl_uint,
    size: usize,
    value: *const c_void,
) -> cl_int {
    // SAFETY: the caller's arguments.
    status(|| unsafe {
        if let Some(translated) = PROGRAMS.get(program as usize) {
            return translated.specialize(id, list(value.cast(), size, CL_INVALID_VALUE)?);
        }
        // It is not from SPIR-V then, and PoCL 3.1 would abort.
        let context = crate::driver::Program::borrow(&program).context()?;
        require(Profile::of_context(&context).is_none(), CL_INVALID_PROGRAM)?;
        check(next!(clSetProgramSpecializationConstant)(program, id, size, value))
    })
}

/// The layer's builds end within their calls, and so their callbacks come then.
///
/// # Safety
/// The callback must take this data.
unsafe fn notified(
    outcome: Result,
    program: cl_program,
    notify: Notify,
    data: *mut c_void,
) -> Result {
    if let Some(notify) = notify.filter(|_| outcome != Err(Error(CL_INVALID_OPERATION))) {
        // SAFETY: the caller's promise.
        unsafe { notify(program, data) };
    }
    outcome
}

unsafe extern "C" fn clBuildProgram(
    program: cl_program,
    count: cl_uint,
    devices: *const cl_device_id,
    options: *const c_char,
    notify: Notify,
    data: *mut c_void,
) -> cl_int {
    // SAFETY: the caller's arguments.
    status(|| unsafe {
        match PROGRAMS.get(program as usize) {
            Some(translated) => notified(translated.build(&string(options)), program, notify, data),
            None => check(next!(clBuildProgram)(program, count, devices, options, notify, data)),
        }
    })
}

unsafe extern "C" fn clCompileProgram(
    program: cl_program,
    count: cl_uint,
    devices: *const cl_device_id,
    options: *const c_char,
    header_count: cl_uint,
    headers: *const cl_program,
    names: *mut *const c_char,
    notify: Notify,
    data: *mut c_void,
) -> cl_int {
    // SAFETY: the caller's arguments.
    status(|| unsafe {
        if let Some(translated) = PROGRAMS.get(program as usize) {
            return notified(translated.compile(&string(options)), program, notify, data);
        }
        let compile = next!(clCompileProgram);
        check(compile(program, count, devices, options, header_count, headers, names, notify, data))
    })
}

unsafe extern "C" fn clLinkProgram(
    context: cl_context,
    count: cl_uint,
    devices: *const cl_device_id,
    options: *const c_char,
    input_count: cl_uint,
    inputs: *const cl_program,
    notify: Notify,
    data: *mut c_void,
    error: *mut cl_int,
) -> cl_program {
    // A program may come with a failure.
    let mut linked = null_mut();
    // SAFETY: the caller's arguments.
    unsafe {
        object(error.as_mut(), || {
            let handles = list(inputs, input_count as usize, CL_INVALID_VALUE)?;
            let translated =
                Vec::from_iter(handles.iter().filter_map(|it| PROGRAMS.get(*it as usize)));
            if translated.is_empty() {
                let link = next!(clLinkProgram);
                return made(|error| {
                    linked = link(
                        context,
                        count,
                        devices,
                        options,
                        input_count,
                        inputs,
                        notify,
                        data,
                        error,
                    );
                    linked
                });
            }
            // Translated functions have other names and types than OpenCL C's.
            require(translated.len() == handles.len(), CL_INVALID_OPERATION)?;
            let (program, outcome) =
                Program::link(Context::borrow(&context), &translated, &string(options))?;
            linked = program.register()?.into_raw();
            notified(outcome, linked, notify, data).map(|()| linked)
        });
    }
    linked
}

unsafe extern "C" fn clGetProgramInfo(
    program: cl_program,
    name: cl_program_info,
    room: usize,
    value: *mut c_void,
    size: *mut usize,
) -> cl_int {
    // SAFETY: the caller's arguments.
    status(|| unsafe {
        let answer = match PROGRAMS.get(program as usize) {
            Some(translated) if name == CL_PROGRAM_BINARIES => {
                return write_binaries(&translated, room, value.cast(), size);
            }
            Some(translated) => translated.info(name)?,
            None => None,
        };
        match answer {
            Some(answer) => reply(answer, room, value, size),
            None => check(next!(clGetProgramInfo)(program, name, room, value, size)),
        }
    })
}

/// # Safety
/// As for [`reply`], and each of the places must be null or have room for the binary.
unsafe fn write_binaries(
    program: &Program,
    room: usize,
    places: *const *mut u8,
    size: *mut usize,
) -> Result {
    let (binary, count) = (program.binary()?, program.context.devices()?.iter().count());
    // SAFETY: the caller's promise.
    unsafe {
        if !places.is_null() {
            require(room >= count * size_of::<*mut u8>(), CL_INVALID_VALUE)?;
            for place in list(places, count, CL_INVALID_VALUE)?.iter().filter(|it| !it.is_null()) {
                place.copy_from(binary.as_ptr(), binary.len());
            }
        }
        reply(Value::list(&vec![0usize; count]), 0, null_mut(), size)
    }
}

unsafe extern "C" fn clGetProgramBuildInfo(
    program: cl_program,
    device: cl_device_id,
    name: cl_program_build_info,
    room: usize,
    value: *mut c_void,
    size: *mut usize,
) -> cl_int {
    // SAFETY: the caller's arguments.
    status(|| unsafe {
        match PROGRAMS.get(program as usize) {
            Some(translated) => reply(translated.build_info(name)?, room, value, size),
            None => check(next!(clGetProgramBuildInfo)(program, device, name, room, value, size)),
        }
    })
}
