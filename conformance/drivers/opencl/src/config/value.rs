//! Reads the value of one setting.

use opencl_sys::*;

use super::{Answer, Parsed, Resize};
use crate::faults::{Effect, Fault, Moment};
use crate::functions::{Function, Origin};
use crate::profile::Version;
use crate::query::{self, Bytes};

const MAX_RESIZE: usize = 1 << 20;

macro_rules! by_name {
    ($($name:ident)*) => { &[$((stringify!($name), $name)),*] };
}

const ERRORS: &[(&str, cl_int)] = by_name! {
    CL_DEVICE_NOT_FOUND CL_DEVICE_NOT_AVAILABLE CL_COMPILER_NOT_AVAILABLE
    CL_MEM_OBJECT_ALLOCATION_FAILURE CL_OUT_OF_RESOURCES CL_OUT_OF_HOST_MEMORY
    CL_BUILD_PROGRAM_FAILURE CL_INVALID_VALUE CL_INVALID_PLATFORM CL_INVALID_DEVICE
    CL_INVALID_OPERATION
};

pub fn list<T>(text: &str, item: impl Fn(&str) -> Parsed<T>) -> Parsed<Vec<T>> {
    text.split(',').map(|text| item(text.trim())).collect()
}

pub fn number<T: TryFrom<u64>>(text: &str) -> Parsed<T> {
    let text = text.trim();
    let hex = text.strip_prefix("0x").or(text.strip_prefix("0X"));
    let number = hex.map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16));
    let fitting = number.ok().and_then(|number| number.try_into().ok());
    fitting.ok_or_else(|| format!("{text:?} is not a number of {} bits", 8 * size_of::<T>()))
}

pub fn error(text: &str) -> Parsed<cl_int> {
    let text = text.trim();
    let named = ERRORS.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
    named.map(|(_, code)| *code).or(text.parse().ok().filter(|code| *code < 0)).ok_or_else(|| {
        let names: Vec<_> = ERRORS.iter().map(|(name, _)| *name).collect();
        format!("{text:?} is not a negative number or one of {}", names.join(", "))
    })
}

pub fn version(text: &str) -> Parsed<Version> {
    let known = [("1.2", 12), ("2.0", 20), ("2.1", 21), ("2.2", 22), ("3.0", 30)];
    let version = known.iter().find(|(name, _)| *name == text).map(|(_, version)| *version);
    version.ok_or_else(|| "expected 1.2, 2.0, 2.1, 2.2 or 3.0".into())
}

pub fn device_type(text: &str) -> Parsed<cl_device_type> {
    let bits = list(text, |name| match name.to_ascii_lowercase().as_str() {
        "default" => Ok(CL_DEVICE_TYPE_DEFAULT),
        "cpu" => Ok(CL_DEVICE_TYPE_CPU),
        "gpu" => Ok(CL_DEVICE_TYPE_GPU),
        "accelerator" => Ok(CL_DEVICE_TYPE_ACCELERATOR),
        "custom" => Ok(CL_DEVICE_TYPE_CUSTOM),
        _ => Err(format!("{name:?} is not cpu, gpu, accelerator, custom or default")),
    })?;
    Ok(bits.into_iter().fold(0, |all, bit| all | bit))
}

pub fn extension_name(name: &str) -> Parsed<String> {
    let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_word && (1..64).contains(&name.len()) {
        Ok(name.into())
    } else {
        Err(format!("{name:?} is not a name of 1 to 63 letters, digits and underscores"))
    }
}

pub fn hidden_name(name: &str) -> Parsed<String> {
    let is_function = |f: Function| matches!(f.origin(), Origin::Extension(_));
    if name.to_ascii_lowercase().starts_with("cl_")
        || Function::named(name).is_some_and(is_function)
    {
        extension_name(name)
    } else {
        Err(format!("{name:?} is neither an extension (cl_...) nor an extension's function"))
    }
}

pub fn answer(text: &str) -> Parsed<Answer> {
    let (form, rest) = text.split_once(':').unwrap_or_default();
    Ok(Ok(match form.trim().to_ascii_lowercase().as_str() {
        "u8" => Bytes::from_vec(list(rest, number::<u8>)?),
        "u32" => query::array(&list(rest, number::<u32>)?),
        "u64" => query::array(&list(rest, number::<u64>)?),
        "text" => query::string(rest.trim()),
        "error" => return Ok(Err(error(rest)?)),
        _ => return Err("expected u8:, u32:, u64:, text: or error: before the value".into()),
    }))
}

pub fn resize(text: &str) -> Parsed<Resize> {
    let amount: usize = number(text.strip_prefix(['+', '-']).unwrap_or(text))?;
    match text.chars().next() {
        _ if amount > MAX_RESIZE => Err(format!("the limit is {MAX_RESIZE} bytes")),
        Some('+') => Ok(Resize::By(amount as isize)),
        Some('-') => Ok(Resize::By(-(amount as isize))),
        _ => Ok(Resize::To(amount)),
    }
}

pub fn fault(key: &str, text: &str) -> Parsed<Fault> {
    let (when, effect) = match (key, text.split_once(':')) {
        ("fail", Some((when, code))) => (when.trim(), Effect::Fail(error(code)?)),
        ("fail", None) => (text, Effect::Fail(CL_OUT_OF_RESOURCES)),
        ("crash", _) => (text, Effect::Crash),
        ("hang", _) => (text, Effect::Hang),
        _ => return Err("expected fail, crash or hang".into()),
    };
    let function = |name: &str| {
        Function::named(name.trim())
            .ok_or_else(|| format!("{name:?} is no function of this driver"))
    };
    let nth = |text| match number(text)? {
        0 => Err(String::from("calls are counted from 1")),
        nth => Ok(nth),
    };
    let moment = match when.split_once('#') {
        Some((name, count)) => Moment::Countdown(Some(function(name)?), nth(count)?),
        None if key != "fail" && when.eq_ignore_ascii_case("load") => Moment::Load,
        None if when.starts_with(|c: char| c.is_ascii_digit()) => {
            Moment::Countdown(None, nth(when)?)
        }
        None => Moment::Every(function(when)?),
    };
    Ok(Fault { moment, effect })
}
