//! A UR loader that is opened by its path.

use anyhow::{Context, Result};
use libloading::Library;
use std::path::{Path, PathBuf};
use ur_api::sys::Table;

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
