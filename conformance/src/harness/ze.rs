//! Level Zero as native code sees it, and the controls of the test driver ze-soft.

use super::api::*;
use super::*;
use libloading::Library;
use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use ur_api::sys::*;
use ze_sys::*;

/// The functions of the loader that the runtime has opened.
pub unsafe fn functions() -> &'static Functions {
    static LOADER: OnceLock<(Functions, Library)> = OnceLock::new();
    let open = || {
        let path = std::env::var_os("RUR_LEVEL_ZERO_LIBRARY").unwrap_or("libze_loader.so.1".into());
        let library = Library::new(path).expect("the Level Zero loader does not open");
        (
            Functions::load(|name| library.get::<*mut c_void>(name).map_or(null_mut(), |it| *it)),
            library,
        )
    };
    &LOADER.get_or_init(open).0
}

/// Calls a Level Zero function that must succeed. With `..`, it returns the last parameter's value.
macro_rules! ze {
    ($name:ident($($argument:expr),*; ..)) => {{
        let mut value = Default::default();
        ze!($name($($argument,)* &mut value));
        value
    }};
    ($name:ident($($argument:expr),*)) => {{
        let function = $crate::harness::ze::functions().$name.expect(stringify!($name));
        assert_eq!(function($($argument),*), ze_sys::ZE_RESULT_SUCCESS, stringify!($name));
    }};
}
pub(crate) use ze;

pub unsafe fn native_context(t: &Rig) -> ze_context_handle_t {
    ze_context_handle_t(output(|out| urContextGetNativeHandle(t.context, out)) as _)
}

pub unsafe fn native_device(device: DeviceHandle) -> ze_device_handle_t {
    ze_device_handle_t(output(|out| urDeviceGetNativeHandle(device, out)) as _)
}

pub unsafe fn is_soft(t: &Rig) -> bool {
    t.backend() == Backend::LEVEL_ZERO && std::env::var_os("RUR_ZE_SOFT").is_some()
}

/// A native event that holds work back until the host opens it.
pub struct Gate {
    pool: ze_event_pool_handle_t,
    raw: ze_event_handle_t,
    event: Option<Owned<EventHandle>>,
}

impl Gate {
    pub unsafe fn new(t: &Rig) -> Self {
        let desc = ze_event_pool_desc_t {
            flags: ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
            count: 1,
            ..Default::default()
        };
        let pool = ze!(zeEventPoolCreate(native_context(t), &desc, 0, null_mut(); ..));
        let raw: ze_event_handle_t = ze!(zeEventCreate(pool, &ze_event_desc_t::default(); ..));
        let borrowed = &EventNativeProperties::default();
        let event =
            create(|out| urEventCreateWithNativeHandle(raw.0 as usize, t.context, borrowed, out));
        Self { pool, raw, event: Some(event) }
    }

    pub fn event(&self) -> [EventHandle; 1] {
        [**self.event.as_ref().unwrap()]
    }

    pub unsafe fn open(&self) {
        ze!(zeEventHostSignal(self.raw));
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.event = None;
        // SAFETY: the case has waited for the work behind the gate.
        unsafe {
            ze!(zeEventDestroy(self.raw));
            ze!(zeEventPoolDestroy(self.pool));
        }
    }
}

/// The runtime over a ze-soft with settings of its own. Its end checks that the driver has seen no
/// violation, and has no object left.
pub struct Soft {
    driver: Library,
    pub devices: Vec<DeviceHandle>,
    _runtime: Runtime,
}

impl Soft {
    /// Replaces the rig's settings, but for the first, which names the OpenCL driver.
    pub unsafe fn configure(settings: &str) {
        let rig = std::env::var("RUR_ZE_SOFT").unwrap_or_default();
        only_if(is_testing(Backend::LEVEL_ZERO), "the backend is Level Zero");
        // A run of the suite for one profile or version of the API would only repeat these cases.
        let is_general = !rig.contains(";api=") && !rig.contains(";profile=");
        only_if(!rig.is_empty() && is_general, "the driver is ze-soft, of any version");
        let opencl = rig.split(';').next().unwrap_or_default();
        std::env::set_var("RUR_ZE_SOFT", format!("{opencl};{settings}"));
        for name in ["ONEAPI_DEVICE_SELECTOR", "SYCL_DEVICE_FILTER", "ZE_FLAT_DEVICE_HIERARCHY"] {
            std::env::remove_var(name);
        }
    }

    pub unsafe fn start(settings: &str) -> Self {
        Self::configure(settings);
        Self::start_as_configured()
    }

    pub unsafe fn start_as_configured() -> Self {
        std::env::set_var("ONEAPI_DEVICE_SELECTOR", "level_zero:*");
        let runtime = Runtime::start();
        let platform = platforms_of(*runtime.adapters[0])[0];
        let devices =
            listed(|room, list, count| urDeviceGet(platform, DeviceType::ALL, room, list, count));
        let driver = Library::new(std::env::var_os("ZE_ENABLE_ALT_DRIVERS").unwrap()).unwrap();
        Self { driver, devices, _runtime: runtime }
    }

    pub unsafe fn rig(&self) -> Rig {
        Rig::new(&self.devices)
    }

    #[track_caller]
    pub unsafe fn count(&self, name: &str) -> i64 {
        let count = self.driver.get::<unsafe extern "C" fn(*const c_char) -> i64>("zeSoftCount");
        let count = count.unwrap()(CString::new(name).unwrap().as_ptr());
        assert!(count >= 0, "ze-soft has no counter {name}");
        count
    }

    /// How much `work` adds to a counter.
    #[track_caller]
    pub unsafe fn growth(&self, name: &str, work: impl FnOnce()) -> i64 {
        let before = self.count(name);
        work();
        self.count(name) - before
    }

    #[track_caller]
    pub unsafe fn set(&self, settings: &str) {
        let set = self.driver.get::<unsafe extern "C" fn(*const c_char) -> c_int>("zeSoftSet");
        assert_eq!(set.unwrap()(CString::new(settings).unwrap().as_ptr()), 0, "{settings}");
    }
}

impl Drop for Soft {
    fn drop(&mut self) {
        // SAFETY: the driver is open.
        unsafe {
            assert_eq!(self.count("violations"), 0, "the driver's violations");
            eventually("the driver has no object left", || self.count("live") == 0);
        }
    }
}

pub unsafe fn queue_on(t: &Rig, device: DeviceHandle) -> Owned<QueueHandle> {
    create(|out| urQueueCreate(t.context, device, null(), out))
}
