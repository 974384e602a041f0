//! The application's own memory: pinned for copies, or registered as USM.

use crate::Context;
use crate::driver::{ZeHostPointer, is_closing};
use crate::driver_context::DriverContext;
use crate::memory::drain;
use rur_adapter_common::lock;
use std::ops::Range;
use std::sync::Mutex;
use ur_api::sys::UsmType;
use ur_api::{Result, ensure, error};
use ze_sys::*;

/// The driver has one list for all contexts, and counts no references.
static PINS: Mutex<Vec<Pin>> = Mutex::new(Vec::new());

struct Pin {
    memory: ZeHostPointer,
    /// The address of each context that has asked, with the address that it has named.
    users: Vec<(usize, usize)>,
}

/// Takes out the pins that are left without a user. The application may unmap their memory next, so
/// they end now, after the copies that name them.
fn unpin(leave: impl Fn(&mut Vec<(usize, usize)>)) {
    let mut pins = lock(&PINS);
    pins.iter_mut().for_each(|pin| leave(&mut pin.users));
    let unused = pins.iter().filter(|pin| pin.users.is_empty());
    let ranges = Vec::from_iter(unused.map(|pin| pin.memory.range.clone()));
    drop(pins);
    for range in ranges {
        for context in DriverContext::all().into_iter().filter(|_| !is_closing()) {
            context.tracker.wait_for_users(range.clone());
        }
        lock(&PINS).retain(|pin| !pin.users.is_empty() || pin.memory.range != range);
    }
}

impl Context {
    fn identity(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// USM needs no pin, and what the driver refuses is copied without one.
    ///
    /// # Safety
    /// The memory must stay mapped until it is unpinned, or the context ends.
    #[allow(unsafe_code)]
    pub unsafe fn pin(&self, range: Range<usize>) {
        if !matches!(self.owner(range.start), Ok((UsmType::UNKNOWN, _))) {
            return;
        }
        let (driver, user) = (self.platform().raw, (self.identity(), range.start));
        let mut pins = lock(&PINS);
        let overlaps = |ZeHostPointer { driver: its, range: pinned, .. }: &ZeHostPointer| {
            its.native() == driver.native() && pinned.start < range.end && range.start < pinned.end
        };
        match pins.iter_mut().find(|pin| overlaps(&pin.memory)) {
            Some(pin) => pin.users.push(user),
            None => {
                // SAFETY: the caller's promise, and `unpin` waits for the commands.
                let memory = unsafe { ZeHostPointer::new(driver, range) };
                pins.extend(memory.map(|memory| Pin { memory, users: vec![user] }));
            }
        }
    }

    /// One release undoes any number of imports, as in the driver.
    pub fn unpin(&self, start: usize) {
        unpin(|users| users.retain(|user| *user != (self.identity(), start)));
    }

    pub fn unpin_all(&self) {
        unpin(|users| users.retain(|user| user.0 != self.identity()));
    }

    /// # Safety
    /// The memory must stay mapped until it is unregistered, or the context ends.
    #[allow(unsafe_code)]
    pub unsafe fn register(&self, range: Range<usize>, is_read_only: bool) -> Result<()> {
        ensure!(
            self.platform().has(ZE_EXTERNAL_MEMORY_MAPPING_EXT_NAME),
            UNSUPPORTED_FEATURE,
            "the driver lacks {ZE_EXTERNAL_MEMORY_MAPPING_EXT_NAME}"
        );
        let page = rustix::param::page_size();
        ensure!(
            (range.start | range.end).is_multiple_of(page),
            INVALID_VALUE,
            "{range:x?} are no whole pages of {page} bytes"
        );
        let size = self.checked_size(None, range.len())?;
        let is_usm = |address| Result::Ok(self.driver.ask_owner(address)?.0 != UsmType::UNKNOWN);
        let mut mapped = lock(&self.mapped);
        let is_taken = is_usm(range.start)?
            || is_usm(range.end - 1)?
            || mapped.registered.iter().any(|it| range.contains(&it.address()));
        ensure!(!is_taken, INVALID_VALUE, "a part of {range:x?} is USM already");
        let flags = if is_read_only { ZE_HOST_MEM_ALLOC_FLAG_MEM_READ_ONLY } else { 0 };
        // SAFETY: the caller's promise.
        mapped.registered.push(unsafe { self.raw().map_host(range.start, size, flags) }?);
        Ok(())
    }

    /// Any kernel may reach the memory, and the application may unmap it next.
    pub fn unregister(&self, start: usize) -> Result<()> {
        let find = || {
            let mapped = lock(&self.mapped);
            let index = mapped.registered.iter().position(|it| it.address() == start);
            index.map(|index| (mapped, index)).ok_or_else(|| {
                error!(
                    INVALID_VALUE,
                    "{start:#x} starts no memory that this context has registered"
                )
            })
        };
        find().map(drop)?;
        drain(&self.driver)?;
        let memory = find().map(|(mut mapped, index)| mapped.registered.swap_remove(index))?;
        memory.free()
    }
}
