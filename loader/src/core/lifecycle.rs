//! Counted init and teardown, and the list of adapters.
//!
//! Teardown closes no driver and frees no object: programs release objects from exit handlers
//! after it, and drivers do not survive being unloaded.
//!
//! Objects stay usable after the last teardown, and init works again. A backend that fails to start
//! is missing from `urAdapterGet`, which tries it again next time.

use super::config::LoaderConfig;
use super::{backends, entry, fork, log, select, trace};
use rur_adapter_common::{library, lock};
use std::ffi::OsStr;
use std::sync::Mutex;
use ur_api::layer::Layer;

struct Users {
    /// How many inits have had no teardown.
    count: u64,
    layers: Vec<&'static Layer>,
}

impl Users {
    fn note_tracing(&self) {
        fork::trace_children(self.layers.iter().any(|it| it.names == rur_tracing::CALLS.names));
    }
}

/// Of a variable that names layers.
const MAX_BYTES: usize = 4 << 10;

static USERS: Mutex<Users> = Mutex::new(Users { count: 0, layers: Vec::new() });

/// `RUR_LAYERS` reaches rur alone, where UR's variable would also start the layers of a loader
/// that is built into libsycl.
fn add_layers_from_environment(enabled: &mut Vec<&'static str>) {
    for variable in ["UR_ENABLE_LAYERS", "RUR_LAYERS"] {
        let names = std::env::var_os(variable).unwrap_or_default();
        // The loader that is built into libsycl has layers that rur lacks.
        let is_understood = variable != "RUR_LAYERS" && has_intels_sanitizer();
        for found in layers_named(&names) {
            match found {
                Ok(name) => enabled.push(name),
                Err(_) if is_understood => {}
                Err(cause) => log::notice(&format!("{variable}: {cause}")),
            }
        }
    }
}

/// Whether `RUR_LAYERS` names anything, so that the user expects something of rur's layers.
pub fn has_own_layers() -> bool {
    std::env::var("RUR_LAYERS").is_ok_and(|it| !it.trim().is_empty())
}

/// A loader over rur's adapters opens this library for its sanitizers.
pub fn has_intels_sanitizer() -> bool {
    library::loaded("libur_sanitizer_layer.so").is_some()
}

/// For each name in a variable's value, its proper spelling or what is wrong with it.
pub fn layers_named(value: &OsStr) -> Vec<Result<&'static str, String>> {
    let size = value.len();
    if size > MAX_BYTES {
        return vec![Err(format!("its {size} bytes are over the limit of {MAX_BYTES}"))];
    }
    let find = |name: &str| rur_layers::find(name).map_err(|error| error.message().to_owned());
    value.to_string_lossy().split([',', ';']).filter(|it| !it.trim().is_empty()).map(find).collect()
}

/// Runs `prepare` if the layers are yet to be stacked.
pub(super) fn unless_started(prepare: impl FnOnce()) {
    if !fork::is_child() && lock(&USERS).count == 0 {
        prepare();
    }
}

/// Puts `layer` on top of a runtime that has started without it.
pub(super) fn add_top_layer(layer: &'static Layer) {
    if fork::is_child() {
        return;
    }
    let mut users = lock(&USERS);
    if users.count > 0 && !users.layers.iter().any(|other| other.names == layer.names) {
        users.layers.push(layer);
        entry::set_top((layer.wrap)(entry::top(), &Default::default()));
        users.note_tracing();
    }
}

/// Each needs its arguments to keep the ABI's rules.
#[allow(non_snake_case)]
pub mod calls {
    use super::*;
    use ur_api::edge::args::{self, FromRaw};
    use ur_api::edge::outputs::{Out, OutList};
    use ur_api::sys::{AdapterHandle, DeviceInitFlags, LoaderConfigHandle};
    use ur_api::{Object, Result, ensure};

    pub unsafe fn urLoaderInit(flags: DeviceInitFlags, config: LoaderConfigHandle) -> Result<()> {
        fork::watch();
        // SAFETY: the ABI's rules.
        unsafe { trace::around_init(flags, config, || init(flags, config)) }
    }

    /// The first user's config decides the layers.
    unsafe fn init(flags: DeviceInitFlags, config: LoaderConfigHandle) -> Result<()> {
        log::start();
        args::known(flags, "device_flags")?;
        // SAFETY: the ABI's rules.
        let config: Option<&Object<LoaderConfig>> =
            unsafe { FromRaw::from_raw(config, "hLoaderConfig") }?;
        let mut users = lock(&USERS);
        if users.count == 0 {
            fork::trace_children(false);
            let mut setup = config.map(|config| lock(&config.0).clone()).unwrap_or_default();
            add_layers_from_environment(&mut setup.enabled);
            trace::prepare(&mut setup.enabled);
            users.layers = rur_layers::enabled(rur_layers::AVAILABLE, &setup);
            entry::set_top(rur_layers::stack(&users.layers, &setup, select::filtered()));
            users.note_tracing();
            let version = env!("CARGO_PKG_VERSION");
            tracing::info!("rur {version} starts with the layers {:?}", setup.enabled);
        }
        users.count += 1;
        Ok(())
    }

    pub fn urLoaderTearDown() -> Result<()> {
        let mut users = lock(&USERS);
        ensure!(users.count > 0, UNINITIALIZED, "every urLoaderInit has had its teardown");
        users.count -= 1;
        if users.count == 0 {
            // From the top, so that a layer has released its own references before a lower one counts.
            users.layers.iter().rev().for_each(|layer| (layer.stop)());
        }
        Ok(())
    }

    pub unsafe fn urAdapterGet(
        room: u32,
        first: *mut AdapterHandle,
        count: *mut u32,
    ) -> Result<()> {
        let is_initialized = lock(&USERS).count > 0;
        ensure!(is_initialized, UNINITIALIZED, "call urLoaderInit first");
        // SAFETY: the ABI's rules.
        let (list, count) = unsafe {
            (
                OutList::from_raw((room, first), "phAdapters")?,
                Option::<Out<u32>>::from_raw(count, "pNumAdapters")?,
            )
        };
        list.fill(backends::working(), |adapter| adapter.acquire().0, count)
    }
}
