//! Runs recorded work on a queue.

use super::listed::Listing;
use super::{DriverList, Recorded, Recorder, Target};
use smallvec::SmallVec;
use ur_api::adapter::{Awaited, Links, Order, Queue, Work};
use ur_api::{Object, Ref, Result, ensure, error};

pub struct Step<A: Recorder> {
    pub work: Recorded<A>,
    pub links: Links<A>,
    /// The position of the last step that waits for it.
    last_waiter: Option<u32>,
}

impl<A: Recorder> Step<A> {
    fn is_end(&self) -> bool {
        self.last_waiter.is_none()
    }
}

/// Work with its dependencies, which is the same for command buffers and captured graphs.
pub struct Recording<A: Recorder> {
    listing: Listing<A>,
    steps: Vec<Step<A>>,
    /// By step, during a replay.
    events: Vec<Option<Ref<A::Event>>>,
    /// The end of the latest run, and the address of its queue, which that event keeps alive.
    latest: Option<(Ref<A::Event>, usize)>,
    context: Ref<A::Context>,
}

type WaitList<'a, A> = SmallVec<[&'a Object<<A as ur_api::adapter::Adapter>::Event>; 32]>;

impl<A: Recorder> Recording<A> {
    pub fn new(context: &Object<A::Context>) -> Self {
        Self {
            listing: Listing::new(),
            steps: Vec::new(),
            events: Vec::new(),
            latest: None,
            context: context.share(),
        }
    }

    /// Call it only before the first run. `links` names earlier steps, by their positions from zero.
    pub fn push(&mut self, work: Recorded<A>, links: Links<A>) {
        let position = Some(self.count());
        links.after.iter().for_each(|earlier| self.steps[*earlier as usize].last_waiter = position);
        self.steps.push(Step { work, links, last_waiter: None });
        self.events.push(None);
    }

    pub(super) fn count(&self) -> u32 {
        self.steps.len() as u32
    }

    /// Pushes all steps of `other`, after those at `after`. Returns the positions of their ends.
    pub(super) fn push_all(&mut self, other: &Self, after: &[u32]) -> Vec<u32> {
        let first = self.count();
        for Step { work, links, .. } in &other.steps {
            let after = match links.after.is_empty() {
                true => after.to_vec(),
                false => links.after.iter().map(|earlier| first + earlier).collect(),
            };
            let (waits, signal) = (links.waits.clone(), links.signal.clone());
            self.push(work.clone(), Links { command: links.command, after, waits, signal });
        }
        let ends = (first..self.count()).filter(|position| self.steps[*position as usize].is_end());
        if other.steps.is_empty() { after.to_vec() } else { ends.collect() }
    }

    pub(super) fn work(&self, position: usize) -> &Recorded<A> {
        &self.steps[position].work
    }

    pub(super) fn replace(&mut self, position: usize, work: Recorded<A>) {
        self.listing.note_change();
        self.steps[position].work = work;
    }

    /// Its events may change, but not their number.
    pub(super) fn links(&mut self, position: usize) -> &mut Links<A> {
        &mut self.steps[position].links
    }

    /// The end of the latest run.
    pub fn end(&self) -> Option<Ref<A::Event>> {
        self.latest.as_ref().map(|(end, _)| end.clone())
    }

    /// Runs all steps, after the previous run. `order` does not block.
    ///
    /// # Safety
    /// As for [`Queue::enqueue`], for each step.
    pub unsafe fn submit(
        &mut self,
        queue: &Object<A::Queue>,
        order: &Order<A>,
    ) -> Result<Option<Ref<A::Event>>> {
        let (target, address) = (A::target(queue), queue.as_ptr().addr());
        ensure!(target.context.is(&self.context), INVALID_QUEUE, "the queue is of another context");
        let previous = self.latest.clone().filter(|(_, on)| !target.in_order || *on != address);
        let mut after = WaitList::<A>::from_slice(order.after);
        after.extend(previous.as_ref().map(|(end, _)| &**end));
        let whole = Order { after: &after, blocking: false, wants_event: true, ..*order };
        // SAFETY: the caller's promise.
        let ran = unsafe { self.run(queue, &target, &whole) };
        self.events.fill(None);
        let end = match &ran {
            Ok(end) => Some(end.clone()),
            Err(_) => end_of_failure(queue, &whole),
        };
        drop(after);
        drop(previous);
        if let Some(end) = end {
            self.latest = Some((end, address));
        }
        ran.map(|end| order.wants_event.then_some(end))
    }

