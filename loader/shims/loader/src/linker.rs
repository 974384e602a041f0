//! What the dynamic linker would find, by the search path that it reports itself.

use rur::core::release::{self, Origin};
use rur_adapter_common::library::is_named;
use std::ffi::{CStr, CString, OsStr, c_char, c_uint};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const LOADER: &str = "libur_loader.so";

/// The program, among the loaded libraries.
pub const PROGRAM: &str = "";

/// The UR loader that the program would have got if rur's had not been preloaded.
pub fn displaced_loader(loaded: &[PathBuf]) -> Option<PathBuf> {
    let preloads = std::env::var_os("LD_PRELOAD")?;
    let preloads = preloads.as_bytes().split(|byte| b" :".contains(byte));
    let mut preloads = preloads.map(|entry| Path::new(OsStr::from_bytes(entry)));
    let is_bare = preloads.find(|entry| is_named(entry, LOADER))? == Path::new(LOADER);
    let linked = loaded.iter().find_map(|library| {
        let file =
            if library == Path::new(PROGRAM) { "/proc/self/exe".as_ref() } else { &**library };
        Some((&**library, release::linked_loader(file)?))
    });
    // Without a link, the program has opened the loader by its name.
    let (user, name) = linked.unwrap_or((PROGRAM.as_ref(), "libur_loader.so.0".into()));
    let mut found: Vec<_> = search_path(user).iter().map(|folder| folder.join(&name)).collect();
    // For a bare name, `rur run` has put its folder first in LD_LIBRARY_PATH.
    let searched = std::env::var_os("LD_LIBRARY_PATH").filter(|_| is_bare).unwrap_or_default();
    let added = std::env::split_paths(&searched).next().map(|folder| folder.join(&name));
    let is_added = |path: &PathBuf| {
        Some(path) == added.as_ref() && release::origin(path).ok() == Some(Origin::Rur)
    };
    if let Some(index) = found.iter().position(is_added) {
        found.remove(index);
    }
    found.into_iter().find(|path| path.is_file()).or_else(|| in_cache(&name))
}

/// The UR loader that `sycl` came with. One that auditwheel has renamed is loaded beside rur's.
pub fn own_loader(sycl: &Path, loaded: &[PathBuf]) -> Option<PathBuf> {
    let name = release::linked_loader(sycl)?;
    let searched = search_path(sycl).into_iter().map(|folder| folder.join(&name));
    let loaded = loaded.iter().filter(|path| path.ends_with(&name)).cloned();
    let is_other = |path: &PathBuf| release::origin(path).is_ok_and(|it| it != Origin::Rur);
    loaded.chain(searched).chain(in_cache(&name)).find(is_other)
}

/// `Dl_serinfo` is one of these, followed by one for each folder. The two have the same size.
#[derive(Clone, Copy)]
#[repr(C)]
struct SearchEntry {
    size_or_name: usize,
    count_or_flags: c_uint,
}

/// The folders that are searched for what `library` needs: run paths, `LD_LIBRARY_PATH` and the
/// system's, in the linker's order.
pub fn search_path(library: &Path) -> Vec<PathBuf> {
    let name = CString::new(library.as_os_str().as_bytes()).unwrap_or_default();
    let name = if name.is_empty() { std::ptr::null() } else { name.as_ptr() };
    let mut head = [SearchEntry { size_or_name: 0, count_or_flags: 0 }; 2];
    // SAFETY: nothing is loaded here. The buffer has the size that the linker asks for, and begins
    // with its answer; the names that it writes lie in the buffer too.
    unsafe {
        let handle = libc::dlopen(name, libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        if handle.is_null() {
            return Vec::new();
        }
        let has_size =
            libc::dlinfo(handle, libc::RTLD_DI_SERINFOSIZE, head.as_mut_ptr().cast()) == 0;
        let mut buffer = vec![head[0]; head[0].size_or_name.div_ceil(size_of::<SearchEntry>()) + 1];
        let is_filled = has_size
            && libc::dlinfo(handle, libc::RTLD_DI_SERINFO, buffer.as_mut_ptr().cast()) == 0;
        libc::dlclose(handle);
        let count = if is_filled { head[0].count_or_flags as usize } else { 0 };
        let folder = |entry: &SearchEntry| {
            let name = std::ptr::with_exposed_provenance::<c_char>(entry.size_or_name);
            PathBuf::from(OsStr::from_bytes(CStr::from_ptr(name).to_bytes()))
        };
        buffer[1..].iter().take(count).map(folder).collect()
    }
}

/// The search path leaves out what `ldconfig` has registered. Its cache holds whole paths.
fn in_cache(name: &Path) -> Option<PathBuf> {
    let cache = std::fs::read("/etc/ld.so.cache").ok()?;
    let mut paths = cache.split(|byte| *byte == 0).map(|text| Path::new(OsStr::from_bytes(text)));
    paths.find(|path| path.is_absolute() && path.ends_with(name)).map(Path::to_owned)
}
