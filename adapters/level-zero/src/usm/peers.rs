//! Which cards have the device memory of which others mapped.
//!
//! The driver maps a peer's memory for a command that names it. A kernel that loads the address needs
//! it resident, which can cost as much of the host's memory. So that waits until access is enabled.
//!
//! Disabling access waits for queued work, and then asks the driver to evict the memory. Intel's
//! driver refuses that for most allocations, which then stay resident until they are freed.
//! Imported and virtual memory are left to the driver.

use crate::driver::{Route, ZeDevice, ZeMemory};
use crate::driver_context::DriverContext;
use crate::memory::drain;
use crate::{Context, Device, variables};
use parking_lot::RwLock;
use ur_api::Result;

/// Each pair of devices that the application has named. An allocation holds it for reading.
static ENABLED: RwLock<Vec<([ZeDevice; 2], Route)>> = RwLock::new(Vec::new());

fn route(user: &Device, owner: &Device) -> Route {
    Route { user: user.card(), owner: owner.card() }
}

fn is_open(enabled: &[([ZeDevice; 2], Route)], route: Route) -> bool {
    enabled.iter().any(|it| it.1 == route) || variables::is_always_resident_on_peers()
}

pub fn enable_peer_access(user: &Device, owner: &Device) -> Result<()> {
    let (pair, route) = ([user.raw, owner.raw], route(user, owner));
    let (contexts, mut enabled) = (DriverContext::all(), ENABLED.write());
    if !is_open(&enabled, route) {
        contexts.iter().try_for_each(|it| it.raw.open_route(route)).inspect_err(|_| {
            contexts.iter().for_each(|it| it.raw.close_route(route));
        })?;
    }
    if !enabled.contains(&(pair, route)) {
        enabled.push((pair, route));
    }
    Ok(())
}

pub fn disable_peer_access(user: &Device, owner: &Device) -> Result<()> {
    let (entry, contexts) = (([user.raw, owner.raw], route(user, owner)), DriverContext::all());
    if !ENABLED.read().contains(&entry) {
        return Ok(());
    }
    // Kernels that are queued already still count on the access.
    contexts.iter().filter(|it| it.raw.has_offers(entry.1)).try_for_each(|it| drain(it))?;
    let mut enabled = ENABLED.write();
    enabled.retain(|it| *it != entry);
    if !is_open(&enabled, entry.1) {
        contexts.iter().for_each(|it| it.raw.close_route(entry.1));
    }
    Ok(())
}

impl Context {
    /// Makes the memory of `owner` resident on the peers that have access, now or later.
    pub(super) fn offer_to_peers(
        &self,
        owner: &Device,
        memory: &ZeMemory,
        size: usize,
    ) -> Result<()> {
        let mut peers = Vec::new();
        for home in self.homes.iter().filter(|home| home.card() != owner.card()) {
            peers.extend(home.reaches(owner)?.then(|| (home.raw, route(home, owner))));
        }
        if !peers.is_empty() {
            let enabled = ENABLED.read();
            for (device, _) in peers.iter().filter(|it| is_open(&enabled, it.1)) {
                memory.make_resident(*device, size)?;
            }
            memory.offer(size, peers);
        }
        Ok(())
    }
}
