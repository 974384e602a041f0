//! Where the driver is one of rur's test drivers, holds the runtime to that driver's counters.

use crate::harness::{eventually, is_rur, is_testing};
use libloading::os::unix::Library;
use std::ffi::c_char;
use std::ptr::null;
use ur_api::sys::Backend;

struct Counters {
    live: i64,
    violations: i64,
}

/// The loaded libraries that a variable lists.
unsafe fn loaded(variable: &str) -> Vec<Library> {
    let list = std::env::var_os(variable).unwrap_or_default();
    let open = |path| Library::open(Some(path), libc::RTLD_NOW | libc::RTLD_NOLOAD).ok();
    std::env::split_paths(&list).filter_map(open).collect()
}

unsafe fn counters() -> Option<Counters> {
    type Count = unsafe extern "C" fn(*const c_char) -> i64;
    if is_testing(Backend::LEVEL_ZERO) {
        return loaded("ZE_ENABLE_ALT_DRIVERS").iter().find_map(|driver| {
            let count = driver.get::<Count>("zeSoftCount").ok()?;
            let [live, violations] = [c"live", c"violations"].map(|name| count(name.as_ptr()));
            Some(Counters { live, violations })
        });
    }
    loaded("OCL_ICD_FILENAMES").iter().find_map(|driver| {
        let live = driver.get::<Count>("rur_test_opencl_live").ok()?;
        let violations = driver.get::<unsafe extern "C" fn() -> i64>("rur_test_opencl_violations");
        Some(Counters { live: live(null()), violations: violations.ok()?() })
    })
}

/// After each case. The driver has printed what it saw.
pub unsafe fn check_no_violation() {
    if let Some(Counters { violations, .. }) = counters().filter(|_| is_rur()) {
        assert!(violations == 0, "the test driver has seen {violations} violations");
    }
}

/// After the last teardown.
pub unsafe fn check_nothing_is_left() {
    if let Some(Counters { live, .. }) = counters().filter(|_| is_rur()) {
        let what = format!("the test driver's last {live} objects were released");
        eventually(&what, || counters().is_some_and(|it| it.live == 0));
    }
    check_no_violation();
}
