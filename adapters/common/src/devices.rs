//! The devices of a new context.

use ur_api::{Object, Ref, Result, ensure};

/// `wanted` without its repeats. They must be of one platform.
pub fn distinct<D, P>(
    wanted: &[&Object<D>],
    platform: fn(&D) -> &Object<P>,
    name: fn(&D) -> String,
) -> Result<Vec<Ref<D>>> {
    let mut devices = Vec::<Ref<D>>::new();
    for device in wanted {
        ensure!(
            platform(device).is(platform(wanted[0])),
            INVALID_DEVICE,
            "{} is of another platform than {}",
            name(device),
            name(wanted[0])
        );
        if !devices.iter().any(|known| known.is(device)) {
            devices.push(device.share());
        }
    }
    Ok(devices)
}
