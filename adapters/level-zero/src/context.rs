use crate::bindless::Bindless;
use crate::command_list::{CommandList, ListKind, feed_all};
use crate::driver::{EventKind, ZeContext, ZeDevice, ZeEventPool, ZeMemory, is_closing};
use crate::driver_context::DriverContext;
use crate::memory::Mapped;
use crate::queue::Gates;
use crate::signal::Signal;
use crate::{Device, LevelZero, Platform};
use rur_adapter_common::devices::distinct;
use rur_adapter_common::sync::NativeUse;
use rur_adapter_common::usm::{DeviceMemory, Limits, Pool};
use rur_adapter_common::{facts, lock};
use std::sync::{Arc, Mutex, MutexGuard};
use ur_api::adapter::{self, Callback, Native};
use ur_api::sys::ContextInfo;
use ur_api::{Answer, Error, Object, Ref, Result, ensure, error};
use ze_sys::ZE_DEVICE_PROPERTY_FLAG_INTEGRATED;

/// How many lists of one kind are kept that no queue has. Command lists are slow to make.
const SPARE_LISTS: usize = 8;

pub struct Context {
    /// Every list that may have work, also after its queue is gone.
    pub lists: Mutex<Vec<Arc<CommandList>>>,
    pub mapped: Mutex<Mapped>,
    pub bindless: Mutex<Bindless>,
    pub gates: Gates,
    pub driver: Arc<DriverContext>,
    /// Never empty.
    pub devices: Vec<Ref<Device>>,
    /// The devices that are no part of another. Each gets its own modules, buffers and images.
    pub homes: Vec<Ref<Device>>,
    pub spans_cards: bool,
    pub pool: Arc<Pool>,
    moving: Mutex<()>,
    deleters: Mutex<Vec<Callback>>,
}

impl Context {
    fn new(driver: Arc<DriverContext>, devices: Vec<Ref<Device>>, limits: Limits) -> Ref<Self> {
        let mut homes = Vec::<Ref<Device>>::new();
        for device in &devices {
            if !homes.iter().any(|home| home.contains(device)) {
                homes.retain(|home| !device.contains(home));
                homes.push(device.clone());
            }
        }
        devices.iter().for_each(|device| driver.native_work.add_card(device.card()));
        Ref::new(Self {
            lists: Mutex::default(),
            mapped: Mutex::default(),
            bindless: Mutex::default(),
            gates: Gates::default(),
            pool: Pool::new(
                Arc::<DriverContext>::downgrade(&driver),
                driver.tracker.clone(),
                limits,
            ),
            driver,
            spans_cards: devices.iter().any(|device| device.card() != devices[0].card()),
            devices,
            homes,
            moving: Mutex::default(),
            deleters: Mutex::default(),
        })
    }

    #[inline]
    pub fn raw(&self) -> &ZeContext {
        &self.driver.raw
    }

    /// For events that any device of the context may signal or wait for.
    pub fn event_pool(&self, kind: EventKind) -> ZeEventPool {
        ZeEventPool::new(self.raw(), self.homes.iter().map(|device| device.raw).collect(), kind)
    }

    pub fn platform(&self) -> &Platform {
        &self.devices[0].platform
    }

    /// The index of the home that serves `device`.
    #[inline]
    pub fn home_of(&self, device: &Device) -> Result<usize> {
        let home = self.homes.iter().position(|home| home.contains(device));
        home.ok_or_else(|| error!(INVALID_DEVICE, "{} is not in the context", device.name()))
    }

    /// The object for a device that the driver names in an answer about this context.
    pub fn device(&self, raw: ZeDevice) -> Result<Ref<Device>> {
        match self.devices.iter().find(|device| device.raw == raw) {
            Some(device) => Ok(device.clone()),
            None => Device::find(raw.native()),
        }
    }

    /// Keeps buffers on their devices from the moment that work finds them until it is queued.
    #[inline]
    pub fn hold_buffers(&self) -> Option<MutexGuard<'_, ()>> {
        (self.homes.len() > 1).then(|| lock(&self.moving))
    }

    /// A copy, since the driver may block under a list's lock, and the others must not wait for that.
    fn busy_lists(&self) -> Vec<Arc<CommandList>> {
        lock(&self.lists).iter().filter(|list| !list.is_known_idle()).cloned().collect()
    }

    /// The ends of all work that is queued in this context.
    pub fn ends_of_work(&self) -> Result<Vec<Arc<Signal>>> {
        self.busy_lists().iter().filter_map(|list| list.end().transpose()).collect()
    }

    /// A list that no queue has: an idle one, else a new one, and a busy one only if many are.
    pub fn command_list(&self, kind: ListKind) -> Result<Arc<CommandList>> {
        let mut lists = lock(&self.lists);
        let is_spare = |list: &Arc<CommandList>| Arc::strong_count(list) == 1;
        // A list that native code has known is never given to another queue.
        let is_spent = |list: &mut _| is_spare(list) && list.is_shared() && list.is_over();
        let mut ended: Vec<_> = lists.extract_if(.., is_spent).collect();
        let fits =
            |list: &Arc<CommandList>| is_spare(list) && list.kind == kind && !list.is_shared();
        let mut spare = 0;
        ended.extend(lists.extract_if(.., |list| {
            spare += usize::from(fits(list));
            fits(list) && spare > SPARE_LISTS && list.is_over()
        }));
        let idle = lists.iter().find(|list| fits(list) && list.is_over());
        let chosen =
            match idle.or_else(|| lists.iter().find(|list| spare >= SPARE_LISTS && fits(list))) {
                // The next queue has no part in an earlier one's failure.
                Some(list) => Ok(list.clone()).inspect(|list| _ = list.report_failure()),
                None => CommandList::create(self, kind).map(|list| lists.push_mut(list).clone()),
            };
        drop(lists);
        // A queued wait for a counter-based event reads memory of the list that has signalled it.
        if !ended.is_empty() {
            self.retire(ended);
        }
        chosen
    }
}

