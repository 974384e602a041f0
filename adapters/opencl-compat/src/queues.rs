//! The application's queues on platforms that the layer serves, so that a blocking free can wait
//! for all work of a context.

use crate::driver::{Context, Counted, Device, Event, Handle, Owned, Queue, Result, Unowned};
use crate::platform::Profile;
use crate::usm::Service;
use dashmap::DashMap;
use parking_lot::Mutex;
use std::sync::{Arc, LazyLock};

struct Record {
    queue: Unowned<Queue>,
    /// Else it would be made again whenever the context has had no allocation.
    service: Arc<Service>,
    references: usize,
}

static QUEUES: LazyLock<DashMap<usize, Record>> = LazyLock::new(DashMap::new);

/// The last markers of released queues, with their contexts. Such a queue's work goes on.
static LAST_MARKERS: Mutex<Vec<(usize, Owned<Event>)>> = Mutex::new(Vec::new());

/// Counts a reference of the application's. The first may come from inside the queue's creation.
pub fn retain(queue: Unowned<Queue>) {
    if let Some(mut record) = QUEUES.get_mut(&queue.id()) {
        record.references += 1;
    } else if let Ok(context) = queue.context()
        && Profile::of_context(&context).is_some()
        && let Ok(service) = Service::of(&context)
    {
        crate::threads::prepare_for_exit();
        let new = (queue.id(), Record { queue, service, references: 0 });
        QUEUES.entry(new.0).or_insert(new.1).references += 1;
    }
}

/// Comes before the driver's release.
pub fn release(queue: &Queue) {
    let context = match QUEUES.get_mut(&queue.id()) {
        Some(record) if record.references == 1 => record.service.context.id(),
        Some(mut record) => return record.references -= 1,
        None => return,
    };
    forget_ended_markers();
    // The marker is listed before the queue is forgotten, so a free always finds one of them.
    if crate::usm::has_allocations(context) {
        match queue.marker(&[]) {
            Ok(marker) => LAST_MARKERS.lock().push((context, marker)),
            Err(_) => _ = queue.finish(),
        }
    }
    QUEUES.remove_if_mut(&queue.id(), |_, record| {
        record.references -= 1;
        record.references == 0
    });
}

/// A marker keeps its queue and its context alive on some drivers.
pub fn forget_ended_markers() {
    let ended = Vec::from_iter(LAST_MARKERS.lock().extract_if(.., |(_, it)| it.has_ended()));
    // Outside the lock, since a release may run the application's callbacks.
    drop(ended);
}

fn live(is_wanted: impl Fn(&Record) -> bool) -> Result<Vec<Owned<Queue>>> {
    QUEUES.iter().filter(|record| is_wanted(record)).map(|record| record.queue.share()).collect()
}

/// Waits for all work that has been submitted in the context.
pub fn wait_for(context: &Context) -> Result {
    let mut markers = Vec::new();
    for queue in live(|record| record.service.context.id() == context.id())? {
        markers.push(queue.marker(&[])?);
        queue.flush()?;
    }
    for (_, marker) in LAST_MARKERS.lock().iter().filter(|(of, _)| *of == context.id()) {
        markers.push(marker.share()?);
    }
    // Work that has failed has ended too.
    let wait =
        |it: &Owned<Event>| it.wait().or_else(|error| it.has_ended().then_some(()).ok_or(error));
    markers.iter().try_for_each(wait)
}

/// A context in which the application uses the device.
pub fn context_with(device: &Device) -> Option<Owned<Context>> {
    let is_on_device = |queue: &&Owned<Queue>| {
        queue.device().is_ok_and(|devices| devices.iter().any(|it| it.id() == device.id()))
    };
    live(|_| true).ok()?.iter().find(is_on_device)?.context().ok()
}
