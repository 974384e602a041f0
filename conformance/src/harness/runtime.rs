//! An initialised library, and what the checks must know about it.

use super::api::*;
use super::{Owned, listed};
use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};
use ur_api::sys::*;

static IS_RUR: AtomicBool = AtomicBool::new(false);
/// The adapter that is asked for sentences, if there is one.
static REPORTER: AtomicPtr<c_void> = AtomicPtr::new(null_mut());

/// Turns on the checks that go beyond UR's specification.
pub fn expect_rur(is_rur: bool) {
    IS_RUR.store(is_rur, Relaxed);
}

pub fn is_rur() -> bool {
    IS_RUR.load(Relaxed)
}

pub fn take_sentences_from(adapter: AdapterHandle) {
    REPORTER.store(adapter.0, Relaxed);
}

/// About this thread's last failure.
pub unsafe fn last_sentence() -> Option<String> {
    let adapter = Some(AdapterHandle(REPORTER.load(Relaxed))).filter(|it| !it.is_null())?;
    let mut message = null();
    // Intel's runtime returns the failure's code from here.
    let _ = urAdapterGetLastError(adapter, &mut message, &mut 0);
    Some(if message.is_null() { c"" } else { CStr::from_ptr(message) }.to_string_lossy().into())
}

/// The name that `--backend` and SYCL's selectors use.
pub fn backend_name(backend: Backend) -> String {
    format!("{backend:?}").trim_start_matches("UR_BACKEND_").to_lowercase()
}

/// One init of the loader, which ends with this value.
pub struct Runtime {
    pub adapters: Vec<Owned<AdapterHandle>>,
}

impl Runtime {
    pub unsafe fn start() -> Self {
        Self::with(LoaderConfigHandle::NULL)
    }

    pub unsafe fn with(config: LoaderConfigHandle) -> Self {
        urLoaderInit(DeviceInitFlags::empty(), config).ok();
        let adapters = listed(|room, list, count| urAdapterGet(room, list, count));
        take_sentences_from(adapters.first().copied().unwrap_or_default());
        Self { adapters: adapters.into_iter().map(|adapter| Owned::new(adapter)).collect() }
    }

    /// Those that the selector variables admit.
    pub unsafe fn devices(&self) -> Vec<DeviceHandle> {
        let platforms = self.adapters.iter().flat_map(|adapter| platforms_of(**adapter));
        let devices = platforms.flat_map(|platform| {
            listed(|room, list, n| urDeviceGetSelected(platform, DeviceType::ALL, room, list, n))
        });
        devices.collect()
    }

    /// The ABI cannot name a runtime, but only rur begins a failure's sentence with its call.
    pub unsafe fn is_rur(&self) -> bool {
        self.adapters.first().is_some_and(|adapter| {
            let _ = urAdapterGetInfo(**adapter, AdapterInfo(u32::MAX), 0, null_mut(), &mut 0);
            last_sentence().is_some_and(|sentence| sentence.starts_with("urAdapterGetInfo: "))
        })
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        take_sentences_from(AdapterHandle::NULL);
        self.adapters.clear();
        // SAFETY: it matches the init in `with`.
        unsafe { urLoaderTearDown().ok() }
    }
}

pub unsafe fn platforms_of(adapter: AdapterHandle) -> Vec<PlatformHandle> {
    listed(|room, list, count| urPlatformGet(adapter, room, list, count))
}
