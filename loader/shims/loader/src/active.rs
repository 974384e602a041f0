//! Puts the chosen shim in place: behind the exports, in the table getters, and in the first word
//! of each handle.

use crate::choice::{self, Caller};
use crate::shim::Shim;
use crate::slots::{CORE, FunctionPointer, FunctionTable};
use crate::{aside, exports, hosted, others, xpti};
use rur::core::{entry, fork};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use ur_api::edge::{args, report};
use ur_api::sys::{ApiVersion, Backend, Code, DeviceInitFlags, LoaderConfigHandle};
use ur_api::{Result, ensure, error};

/// For OpenCL interop, libsycl takes its `cl*` functions from a library that is loaded already
/// and has the name of Intel's adapter.
const INTEROP: &str = "libur_adapter_opencl.so";

pub struct Active {
    shim: &'static Shim,
    /// As the exports have them.
    exported: FunctionTable,
    /// As the dispatch tables have them.
    slots: FunctionTable,
}

pub fn get(caller: Caller) -> Result<&'static Active> {
    static ACTIVE: OnceLock<Active> = OnceLock::new();
    let choice = choice::get(caller)?;
    Ok(ACTIVE.get_or_init(|| {
        let shim = choice.shim;
        let exported = others::beside(shim.slots(), choice);
        let slots = hosted::with_counted_adapters(exported);
        let whole: Vec<FunctionPointer> = shim.order().map(|at| slots[at]).collect();
        ur_api::object::SHIM_TABLE.store(whole.leak().as_mut_ptr().cast(), Relaxed);
        ur_api::edge::HAS_CAPTURE_CODES.store(shim.release >= "2026.2", Relaxed);
        if exported == CORE {
            exports::lead_to_core();
        } else {
            exports::lead_to(Box::leak(Box::new(exported)));
        }
        if rur_shim_stub::open_beside(INTEROP).is_none() {
            rur::core::log::start();
            tracing::warn!("SYCL's OpenCL interop will fail: cannot open rur's {INTEROP}");
        }
        Active { shim, exported, slots }
    }))
}

/// Every `urLoaderInit` comes here, since a second libsycl may be of another release.
///
/// # Safety
/// As for `urLoaderInit`.
pub unsafe extern "C" fn init(flags: DeviceInitFlags, config: LoaderConfigHandle) -> Code {
    // SAFETY: the caller's promise.
    unsafe {
        if let Some(own) = aside::decide() {
            return match report::guard(
                Backend::UNKNOWN,
                "urLoaderInit",
                choice::refuse_later_mixture,
            ) {
                Code::SUCCESS => own.init(flags, config),
                refusal => refusal,
            };
        }
        let start = || get(Caller::Program).map(|it| it.start_xpti(config));
        match fork::is_child() {
            true => entry::urLoaderInit(flags, config),
            false => match report::guard(Backend::UNKNOWN, "urLoaderInit", start) {
                Code::SUCCESS => entry::urLoaderInit(flags, config),
                refusal => refusal,
            },
        }
    }
}

/// The `urGet*ProcAddrTable` functions.
///
/// # Safety
/// `out` must be null or have room for the table.
pub unsafe fn get_table(
    getter: &'static str,
    version: ApiVersion,
    out: *mut FunctionPointer,
) -> Code {
    // The program's own loader calls its getters by their names, and so reaches these.
    if let Some(own) = aside::current() {
        type Getter = unsafe extern "C" fn(ApiVersion, *mut FunctionPointer) -> Code;
        // SAFETY: the caller's promise, and every getter has this signature.
        let call = |it| unsafe { std::mem::transmute::<FunctionPointer, Getter>(it)(version, out) };
        return own.find(getter).map_or(Code::UNSUPPORTED_VERSION, call);
    }
    report::guard(Backend::UNKNOWN, getter, || {
        let active = get(Caller::Program)?;
        // SAFETY: the caller's promise.
        unsafe { active.fill(&active.slots, getter, version, out) }
    })
}

impl Active {
    /// Where Intel's loader would: once the tracing layer is asked for by name.
    ///
    /// # Safety
    /// `config` must be null or live.
    unsafe fn start_xpti(&self, config: LoaderConfigHandle) {
        let named =
            rur::core::layers_named(&std::env::var_os("UR_ENABLE_LAYERS").unwrap_or_default());
        // SAFETY: the caller's promise.
        let mut layers = unsafe { rur::core::config::setup(config) }.enabled;
        layers.extend(named.into_iter().flatten());
        if layers.contains(&"UR_LAYER_TRACING")
            && let Some(notifying) = xpti::over(self.exported, self.shim)
        {
            exports::lead_to(Box::leak(Box::new(notifying)));
        }
    }

    pub fn slots(&self) -> FunctionTable {
        self.slots
    }

    /// Writes those of `slots` that belong in the table of `getter`.
    ///
    /// # Safety
    /// `out` must be null or have room for the table.
    pub unsafe fn fill(
        &self,
        slots: &FunctionTable,
        getter: &str,
        version: ApiVersion,
        out: *mut FunctionPointer,
    ) -> Result<()> {
        let (out, release) = (args::non_null(out, "pDdiTable")?, self.shim.release);
        // Every other version lays its tables out differently.
        ensure!(
            version == ApiVersion::CURRENT,
            UNSUPPORTED_VERSION,
            "rur has no table of {version:?}"
        );
        let table = (self.shim.table(getter))
            .ok_or_else(|| error!(UNSUPPORTED_VERSION, "oneAPI {release} has no such table"))?;
        for (index, at) in table.iter().enumerate() {
            // SAFETY: the caller's promise.
            unsafe { out.add(index).write(slots[*at]) };
        }
        Ok(())
    }
}
