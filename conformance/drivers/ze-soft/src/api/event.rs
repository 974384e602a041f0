//! Event pools, and events of the two kinds.

use std::collections::BTreeSet;

use super::prelude::*;
use crate::cache;
use crate::config::CounterFlush;
use crate::engine::Signal;

pub struct EventPool {
    context: Parent<Context>,
    /// Empty for all of the context's.
    devices: Vec<Ref<Device>>,
    flags: ze_event_pool_flags_t,
    traits: Traits,
    size: u32,
    taken: Mutex<BTreeSet<u32>>,
}

object!(EventPool, ze_event_pool_handle_t, "event_pool");

#[derive(Clone, Copy)]
struct Traits {
    host_visible: bool,
    timestamps: bool,
    /// For a counter-based event, the kinds of list that may signal it.
    counter: Option<Lists>,
}

#[derive(Clone, Copy)]
struct Lists {
    immediate: bool,
    regular: bool,
}

impl Lists {
    /// Pools and single events give these two flags the same values. Neither means immediate.
    fn from_flags(flags: u32) -> Self {
        let regular = flags & ZE_EVENT_COUNTER_BASED_FLAG_NON_IMMEDIATE != 0;
        Self { immediate: !regular || flags & ZE_EVENT_COUNTER_BASED_FLAG_IMMEDIATE != 0, regular }
    }
}

struct Scopes {
    signal: ze_event_scope_flags_t,
    wait: ze_event_scope_flags_t,
}

pub struct Event {
    context: Parent<Context>,
    slot: Option<(Parent<EventPool>, u32)>,
    traits: Traits,
    /// A counter-based event gets a new one from each command that signals it.
    signal: Mutex<Arc<Signal>>,
    scopes: Scopes,
    /// The card that a host's wait flushes, whichever has signalled it.
    card: usize,
    /// The device of its latest command, if a wait reads a counter in that device's memory.
    counter_owner: Mutex<Option<Ref<Device>>>,
}

object!(Event, ze_event_handle_t, "event");

impl Event {
    fn create(
        context: Ref<Context>,
        slot: Option<(Parent<EventPool>, u32)>,
        traits: Traits,
        scopes: Scopes,
        device: Option<&Ref<Device>>,
    ) -> ze_event_handle_t {
        let signal = Signal::new(traits.counter.is_some()).into();
        let (context, counter_owner) = (Parent::new(context), Mutex::default());
        let card = device.map_or(0, |device| device.card_index);
        objects::create(Self { context, slot, traits, signal, scopes, card, counter_owner })
            .handle()
    }

    pub fn is_counter_based(&self) -> bool {
        self.traits.counter.is_some()
    }

    /// What a wait that is submitted now waits for.
    pub fn current(&self) -> Arc<Signal> {
        lock(&self.signal).clone()
    }

    /// What a command that is submitted now to `list` sets.
    pub fn arm(&self, list: &CommandList) -> Arc<Signal> {
        let mut signal = lock(&self.signal);
        if self.is_counter_based() {
            *signal = Signal::new(false);
        }
        // On a chip that needs no flush, Intel's driver makes a counter of an ordinary event too.
        let is_converted =
            list.in_order && list.is_immediate() && list.device.facts().coherent_host;
        *lock(&self.counter_owner) =
            (self.is_counter_based() || is_converted).then(|| list.device.clone());
        signal.clone()
    }

    /// Whether the command that signals it flushes its card's cache. A barrier is no work.
    pub fn signal_flushes(&self, is_work: bool) -> bool {
        let counter_flushes = is_work && config().counter_flush == CounterFlush::Signal;
        self.scopes.signal != 0 && (!self.is_counter_based() || counter_flushes)
    }

    pub fn wait_flushes(&self) -> bool {
        self.scopes.wait != 0
    }

    /// A wait of the host's.
    pub fn synchronize(&self, timeout: u64) -> Result {
        let signal = self.current();
        engine::wait(timeout, || signal.is_set())?;
        if self.is_counter_based() && config().counter_flush == CounterFlush::Wait {
            cache::flush(self.card);
        }
        Ok(())
    }

    pub fn check_may_be_awaited_by(&self, list: &CommandList) -> Result {
        let owner = lock(&self.counter_owner).clone().filter(|_| config().counters_need_peers);
        demand!(
            owner.is_none_or(|owner| list.device.can_access(&owner)),
            ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT,
            "a command waits for the counter of a card that is no peer"
        );
        Ok(())
    }

    pub fn check_visible_to(&self, list: &CommandList) -> Result {
        super::check_same_context(&list.context, &self.context, "event")?;
        let devices = self
            .slot
            .as_ref()
            .filter(|_| !self.is_counter_based())
            .map_or(&[][..], |(pool, _)| &pool.devices);
        let visible =
            devices.is_empty() || devices.iter().any(|device| device.contains(&list.device));
        demand!(
            visible,
            ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT,
            "the event's pool was not made for this device"
        );
        Ok(())
    }

    pub fn check_may_be_signalled_by(&self, list: &CommandList) -> Result {
        let Some(lists) = self.traits.counter else { return Ok(()) };
        demand!(
            list.in_order,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "only an in-order list may signal a counter-based event"
        );
        let allowed = if list.is_immediate() { lists.immediate } else { lists.regular };
        demand!(
            allowed,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "the counter-based event was not made for this kind of list"
        );
        Ok(())
    }

    pub fn check_settable(&self) -> Result {
        demand!(
            !self.is_counter_based(),
            ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
            "a counter-based event cannot be set or reset"
        );
        Ok(())
    }

    pub fn check_has_timestamps(&self) -> Result {
        demand!(
            self.traits.timestamps,
            ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT,
            "the event was made without timestamps"
        );
        Ok(())
    }

