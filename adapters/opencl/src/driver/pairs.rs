//! Translates an enum by a table of pairs: UR's value, and OpenCL's.

use ur_api::{Result, error};

pub fn to_driver<T: PartialEq + std::fmt::Debug>(pairs: &[(T, u32)], ours: T) -> Result<u32> {
    let found = pairs.iter().find(|pair| pair.0 == ours);
    found
        .map(|pair| pair.1)
        .ok_or_else(|| error!(UNSUPPORTED_ENUMERATION, "OpenCL has no {ours:?}"))
}

pub fn from_driver<T: Copy>(pairs: &[(T, u32)], theirs: u32) -> Result<T> {
    let found = pairs.iter().find(|pair| pair.1 == theirs);
    found
        .map(|pair| pair.0)
        .ok_or_else(|| error!(UNSUPPORTED_ENUMERATION, "UR has no name for OpenCL's {theirs:#x}"))
}
