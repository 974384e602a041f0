//! The commands that make up one piece of work, each after the one before.

use crate::command_list::{CommandList, ListKind};
use crate::driver::Append;
use crate::signal::Signal;
use crate::{Context, Device, Event};
use smallvec::SmallVec;
use std::mem::take;
use std::sync::Arc;
use ur_api::{Object, Result};

pub type Signals = SmallVec<[Arc<Signal>; 8]>;

/// Which of the work's commands need an event.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd)]
pub enum Needs {
    Nothing,
    End,
    StartAndEnd,
}

pub struct Chain<'a> {
    pub context: &'a Context,
    pub device: &'a Device,
    list: &'a CommandList,
    /// What the next command waits for, besides its list.
    after: Signals,
    needs: Needs,
    /// The USM that the work names.
    pub addresses: &'a [usize],
    /// The application's wait list, until a command has followed it.
    pub wait_list: &'a [&'a Object<Event>],
    first: Option<Arc<Signal>>,
    last: Option<Arc<Signal>>,
}

impl<'a> Chain<'a> {
    pub fn new(
        context: &'a Context,
        device: &'a Device,
        list: &'a CommandList,
        after: Signals,
        needs: Needs,
    ) -> Self {
        let (addresses, wait_list, first, last) = Default::default();
        Self { context, device, list, after, needs, addresses, wait_list, first, last }
    }

    /// Runs work that belongs to no queue, and waits for it.
    pub fn run_now<T>(
        context: &Context,
        device: &Device,
        record: impl FnOnce(&mut Chain) -> Result<T>,
    ) -> Result<T> {
        let list = context.command_list(ListKind::compute(device))?;
        let mut chain = Chain::new(context, device, &list, Signals::new(), Needs::End);
        let recorded = record(&mut chain);
        // What was queued before a failure may use the caller's memory too.
        let waited = chain.signal().and_then(|end| end.wait());
        context.driver.tracker.collect();
        recorded.and_then(|value| waited.map(|()| value))
    }

    pub fn wait_for(&mut self, signals: impl IntoIterator<Item = Arc<Signal>>) {
        self.after.extend(signals);
    }

    pub fn is_recording(&self) -> bool {
        self.list.is_recording
    }

    /// Whether the next command can start at once, as far as its queue goes. It may ask the driver.
    pub fn has_nothing_to_wait_for(&self) -> bool {
        self.after.iter().all(|it| it.is_known_set())
            && !self.list.is_shared()
            && self.list.is_over()
    }

    /// Whether the next command may be held back.
    pub fn would_hold(&self) -> bool {
        self.list.would_hold(&self.after)
    }

    /// For a next command that cannot be held back.
    pub fn hurry(&self) -> Result<()> {
        self.list.hurry(&self.after)
    }

    /// Appends a command that is likely to be the last.
    pub fn last(&mut self, command: impl FnOnce(Append) -> Result<()>) -> Result<()> {
        self.add(self.needs >= Needs::End, command)
    }

    /// Appends one command of several.
    pub fn step(&mut self, command: impl FnOnce(Append) -> Result<()>) -> Result<()> {
        self.add(self.needs == Needs::StartAndEnd && self.first.is_none(), command)
    }

    /// Appends a command that takes no events.
    pub fn hint(&mut self, command: impl FnOnce(&mut Append) -> Result<()>) -> Result<()> {
        if !self.after.is_empty() {
            self.step(|it| it.barrier())?;
        }
        self.last(|mut it| command(&mut it).and_then(|()| it.barrier()))
    }

    fn add(
        &mut self,
        wants_signal: bool,
        command: impl FnOnce(Append) -> Result<()>,
    ) -> Result<()> {
        // The list has decided by now whether to hold the command. If it does, it sees later failures.
        let unless_failed = |append: Append| {
            let failure = self.wait_list.iter().find_map(|it| it.signal.passed_on_failure());
            failure.map_or_else(|| command(append), Err)
        };
        self.last = self.list.append(&self.after, self.addresses, wants_signal, unless_failed)?;
        self.wait_list = &[];
        self.after.clear();
        if self.needs == Needs::StartAndEnd && self.first.is_none() {
            self.first.clone_from(&self.last);
        }
        Ok(())
    }

    /// Has another device of the context run the next commands.
    pub fn detour(
        &mut self,
        device: &Device,
        record: impl FnOnce(&mut Chain) -> Result<()>,
    ) -> Result<()> {
        let list = self.list.detour_list(self.context, device)?;
        self.after.extend(self.list.end()?);
        let mut detour = Chain::new(self.context, device, &list, take(&mut self.after), Needs::End);
        (detour.addresses, detour.wait_list) = (self.addresses, take(&mut self.wait_list));
        record(&mut detour)?;
        self.after.push(detour.signal()?);
        Ok(())
    }

    /// The end of the commands so far.
    pub fn signal(&mut self) -> Result<Arc<Signal>> {
        if self.last.is_none() || !self.after.is_empty() {
            self.add(true, |it| it.barrier())?;
        }
        Ok(self.last.clone().expect("a command that wants an event gets one"))
    }

    /// The events of the first and the last command, as far as they are needed.
    pub fn close(mut self) -> Result<Ends> {
        let is_open = self.needs >= Needs::End || !self.after.is_empty();
        let last = is_open.then(|| self.signal()).transpose()?;
        Ok(Ends { first: self.first, last })
    }
}

pub struct Ends {
    pub first: Option<Arc<Signal>>,
    pub last: Option<Arc<Signal>>,
}
