//! Extensions of Intel's driver, which Level Zero's headers lack.

use crate::ze_structure_type_t;
use std::ffi::c_void;

pub const ZEX_STRUCTURE_KERNEL_REGISTER_FILE_SIZE_EXP: ze_structure_type_t =
    ze_structure_type_t(0x30012);

structure! { zex_kernel_register_file_size_exp_t = ZEX_STRUCTURE_KERNEL_REGISTER_FILE_SIZE_EXP {
    stype: ze_structure_type_t,
    pNext: *mut c_void,
    registerFileSize: u32,
}}
