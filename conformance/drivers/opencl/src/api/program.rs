//! Programs. Shown devices that share a real one share its binary and its build.
//!
//! Builds are made without a callback, so they have ended when we call the caller's.

use super::context::{read_devices, require_member};
use super::prelude::*;
use crate::idle::code;

/// The fact under which an idle program keeps its code. No query has this number.
pub(super) const CODE: cl_uint = 0;
const NO_DATA: Raw = null_mut();

fn new_program(context: &Object, real: Raw, devices: Vec<Ref>, code: impl Fn() -> Vec<u8>) -> Raw {
    let mut program = context.child(Kind::Program, real).idle_facts(|| {
        let code = Bytes::from_vec(code());
        let names: Vec<_> = code::kernels(&code).into_iter().map(|(name, _)| name).collect();
        let as_given = match code::is_spirv(&code) {
            true => (CL_PROGRAM_IL, code.clone()),
            false => (CL_PROGRAM_SOURCE, string(&text_of(&code))),
        };
        let count = (CL_PROGRAM_NUM_KERNELS, scalar(names.len()));
        [as_given, (CODE, code), count, (CL_PROGRAM_KERNEL_NAMES, string(&names.join(";")))]
    });
    program.devices = if devices.is_empty() { context.devices.clone() } else { devices };
    program.publish()
}

unsafe fn read_members(owner: &Object, count: cl_uint, devices: *const Raw) -> Result<Vec<Ref>> {
    // SAFETY: the caller passes `count` handles.
    let devices = unsafe { read_devices(count, devices) }?;
    devices.iter().try_for_each(|device| require_member(owner, device)).map(|()| devices)
}

/// Calls back if the build took place, whether it succeeded or ended in `failure`.
unsafe fn report(code: cl_int, failure: cl_int, program: Raw, notify: Notify, data: Raw) -> Result {
    if let Some(notify) = notify.filter(|_| code == CL_SUCCESS || code == failure) {
        // SAFETY: the caller's callback, with its own data.
        unsafe { notify(program, data) };
    }
    check(code)
}

/// Each shown device's binary; empty where there is none.
fn binaries(program: Program) -> Result<Vec<Vec<u8>>> {
    if let Some(code) = program.fact(CODE) {
        return Ok(vec![code.to_vec(); program.devices.len()]);
    }
    // SAFETY: each buffer has the stated size, and those in `targets` the size that was asked for.
    let get = |name: cl_uint, size: usize, to: Raw, size_ret: *mut usize| unsafe {
        Ok(forward!(program, clGetProgramInfo(program, name, size, to, size_ret)))
    };
    let words = |name| fetch(|size, to, ret| get(name, size, to, ret)).map(|b| words_of(&b));
    let mut reals: Vec<_> = words(CL_PROGRAM_BINARY_SIZES)?.iter().map(|&n| vec![0; n]).collect();
    let mut targets: Vec<_> = reals.iter_mut().map(|binary| binary.as_mut_ptr()).collect();
    if reals.iter().any(|binary| !binary.is_empty()) {
        let size = size_of_val(targets.as_slice());
        check(get(CL_PROGRAM_BINARIES, size, targets.as_mut_ptr().cast(), null_mut())?)?;
    }
    let real_devices = words(CL_PROGRAM_DEVICES)?;
    let binary = |device: &Ref| {
        let found = real_devices.iter().zip(&reals).find(|(real, _)| **real == device.real.addr());
        found.map(|(_, binary)| binary.clone()).unwrap_or_default()
    };
    Ok(program.devices.iter().map(binary).collect())
}

macro_rules! programs_from_il {
    ($($name:ident)*) => {
        creators! {$(
            fn $name(context: Context, il: In, size: usize) {
                let bytes = slice(il.cast::<u8>(), size);
                require(!context.is_idle() || code::is_spirv(bytes), CL_INVALID_VALUE)?;
                let real = create!(context, $name(context, il, size));
                Ok(new_program(&context, real, Vec::new(), || bytes.to_vec()))
            }
        )*}
    };
}
programs_from_il!(clCreateProgramWithIL clCreateProgramWithILKHR);

