//! Choosing devices with `ONEAPI_DEVICE_SELECTOR` and `SYCL_DEVICE_FILTER`; `docs/selectors.md`
//! has the rules.
//!
//! [`Selection::from_environment`] reads the variables. [`roots`] numbers a backend's devices,
//! whatever the variables say, and [`Selection::choose`] picks among them. [`sycl`] knows what
//! libsycl does on top of that.
//!
//! A backend's driver is not opened when none of its devices could match. NVIDIA's and AMD's OpenCL
//! platforms get the last numbers, because the libsycl of oneAPI 2025.3 hides them.

mod devices;
mod matcher;
mod parse;
mod slices;
pub mod sycl;
mod without_spirv;

pub use devices::{Chosen, Root, roots};
pub(super) use devices::{calls, filtered};
pub use matcher::{DevicePosition, Selection, Variable, backend_name, type_name};
pub use without_spirv::hidden_from_sycl;

use super::log;
use std::ffi::OsString;
use std::sync::Once;
use ur_api::Result;

/// Holds `HANDED=ORIGINAL` when `rur run` has rewritten the selector in libsycl's numbers, so
/// that rur itself goes on reading the user's own.
pub const REWRITTEN: &str = "RUR_REWRITTEN_SELECTOR";

impl Selection {
    /// `None` if neither variable is set.
    pub fn read() -> Result<Option<Self>> {
        let value = |variable: Variable| std::env::var_os(variable.name()).unwrap_or_default();
        Self::from_values(&as_the_user_set_it(value(Variable::Selector)), &value(Variable::Filter))
    }

    /// As [`Self::read`], with the warnings sent to standard error once in a process.
    pub fn from_environment() -> Result<Option<Self>> {
        static WARNED: Once = Once::new();
        let selection = Self::read()?;
        if let Some(selection) = selection.as_ref().filter(|it| !it.warnings.is_empty()) {
            WARNED.call_once(|| selection.warnings.iter().for_each(|text| log::notice(text)));
        }
        Ok(selection)
    }
}

fn as_the_user_set_it(selector: OsString) -> OsString {
    let rewritten = std::env::var(REWRITTEN).unwrap_or_default();
    match rewritten.split_once('=') {
        Some((handed, original)) if selector == handed => original.into(),
        _ => selector,
    }
}
