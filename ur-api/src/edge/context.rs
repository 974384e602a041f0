use super::adapter::{AdapterOf, counted};
use super::args::{self, Releasing};
use super::outputs::{Out, Reply};
use crate::adapter::{Adapter, Context};
use crate::sys::{
    ContextExtendedDeleter, ContextHandle, ContextInfo, ContextNativeProperties, ContextProperties,
};
use crate::{Object, Result, ensure};
use std::ffi::c_void;

counted!(context_retain, context_release, A::Context);

pub fn context_create<A: Adapter>(
    devices: &[&Object<A::Device>],
    properties: Option<&ContextProperties>,
    out: Out<ContextHandle>,
) -> Result<()> {
    ensure!(!devices.is_empty(), INVALID_SIZE, "a context needs a device, and DeviceCount is zero");
    if let Some(properties) = properties {
        args::known(properties.flags, "pProperties->flags")?;
    }
    out.give(A::Context::create(devices)?)
}

pub fn context_get_info<A: Adapter>(
    context: &Object<A::Context>,
    query: ContextInfo,
    reply: Reply,
) -> Result<()> {
    let answer = match query {
        ContextInfo::REFERENCE_COUNT => context.reference_count().into(),
        _ => context.info(query)?,
    };
    reply.send(query, &answer)
}

pub fn context_get_native_handle<A: Adapter>(
    context: &Object<A::Context>,
    out: Out<usize>,
) -> Result<()> {
    out.lend(context.native())
}

pub unsafe fn context_create_with_native_handle<A: Adapter>(
    native: usize,
    _: &Object<AdapterOf<A>>,
    devices: &[&Object<A::Device>],
    properties: Option<&ContextNativeProperties>,
    out: Out<ContextHandle>,
) -> Result<()> {
    let native = args::native(native, properties.map(|it| it.isNativeHandleOwned))?;
    // SAFETY: the ABI asks for a live context.
    out.give(unsafe { A::Context::import(native, devices) }?)
}

pub unsafe fn context_set_extended_deleter<A: Adapter>(
    context: &Object<A::Context>,
    deleter: ContextExtendedDeleter,
    data: *mut c_void,
) -> Result<()> {
    let deleter = deleter.0.ok_or_else(|| args::null_pointer("pfnDeleter"))?;
    let data = data.expose_provenance();
    // SAFETY: the ABI lets the runtime call it once with `data`, on any thread.
    context.on_destroy(Box::new(move || unsafe { deleter(data as *mut c_void) }));
    Ok(())
}
