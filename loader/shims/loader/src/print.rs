//! The `urPrint*` functions. Each needs its pointers to be null or valid.

use crate::choice::{self, Caller};
use crate::shim::{SHIMS, renumber};
use std::ffi::{c_char, c_void};
use ur_api::edge::{args, report};
use ur_api::reflect::Reflect;
use ur_api::sys::{Backend, Code, Function, SIGNATURES};
use ur_api::{Result, ensure, error, print};

/// Reports the size with its NUL, and writes the text if there is a buffer.
unsafe fn deliver(text: &str, buffer: *mut c_char, room: usize, size: *mut usize) -> Result<()> {
    let needed = text.len() + 1;
    // SAFETY: each pointer is null or valid, and the text fits.
    unsafe {
        if !size.is_null() {
            size.write(needed);
        }
        if !buffer.is_null() {
            ensure!(
                room >= needed,
                INVALID_SIZE,
                "the text needs {needed} bytes, and buff_size is {room}"
            );
            buffer.copy_from_nonoverlapping(text.as_ptr().cast(), text.len());
            buffer.add(text.len()).write(0);
        }
    }
    Ok(())
}

pub unsafe extern "C" fn value<T: Reflect>(
    mut value: T,
    buffer: *mut c_char,
    room: usize,
    size: *mut usize,
) -> Code {
    // SAFETY: passed on from the caller; an enum is a `u32`.
    report::guard(Backend::UNKNOWN, "urPrint", || unsafe {
        // The others need no release, so a program can print the code with which it was refused.
        if SHIMS.iter().any(|shim| shim.numbers_of(&T::SHAPE).is_some())
            && let Some(numbers) = choice::get(Caller::Program)?.shim.numbers_of(&T::SHAPE)
        {
            let number = (&raw mut value).cast::<u32>();
            *number = renumber(numbers, *number);
        }
        deliver(&print::value(&value), buffer, room, size)
    })
}

pub unsafe extern "C" fn params(
    function: Function,
    params: *const c_void,
    buffer: *mut c_char,
    room: usize,
    size: *mut usize,
) -> Code {
    report::guard(Backend::UNKNOWN, "urPrintFunctionParams", || {
        let params = args::non_null(params, "params")?;
        let signature = SIGNATURES.iter().find(|signature| signature.id == function);
        let signature = signature
            .ok_or_else(|| error!(INVALID_ENUMERATION, "there is no function {function:?}"))?;
        let (shim, name) = (choice::get(Caller::Program)?.shim, signature.c_name);
        ensure!(
            shim.changed.iter().all(|changed| changed.name != name),
            UNSUPPORTED_FEATURE,
            "rur cannot print the parameters that {name} has in oneAPI {}",
            shim.release
        );
        // SAFETY: a structure of parameters is one pointer for each, and an enum is a `u32`.
        unsafe {
            let params: *const *const c_void = params.as_ptr().cast();
            let mut pointers = std::slice::from_raw_parts(params, signature.params.len()).to_vec();
            let mut numbers = vec![0u32; pointers.len()];
            for ((pointer, number), param) in
                pointers.iter_mut().zip(&mut numbers).zip(signature.params)
            {
                if let Some(own) = shim.numbers_of(&param.ty).filter(|_| !pointer.is_null()) {
                    *number = renumber(own, *pointer.cast());
                    *pointer = std::ptr::from_ref(number).cast();
                }
            }
            deliver(&print::params(signature, pointers.as_ptr()), buffer, room, size)
        }
    })
}
