//! `RUR_CACHE`, and the folder that follows from it.

use rustix::process::geteuid;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use ur_api::{Result, ensure, error};

pub const VARIABLE: &str = "RUR_CACHE";

/// Leaves room for an entry's name within the system's limit for a path.
const LONGEST: usize = 3900;

#[derive(Debug, PartialEq)]
pub(super) enum Setting<'a> {
    On,
    Off,
    In(&'a Path),
}

/// The folder of the entries. `None` if the cache is off, or the user has no home to keep it in.
pub fn chosen_folder() -> Result<Option<PathBuf>> {
    let value = std::env::var_os(VARIABLE).unwrap_or_default();
    let parent = match parse(&value)? {
        // The caller of a privileged program must not choose what that loads and writes.
        _ if is_privileged() => None,
        Setting::Off => None,
        Setting::On => users_caches().map(|caches| caches.join("rur")),
        Setting::In(folder) => Some(folder.into()),
    };
    // A folder of its own can be private, whatever the chosen one is.
    Ok(parent.map(|parent| parent.join("programs")))
}

/// By a set-user-ID or set-group-ID bit, or by a file's capabilities.
#[allow(unsafe_code)]
fn is_privileged() -> bool {
    // SAFETY: it only reads a number that the kernel has given the process.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

fn users_caches() -> Option<PathBuf> {
    let absolute = |name| std::env::var_os(name).map(PathBuf::from).filter(|it| it.is_absolute());
    let caches = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))?;
    // `sudo` may keep the caller's home, where root's folders would lock that user out.
    let owner = || caches.ancestors().find_map(|it| it.metadata().ok()).map(|it| it.uid());
    (!geteuid().is_root() || owner() == Some(0)).then_some(caches)
}

pub(super) fn parse(value: &OsStr) -> Result<Setting<'_>> {
    ensure!(
        value.len() <= LONGEST,
        INVALID_VALUE,
        "{VARIABLE} is over the limit of {LONGEST} bytes"
    );
    let text = value.as_bytes().trim_ascii();
    match &*text.to_ascii_lowercase() {
        b"" | b"on" | b"1" => Ok(Setting::On),
        b"off" | b"0" => Ok(Setting::Off),
        [b'/', ..] => Ok(Setting::In(OsStr::from_bytes(text).as_ref())),
        _ => Err(error!(
            INVALID_VALUE,
            "{VARIABLE} is {value:?}; it takes on, off or a folder's absolute path"
        )),
    }
}
