//! A UR loader that is opened by its path.

use anyhow::{Context, Result};
use libloading::Library;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use ur_api::sys::*;

/// Calls a function of the table, and returns from the caller if it fails.
macro_rules! call {
    ($ur:expr, $name:ident($($argument:expr),* $(,)?)) => {{
        let code = ($ur.$name)($($argument),*);
        anyhow::ensure!(code == ur_api::sys::Code::SUCCESS, "{} gave {code:?}", stringify!($name));
    }};
}

/// A file that was built along with this program.
pub fn built(name: &str) -> Result<PathBuf> {
    let path = std::env::current_exe()?.with_file_name(name);
    anyhow::ensure!(path.exists(), "{path:?} is missing: run `cargo xtask bench`");
    Ok(path)
}

/// The library's exports. It stays loaded.
pub fn open(path: &Path) -> Result<Table> {
    // SAFETY: a UR loader does nothing when it is loaded.
    let library = unsafe { Library::new(path) }.with_context(|| format!("cannot open {path:?}"))?;
    let mut table = Table::UNSUPPORTED;
    macro_rules! bind {
        ($($name:ident $id:ident $route:tt $params:tt;)*) => {$(
            // SAFETY: the export has the signature that the table has under its name.
            if let Ok(export) = unsafe { library.get(stringify!($name)) } {
                table.$name = *export;
            }
        )*};
    }
    ur_api::for_each_function!(bind);
    std::mem::forget(library);
    Ok(table)
}

/// Starts the runtime, and finds the first device of `wanted`.
pub fn first_device(ur: &Table, wanted: Backend) -> Result<(PlatformHandle, DeviceHandle)> {
    let (mut adapters, mut count) = ([AdapterHandle::NULL; 8], 0);
    // SAFETY: each call gets the handles that those before it gave, and room for its output.
    unsafe {
        call!(ur, urLoaderInit(DeviceInitFlags::empty(), LoaderConfigHandle::NULL));
        call!(ur, urAdapterGet(0, null_mut(), &mut count));
        call!(ur, urAdapterGet(count.min(8), adapters.as_mut_ptr(), null_mut()));
        for adapter in adapters.into_iter().filter(|adapter| !adapter.is_null()) {
            let (mut backend, query) = (Backend::UNKNOWN, AdapterInfo::BACKEND);
            let (mut platform, mut device) = (PlatformHandle::NULL, DeviceHandle::NULL);
            call!(ur, urAdapterGetInfo(adapter, query, 4, (&raw mut backend).cast(), null_mut()));
            if backend == wanted {
                call!(ur, urPlatformGet(adapter, 1, &mut platform, null_mut()));
            }
            // Of Intel's two Level Zero adapters, one has no platform.
            if !platform.is_null() {
                call!(ur, urDeviceGet(platform, DeviceType::ALL, 1, &mut device, null_mut()));
                return Ok((platform, device));
            }
        }
    }
    anyhow::bail!("there is no driver of {wanted:?}")
}
