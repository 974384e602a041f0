//! Contexts. Everything made in one must be destroyed before it.

use super::Driver;
use super::prelude::*;

#[derive(Default)]
pub struct Context {
    /// Empty for all of the driver's.
    devices: Vec<Ref<Device>>,
}

object!(Context, ze_context_handle_t, "context");

impl Context {
    pub fn check_has(&self, device: &Device) -> Result {
        let has = self.devices.is_empty() || self.devices.iter().any(|own| own.contains(device));
        demand!(has, ZE_RESULT_ERROR_INVALID_ARGUMENT, "the device is not one of the context's");
        Ok(())
    }
}

pub fn check_same_context(context: &Ref<Context>, other: &Ref<Context>, what: &str) -> Result {
    demand!(
        context.is(other),
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "the {what} belongs to another context"
    );
    Ok(())
}

pub fn zeContextCreate(
    _: Ref<Driver>,
    desc: Desc<ze_context_desc_t>,
    context: &mut ze_context_handle_t,
) -> Result {
    create(&desc, Vec::new(), context)
}

pub fn zeContextCreateEx(
    _: Ref<Driver>,
    desc: Desc<ze_context_desc_t>,
    count: u32,
    devices: Array<ze_device_handle_t>,
    context: &mut ze_context_handle_t,
) -> Result {
    create(&desc, devices.objects(count)?, context)
}

fn create(
    desc: &ze_context_desc_t,
    devices: Vec<Ref<Device>>,
    context: &mut ze_context_handle_t,
) -> Result {
    check_range("context flags", desc.flags, 0x1)?;
    give(context, objects::create(Context { devices }).handle())
}

pub fn zeContextDestroy(context: Ref<Context>) -> Result {
    context.destroy()
}

/// A lost device is answered for before the call gets here.
pub fn zeContextGetStatus(_: Ref<Context>) -> Result {
    Ok(())
}