    fn check_host_visible(&self) -> Result {
        demand!(
            self.traits.host_visible,
            ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT,
            "the event is not visible to the host"
        );
        Ok(())
    }
}

pub fn timestamp_result(signal: &Signal) -> ze_kernel_timestamp_result_t {
    let (kernelStart, kernelEnd) = signal.timestamps();
    let data = ze_kernel_timestamp_data_t { kernelStart, kernelEnd };
    ze_kernel_timestamp_result_t { global: data, context: data }
}

pub fn zeEventPoolCreate(
    context: Ref<Context>,
    desc: Desc<ze_event_pool_desc_t>,
    count: u32,
    devices: Array<ze_device_handle_t>,
    pool: &mut ze_event_pool_handle_t,
) -> Result {
    check_range("event pool flags", desc.flags, 0xf)?;
    demand!(desc.count != 0, ZE_RESULT_ERROR_INVALID_SIZE, "the pool has no room for an event");
    let devices: Vec<Ref<Device>> = devices.objects(count)?;
    devices.iter().try_for_each(|device| context.check_has(device))?;
    let counter = desc.next::<ze_event_pool_counter_based_exp_desc_t>();
    counter.map(|_| need_extension(ZE_EVENT_POOL_COUNTER_BASED_EXP_NAME)).transpose()?;
    let traits = Traits {
        host_visible: desc.flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE != 0,
        timestamps: desc.flags
            & (ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP | ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP)
            != 0,
        counter: counter.map(|counter| Lists::from_flags(counter.flags)),
    };
    let context = Parent::new(context);
    give(
        pool,
        objects::create(EventPool {
            context,
            devices,
            flags: desc.flags,
            traits,
            size: desc.count,
            taken: Mutex::default(),
        })
        .handle(),
    )
}

pub fn zeEventPoolDestroy(pool: Ref<EventPool>) -> Result {
    pool.destroy().map(|()| pool.context.release())
}

pub fn zeEventPoolGetContextHandle(
    pool: Ref<EventPool>,
    context: &mut ze_context_handle_t,
) -> Result {
    give(context, pool.context.handle())
}

pub fn zeEventPoolGetFlags(pool: Ref<EventPool>, flags: &mut ze_event_pool_flags_t) -> Result {
    give(flags, pool.flags)
}

pub fn zeEventCreate(
    pool: Ref<EventPool>,
    desc: Desc<ze_event_desc_t>,
    event: &mut ze_event_handle_t,
) -> Result {
    check_range("event scopes", desc.signal | desc.wait, 0x7)?;
    let index = desc.index;
    demand!(
        index < pool.size,
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "a pool of {} has no index {index}",
        pool.size
    );
    demand!(
        lock(&pool.taken).insert(index),
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "another event has index {index} of the pool"
    );
    let slot = Some((Parent::new(pool.clone()), index));
    let scopes = Scopes { signal: desc.signal, wait: desc.wait };
    give(
        event,
        Event::create(pool.context.clone(), slot, pool.traits, scopes, pool.devices.first()),
    )
}

pub fn zeEventCounterBasedCreate(
    context: Ref<Context>,
    device: Ref<Device>,
    desc: Desc<ze_event_counter_based_desc_t>,
    event: &mut ze_event_handle_t,
) -> Result {
    check_range("event flags", desc.flags, 0x7f)?;
    check_range("event scopes", desc.signal | desc.wait, 0x7)?;
    context.check_has(&device)?;
    let traits = Traits {
        host_visible: desc.flags & ZE_EVENT_COUNTER_BASED_FLAG_HOST_VISIBLE != 0,
        timestamps: desc.flags
            & (ZE_EVENT_COUNTER_BASED_FLAG_DEVICE_TIMESTAMP
                | ZE_EVENT_COUNTER_BASED_FLAG_HOST_TIMESTAMP)
            != 0,
        counter: Some(Lists::from_flags(desc.flags)),
    };
    let scopes = Scopes { signal: desc.signal, wait: desc.wait };
    give(event, Event::create(context, None, traits, scopes, Some(&device)))
}

pub fn zeEventDestroy(event: Ref<Event>) -> Result {
    event.destroy()?;
    event.context.release();
    if let Some((pool, index)) = &event.slot {
        lock(&pool.taken).remove(index);
        pool.release();
    }
    Ok(())
}

pub fn zeEventGetEventPool(event: Ref<Event>, pool: &mut ze_event_pool_handle_t) -> Result {
    give(pool, event.slot.as_ref().map(|(pool, _)| pool.handle()).unwrap_or_default())
}

/// Intel's driver takes an event that is not host-visible too, and Intel's adapter relies on that.
pub fn zeEventHostSignal(event: Ref<Event>) -> Result {
    event.check_settable()?;
    engine::signal_from_host(&event.current());
    Ok(())
}

pub fn zeEventHostReset(event: Ref<Event>) -> Result {
    event.check_settable()?;
    // A queued wait would miss the signal, and a queued signal would be taken for that of the next use.
    event.check_idle()?;
    event.current().reset();
    Ok(())
}

pub fn zeEventHostSynchronize(event: Ref<Event>, timeout: u64) -> Result {
    event.check_host_visible()?;
    event.synchronize(timeout)
}

pub fn zeEventQueryStatus(event: Ref<Event>) -> Result {
    event.check_host_visible()?;
    let signal = event.current();
    engine::wait(0, || signal.is_set())
}

pub fn zeEventQueryKernelTimestamp(
    event: Ref<Event>,
    result: &mut ze_kernel_timestamp_result_t,
) -> Result {
    event.check_has_timestamps()?;
    let signal = event.current();
    engine::wait(0, || signal.is_set())?;
    give(result, timestamp_result(&signal))
}
