//! Commands that rur keeps on the host, since a queued wait would do harm.
//!
//! The lists of an engine share one ring, and a wait there holds up all that is queued behind it. So
//! a command that waits for a host task is held back, and with it all that depends on it. The same
//! goes for one that waits for a native event, or for a card whose events its own cannot read.
//!
//! A held command has its index and its event at once. It is fed to the driver by whoever first sees
//! that the way is clear: the task's thread, a thread that waits for it, or the [watcher].
//!
//! If the driver refuses a held command when its turn comes, the commands behind it fail too. Their
//! events get the status `ERROR`, and a wait for one returns the driver's error. So does the
//! queue's next command or `urQueueFinish`, once, and each later call with the event in its wait list.
//!
//! The wait is queued after all where native code must find the work in the driver: on an imported
//! or exported queue, and if native code has the work's event or kernel. For a card that is no
//! peer, the call itself then waits.

use super::{CommandList, State};
use crate::driver::{Later, is_closing, is_lost};
use crate::signal::Signal;
use crate::watcher;
use rur_adapter_common::lock;
use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use ur_api::sys::Code;
use ur_api::{Error, Result};

/// The lists that have a backlog. The reference keeps a context from giving one to another queue.
static STALLED: Mutex<Vec<Arc<CommandList>>> = Mutex::new(Vec::new());
/// How long the watcher waits for a list's lock. Once the backlog has gone, an append may wait under
/// that lock for a task which the watcher has yet to start.
const PATIENCE: Duration = Duration::from_millis(1);

#[derive(Default)]
pub struct Backlog {
    commands: VecDeque<HeldCommand>,
    is_listed: bool,
    /// The driver has refused a held command, so those behind it fail too.
    failure: Option<Error>,
    /// The first such refusal that the list's queue has not returned.
    unreported: Option<Error>,
}

pub struct HeldCommand {
    pub index: u64,
    pub calls: Vec<Later>,
    pub waits: Vec<Arc<Signal>>,
    pub signal: Option<Arc<Signal>>,
}

/// What to do about a command whose way is not clear.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Feed {
    Stop,
    Wait,
    /// Queue the waits for host tasks and native events after all, as native code must find the
    /// command in the driver.
    Hurry,
}

impl Backlog {
    pub fn is_empty(&self) -> bool {
        self.commands.is_empty()
    }
}

/// Feeds all that can be fed, and says whether anything is left. When it returns, no other thread is
/// left with a list that had no backlog.
pub fn feed_all() -> bool {
    static FEEDING: Mutex<()> = Mutex::new(());
    let _feeding = lock(&FEEDING);
    let mut lists = std::mem::take(&mut *lock(&STALLED));
    // A list that fails for want of memory is tried again in the next call.
    let feed = |list: &&Arc<CommandList>| list.feed(u64::MAX, Feed::Stop).unwrap_or(false);
    while !is_closing() && lists.iter().filter(feed).count() > 0 {}
    lists.retain(|list| {
        let Some(mut state) = list.state.try_lock_for(PATIENCE) else { return true };
        state.backlog.is_listed = !state.backlog.is_empty();
        state.backlog.is_listed
    });
    let mut stalled = lock(&STALLED);
    stalled.append(&mut lists);
    !stalled.is_empty()
}

impl CommandList {
    /// Whether a command that waits for `after` would be held back. While no other is appended, the
    /// answer changes only to no.
    pub fn would_hold(&self, after: &[Arc<Signal>]) -> bool {
        self.has_backlog.load(Acquire) || after.iter().any(|it| self.is_obstacle(it, Feed::Stop))
    }

    /// Gives the driver all that a command which waits for `after` depends on, so that it can follow.
    pub fn hurry(&self, after: &[Arc<Signal>]) -> Result<()> {
        self.feed(u64::MAX, Feed::Hurry)?;
        let mut obstacles = after.iter().filter(|it| self.is_obstacle(it, Feed::Hurry));
        obstacles.try_for_each(|obstacle| self.get_past(obstacle, Feed::Hurry))
    }

    /// Feeds the held commands up to `index`, and says whether there were any.
    pub fn feed(&self, index: u64, how: Feed) -> Result<bool> {
        let mut has_fed = false;
        while self.has_backlog.load(Acquire) {
            let locked = match how {
                Feed::Stop => self.state.try_lock_for(PATIENCE),
                _ => Some(self.state.lock()),
            };
            let Some(mut state) = locked else { break };
            let Some(next) = state.backlog.commands.front().filter(|it| it.index <= index) else {
                break;
            };
            match next.waits.iter().find(|it| self.is_obstacle(it, how)).cloned() {
                None => has_fed = self.feed_next(&mut state).map(|()| true)?,
                Some(_) if how == Feed::Stop => break,
                Some(obstacle) => {
                    drop(state);
                    self.get_past(&obstacle, how)?;
                }
            }
        }
        Ok(has_fed)
    }