creators! {
    fn clCreateProgramWithSource(context: Context, count: cl_uint, texts: *mut Text,
        sizes: Sizes)
    {
        let real = create!(context, clCreateProgramWithSource(context, count, texts, sizes));
        let piece = |(index, &text): (usize, &Text)| match slice(sizes, count as usize).get(index) {
            None | Some(0) if !text.is_null() => std::ffi::CStr::from_ptr(text).to_bytes(),
            size => slice(text.cast(), size.copied().unwrap_or(0)),
        };
        Ok(new_program(&context, real, Vec::new(), || {
            slice(texts, count as usize).iter().enumerate().flat_map(piece).copied().collect()
        }))
    }

    fn clCreateProgramWithBinary(context: Context, count: cl_uint, devices: *const Raw,
        sizes: Sizes, binaries: *mut *const u8, statuses: *mut cl_int)
    {
        require(count > 0 && !sizes.is_null() && !binaries.is_null(), CL_INVALID_VALUE)?;
        let devices = read_members(&context, count, devices)?;
        let reals = RealList::distinct(&devices);
        let first_shown = |real: &Raw| devices.iter().position(|device| device.real == *real);
        let kept = reals.0.iter().filter_map(first_shown);
        let (sizes, mut binaries): (Vec<_>, Vec<_>) =
            kept.map(|at| (*sizes.add(at), *binaries.add(at))).unzip();
        let (mut real_statuses, mut code) = (vec![CL_SUCCESS; sizes.len()], CL_SUCCESS);
        let real = forward!(context, clCreateProgramWithBinary(
            context, reals.count(), reals, sizes.as_ptr(), binaries.as_mut_ptr(),
            real_statuses.as_mut_ptr(), &raw mut code
        ));
        let real_index = |device: &Ref| reals.0.iter().position(|real| *real == device.real);
        let shown: Vec<_> =
            devices.iter().filter_map(real_index).map(|at| real_statuses[at]).collect();
        write_list(&shown, count, statuses, null_mut());
        check(code)?;
        Ok(new_program(&context, real, devices, || slice(binaries[0], sizes[0]).to_vec()))
    }

    fn clCreateProgramWithBuiltInKernels(context: Context, count: cl_uint, devices: *const Raw,
        names: Text)
    {
        require(!context.is_idle(), CL_INVALID_VALUE)?;
        let devices = read_members(&context, count, devices)?;
        let reals = RealList::distinct(&devices);
        let real = create!(context, clCreateProgramWithBuiltInKernels(
            context, reals.count(), reals, names
        ));
        Ok(new_program(&context, real, devices, Vec::new))
    }

    fn clLinkProgram(context: Context, count: cl_uint, devices: *const Raw, options: Text,
        input_count: cl_uint, inputs: *const Raw, notify: Notify, data: Raw)
    {
        let devices = read_members(&context, count, devices)?;
        let reals = RealList::distinct(&devices);
        let real_inputs = RealList::read::<Program>(input_count, inputs, CL_INVALID_VALUE)?;
        let mut code = CL_SUCCESS;
        let real: Raw = forward!(context, clLinkProgram(
            context, reals.count(), reals, options, input_count, real_inputs, Notify::None,
            NO_DATA, &raw mut code
        ));
        require(code == CL_SUCCESS || !real.is_null(), code)?;
        let object = new_program(&context, real, devices, || {
            let code_of = |&input| Program::read(input).ok()?.fact(CODE).cloned();
            slice(inputs, input_count as usize).iter().filter_map(code_of).flatten().collect()
        });
        super::large::note_build(&*Program::read(object)?, options);
        let result = report(code, CL_LINK_PROGRAM_FAILURE, object, notify, data);
        result.map(|()| object).map_err(|error| Error { object, ..error })
    }
}

forwarded! {
    clSetProgramSpecializationConstant(program: Program, id: cl_uint, size: usize, value: In);
}

calls! {
    fn clBuildProgram(program: Program, count: cl_uint, devices: *const Raw, options: Text,
        notify: Notify, data: Raw)
    {
        let reals = RealList::distinct(&read_members(&program, count, devices)?);
        let code = forward!(program, clBuildProgram(
            program, reals.count(), reals, options, Notify::None, NO_DATA
        ));
        super::large::note_build(&program, options);
        report(code, CL_BUILD_PROGRAM_FAILURE, program.handle(), notify, data)
    }

    fn clCompileProgram(program: Program, count: cl_uint, devices: *const Raw, options: Text,
        header_count: cl_uint, headers: *const Raw, names: *mut Text, notify: Notify, data: Raw)
    {
        let reals = RealList::distinct(&read_members(&program, count, devices)?);
        let headers = RealList::read::<Program>(header_count, headers, CL_INVALID_VALUE)?;
        let code = forward!(program, clCompileProgram(
            program, reals.count(), reals, options, header_count, headers, names, Notify::None,
            NO_DATA
        ));
        report(code, CL_COMPILE_PROGRAM_FAILURE, program.handle(), notify, data)
    }

    fn clGetProgramInfo(program: Program, name: cl_uint, size: usize, value: Raw,
        size_ret: *mut usize)
    {
        let own = || Ok(match name {
            CL_PROGRAM_BINARY_SIZES => {
                Some(binaries(program)?.iter().flat_map(|binary| scalar(binary.len())).collect())
            }
            // The answer is the caller's own array of pointers, with the binaries behind them.
            CL_PROGRAM_BINARIES if value.is_null() => {
                Some(array(&vec![0usize; program.devices.len()]))
            }
            CL_PROGRAM_BINARIES => {
                require(size >= program.devices.len() * size_of::<Raw>(), CL_INVALID_VALUE)?;
                let targets = slice(value.cast::<Raw>(), program.devices.len());
                for (to, binary) in targets.iter().zip(binaries(program)?) {
                    write_list(&binary, cl_uint::MAX, to.cast(), null_mut());
                }
                Some(array(targets))
            }
            _ => None,
        });
        Query { name, size, value, size_ret }.answer(&program, own, |size, to, ret| {
            Ok(forward!(program, clGetProgramInfo(program, name, size, to, ret)))
        })
    }
}
