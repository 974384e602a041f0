//! The commands of a command buffer.

use super::{Adapter, Arg, Args, NdRange, Order, Work};
use crate::edge::{CapturedCall, not_an_event};
use crate::object::{Kind, Tagged};
use crate::sys::{Backend, Command};
use crate::{Error, Object, Ref, Result, error, lock};
use std::sync::Mutex;

/// A command is known by its position. The edge keeps the buffer's state, and has checked that each
/// position exists and is of the right kind.
pub trait Commands<A: Adapter>: Send + Sized + 'static {
    fn create(context: &Object<A::Context>, device: &Object<A::Device>) -> Result<Self>;
    /// `work` is no launch.
    fn append(&mut self, work: Work<A>, links: Links<A>) -> Result<()>;
    /// The kernel's present arguments stand in for those that `args` lacks. The range may be empty.
    fn append_launch(
        &mut self,
        kernel: &Object<A::Kernel>,
        range: NdRange,
        args: Args<A>,
        links: Links<A>,
    ) -> Result<()>;
    /// Appends a copy of `other`'s commands, which come after those at `after`. Returns the
    /// positions that whatever follows them must wait for.
    fn append_all(&mut self, other: &Self, after: &[u32]) -> Vec<u32>;
    fn count(&self) -> u32;
    /// The driver's list that native code adds to, until [`Self::append_native`].
    fn open_native(&mut self) -> Result<usize>;
    fn has_open_native(&self) -> bool;
    /// Drops what native code has added since the last command.
    fn discard_native(&mut self);
    /// Makes one command of all that native code has added, which may be nothing.
    fn append_native(&mut self, links: Links<A>) -> Result<()>;

    /// Work that is queued already stays as it is, and so does the command after a failure.
    fn update_launch(&mut self, position: usize, update: Update<A>) -> Result<()>;
    fn links(&mut self, position: usize) -> &mut Links<A>;

    /// Runs the commands after their previous run, on whichever queue that was.
    ///
    /// # Safety
    /// As for [`Queue::enqueue`](super::Queue::enqueue), for each command.
    unsafe fn submit(
        &mut self,
        queue: &Object<A::Queue>,
        order: &Order<A>,
    ) -> Result<Option<Ref<A::Event>>>;
    /// The end of the latest run.
    fn end(&self) -> Option<Ref<A::Event>>;
}

/// Where a command stands among other work.
pub struct Links<A: Adapter> {
    /// What its event says that it is for.
    pub command: Command,
    /// The positions of earlier commands.
    pub after: Vec<u32>,
    pub waits: Vec<Awaited<A>>,
    pub signal: Option<Ref<CommandEvent<A>>>,
}

impl<A: Adapter> Links<A> {
    pub fn new(command: Command, after: Vec<u32>) -> Self {
        Self { command, after, waits: Vec::new(), signal: None }
    }
}

pub struct Update<'a, A: Adapter> {
    /// With another kernel, the command's earlier arguments go.
    pub kernel: Option<&'a Object<A::Kernel>>,
    pub args: &'a [(u32, Arg<'a, A>)],
    /// The new range, from the old one. Both may be empty.
    pub range: &'a dyn Fn(&NdRange) -> Result<NdRange>,
}

pub enum Awaited<A: Adapter> {
    Event(Ref<A::Event>),
    Command(Ref<CommandEvent<A>>),
}

impl<A: Adapter> Clone for Awaited<A> {
    fn clone(&self) -> Self {
        match self {
            Self::Event(event) => Self::Event(event.clone()),
            Self::Command(event) => Self::Command(event.clone()),
        }
    }
}

impl<A: Adapter> Awaited<A> {
    /// A command that has not run yet holds nothing back.
    pub fn latest(&self) -> Option<Ref<A::Event>> {
        match self {
            Self::Event(event) => Some(event.clone()),
            Self::Command(event) => event.latest(),
        }
    }
}

/// The event of a recorded command. A driver's event is set only once, so this stands for that of
/// the command's latest run, and adapters never see it.
pub struct CommandEvent<A: Adapter> {
    pub(crate) context: Ref<A::Context>,
    pub(crate) command: Command,
    latest: Mutex<Option<Ref<A::Event>>>,
    /// It is of a call that a queue has captured, and never stands for a run.
    pub(crate) captured: Option<CapturedCall<A>>,
}

// SAFETY: a backend has one adapter.
unsafe impl<A: Adapter> Tagged for CommandEvent<A> {
    const BACKEND: Backend = A::BACKEND;
    const KIND: Kind = Kind::CommandEvent;
}

impl<A: Adapter> CommandEvent<A> {
    pub(crate) fn new(context: Ref<A::Context>, command: Command) -> Ref<Self> {
        Ref::new(Self { context, command, latest: Mutex::default(), captured: None })
    }

    pub(crate) fn of_call(
        context: Ref<A::Context>,
        command: Command,
        call: CapturedCall<A>,
    ) -> Ref<Self> {
        Ref::new(Self { context, command, latest: Mutex::default(), captured: Some(call) })
    }

    pub fn latest(&self) -> Option<Ref<A::Event>> {
        lock(&self.latest).clone()
    }

    /// Returns the event that it stood for until now.
    pub fn stand_for(&self, event: Ref<A::Event>) -> Option<Ref<A::Event>> {
        lock(&self.latest).replace(event)
    }

    /// For what only a run has, such as a profile.
    pub fn resolve(&self) -> Result<Ref<A::Event>> {
        self.latest().ok_or_else(if self.captured.is_some() { not_an_event } else { not_submitted })
    }
}

fn not_submitted() -> Error {
    error!(INVALID_EVENT, "the event is of a command that has not been submitted since it was made")
}