impl Drop for Context {
    /// It waits for its work, since the application may destroy the native context next.
    #[allow(unsafe_code)]
    fn drop(&mut self) {
        let deleters = std::mem::take(&mut *lock(&self.deleters));
        self.gates.close();
        if !is_closing() {
            for list in self.busy_lists() {
                if list.timeline.wait().or_else(|_| list.timeline.wait()).is_err()
                    && !list.is_over()
                {
                    // Nothing tells when its work ends, so all that this may use is left with the driver.
                    std::mem::forget((list, self.driver.clone()));
                }
            }
            feed_all();
            self.driver.tracker.collect();
        }
        self.unpin_all();
        // Image memory keeps its context, so only views are left.
        drop(std::mem::take(&mut *lock(&self.bindless)));
        self.retire(std::mem::take(&mut lock(&self.mapped).opened));
        deleters.into_iter().for_each(|deleter| deleter());
        // SAFETY: they are the pool's allocations, which nothing else frees.
        let own = |handle| unsafe { ZeMemory::import(self.raw(), Native { handle, owned: true }) };
        self.retire(Vec::from_iter(self.pool.close().into_iter().map(own)));
    }
}

/// The distinct devices of a new context, and the limits of its pool.
fn prepare(wanted: &[&Object<Device>]) -> Result<(Vec<Ref<Device>>, Limits)> {
    let devices = distinct(wanted, |it| &it.platform, Device::name)?;
    let bytes = |device: &Ref<Device>| {
        let total = device.raw.memories().map_or(0, |all| all.iter().map(|it| it.totalSize).sum());
        device.properties.core.maxMemAllocSize.max(total)
    };
    let is_hosts =
        devices.iter().any(|it| it.properties.core.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED != 0);
    let limits =
        Limits::of(DeviceMemory { bytes: devices.iter().map(bytes).min().unwrap_or(0), is_hosts })?;
    Ok((devices, limits))
}

impl adapter::Context<LevelZero> for Context {
    fn create(wanted: &[&Object<Device>]) -> Result<Ref<Self>> {
        let (devices, limits) = prepare(wanted)?;
        let platform = &devices[0].platform;
        Ok(Self::new(DriverContext::of(ZeContext::new(platform.raw)?, platform).0, devices, limits))
    }

    fn info(&self, query: ContextInfo) -> Result<Answer> {
        Ok(match query {
            ContextInfo::NUM_DEVICES => (self.devices.len() as u32).into(),
            ContextInfo::DEVICES => Answer::objects(&self.devices),
            ContextInfo::USM_MEMCPY2D_SUPPORT => true.into(),
            ContextInfo::USM_FILL2D_SUPPORT => facts::OFFERS_FILL_2D.into(),
            _ => return Err(Error::unanswered()),
        })
    }

    fn on_destroy(&self, deleter: Callback) {
        lock(&self.deleters).push(deleter);
    }

    fn native(&self) -> usize {
        self.expose();
        self.raw().native()
    }

    #[allow(unsafe_code)]
    unsafe fn import(native: Native, devices: &[&Object<Device>]) -> Result<Ref<Self>> {
        ensure!(
            !devices.is_empty(),
            INVALID_VALUE,
            "a Level Zero context does not tell its devices, so they must be given"
        );
        let (devices, limits) = prepare(devices)?;
        // SAFETY: the caller's promise.
        let (driver, is_new) =
            DriverContext::of(unsafe { ZeContext::import(native) }, &devices[0].platform);
        let context = Self::new(driver, devices, limits);
        // Its owner may destroy it at any time after this one's release, so no thread of rur's may be
        // left with any of its memory.
        if is_new {
            context.driver.expose_as(NativeUse::Unseen)
        } else {
            context.expose()
        }
        Ok(context)
    }

    fn check_has_usm(&self) -> Result<()> {
        Ok(())
    }

    fn with_room<T>(&self, attempt: impl Fn() -> Result<T>) -> Result<T> {
        self.pool.with_room(attempt)
    }
}
