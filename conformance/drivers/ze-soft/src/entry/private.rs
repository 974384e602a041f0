//! The functions that a caller finds by name, since no table has them.

use super::*;
use std::ffi::CStr;

macro_rules! private_functions {
    ($(fn $name:ident $parameters:tt;)*) => {
        entries!($(fn $name $parameters -> ze_result_t;)*);

        pub fn find(name: &CStr) -> Option<*mut c_void> {
            let all = [$((stringify!($name), $name as *mut c_void)),*];
            all.into_iter().find(|it| it.0.as_bytes() == name.to_bytes()).map(|it| it.1)
        }
    };
}

private_functions! {
    fn zeImageGetDeviceOffsetExp(hImage: ze_image_handle_t, pDeviceOffset: *mut u64);
    fn zeIntelGetDriverVersionString(hDriver: ze_driver_handle_t, pDriverVersion: *mut c_char, pVersionSize: *mut usize);
    fn zexDriverImportExternalPointer(hDriver: ze_driver_handle_t, ptr: *mut c_void, size: usize);
    fn zexDriverReleaseImportedPointer(hDriver: ze_driver_handle_t, ptr: *mut c_void);
}
