//! Sysman, as far as free memory. Its handles are not those of the core.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::DRIVER;
use super::prelude::*;

pub struct SysmanDriver {
    cards: Vec<Ref<SysmanCard>>,
}

pub struct SysmanCard {
    card: Ref<Device>,
    memories: Vec<Ref<SysmanMemory>>,
}

/// The memory of one tile.
pub struct SysmanMemory(Ref<Device>);

object!(SysmanDriver, ze_driver_handle_t, "Sysman driver");
object!(SysmanCard, ze_device_handle_t, "Sysman device");
object!(SysmanMemory, zes_mem_handle_t, "Sysman memory");

static SYSMAN: LazyLock<Ref<SysmanDriver>> = LazyLock::new(|| {
    let card = |card: &Ref<Device>| {
        let tiles = if card.tiles.is_empty() { std::slice::from_ref(card) } else { &card.tiles };
        let memories =
            tiles.iter().map(|tile| objects::permanent(SysmanMemory(tile.clone()))).collect();
        objects::permanent(SysmanCard { card: card.clone(), memories })
    };
    objects::permanent(SysmanDriver { cards: DRIVER.cards.iter().map(card).collect() })
});

static INITIALISED: AtomicBool = AtomicBool::new(false);

/// The older way in, under which a core device serves as Sysman's.
fn is_enabled_by_variable() -> bool {
    std::env::var_os("ZES_ENABLE_SYSMAN").is_some_and(|value| value == "1")
}

fn find_card(handle: zes_device_handle_t) -> Result<Ref<SysmanCard>> {
    let core = objects::find::<Device>(handle.0).ok().filter(|_| is_enabled_by_variable());
    let card = core.and_then(|device| SYSMAN.cards.iter().find(|card| card.card.contains(&device)));
    ensure!(config().sysman, ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, "the driver lacks Sysman");
    card.cloned().map_or_else(|| objects::find(handle.0), Ok)
}

pub fn zesInit(flags: zes_init_flags_t) -> Result {
    check_range("Sysman init flags", flags, 0x1)?;
    super::check_init_succeeds()?;
    ensure!(config().sysman, ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, "the driver lacks Sysman");
    ensure!(
        config().sysman_beside_variable || !is_enabled_by_variable(),
        ZE_RESULT_ERROR_UNINITIALIZED,
        "ZES_ENABLE_SYSMAN has started Sysman the older way"
    );
    INITIALISED.store(true, SeqCst);
    Ok(())
}

pub fn zesDriverGet(count: &mut u32, drivers: Array<zes_driver_handle_t>) -> Result {
    ensure!(INITIALISED.load(SeqCst), ZE_RESULT_ERROR_UNINITIALIZED, "zesInit has not succeeded");
    drivers.answer(count, [SYSMAN.handle()])
}

pub fn zesDeviceGet(
    driver: Ref<SysmanDriver>,
    count: &mut u32,
    devices: Array<zes_device_handle_t>,
) -> Result {
    devices.answer(count, driver.cards.iter().map(|card| card.handle()))
}

pub fn zesDriverGetDeviceByUuidExp(
    driver: Ref<SysmanDriver>,
    uuid: zes_uuid_t,
    device: &mut zes_device_handle_t,
    is_tile: &mut ze_bool_t,
    tile: &mut u32,
) -> Result {
    for card in &driver.cards {
        if let Some(found) =
            card.card.tiles.iter().chain([&card.card]).find(|device| device.uuid() == uuid.id)
        {
            (*is_tile, *tile) = (found.tile.is_some().into(), found.tile.unwrap_or(0));
            return give(device, card.handle());
        }
    }
    Err(refusal!(ZE_RESULT_ERROR_INVALID_ARGUMENT, "no device has this UUID"))
}

pub fn zesDeviceGetProperties(
    card: zes_device_handle_t,
    mut properties: Properties<zes_device_properties_t>,
) -> Result {
    let card = &find_card(card)?.card;
    let (numSubdevices, modelName) = (card.tiles.len() as u32, c_array(&card.facts().name));
    properties.set(zes_device_properties_t {
        core: card.properties(),
        numSubdevices,
        modelName,
        ..Default::default()
    });
    Ok(())
}

pub fn zesDeviceEnumMemoryModules(
    card: zes_device_handle_t,
    count: &mut u32,
    memories: Array<zes_mem_handle_t>,
) -> Result {
    memories.answer(count, find_card(card)?.memories.iter().map(|memory| memory.handle()))
}

pub fn zesMemoryGetProperties(
    memory: Ref<SysmanMemory>,
    mut properties: Properties<zes_mem_properties_t>,
) -> Result {
    properties.set(zes_mem_properties_t {
        r#type: ZES_MEM_TYPE_DDR,
        onSubdevice: memory.0.tile.is_some().into(),
        subdeviceId: memory.0.tile.unwrap_or(0),
        location: if memory.0.facts().integrated { ZES_MEM_LOC_SYSTEM } else { ZES_MEM_LOC_DEVICE },
        physicalSize: memory.0.facts().memory,
        busWidth: -1,
        numChannels: -1,
        ..Default::default()
    });
    Ok(())
}

pub fn zesMemoryGetState(
    memory: Ref<SysmanMemory>,
    mut state: Properties<zes_mem_state_t>,
) -> Result {
    let size = memory.0.facts().memory;
    (state.health, state.size, state.free) =
        (ZES_MEM_HEALTH_OK, size, size - memory.0.banks[0].load(SeqCst));
    Ok(())
}
