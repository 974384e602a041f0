//! An initialised library, and what the checks must know about it.

use super::api::*;
use super::{Owned, create, listed};
use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};
use ur_api::sys::*;

static IS_RUR: AtomicBool = AtomicBool::new(false);
static SETTING: OnceLock<Setting> = OnceLock::new();
static NO_RESULT: AtomicBool = AtomicBool::new(false);
static PLACE: AtomicPtr<c_char> = AtomicPtr::new(c"the rig".as_ptr().cast_mut());
/// The adapter that is asked for error messages, if there is one.
static REPORTER: AtomicPtr<c_void> = AtomicPtr::new(null_mut());

/// What a worker's cases run on.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Setting {
    pub is_rur: bool,
    /// The runtime's validation is on.
    pub has_layers: bool,
    /// The driver changes no memory.
    pub is_idle: bool,
    /// That of the device under test.
    pub backend: String,
}

impl Setting {
    pub fn enter(self) {
        expect_rur(self.is_rur);
        SETTING.get_or_init(|| self);
    }
}

/// Turns on the checks that go beyond UR's specification.
pub fn expect_rur(is_rur: bool) {
    IS_RUR.store(is_rur, Relaxed);
}

pub fn is_rur() -> bool {
    IS_RUR.load(Relaxed)
}

pub fn has_layers() -> bool {
    SETTING.get().is_some_and(|it| it.has_layers)
}

/// The driver changes no memory.
pub fn is_simulated() -> bool {
    SETTING.get().is_some_and(|it| it.is_idle)
}

/// Begins a case, or with `false` ends it. Returns [`expects_no_result`].
pub fn need_results(are_needed: bool) -> bool {
    NO_RESULT.store(are_needed && SETTING.get().is_some_and(|it| it.is_idle), Relaxed);
    expects_no_result()
}

/// The case needs results from a driver that is known to give none. Its calls must still succeed.
pub fn expects_no_result() -> bool {
    NO_RESULT.load(Relaxed)
}

pub fn is_testing(backend: Backend) -> bool {
    SETTING.get().is_none_or(|it| it.backend == backend_name(backend))
}

pub fn take_messages_from(adapter: AdapterHandle) {
    REPORTER.store(adapter.0, Relaxed);
}

/// About this thread's last failure.
pub unsafe fn last_message() -> Option<String> {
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

/// Names the place of the calls that follow, as a layer reports it.
pub fn locate_at(place: &str) {
    PLACE.store(CString::new(place).unwrap().into_raw(), Relaxed);
}

/// A config that gives layers that place. Validation reports a finding once for each.
pub unsafe fn located_config() -> Owned<LoaderConfigHandle> {
    unsafe extern "C" fn locate(_: *mut c_void) -> CodeLocation {
        let (function, file) = (PLACE.load(Relaxed), c"conformance".as_ptr());
        CodeLocation { functionName: function, sourceFile: file, lineNumber: 1, columnNumber: 1 }
    }
    let config = create(|out| urLoaderConfigCreate(out));
    urLoaderConfigSetCodeLocationCallback(*config, CodeLocationCallback(Some(locate)), null_mut())
        .ok();
    config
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
        take_messages_from(adapters.first().copied().unwrap_or_default());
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

    /// The ABI cannot name a runtime, but only rur begins a failure's error message with its call.
    pub unsafe fn is_rur(&self) -> bool {
        self.adapters.first().is_some_and(|adapter| {
            let _ = urAdapterGetInfo(**adapter, AdapterInfo(u32::MAX), 0, null_mut(), &mut 0);
            last_message().is_some_and(|message| message.starts_with("urAdapterGetInfo: "))
        })
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        take_messages_from(AdapterHandle::NULL);
        self.adapters.clear();
        // SAFETY: it matches the init in `with`.
        unsafe { urLoaderTearDown().ok() }
    }
}

pub unsafe fn platforms_of(adapter: AdapterHandle) -> Vec<PlatformHandle> {
    listed(|room, list, count| urPlatformGet(adapter, room, list, count))
}
