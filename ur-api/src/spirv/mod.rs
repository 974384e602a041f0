//! The one reader and writer of SPIR-V modules, for adapters and layers.
//!
//! [`Module`] splits a module into instructions and leaves their operands as words. So it reads
//! vendors' extensions and opcodes newer than itself, which `rspirv` refuses, and it copies nothing
//! of an aligned module in the machine's byte order.

#![deny(unsafe_code)]

mod check;
mod interface;
mod locators;
mod module;
#[cfg(test)]
mod tests;

pub use check::{MAX_BYTES, check};
pub use interface::{
    constant_size, has_global_variables, required_sub_group_size, scalar_parameters,
};
pub use locators::{LOCATOR_PREFIX, locator_of, with_locators};
pub use module::{Instruction, Module, is_module, string};

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub major: u8,
    pub minor: u8,
}

impl Version {
    /// The newest of a list like `SPIR-V_1.0 SPIR-V_1.4`.
    pub fn newest_in(list: &str) -> Option<Self> {
        let parse = |word: &str| {
            let (major, minor) = word.strip_prefix("SPIR-V_")?.split_once('.')?;
            Some(Self { major: major.parse().ok()?, minor: minor.parse().ok()? })
        };
        list.split_whitespace().filter_map(parse).max()
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}.{}", self.major, self.minor)
    }
}
