//! When a recording runs as the driver's list.
//!
//! A list costs about as much to make as a replay, so it pays only for commands that stay as they
//! are. A list that still runs is left alone: drivers may patch it for each run, and a replay's cost
//! is hidden while the device is busy.
//!
//! A run is also a replay on a queue that profiles, because the event of Intel's CPU driver does
//! not span the commands, and if a command has events or is native, because a list would fix what
//! changes with each run.

use super::replay::Step;
use super::{DriverList, Recorder};
use ur_api::adapter::{Adapter, Event};
use ur_api::edge::report::fail;
use ur_api::sys::EventStatus;
use ur_api::{Object, Ref, addresses};

pub struct Listing<A: Recorder> {
    state: State<A>,
    /// Lists have looked their addresses up, which may mean other memory after a change.
    addresses: Option<u64>,
}

/// A list, and the place for the end of its next run.
type Chosen<'a, A> = (&'a <A as Recorder>::List, &'a mut Option<Ref<<A as Adapter>::Event>>);

enum State<A: Recorder> {
    Wanted,
    /// The next run is a replay, since another change may follow it.
    Changed,
    Made(A::List, Option<Ref<A::Event>>),
    Impossible,
}

impl<A: Recorder> Listing<A> {
    pub fn new() -> Self {
        Self { state: State::Wanted, addresses: None }
    }

    pub fn note_change(&mut self) {
        self.state = State::Changed;
    }

    /// `None` if the next run is a replay.
    ///
    /// # Safety
    /// The addresses in `steps` must be valid for their sizes.
    pub unsafe fn choose(
        &mut self,
        queue: &Object<A::Queue>,
        steps: &[Step<A>],
    ) -> Option<Chosen<'_, A>> {
        let now = addresses::changes();
        let has_moved = self.addresses.replace(now).is_some_and(|then| then != now);
        match self.state {
            State::Impossible => {}
            State::Changed => self.state = State::Wanted,
            _ if has_moved => self.state = State::Wanted,
            // SAFETY: the caller's promise.
            State::Wanted => return unsafe { self.make(queue, steps) },
            State::Made(ref list, ref mut end) => {
                let has_ended =
                    |end: &Ref<A::Event>| matches!(end.status(), Ok(EventStatus::COMPLETE));
                let is_free = list.fits(queue) && end.as_ref().is_none_or(has_ended);
                return is_free.then_some((list, end));
            }
        }
        None
    }

    #[cold]
    unsafe fn make(
        &mut self,
        queue: &Object<A::Queue>,
        steps: &[Step<A>],
    ) -> Option<Chosen<'_, A>> {
        self.state = State::Impossible;
        let listed = steps.iter().map(|Step { work, links, .. }| {
            let has_no_events = links.waits.is_empty() && links.signal.is_none();
            Some((work.work().filter(|_| has_no_events)?, &links.after[..]))
        });
        // SAFETY: the caller's promise.
        let built = unsafe { A::List::build(queue, listed.collect::<Option<_>>()?) };
        // Whatever the driver refuses here, the replay either runs or names.
        let list =
            built.map_err(|error| fail(A::BACKEND, "a recording is replayed", error)).ok()??;
        self.state = State::Made(list, None);
        let State::Made(list, end) = &mut self.state else { unreachable!("it has just been made") };
        list.fits(queue).then_some((&*list, end))
    }
}
