//! The conversions that are written by hand: a module for each release with signatures of its own.

pub mod release_2025_3;

use crate::slots::FunctionPointer;

/// Functions that could answer with a value that the release lacks.
pub static ANSWERS: &[(&str, usize, FunctionPointer)] =
    &[("2025.3", at!(urDeviceGetInfo), slot!(release_2025_3::urDeviceGetInfo))];
