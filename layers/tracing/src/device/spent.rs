//! Events whose times have been read, on their way back to the threads that submit.
//!
//! A release on the writer frees memory and counts down a queue that another core is using, which
//! at a high rate of commands costs that core more than the release itself. So a busy queue's
//! events wait here, and each submission to that queue releases one. The queue is alive then, so
//! nothing else ends with the event. The writer releases what is left over.

use super::below;
use std::sync::Mutex;
use ur_api::lock;
use ur_api::sys::EventHandle;

#[repr(align(128))]
struct Bin(Mutex<(u32, Vec<EventHandle>)>);

/// Each has the number of a queue, and events of that queue.
static BINS: [Bin; u64::BITS as usize] = [const { Bin(Mutex::new((0, Vec::new()))) }; _];

/// The lock is held meanwhile, so that [`Offers::withdraw`] leaves no release under way.
#[inline]
pub fn release_one(queue: u32) {
    if let Ok(mut bin) = BINS[queue as usize % BINS.len()].0.try_lock()
        && bin.0 == queue
        && let Some(event) = bin.1.pop()
    {
        release([event]);
    }
}

/// The references must be the layer's.
#[inline]
pub fn release(events: impl IntoIterator<Item = EventHandle>) {
    for event in events {
        // SAFETY: the reference is ours.
        unsafe { (below().urEventRelease)(event) };
    }
}

/// The bins that a writer has filled, a bit for each. A forked child's has none of its parent's.
#[derive(Default)]
pub struct Offers(u64);

impl Offers {
    pub fn make(&mut self, queue: u32, events: impl Iterator<Item = EventHandle>) {
        let index = queue as usize % BINS.len();
        let mut bin = lock(&BINS[index].0);
        if bin.0 != queue && !bin.1.is_empty() {
            drop(bin);
            return release(events);
        }
        bin.0 = queue;
        bin.1.extend(events);
        self.0 |= 1 << index;
    }

    pub fn withdraw(&mut self) {
        let filled = std::mem::take(&mut self.0);
        for (_, bin) in BINS.iter().enumerate().filter(|(index, _)| filled >> index & 1 == 1) {
            let events = std::mem::take(&mut lock(&bin.0).1);
            release(events);
        }
    }
}
