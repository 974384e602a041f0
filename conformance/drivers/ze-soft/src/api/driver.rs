//! Initialisation, and the one driver.

use std::ffi::CStr;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::prelude::*;
use crate::config::{Hierarchy, Ipc};
use crate::error::Error;
use crate::extensions::VERSION_TEXT;

pub struct Driver {
    /// Every card, whichever devices the hierarchy shows.
    pub cards: Vec<Ref<Device>>,
    default_context: Ref<Context>,
}

object!(Driver, ze_driver_handle_t, "driver");

pub static DRIVER: LazyLock<Ref<Driver>> = LazyLock::new(|| {
    let cards = (0..config().cards.len()).map(Device::card).collect();
    objects::permanent(Driver { cards, default_context: objects::permanent(Context::default()) })
});

static INITIALISED: AtomicBool = AtomicBool::new(false);

pub fn check_init_succeeds() -> Result {
    match config().init {
        ZE_RESULT_SUCCESS => Ok(()),
        code => {
            Err(Error { code, message: "initialisation was set to fail".into(), violation: false })
        }
    }
}

pub fn zeInit(flags: ze_init_flags_t) -> Result {
    check_range("init flags", flags, 0x3)?;
    check_init_succeeds()?;
    ensure!(
        flags != ZE_INIT_FLAG_VPU_ONLY,
        ZE_RESULT_ERROR_UNINITIALIZED,
        "this driver has only GPUs"
    );
    INITIALISED.store(true, SeqCst);
    Ok(())
}

pub fn zeInitDrivers(
    count: &mut u32,
    drivers: Array<ze_driver_handle_t>,
    desc: Desc<ze_init_driver_type_desc_t>,
) -> Result {
    zeInit(0)?;
    drivers.answer(count, (desc.flags & ZE_INIT_DRIVER_TYPE_FLAG_GPU != 0).then(|| DRIVER.handle()))
}

pub fn zeDriverGet(count: &mut u32, drivers: Array<ze_driver_handle_t>) -> Result {
    ensure!(INITIALISED.load(SeqCst), ZE_RESULT_ERROR_UNINITIALIZED, "zeInit has not succeeded");
    drivers.answer(count, [DRIVER.handle()])
}

pub fn zeDriverGetApiVersion(_: Ref<Driver>, version: &mut ze_api_version_t) -> Result {
    give(version, config().api)
}

pub fn zeDriverGetProperties(
    _: Ref<Driver>,
    mut properties: Properties<ze_driver_properties_t>,
) -> Result {
    properties.uuid.id = *b"ze-soft driver\0\0";
    properties.driverVersion = config().driver_version;
    if has_extension(ZE_MEMORY_FREE_POLICIES_EXT_NAME)
        && let Some(free) = properties.next::<ze_driver_memory_free_ext_properties_t>()
    {
        free.freePolicies = ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE
            | ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE;
    }
    Ok(())
}

/// As from Intel's driver, the text has no terminator.
pub fn zeIntelGetDriverVersionString(
    _: Ref<Driver>,
    text: Array<c_char>,
    size: &mut usize,
) -> Result {
    need_extension(VERSION_TEXT)?;
    let (api, build) = (config().api, config().driver_version & 0xffff);
    let version = format!("{}.{}.{build}", api.major(), api.minor());
    text.answer_all(size, &c_text(&version)[..version.len()])
}

pub fn zeDriverGetIpcProperties(
    _: Ref<Driver>,
    mut properties: Properties<ze_driver_ipc_properties_t>,
) -> Result {
    let shares = config().ipc != Ipc::Off;
    give(&mut properties.flags, if shares { ZE_IPC_PROPERTY_FLAG_MEMORY } else { 0 })
}

pub fn zeDriverGetExtensionProperties(
    _: Ref<Driver>,
    count: &mut u32,
    extensions: Array<ze_driver_extension_properties_t>,
) -> Result {
    let describe = |name: &&str| ze_driver_extension_properties_t {
        name: c_array(name),
        version: ZE_API_VERSION_1_0.0,
    };
    extensions.answer(count, config().extensions.iter().map(describe))
}

pub fn zeDriverGetExtensionFunctionAddress(
    _: Ref<Driver>,
    name: &CStr,
    function: &mut *mut c_void,
) -> Result {
    *function = crate::entry::private::find(name).unwrap_or_default();
    ensure!(!function.is_null(), ZE_RESULT_ERROR_INVALID_ARGUMENT, "there is no function {name:?}");
    Ok(())
}

pub fn zeDriverGetLastErrorDescription(_: Ref<Driver>, text: &mut *const c_char) -> Result {
    give(
        text,
        crate::entry::LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr()),
    )
}

pub fn zeDriverGetDefaultContext(driver: Ref<Driver>, context: &mut ze_context_handle_t) -> Result {
    give(context, driver.default_context.handle())
}

pub fn zeDeviceGet(
    driver: Ref<Driver>,
    count: &mut u32,
    devices: Array<ze_device_handle_t>,
) -> Result {
    let roots = driver.cards.iter().flat_map(|card| match config().hierarchy {
        Hierarchy::Flat | Hierarchy::Combined if !card.tiles.is_empty() => &card.tiles[..],
        _ => std::slice::from_ref(card),
    });
    devices.answer(count, roots.map(|device| device.handle()))
}
