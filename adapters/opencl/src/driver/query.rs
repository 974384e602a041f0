//! Reads the driver's answers. Their sizes are not always those of the specification, so none is
//! trusted.

use opencl_sys::{CL_DEVICE_NOT_FOUND, CL_PLATFORM_NOT_FOUND_KHR, cl_uint};
use std::ffi::{CString, c_void};
use std::ptr::null_mut;
use ur_api::query::Decode;
use ur_api::reflect::Plain;
use ur_api::{Result, ensure};

/// No answer is larger, short of a program's code.
const LARGEST: usize = 1 << 31;

/// `get` takes the last three parameters of a `clGet*Info` function.
pub(super) fn query<T: FromInfo>(
    get: impl Fn(usize, *mut c_void, *mut usize) -> Result<()>,
) -> Result<T> {
    let mut size = 0;
    get(0, null_mut(), &mut size)?;
    ensure!(size <= LARGEST, OUT_OF_RESOURCES, "the driver has an answer of {size} bytes");
    // Room to spare, for a driver that writes a whole number where it announced less. The zeros
    // matter too: `CL_PROGRAM_BINARIES` reads pointers from here, and skips those that are null.
    let mut bytes = vec![0u8; size + 8];
    if size > 0 {
        get(size, bytes.as_mut_ptr().cast(), null_mut())?;
    }
    Ok(T::from_info(&bytes[..size]))
}

/// Runs a function that lists handles, first for their number. "None found" is an empty list.
pub(super) fn handles(
    list: impl Fn(cl_uint, *mut *mut c_void, *mut cl_uint) -> Result<()>,
) -> Result<Vec<*mut c_void>> {
    let mut count = 0;
    match list(0, null_mut(), &mut count) {
        Err(error)
            if matches!(error.driver_code(), CL_DEVICE_NOT_FOUND | CL_PLATFORM_NOT_FOUND_KHR) =>
        {
            return Ok(Vec::new());
        }
        other => other?,
    }
    let mut handles = vec![null_mut(); count as usize];
    if count > 0 {
        list(count, handles.as_mut_ptr(), null_mut())?;
    }
    handles.retain(|handle| !handle.is_null());
    Ok(handles)
}

/// A type that an answer can be read as.
pub trait FromInfo {
    fn from_info(bytes: &[u8]) -> Self;
}

macro_rules! numbers {
    ($($ty:ty),*) => {$(
        /// From an integer of whatever width; an empty answer is zero.
        impl FromInfo for $ty {
            fn from_info(bytes: &[u8]) -> Self {
                bytes.iter().take(8).rev().fold(0, |it: u64, byte| it << 8 | u64::from(*byte)) as _
            }
        }
    )*};
}

numbers!(u32, i32, u64, usize, *mut c_void);

impl FromInfo for bool {
    fn from_info(bytes: &[u8]) -> Self {
        u32::from_info(bytes) != 0
    }
}

/// The whole items; a part of one at the end is dropped.
impl<T: Plain> FromInfo for Vec<T> {
    fn from_info(bytes: &[u8]) -> Self {
        bytes.chunks_exact(size_of::<T>()).filter_map(T::decode).collect()
    }
}

/// Sizes, with one for those that the driver left out.
impl FromInfo for [usize; 3] {
    fn from_info(bytes: &[u8]) -> Self {
        let sizes = Vec::from_info(bytes);
        std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(1))
    }
}

/// The driver's own bytes, in whatever encoding.
impl FromInfo for CString {
    fn from_info(bytes: &[u8]) -> Self {
        Self::new(bytes.split(|byte| *byte == 0).next().unwrap_or_default()).unwrap_or_default()
    }
}

impl FromInfo for String {
    fn from_info(bytes: &[u8]) -> Self {
        CString::from_info(bytes).to_string_lossy().into_owned()
    }
}

/// A list of extensions, which match as whole words.
pub struct Words(pub String);

impl Words {
    pub fn has(&self, word: &str) -> bool {
        self.0.split_ascii_whitespace().any(|known| known == word)
    }
}

/// Major and minor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32);

impl Version {
    /// From `OpenCL 3.0 and the vendor's words`.
    pub fn parse(text: &str) -> Option<Self> {
        let (major, rest) =
            text.trim_start().strip_prefix("OpenCL")?.trim_start().split_once('.')?;
        let minor = rest.split(|next: char| !next.is_ascii_digit()).next()?;
        Some(Self(major.parse().ok()?, minor.parse().ok()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_extension_does_not_match_inside_another() {
        let words = Words("cl_khr_fp64_extra\tcl_khr_fp16 ".into());
        assert!(words.has("cl_khr_fp16") && !words.has("cl_khr_fp64") && !words.has("khr_fp16"));
    }

    #[test]
    fn versions_compare_as_numbers() {
        assert_eq!(Version::parse("OpenCL 3.0 (Build 0)"), Some(Version(3, 0)));
        assert!(Version::parse("OpenCL 2.10-pocl") > Version::parse("OpenCL 2.2"));
        assert_eq!(Version::parse("CUDA 12.1"), None);
    }

    #[test]
    fn answers_of_odd_sizes_are_read_within_their_bytes() {
        assert_eq!(u64::from_info(&[1, 2]), 0x201);
        assert_eq!(Vec::<u32>::from_info(&[7, 0, 0, 0, 9]), [7]);
        assert_eq!(<[usize; 3]>::from_info(&[5, 0, 0, 0, 0, 0, 0, 0, 9]), [5, 1, 1]);
        assert_eq!([String::from_info(b"name"), String::from_info(b"name\0\0x")], ["name"; 2]);
    }
}
