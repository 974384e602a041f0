//! Where the driver is one of rur's test drivers, holds the runtime to that driver's counters.

use crate::harness::{OfDevice, OfPlatform, Rig, comes_true, info, is_rur, is_testing};
use libloading::os::unix::Library;
use std::ffi::{CStr, CString, c_char};
use std::ptr::null;
use ur_api::sys::{Backend, DeviceType};

struct Counters {
    live: i64,
    violations: i64,
    /// The live objects by kind, as in "2 event, 1 queue".
    kinds: String,
}

type Count = unsafe extern "C" fn(*const c_char) -> i64;

const OPENCL_KINDS: &str = "sub-device context queue mem sampler program kernel event usm svm";
const LEVEL_ZERO_KINDS: &str = "allocation build_log command_list command_queue context event \
    event_pool fence image imported_pointer kernel mapped_page module physical_memory \
    reservation sampler";

unsafe fn live_kinds(count: Count, prefix: &str, kinds: &str) -> String {
    let describe = |kind| {
        let live = count(CString::new(format!("{prefix}{kind}")).ok()?.as_ptr());
        (live != 0).then(|| format!("{live} {kind}"))
    };
    kinds.split(' ').filter_map(describe).collect::<Vec<_>>().join(", ")
}

/// The loaded libraries that a variable lists.
unsafe fn loaded(variable: &str) -> Vec<Library> {
    let list = std::env::var_os(variable).unwrap_or_default();
    let open = |path| Library::open(Some(path), libc::RTLD_NOW | libc::RTLD_NOLOAD).ok();
    std::env::split_paths(&list).filter_map(open).collect()
}

/// OpenCL objects of the `spared` kinds do not count as live.
unsafe fn counters(spared: &[&CStr]) -> Option<Counters> {
    if is_testing(Backend::LEVEL_ZERO) {
        return loaded("ZE_ENABLE_ALT_DRIVERS").iter().find_map(|driver| {
            let count = driver.get::<Count>("zeSoftCount").ok()?;
            let [live, violations] = [c"live", c"violations"].map(|name| count(name.as_ptr()));
            Some(Counters {
                live,
                violations,
                kinds: live_kinds(*count, "live.", LEVEL_ZERO_KINDS),
            })
        });
    }
    loaded("OCL_ICD_FILENAMES").iter().find_map(|driver| {
        let live = driver.get::<Count>("rur_test_opencl_live").ok()?;
        let violations = driver.get::<unsafe extern "C" fn() -> i64>("rur_test_opencl_violations");
        let kinds = live_kinds(*live, "", OPENCL_KINDS);
        let spared: i64 = spared.iter().map(|kind| live(kind.as_ptr())).sum();
        Some(Counters { live: live(null()) - spared, violations: violations.ok()?(), kinds })
    })
}

/// After each case. The driver has printed what it saw.
pub unsafe fn check_no_violation() {
    if let Some(Counters { violations, .. }) = counters(&[]).filter(|_| is_rur()) {
        assert!(violations == 0, "the test driver has seen {violations} violations");
    }
}

/// What rur keeps for good on the rig's device. Intel's CPU driver may crash when an out-of-order
/// queue is released, so there such a queue stays for the next one, with its context and its device.
pub unsafe fn spared_kinds(t: &Rig) -> &'static [&'static CStr] {
    let is_intels_cpu = info(t.device, OfDevice::TYPE) == DeviceType::CPU
        && info(t.platform, OfPlatform::VENDOR_NAME).contains("Intel");
    if is_intels_cpu { &[c"queue", c"context", c"sub-device"] } else { &[] }
}

/// After the last teardown.
pub unsafe fn check_nothing_is_left(spared: &[&CStr]) {
    let left = || counters(spared).filter(|it| is_rur() && it.live != 0);
    if !comes_true(|| left().is_none())
        && let Some(Counters { kinds, .. }) = left()
    {
        panic!("the test driver still has objects: {kinds}");
    }
    check_no_violation();
}
