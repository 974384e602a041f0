//! The `urGet*ProcAddrTable` functions.

use ur_api::edge::{args, report};
use ur_api::ensure;
use ur_api::sys::{ApiVersion, Backend, Code};

/// A function in a dispatch table.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Slot(pub *const ());

// SAFETY: it points to code.
unsafe impl Sync for Slot {}

/// # Safety
/// `out` must be null or have room for `slots`.
pub unsafe fn fill(
    call: &'static str,
    slots: &[Slot],
    version: ApiVersion,
    out: *mut Slot,
) -> Code {
    report::guard(Backend::UNKNOWN, call, || {
        let out = args::non_null(out, "pDdiTable")?;
        // Every other version lays its tables out differently.
        ensure!(
            version == ApiVersion::CURRENT,
            UNSUPPORTED_VERSION,
            "rur has no table of {version:?}"
        );
        // SAFETY: the caller's promise.
        unsafe { out.as_ptr().copy_from_nonoverlapping(slots.as_ptr(), slots.len()) };
        Ok(())
    })
}
