//! Reads the driver's answers. Their sizes are not always those of the specification, so none is
//! trusted.

use std::ffi::c_void;
use std::ptr::null_mut;
use ur_api::query::Decode;
use ur_api::reflect::Plain;
use ur_api::{Answer, Result, ensure};

/// No answer is larger, short of a program's code.
const LARGEST: usize = 1 << 31;

pub struct Raw(pub Vec<u8>);

impl Raw {
    /// `get` takes the last three parameters of a `clGet*Info` function.
    pub fn ask(get: impl Fn(usize, *mut c_void, *mut usize) -> Result<()>) -> Result<Self> {
        let mut size = 0;
        get(0, null_mut(), &mut size)?;
        ensure!(size <= LARGEST, OUT_OF_RESOURCES, "the driver has an answer of {size} bytes");
        // Room to spare, for a driver that writes a whole number where it announced less.
        let mut bytes = vec![0u8; size + 8];
        if size > 0 {
            get(size, bytes.as_mut_ptr().cast(), null_mut())?;
        }
        bytes.truncate(size);
        Ok(Self(bytes))
    }

    /// An integer of whatever width; an empty answer is zero.
    pub fn number(&self) -> u64 {
        self.0.iter().take(8).rev().fold(0, |number, byte| number << 8 | u64::from(*byte))
    }

    pub fn size(&self) -> usize {
        self.number() as usize
    }

    pub fn pointer(&self) -> *mut c_void {
        self.number() as *mut c_void
    }

    /// The whole items; a part of one at the end is dropped.
    pub fn list<T: Plain>(&self) -> Vec<T> {
        self.0.chunks_exact(size_of::<T>()).filter_map(T::decode).collect()
    }

    /// Three sizes, with `rest` for those that the driver left out.
    pub fn triple(&self, rest: usize) -> [usize; 3] {
        let sizes = self.list();
        std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(rest))
    }

    fn until_nul(&self) -> &[u8] {
        self.0.split(|byte| *byte == 0).next().unwrap_or_default()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(self.until_nul()).into_owned()
    }

    pub fn text_answer(&self) -> Answer {
        Answer::text(self.until_nul())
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
        assert_eq!(Raw(vec![1, 2]).number(), 0x201);
        assert_eq!(Raw(vec![7, 0, 0, 0, 9]).list::<u32>(), [7]);
        assert_eq!(Raw(b"name".to_vec()).text(), Raw(b"name\0\0x".to_vec()).text());
    }
}
