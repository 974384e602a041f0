//! Loader configs: what a caller asks of `urLoaderInit`.

use super::log;
use rur_adapter_common::lock;
use std::sync::Mutex;
use ur_api::layer::{Locator, Setup};
use ur_api::object::{Kind, Tagged};
use ur_api::sys::{Backend, CodeLocationCallback};

#[derive(Default)]
pub struct LoaderConfig(pub Mutex<Setup>);

// SAFETY: no adapter has this kind.
unsafe impl Tagged for LoaderConfig {
    const BACKEND: Backend = Backend::UNKNOWN;
    const KIND: Kind = Kind::LoaderConfig;
}

/// What `config` asks for, which is nothing if it is no config.
///
/// # Safety
/// `config` must be null or live.
pub unsafe fn setup(config: ur_api::sys::LoaderConfigHandle) -> Setup {
    // SAFETY: the caller's promise.
    let config = unsafe { ur_api::edge::args::object::<LoaderConfig>(config, "hLoaderConfig") };
    config.map(|config| lock(&config.0).clone()).unwrap_or_default()
}

/// Each needs its arguments to keep the ABI's rules.
#[allow(non_snake_case)]
pub mod calls {
    use super::*;
    use std::ffi::{CStr, c_char, c_void};
    use ur_api::edge::args::{self, FromRaw, Releasing};
    use ur_api::edge::outputs::{Out, Reply};
    use ur_api::sys::{Bool, LoaderConfigHandle, LoaderConfigInfo};
    use ur_api::{Answer, Error, Object, Ref, Result};

    unsafe fn config<'a>(handle: LoaderConfigHandle) -> Result<&'a Object<LoaderConfig>> {
        // SAFETY: the handle is null or live.
        unsafe { args::object(handle, "hLoaderConfig") }
    }

    pub unsafe fn urLoaderConfigCreate(out: *mut LoaderConfigHandle) -> Result<()> {
        // SAFETY: the ABI's rules.
        let out: Out<_> = unsafe { FromRaw::from_raw(out, "phLoaderConfig") }?;
        log::start();
        out.give(Ref::new(LoaderConfig::default()))
    }

    pub unsafe fn urLoaderConfigRetain(handle: LoaderConfigHandle) -> Result<()> {
        // SAFETY: the ABI's rules.
        unsafe { config(handle) }.map(Object::retain)
    }

    pub unsafe fn urLoaderConfigRelease(handle: LoaderConfigHandle) -> Result<()> {
        // SAFETY: the ABI's rules.
        unsafe { Releasing::<LoaderConfig>::from_raw(handle, "hLoaderConfig") }?.release().map(drop)
    }

    pub unsafe fn urLoaderConfigGetInfo(
        handle: LoaderConfigHandle,
        query: LoaderConfigInfo,
        room: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Result<()> {
        // SAFETY: the ABI's rules.
        let (config, reply) =
            unsafe { (config(handle)?, Reply::from_raw((room, value, size), "pPropValue")?) };
        let answer = match args::known(query, "propName")? {
            LoaderConfigInfo::REFERENCE_COUNT => config.reference_count().into(),
            _ => Answer::text(rur_layers::names().collect::<Vec<_>>().join(";")),
        };
        reply.send(query, &answer)
    }

    pub unsafe fn urLoaderConfigEnableLayer(
        handle: LoaderConfigHandle,
        name: *const c_char,
    ) -> Result<()> {
        // SAFETY: the ABI's rules.
        let (config, name) = unsafe { (config(handle)?, <&CStr>::from_raw(name, "pLayerName")?) };
        let name = name.to_string_lossy();
        // libsycl carries on after a refusal, and the user would believe the program checked.
        let layer = rur_layers::find(&name).inspect_err(|error| {
            if rur_layers::is_sanitizer(&name) {
                log::notice(error.message());
            }
        })?;
        lock(&config.0).enabled.push(layer);
        Ok(())
    }

    pub unsafe fn urLoaderConfigSetCodeLocationCallback(
        handle: LoaderConfigHandle,
        callback: CodeLocationCallback,
        data: *mut c_void,
    ) -> Result<()> {
        // SAFETY: the ABI's rules.
        let (config, locator) = unsafe { (config(handle)?, Locator::new(callback, data)) };
        lock(&config.0).locator = Some(locator.ok_or_else(|| args::null_pointer("pfnCodeloc"))?);
        Ok(())
    }

    pub unsafe fn urLoaderConfigSetMockingEnabled(
        handle: LoaderConfigHandle,
        enable: Bool,
    ) -> Result<()> {
        // SAFETY: the ABI's rules.
        unsafe { config(handle) }?;
        match enable.get() {
            true => Err(Error::unsupported(
                "mocking needs Intel's mock adapter, which rur does not have",
            )),
            false => Ok(()),
        }
    }
}
