//! The remedy for [`Quirk::SlowCompileMethod`].
//!
//! PoCL has no build option or call for the method. It reads a variable whenever it compiles, also
//! on its own threads at a kernel's first launch, so the variable has to stay.

use super::Quirk;
use crate::Device;
use crate::driver::add_to_environment;
use std::ffi::CStr;
use std::sync::Once;

pub(super) const VARIABLE: &str = "POCL_WORK_GROUP_METHOD";
const SETTING: &CStr = c"POCL_WORK_GROUP_METHOD=cbs";

/// Call it before anything is built for `device`. A process that only lists the device keeps its
/// environment as it is.
pub fn prepare_compiler(device: &Device) {
    static DONE: Once = Once::new();
    if device.has(Quirk::SlowCompileMethod) {
        DONE.call_once(|| {
            if std::env::var_os(VARIABLE).is_none() {
                add_to_environment(SETTING);
            }
        });
    }
}