    /// Returns, once, the failure of a held command.
    #[inline]
    pub fn report_failure(&self) -> Result<()> {
        if !self.has_failed.load(Acquire) {
            return Ok(());
        }
        let mut state = self.state.lock();
        self.has_failed.store(false, Release);
        state.backlog.unreported.take().map_or(Ok(()), Err)
    }

    fn is_obstacle(&self, signal: &Signal, how: Feed) -> bool {
        !self.has_signalled(signal)
            && (signal.is_held() || self.needs_host(signal, how) && !signal.is_over())
    }

    /// Whether the host must see the event set, in place of a queued wait.
    fn needs_host(&self, signal: &Signal, how: Feed) -> bool {
        signal.is_gate() && how != Feed::Hurry || self.cannot_read(signal)
    }

    /// An event that has missed the driver would hold the list up for ever.
    pub(super) fn can_queue_wait(&self, signal: &Signal) -> bool {
        !self.cannot_read(signal) && !signal.has_missed_driver()
    }

    fn cannot_read(&self, signal: &Signal) -> bool {
        signal.counter_card().is_some_and(|card| self.strangers.contains(&card))
    }

    fn get_past(&self, obstacle: &Signal, how: Feed) -> Result<()> {
        obstacle.feed(how)?;
        match self.needs_host(obstacle, how).then(|| obstacle.wait()) {
            Some(Err(error)) if !is_lost(&error) => Err(error),
            _ => Ok(()),
        }
    }

    /// Makes sure that a command which is held next will be fed.
    pub(super) fn prepare_to_hold(&self, backlog: &mut Backlog) -> Result<()> {
        if !backlog.is_listed {
            // The watcher needs this lock, so it looks only when the list is there.
            let mut stalled = lock(&STALLED);
            watcher::wake()?;
            stalled.extend(self.this.upgrade());
            backlog.is_listed = true;
        }
        Ok(())
    }

    pub(super) fn hold(&self, backlog: &mut Backlog, command: HeldCommand) {
        command.signal.iter().for_each(|signal| signal.hold());
        backlog.commands.push_back(command);
        self.has_backlog.store(true, Release);
    }

    #[allow(unsafe_code)]
    fn feed_next(&self, State { list, backlog, .. }: &mut State) -> Result<()> {
        let next = backlog.commands.front().expect("the caller has seen it");
        let mut call = |later: Option<&Later>| {
            let waits =
                next.waits.iter().filter(|it| !it.is_known_set() && self.can_queue_wait(it));
            let mut waits: Vec<_> = waits.map(|signal| signal.event.raw()).collect();
            // SAFETY: the list keeps the events as for any command, and the context the list.
            let append =
                unsafe { list.append(next.signal.as_ref().map(|it| &it.event), &mut waits) };
            match later {
                Some(later) => later.call(append),
                None => append.barrier(),
            }
        };
        if backlog.failure.is_none() {
            let twice = |later| match call(Some(later)) {
                // A lack of memory may pass.
                Err(error) if is_short_of_memory(&error) => call(Some(later)),
                outcome => outcome,
            };
            let inherited = next.waits.iter().find_map(|it| it.passed_on_failure());
            backlog.failure = inherited.or_else(|| next.calls.iter().try_for_each(twice).err());
            backlog.unreported = backlog.unreported.take().or(backlog.failure.clone());
            self.has_failed.store(backlog.unreported.is_some(), Release);
        }
        // A barrier takes the place of a failed command, so that what waits for that ends.
        match backlog.failure.is_some().then(|| call(None)) {
            Some(Err(error)) if is_lost(&error) => backlog.failure = Some(error),
            Some(Err(error)) => return Err(error),
            _ => {}
        }
        next.signal.iter().for_each(|signal| signal.release(backlog.failure.clone()));
        backlog.commands.pop_front();
        if backlog.is_empty() {
            backlog.failure = None;
            self.has_backlog.store(false, Release);
        }
        Ok(())
    }
}

fn is_short_of_memory(error: &Error) -> bool {
    matches!(error.code(), Code::OUT_OF_HOST_MEMORY | Code::OUT_OF_DEVICE_MEMORY)
}