    unsafe fn run(
        &mut self,
        queue: &Object<A::Queue>,
        target: &Target<A>,
        whole: &Order<A>,
    ) -> Result<Ref<A::Event>> {
        // The event of a driver's list need not tell when its commands ran.
        let may_list = !target.profiles && self.steps.len() > 1;
        // SAFETY: the caller's promise.
        unsafe {
            if may_list && let Some((list, end)) = self.listing.choose(queue, &self.steps) {
                *end = None;
                let ran = list.enqueue(queue, whole).and_then(given);
                *end = ran.as_ref().ok().cloned();
                // After a failure, nothing tells whether the list runs.
                return ran.inspect_err(|_| self.listing.note_change());
            }
            let mut end = self.replay(queue, target, whole)?;
            let Some(first) = self.events.first().and_then(Option::as_ref) else { return Ok(end) };
            if !target.profiles {
                return Ok(end);
            }
            A::start_with(end.get_mut().expect("nothing else has the event yet"), first)?;
            Ok(end)
        }
    }

    /// Returns the event of the whole, which nothing else has.
    unsafe fn replay(
        &mut self,
        queue: &Object<A::Queue>,
        target: &Target<A>,
        whole: &Order<A>,
    ) -> Result<Ref<A::Event>> {
        let Self { steps, events, .. } = self;
        let Some((last, others)) = steps.split_last() else { return marker(queue, whole) };
        let last_ends_all = last.links.signal.is_none()
            && (target.in_order || others.iter().all(|it| !it.is_end()));
        for (position, Step { work, links, .. }) in steps.iter().enumerate() {
            let is_whole = last_ends_all && position == others.len();
            let wants_event = is_whole
                || !target.in_order
                || links.signal.is_some()
                || position == 0 && target.profiles;
            let command = if is_whole { whole.command } else { links.command };
            let is_root = if target.in_order { position == 0 } else { links.after.is_empty() };
            let order = Order {
                after: if is_root { whole.after } else { &[] },
                blocking: false,
                wants_event,
                command,
            };
            // SAFETY: the caller's promise.
            let event = unsafe {
                match target.in_order && links.waits.is_empty() {
                    true => work.enqueue(queue, &order),
                    false => {
                        let after = if target.in_order { &[][..] } else { &links.after };
                        let earlier = after.iter().flat_map(|it| events[*it as usize].as_deref());
                        enqueue_after(queue, work, &order, earlier, &links.waits)
                    }
                }
            }?;
            if is_whole {
                return given(event);
            }
            if let Some(event) = event {
                drop(links.signal.as_ref().and_then(|it| it.stand_for(event.clone())));
                events[position] = Some(event);
            }
            // The driver frees an event that is released early as its work ends.
            // A profile needs the first one.
            if !target.in_order && !target.profiles {
                let is_spent =
                    |it: &&u32| steps[**it as usize].last_waiter == Some(position as u32);
                let spent = links.after.iter().filter(is_spent);
                spent.for_each(|it| events[*it as usize] = None);
            }
        }
        let ends =
            steps.iter().zip(events.iter()).filter(|(step, _)| step.is_end() && !target.in_order);
        let after = WaitList::<A>::from_iter(ends.flat_map(|(_, event)| event.as_deref()));
        marker(queue, &Order { after: &after, ..*whole })
    }
}

/// # Safety
/// As for [`Queue::enqueue`].
#[inline(never)]
unsafe fn enqueue_after<'a, A: Recorder>(
    queue: &Object<A::Queue>,
    work: &Recorded<A>,
    order: &Order<'a, A>,
    earlier: impl Iterator<Item = &'a Object<A::Event>>,
    waits: &[Awaited<A>],
) -> Result<Option<Ref<A::Event>>> {
    let waits = waits.iter().filter_map(Awaited::latest).collect::<SmallVec<[_; 8]>>();
    let mut after = WaitList::<A>::from_slice(order.after);
    earlier.for_each(|event| after.push(event));
    after.extend(waits.iter().map(|event| &**event));
    // SAFETY: the caller's promise.
    unsafe { work.enqueue(queue, &Order { after: &after, ..*order }) }
}

fn marker<A: Recorder>(queue: &Object<A::Queue>, order: &Order<A>) -> Result<Ref<A::Event>> {
    // SAFETY: the work has no addresses.
    given(unsafe { A::Queue::enqueue(queue, Work::Marker, order) }?)
}

/// What was queued before a failure still runs, and neither it nor the previous run may be overtaken.
#[cold]
fn end_of_failure<A: Recorder>(
    queue: &Object<A::Queue>,
    whole: &Order<A>,
) -> Option<Ref<A::Event>> {
    let queued = marker(queue, &Order::<A> { after: &[], ..*whole }).ok()?;
    let after = [whole.after, &[&queued]].concat();
    marker(queue, &Order::<A> { after: &after, ..*whole }).ok()
}

fn given<T>(event: Option<T>) -> Result<T> {
    event.ok_or_else(|| error!(OUT_OF_RESOURCES, "the driver gave no event"))
}
