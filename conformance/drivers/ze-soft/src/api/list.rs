//! Command lists, and commands as they hold them.

use std::sync::{MutexGuard, TryLockError};

use super::prelude::*;
use super::{Access, EngineGroup, Submission, memory_at};
use crate::cache;
use crate::engine::{Action, Job};
use crate::objects::Hold;

/// A command as a list records it.
#[derive(Default)]
pub struct Command {
    pub action: Option<Action>,
    pub order: Order,
    /// What must stay alive until it has run.
    pub uses: Vec<AnyRef>,
    pub indirect: bool,
    /// The bytes whose new values stay in the card's cache.
    pub cached: Vec<cache::Byte>,
    pub events: Events,
    pub reset: Option<Ref<Event>>,
}

#[derive(Default)]
pub struct Events {
    pub signal: Option<Ref<Event>>,
    pub waits: Vec<Ref<Event>>,
}

pub type Signalled = Option<Ref<Event>>;
pub type Waits = Array<ze_event_handle_t>;

impl Events {
    pub fn new(signal: Signalled, count: u32, waits: Waits) -> Result<Self> {
        Ok(Self { signal, waits: waits.objects(count)? })
    }

    pub fn signalling(signal: Signalled) -> Self {
        Self { signal, waits: Vec::new() }
    }
}

impl Command {
    pub fn work(
        events: Events,
        uses: Vec<AnyRef>,
        action: impl Fn() -> Result + Send + Sync + 'static,
    ) -> Self {
        let action = move || crate::storage::while_in_place(&action);
        Self { action: Some(Arc::new(action)), uses, events, ..Self::default() }
    }

    pub fn ordering(order: Order, events: Events) -> Self {
        Self { order, events, ..Self::default() }
    }

    fn all_events(&self) -> impl Iterator<Item = &Ref<Event>> {
        self.events.waits.iter().chain(&self.events.signal).chain(&self.reset)
    }

    fn check_alive(&self) -> Result {
        self.all_events().try_for_each(|event| event.check_alive())?;
        self.uses.iter().try_for_each(|object| object.check_alive())
    }

    fn action_on(&self, list: &CommandList) -> Option<Action> {
        let (action, facts) = (self.action.clone()?, list.device.facts());
        let has_cache = !facts.coherent_host || !facts.coherent_engines;
        if !has_cache || !list.engines.computes && !facts.coherent_engines {
            return Some(action);
        }
        let (card, cached) = (list.device.card_index, self.cached.clone());
        Some(Arc::new(move || cache::through(card, &cached, || action())))
    }

    fn flushes(&self, list: &CommandList) -> bool {
        let Events { signal, waits } = &self.events;
        let by_signal = signal.as_ref().is_some_and(|it| it.signal_flushes(self.action.is_some()));
        list.engines.computes && (by_signal || waits.iter().any(|it| it.wait_flushes()))
    }

    fn job(&self, list: &Ref<CommandList>, in_order: bool) -> Job {
        // A counter-based event may be destroyed or used again at any time.
        let events = self
            .all_events()
            .filter(|event| !event.is_counter_based())
            .map(|event| event.clone() as AnyRef);
        Job {
            action: self.action_on(list),
            order: if in_order { Order::Barrier } else { self.order },
            waits: self.events.waits.iter().map(|event| event.current()).collect(),
            signal: self.events.signal.as_ref().map(|event| event.arm(list)),
            reset: self.reset.as_ref().map(|event| event.current()),
            holds: self
                .uses
                .iter()
                .cloned()
                .chain(events)
                .chain([list.clone() as AnyRef])
                .map(Hold::new)
                .collect(),
            indirect: self.indirect,
            flushes: self.flushes(list).then_some(list.device.card_index),
        }
    }
}

pub struct CommandList {
    pub context: Parent<Context>,
    pub device: Ref<Device>,
    pub engines: EngineGroup,
    pub in_order: bool,
    ordinal: u32,
    immediate: Option<Submission>,
    recording: Mutex<Recording>,
}

object!(CommandList, ze_command_list_handle_t, "command_list");

