//! Contexts. Everything made in one must be destroyed before it.

use super::prelude::*;
use super::{Driver, Image};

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

/// All memory is always resident, so only the arguments are checked.
pub fn zeContextMakeMemoryResident(
    context: Ref<Context>,
    device: Ref<Device>,
    address: Address,
    size: usize,
) -> Result {
    context.check_has(&device)?;
    let known =
        !super::memory_at(&context, &device, address, size, super::Access::Point)?.is_empty();
    ensure!(known, ZE_RESULT_ERROR_INVALID_ARGUMENT, "{:#x} is not the driver's memory", address.0);
    Ok(())
}

pub fn zeContextMakeImageResident(
    context: Ref<Context>,
    device: Ref<Device>,
    image: Ref<Image>,
) -> Result {
    context.check_has(&device)?;
    check_same_context(&context, &image.context, "image")
}

pub use {
    zeContextMakeImageResident as zeContextEvictImage,
    zeContextMakeMemoryResident as zeContextEvictMemory,
};
