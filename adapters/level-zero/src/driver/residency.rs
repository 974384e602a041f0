//! The device memory of a context that other cards may come to use.

use super::{ZeContext, ZeDevice, ZeMemory};
use rur_adapter_common::lock;
use std::ffi::c_void;
use ur_api::Result;
use ur_api::sys::Code;

/// Two cards, of which the first uses the memory of the second.
#[derive(Clone, Copy, PartialEq)]
pub struct Route {
    pub user: ZeDevice,
    pub owner: ZeDevice,
}

pub(super) struct Offer {
    size: usize,
    /// The devices that could use the memory.
    peers: Vec<(ZeDevice, Route)>,
}

impl ZeMemory {
    /// Fails only for lack of memory. A driver that refuses for another cause still does it for a
    /// command that names the memory.
    pub fn make_resident(&self, device: ZeDevice, size: usize) -> Result<()> {
        self.context().make_resident(device, self.address(), size)
    }

    /// Lists the memory, until it is freed, for [`ZeContext::open_route`].
    pub fn offer(&self, size: usize, peers: Vec<(ZeDevice, Route)>) {
        lock(self.context().offers()).insert(self.address(), Offer { size, peers });
    }
}

impl ZeContext {
    fn make_resident(&self, device: ZeDevice, address: usize, size: usize) -> Result<()> {
        let memory = address as *mut c_void;
        // SAFETY: the handles are live, and the driver only looks the range up.
        let made =
            unsafe { call!(zeContextMakeMemoryResident(self.raw(), device.0, memory, size)) };
        made.or_else(|error| match error.code() {
            Code::OUT_OF_DEVICE_MEMORY | Code::OUT_OF_HOST_MEMORY => Err(error),
            _ => Ok(()),
        })
    }

    /// The lock keeps the memory from being freed meanwhile.
    fn each_offer(
        &self,
        route: Route,
        mut visit: impl FnMut(ZeDevice, usize, usize) -> Result<()>,
    ) -> Result<()> {
        lock(self.offers()).iter().try_for_each(|(address, Offer { size, peers })| {
            let mut users = peers.iter().filter(|it| it.1 == route);
            users.try_for_each(|(device, _)| visit(*device, *address, *size))
        })
    }

    pub fn has_offers(&self, route: Route) -> bool {
        lock(self.offers()).values().any(|offer| offer.peers.iter().any(|it| it.1 == route))
    }

    pub fn open_route(&self, route: Route) -> Result<()> {
        self.each_offer(route, |device, address, size| self.make_resident(device, address, size))
    }

    /// Intel's driver refuses to evict most memory from a peer. That stays until it is freed.
    pub fn close_route(&self, route: Route) {
        _ = self.each_offer(route, |device, address, size| {
            // SAFETY: the handles are live, and the driver only looks the range up.
            _ = unsafe { call!(zeContextEvictMemory(self.raw(), device.0, address as _, size)) };
            Ok(())
        });
    }
}
