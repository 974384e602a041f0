//! An adapter library is a stub: it passes each table getter on to the `libur_loader.so` beside it.
//! So however many of them a loader opens, there is one state, one trace and one set of findings.

use std::ffi::{CStr, CString, OsStr, c_char, c_void};
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

pub use ur_api::for_each_export;
pub use ur_api::sys::{ApiVersion, Backend, Code};

/// `rurAdapterTable`
pub type AdapterTable =
    unsafe extern "C" fn(Backend, *const c_char, ApiVersion, *mut c_void) -> Code;

/// Opens the library `name` from the folder of this one, for good. A bare name could find Intel's.
pub fn open_beside(name: &str) -> Option<*mut c_void> {
    // SAFETY: `dladdr` fills `found`, whose name lives as long as this library.
    let own = unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(open_beside as *const _, &mut found) == 0 || found.dli_fname.is_null() {
            return None;
        }
        CStr::from_ptr(found.dli_fname)
    };
    let path = Path::new(OsStr::from_bytes(own.to_bytes())).canonicalize().ok()?;
    let path = CString::new(path.with_file_name(name).into_os_string().into_vec()).ok()?;
    // SAFETY: rur's libraries have no initialisers.
    Some(unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY) }).filter(|it| !it.is_null())
}

/// # Safety
/// `getter` must end in NUL, and `out` be null or have room for its table.
pub unsafe fn table(backend: Backend, getter: &str, version: ApiVersion, out: *mut c_void) -> Code {
    // SAFETY: the export has this type, and the caller's promise holds for it.
    unsafe {
        let found = open_beside("libur_loader.so")
            .map(|library| libc::dlsym(library, c"rurAdapterTable".as_ptr()))
            .and_then(|export| std::mem::transmute::<*mut c_void, Option<AdapterTable>>(export));
        let Some(fill) = found else {
            let _ =
                writeln!(std::io::stderr(), "rur: its adapter has no libur_loader.so beside it");
            return Code::UNINITIALIZED;
        };
        fill(backend, getter.as_ptr().cast(), version, out)
    }
}

/// Defines the exports of the library for a [`Backend`].
#[macro_export]
macro_rules! adapter {
    ($backend:ident) => {
        const BACKEND: $crate::Backend = $crate::Backend::$backend;

        /// Tells this library from an adapter of another maker.
        #[unsafe(export_name = "rurAdapterStub")]
        pub static MARK: $crate::Backend = BACKEND;

        use $crate::getters;
        $crate::for_each_export!(getters);
    };
}

#[macro_export]
macro_rules! getters {
    (getters { $($getter:ident)* } $($printers:tt)*) => {$(
        /// # Safety
        /// `out` must be null or have room for the table.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $getter(
            version: $crate::ApiVersion,
            out: *mut ::std::ffi::c_void,
        ) -> $crate::Code {
            // SAFETY: the caller's promise.
            unsafe { $crate::table(BACKEND, concat!(stringify!($getter), "\0"), version, out) }
        }
    )*};
}