#[derive(Default)]
pub(super) struct Recording {
    commands: Vec<Command>,
    closed: bool,
}

impl CommandList {
    pub fn is_immediate(&self) -> bool {
        self.immediate.is_some()
    }

    pub(super) fn submission(&self) -> Result<&Submission> {
        self.immediate.as_ref().ok_or_else(|| {
            violation!(ZE_RESULT_ERROR_INVALID_ARGUMENT, "the list is not immediate")
        })
    }

    pub(super) fn exclusive(&self) -> Result<MutexGuard<'_, Recording>> {
        match self.recording.try_lock() {
            Ok(recording) => Ok(recording),
            Err(TryLockError::Poisoned(poisoned)) => Ok(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => Err(violation!(
                ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE,
                "two threads use one command list at once"
            )),
        }
    }

    pub(super) fn check_events(&self, command: &Command) -> Result {
        command.all_events().try_for_each(|event| event.check_visible_to(self))?;
        command.events.waits.iter().try_for_each(|event| event.check_may_be_awaited_by(self))?;
        let Some(signal) = &command.events.signal else { return Ok(()) };
        let waits_for_itself =
            !signal.is_counter_based() && command.events.waits.iter().any(|event| event.is(signal));
        demand!(
            !waits_for_itself,
            ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT,
            "a command waits for its own event"
        );
        signal.check_may_be_signalled_by(self)
    }

    /// The driver's memory among `size` bytes at `address`, if this list may reach them.
    pub fn memory(&self, address: Address, size: usize, access: Access) -> Result<Vec<AnyRef>> {
        memory_at(&self.context, &self.device, address, size, access)
    }
}

pub fn append(list: &Ref<CommandList>, command: Command) -> Result {
    list.check_events(&command)?;
    let mut recording = list.exclusive()?;
    let Some(submission) = &list.immediate else {
        demand!(!recording.closed, ZE_RESULT_ERROR_INVALID_ARGUMENT, "the list is closed");
        recording.commands.push(command);
        return Ok(());
    };
    submission.submit([command.job(list, list.in_order)])
}

/// The jobs of regular `lists`, once it is clear that all of them may run through `submission`.
pub fn jobs_of(
    lists: &[Ref<CommandList>],
    context: &Ref<Context>,
    submission: &Submission,
) -> Result<impl FnOnce() -> Vec<Job>> {
    demand!(!lists.is_empty(), ZE_RESULT_ERROR_INVALID_SIZE, "there is no list to execute");
    for list in lists {
        super::check_same_context(context, &list.context, "command list")?;
        demand!(
            !list.is_immediate(),
            ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE,
            "an immediate list cannot be executed"
        );
        let fits = list.ordinal == submission.ordinal && list.device.contains(&submission.device);
        demand!(
            fits,
            ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE,
            "the list was made for another device or ordinal"
        );
        let recording = lock(&list.recording);
        demand!(recording.closed, ZE_RESULT_ERROR_INVALID_ARGUMENT, "the list is not closed");
        recording.commands.iter().try_for_each(Command::check_alive)?;
    }
    let jobs = |list: &Ref<CommandList>| -> Vec<Job> {
        lock(&list.recording)
            .commands
            .iter()
            .map(|command| command.job(list, list.in_order))
            .collect()
    };
    Ok(move || lists.iter().flat_map(jobs).collect())
}

fn create(
    context: Ref<Context>,
    device: Ref<Device>,
    ordinal: u32,
    in_order: bool,
    immediate: Option<Submission>,
) -> Result<ze_command_list_handle_t> {
    let engines = super::engine_group(&context, &device, ordinal)?;
    let list = CommandList {
        context: Parent::new(context),
        device,
        engines,
        in_order,
        ordinal,
        immediate,
        recording: Mutex::default(),
    };
    Ok(objects::create(list).handle())
}

fn check_in_order(in_order: bool) -> Result<bool> {
    demand!(
        !in_order || crate::config::has_in_order_lists(),
        ZE_RESULT_ERROR_INVALID_ENUMERATION,
        "a driver older than 1.7 with no counter-based events has no in-order lists"
    );
    Ok(in_order)
}

