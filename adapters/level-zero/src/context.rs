use crate::command_list::{CommandList, ListKind};
use crate::driver::{EventKind, ZeContext, ZeDevice, ZeEventPool, is_closing};
use crate::family::{ContextLists, Family};
use crate::memory::Mapped;
use crate::queue::Gates;
use crate::retire::Retired;
use crate::signal::Signal;
use crate::{Device, LevelZero, Platform};
use rur_adapter_common::devices::distinct;
use rur_adapter_common::pool::Pool;
use rur_adapter_common::{facts, lock};
use std::sync::{Arc, Mutex, MutexGuard};
use ur_api::adapter::{self, Callback, Native};
use ur_api::sys::ContextInfo;
use ur_api::{Answer, Error, Object, Ref, Result, ensure, error};

/// How many lists of one kind are kept that no queue has. Command lists are slow to make.
const SPARE_LISTS: usize = 8;

pub struct Context {
    /// For some busy lists, the end of the work that they had when the pool last looked.
    pub probes: Mutex<Vec<Arc<Signal>>>,
    /// Every list that may have work, also after its queue is gone.
    pub lists: Arc<ContextLists>,
    /// The family's.
    pub retired: Arc<Retired>,
    pub stranded: Mutex<Vec<Box<dyn Send>>>,
    pub mapped: Mutex<Mapped>,
    pub gates: Gates,
    pub family: Arc<Family>,
    /// Never empty.
    pub devices: Vec<Ref<Device>>,
    /// The devices that are no part of another. Each gets its own modules, buffers and images.
    pub homes: Vec<Ref<Device>>,
    pub spans_cards: bool,
    pub pool: Pool,
    moving: Mutex<()>,
    deleters: Mutex<Vec<Callback>>,
}

impl Context {
    fn new(native: ZeContext, devices: Vec<Ref<Device>>, pool: Pool) -> Ref<Self> {
        let mut homes = Vec::<Ref<Device>>::new();
        for device in &devices {
            if !homes.iter().any(|home| home.contains(device)) {
                homes.retain(|home| !device.contains(home));
                homes.push(device.clone());
            }
        }
        let lists = Arc::default();
        let family = Family::join(native, &lists);
        let context = Ref::new(Self {
            probes: Mutex::default(),
            lists,
            retired: family.retired.clone(),
            stranded: Mutex::default(),
            mapped: Mutex::default(),
            gates: Gates::default(),
            family,
            spans_cards: devices.iter().any(|device| device.card() != devices[0].card()),
            devices,
            homes,
            pool,
            moving: Mutex::default(),
            deleters: Mutex::default(),
        });
        Pool::enrol(&context);
        context
    }

    #[inline]
    pub fn raw(&self) -> &ZeContext {
        &self.family.raw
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
                Some(list) => Ok(list.clone()),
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
    fn drop(&mut self) {
        let deleters = std::mem::take(&mut *lock(&self.deleters));
        self.gates.close();
        if !is_closing() {
            // One lost device must not keep us from waiting for the others.
            for list in crate::family::busy(&self.lists) {
                let wait = || list.end()?.map_or(Ok(()), |end| end.wait());
                let _ = wait().or_else(|_| wait());
            }
            self.retired.collect();
        }
        deleters.into_iter().for_each(|deleter| deleter());
        self.pool.close(self);
    }
}

/// The distinct devices of a new context, and its pool.
fn prepare(wanted: &[&Object<Device>]) -> Result<(Vec<Ref<Device>>, Pool)> {
    let devices = distinct(wanted, |it| &it.platform, Device::name)?;
    let memory = |device: &Ref<Device>| {
        let total = device.raw.memories().map_or(0, |all| all.iter().map(|it| it.totalSize).sum());
        device.properties.core.maxMemAllocSize.max(total)
    };
    let pool = Pool::new(devices.iter().map(memory).min().unwrap_or(0))?;
    Ok((devices, pool))
}

impl adapter::Context<LevelZero> for Context {
    fn create(wanted: &[&Object<Device>]) -> Result<Ref<Self>> {
        let (devices, pool) = prepare(wanted)?;
        Ok(Self::new(ZeContext::new(devices[0].platform.raw)?, devices, pool))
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
        self.pool.expose();
        self.raw().native()
    }

    #[allow(unsafe_code)]
    unsafe fn import(native: Native, devices: &[&Object<Device>]) -> Result<Ref<Self>> {
        ensure!(
            !devices.is_empty(),
            INVALID_VALUE,
            "a Level Zero context does not tell its devices, so they must be given"
        );
        let (devices, pool) = prepare(devices)?;
        // SAFETY: the caller's promise.
        let context = Self::new(unsafe { ZeContext::import(native) }, devices, pool);
        Pool::switch_off_all_over(&**context);
        Ok(context)
    }

    fn check_has_usm(&self) -> Result<()> {
        Ok(())
    }

    fn with_room<T>(&self, attempt: impl Fn() -> Result<T>) -> Result<T> {
        self.pool.with_room(attempt)
    }
}
