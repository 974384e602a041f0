//! A command buffer is a recording. Each native command in it is a list of the driver's.

use super::launch::Home;
use super::{DriverList, Recorded, Recorder, Recording};
use crate::lock;
use std::sync::Mutex;
use ur_api::adapter::{Args, Commands, Event, Links, NdRange, Order, Queue, Update, Work};
use ur_api::{Object, Ref, Result};

pub struct Buffer<A: Recorder> {
    recording: Recording<A>,
    /// What native code adds to.
    open: Option<A::List>,
    context: Ref<A::Context>,
    device: Ref<A::Device>,
}

impl<A: Recorder> Buffer<A> {
    fn home(&self) -> Home<'_, A> {
        (&self.context, &self.device)
    }
}

fn native_command<A: Recorder>(list: A::List) -> Recorded<A> {
    let state = Mutex::new((list, None::<Ref<A::Event>>));
    Recorded::other(move |queue, order| {
        let (list, latest) = &mut *lock(&state);
        if let Some(end) = latest {
            // Nothing else can do what native code has put there.
            A::Event::wait(&[end])?;
        }
        // SAFETY: whoever submits the buffer vouches for its commands.
        let event = unsafe { list.enqueue(queue, &Order { wants_event: true, ..*order }) }?;
        if list.may_repeat() {
            return Ok(event.filter(|_| order.wants_event));
        }
        *latest = event;
        // The caller's event must be its own.
        let after = Vec::from_iter(latest.as_deref());
        // SAFETY: the work has no addresses.
        unsafe { A::Queue::enqueue(queue, Work::Marker, &Order { after: &after, ..*order }) }
    })
}

impl<A: Recorder> Commands<A> for Buffer<A> {
    fn create(context: &Object<A::Context>, device: &Object<A::Device>) -> Result<Self> {
        A::check_device(context, device)?;
        let recording = Recording::new(context);
        Ok(Self { recording, open: None, context: context.share(), device: device.share() })
    }

    fn append(&mut self, work: Work<A>, links: Links<A>) -> Result<()> {
        Recorded::new(self.home(), work).map(|work| self.recording.push(work, links))
    }

    fn append_launch(
        &mut self,
        kernel: &Object<A::Kernel>,
        range: NdRange,
        args: Args<A>,
        links: Links<A>,
    ) -> Result<()> {
        Recorded::launch(self.home(), kernel, range, args).map(|it| self.recording.push(it, links))
    }

    fn append_all(&mut self, other: &Self, after: &[u32]) -> Vec<u32> {
        self.recording.push_all(&other.recording, after)
    }

    fn count(&self) -> u32 {
        self.recording.count()
    }

    fn open_native(&mut self) -> Result<usize> {
        Ok(match &mut self.open {
            Some(list) => list.native(),
            vacant => vacant.insert(A::List::open(&self.context, &self.device)?).native(),
        })
    }

    fn has_open_native(&self) -> bool {
        self.open.is_some()
    }

    fn discard_native(&mut self) {
        self.open = None;
    }

    fn append_native(&mut self, links: Links<A>) -> Result<()> {
        let Some(mut list) = self.open.take() else { return self.append(Work::Marker, links) };
        list.close().map(|()| self.recording.push(native_command(list), links))
    }

    fn update_launch(&mut self, position: usize, update: Update<A>) -> Result<()> {
        let updated = self.recording.work(position).updated(self.home(), update);
        updated.map(|work| self.recording.replace(position, work))
    }

    fn links(&mut self, position: usize) -> &mut Links<A> {
        self.recording.links(position)
    }

    unsafe fn submit(
        &mut self,
        queue: &Object<A::Queue>,
        order: &Order<A>,
    ) -> Result<Option<Ref<A::Event>>> {
        // SAFETY: passed on from the caller.
        unsafe { self.recording.submit(queue, order) }
    }

    fn end(&self) -> Option<Ref<A::Event>> {
        self.recording.end()
    }
}