pub fn zeCommandListCreate(
    context: Ref<Context>,
    device: Ref<Device>,
    desc: Desc<ze_command_list_desc_t>,
    list: &mut ze_command_list_handle_t,
) -> Result {
    check_range("command list flags", desc.flags, 0x3f)?;
    let in_order = check_in_order(desc.flags & ZE_COMMAND_LIST_FLAG_IN_ORDER != 0)?;
    give(list, create(context, device, desc.commandQueueGroupOrdinal, in_order, None)?)
}

pub fn zeCommandListCreateImmediate(
    context: Ref<Context>,
    device: Ref<Device>,
    desc: Desc<ze_command_queue_desc_t>,
    list: &mut ze_command_list_handle_t,
) -> Result {
    let submission = Submission::new(&context, &device, &desc)?;
    let in_order = check_in_order(desc.flags & ZE_COMMAND_QUEUE_FLAG_IN_ORDER != 0)?;
    crate::old_race::make_immediate_list()?;
    give(list, create(context, device, desc.ordinal, in_order, Some(submission))?)
}

pub fn zeCommandListDestroy(list: Ref<CommandList>) -> Result {
    list.destroy().map(|()| list.context.release())
}

pub fn zeCommandListClose(list: Ref<CommandList>) -> Result {
    give(&mut list.exclusive()?.closed, true)
}

pub fn zeCommandListReset(list: Ref<CommandList>) -> Result {
    list.check_idle()?;
    give(&mut *list.exclusive()?, Recording::default())
}

pub fn zeCommandListHostSynchronize(list: Ref<CommandList>, timeout: u64) -> Result {
    list.submission()?.wait(timeout)
}

pub fn zeCommandListGetDeviceHandle(
    list: Ref<CommandList>,
    device: &mut ze_device_handle_t,
) -> Result {
    give(device, list.device.handle())
}

pub fn zeCommandListGetContextHandle(
    list: Ref<CommandList>,
    context: &mut ze_context_handle_t,
) -> Result {
    give(context, list.context.handle())
}

pub fn zeCommandListGetOrdinal(list: Ref<CommandList>, ordinal: &mut u32) -> Result {
    give(ordinal, list.ordinal)
}

pub fn zeCommandListImmediateGetIndex(list: Ref<CommandList>, index: &mut u32) -> Result {
    give(index, list.submission()?.index)
}

pub fn zeCommandListIsImmediate(list: Ref<CommandList>, answer: &mut ze_bool_t) -> Result {
    give(answer, list.is_immediate().into())
}

pub fn zeCommandListImmediateAppendCommandListsExp(
    list: Ref<CommandList>,
    count: u32,
    lists: Array<ze_command_list_handle_t>,
    signal: Signalled,
    wait_count: u32,
    waits: Waits,
) -> Result {
    need_extension(ZE_IMMEDIATE_COMMAND_LIST_APPEND_EXP_NAME)?;
    zeCommandListImmediateAppendCommandListsWithParameters(
        list,
        count,
        lists,
        std::ptr::null(),
        signal,
        wait_count,
        waits,
    )
}

pub fn zeCommandListImmediateAppendCommandListsWithParameters(
    list: Ref<CommandList>,
    count: u32,
    lists: Array<ze_command_list_handle_t>,
    _: *const c_void,
    signal: Signalled,
    wait_count: u32,
    waits: Waits,
) -> Result {
    let (submission, lists) = (list.submission()?, lists.objects(count)?);
    let before = Command::ordering(Order::BeforeLater, Events::new(None, wait_count, waits)?);
    let after = Command::ordering(Order::Barrier, Events::signalling(signal));
    list.check_events(&before).and(list.check_events(&after))?;
    let jobs = jobs_of(&lists, &list.context, submission)?;
    let _exclusive = list.exclusive()?;
    submission.submit(
        [before.job(&list, list.in_order)]
            .into_iter()
            .chain(jobs())
            .chain([after.job(&list, true)]),
    )
}
