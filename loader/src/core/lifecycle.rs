//! Counted init and teardown, and the list of adapters.
//!
//! Teardown closes no driver and frees no object: programs release objects from exit handlers
//! after it, and drivers do not survive being unloaded.

use super::config::LoaderConfig;
use super::{backends, entry, log, select};
use rur_adapter_common::lock;
use std::sync::Mutex;

/// How many inits have had no teardown.
static USERS: Mutex<u64> = Mutex::new(0);

fn layers_from_environment() -> Vec<&'static str> {
    let names = std::env::var_os("UR_ENABLE_LAYERS").unwrap_or_default();
    let names = names.to_string_lossy();
    let find = |name| {
        let found = rur_layers::find(name).map(|layer| layer.name);
        found
            .inspect_err(|error| log::notice(&format!("UR_ENABLE_LAYERS: {}", error.message())))
            .ok()
    };
    names.split([',', ';']).filter(|name| !name.trim().is_empty()).filter_map(find).collect()
}

/// Each needs its arguments to keep the ABI's rules.
#[allow(non_snake_case)]
pub mod calls {
    use super::*;
    use ur_api::edge::args::{self, FromRaw};
    use ur_api::edge::outputs::{Out, OutList};
    use ur_api::sys::{AdapterHandle, DeviceInitFlags, LoaderConfigHandle};
    use ur_api::{Object, Result, ensure};

    /// The first user's config decides the layers.
    pub unsafe fn urLoaderInit(flags: DeviceInitFlags, config: LoaderConfigHandle) -> Result<()> {
        log::start();
        args::known(flags, "device_flags")?;
        // SAFETY: the ABI's rules.
        let config: Option<&Object<LoaderConfig>> =
            unsafe { FromRaw::from_raw(config, "hLoaderConfig") }?;
        let mut users = lock(&USERS);
        if *users == 0 {
            let mut enabled =
                config.map(|config| lock(&config.0).layers.clone()).unwrap_or_default();
            enabled.extend(layers_from_environment());
            entry::set_top(rur_layers::stack(rur_layers::AVAILABLE, &enabled, select::filtered()));
            tracing::info!("rur {} starts with the layers {enabled:?}", env!("CARGO_PKG_VERSION"));
        }
        *users += 1;
        Ok(())
    }

    pub fn urLoaderTearDown() -> Result<()> {
        let left = {
            let mut users = lock(&USERS);
            users.checked_sub(1).inspect(|left| *users = *left)
        };
        ensure!(left.is_some(), UNINITIALIZED, "every urLoaderInit has had its teardown");
        Ok(())
    }

    pub unsafe fn urAdapterGet(
        room: u32,
        first: *mut AdapterHandle,
        count: *mut u32,
    ) -> Result<()> {
        let is_initialized = *lock(&USERS) > 0;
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
