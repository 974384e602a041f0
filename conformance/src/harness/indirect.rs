//! A kernel that reaches memory which no call names.

use super::api::*;
use super::*;
use std::ffi::c_void;
use std::ptr::null;
use ur_api::sys::*;

impl Rig {
    /// `mix_indirectly` of `mix.cl`, which may reach all USM.
    #[track_caller]
    pub unsafe fn indirect_kernel(&self) -> Owned<KernelHandle> {
        let kernel = kernel_of(self.program(spirv!("mix")), c"mix_indirectly");
        let access = KernelExecInfo::USM_INDIRECT_ACCESS;
        urKernelSetExecInfo(*kernel, access, 1, null(), source(&[Bool::TRUE])).ok();
        kernel
    }
}

/// With these it idles for `rounds`, and then makes each word `5 * to + 3 * from + salt`.
pub fn indirect_args([to, from]: [*mut c_void; 2], words: u32, salt: u32, rounds: u32) -> Vec<Arg> {
    let [to, from] = [to, from].map(|address| (!(address as usize)).to_ne_bytes());
    args![&to[..], &from[..], words, salt, rounds]
}
