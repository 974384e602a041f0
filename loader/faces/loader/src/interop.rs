//! For OpenCL interop, libsycl takes its `cl*` functions from a library that is loaded already
//! and has the name of Intel's adapter. Ours lies beside this library.

use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::Once;

const STUB: &str = "libur_adapter_opencl.so";

pub fn load() {
    static LOADED: Once = Once::new();
    LOADED.call_once(|| {
        let path = own_path().unwrap_or_default().with_file_name(STUB);
        let name = CString::new(path.clone().into_os_string().into_vec()).unwrap_or_default();
        // A bare name would find Intel's.
        // SAFETY: the stub has no initialiser, and stays loaded.
        if !path.is_absolute() || unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY) }.is_null()
        {
            tracing::warn!("SYCL's OpenCL interop will fail: cannot open {path:?}");
        }
    });
}

fn own_path() -> Option<PathBuf> {
    // SAFETY: `dladdr` fills `found`, whose name lives as long as this library.
    let path = unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(own_path as *const _, &mut found) == 0 || found.dli_fname.is_null() {
            return None;
        }
        CStr::from_ptr(found.dli_fname)
    };
    Path::new(OsStr::from_bytes(path.to_bytes())).canonicalize().ok()
}
