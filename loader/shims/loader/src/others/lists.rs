//! The loader's own lists, with other makers' adapters in them. Each function needs its arguments
//! to keep the ABI's rules.

use super::{Other, all, maker_of};
use rur::core::select::{DevicePosition, Selection};
use rur::core::{ask, entry};
use ur_api::Result;
use ur_api::edge::args::FromRaw;
use ur_api::edge::outputs::{Out, OutList};
use ur_api::edge::report;
use ur_api::sys::*;

/// Ours come first, so that their devices keep their numbers.
pub unsafe extern "C" fn adapters(room: u32, first: *mut AdapterHandle, count: *mut u32) -> Code {
    let mut own = 0;
    // SAFETY: the ABI's rules; the core has checked that the list has `room`.
    unsafe {
        let code = entry::urAdapterGet(room, first, &mut own);
        if code == Code::SUCCESS {
            for (index, other) in (own..room).zip(all()) {
                first.add(index as usize).write(other.acquire());
            }
            if !count.is_null() {
                count.write(own + all().len() as u32);
            }
        }
        code
    }
}

pub unsafe extern "C" fn selected_devices(
    platform: PlatformHandle,
    kind: DeviceType,
    room: u32,
    first: *mut DeviceHandle,
    count: *mut u32,
) -> Code {
    // SAFETY: the ABI's rules.
    unsafe {
        let Some(other) = maker_of(platform.0) else {
            return entry::urDeviceGetSelected(platform, kind, room, first, count);
        };
        report::guard(Backend::UNKNOWN, "urDeviceGetSelected", || {
            let list = OutList::from_raw((room, first), "phDevices")?;
            let count = Option::<Out<u32>>::from_raw(count, "pNumDevices")?;
            list.fill(selected_roots(other, platform, kind)?, |device| device.0, count)
        })
    }
}

unsafe fn selected_roots(
    other: &Other,
    platform: PlatformHandle,
    kind: DeviceType,
) -> Result<Vec<DeviceHandle>> {
    let table = &other.essential;
    // SAFETY: the platform is live, and `ask` passes room as it states.
    unsafe {
        let devices = |kind| {
            ask::list(|room, first, count| (table.urDeviceGet)(platform, kind, room, first, count))
        };
        let wanted = devices(kind)?;
        let Some(selection) = Selection::from_environment()? else { return Ok(wanted) };
        let backend = ask::answer::<Backend>(|room, value, size| {
            (table.urPlatformGetInfo)(platform, PlatformInfo::BACKEND, room, value, size)
        })?;
        let mut selected = Vec::new();
        for (number, device) in (0..).zip(devices(DeviceType::ALL)?) {
            let kind = ask::answer::<DeviceType>(|room, value, size| {
                (table.urDeviceGetInfo)(device, DeviceInfo::TYPE, room, value, size)
            })?;
            let is_taken = selection.takes(&DevicePosition { backend, kind, path: vec![number] });
            selected.extend((is_taken && wanted.contains(&device)).then_some(device));
        }
        Ok(selected)
    }
}
