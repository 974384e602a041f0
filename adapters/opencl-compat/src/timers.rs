//! A device timer for drivers that have none. Their events do have times, so a marker tells how
//! far that clock is from the host's.

use crate::driver::{Context, Device, Event, Handle, Owned, Queue, Result, host_time, require};
use crate::threads::{POLL, is_exiting, spare_thread};
use opencl_sys::*;
use parking_lot::Mutex;
use std::collections::{BTreeMap, btree_map::Entry};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

/// A card's clock drifts from the host's, so a comparison is good for this many nanoseconds.
const CARD_COMPARISON_LIFE: u64 = 250_000_000;
/// A card reports a marker only after its running kernel. Only the first reading waits for that.
const COMPARISON_TIMEOUT: Duration = Duration::from_millis(1);
const SAMPLES: usize = 8;

struct Clock {
    /// The device's time less the host's.
    offset: i64,
    compared_at: u64,
    next_offset: Option<Receiver<Result<i64>>>,
    latest: u64,
}

static CLOCKS: Mutex<BTreeMap<usize, Clock>> = Mutex::new(BTreeMap::new());

/// The device's time and the host's.
pub fn read(device: &Device) -> Result<(u64, u64)> {
    let is_cpu = device.is_cpu()?;
    // A CPU's sub-devices share its clock, and their handles may be used again.
    let key = if is_cpu { device.platform()?.id() } else { device.id() };
    let mut clocks = CLOCKS.lock();
    let clock = match clocks.entry(key) {
        Entry::Occupied(entry) => entry.into_mut(),
        Entry::Vacant(entry) => {
            let offset = compare(&*queue_on(device)?, Event::wait)?;
            entry.insert(Clock { offset, compared_at: host_time(), next_offset: None, latest: 0 })
        }
    };
    if !is_cpu && host_time() - clock.compared_at > CARD_COMPARISON_LIFE {
        clock.compare_again(device)?;
    }
    let host = host_time();
    clock.latest = clock.latest.max(host.wrapping_add_signed(clock.offset));
    Ok((clock.latest, host))
}

impl Clock {
    fn compare_again(&mut self, device: &Device) -> Result {
        let next = match self.next_offset.take() {
            Some(next) => next,
            None => {
                let (queue, (sender, next)) = (queue_on(device)?, mpsc::channel());
                let job = move || {
                    let offset = compare(&queue, |marker| wait_until_exit(&queue, marker));
                    if !is_exiting() {
                        _ = sender.send(offset);
                    }
                };
                _ = spare_thread().map(|thread| thread.send(Box::new(job)));
                next
            }
        };
        match next.recv_timeout(COMPARISON_TIMEOUT) {
            Ok(offset) => self.offset = offset?,
            Err(RecvTimeoutError::Timeout) => self.next_offset = Some(next),
            // There was no thread, or the program exits. The last offset is still close.
            Err(RecvTimeoutError::Disconnected) => {}
        }
        self.compared_at = host_time();
        Ok(())
    }
}

fn queue_on(device: &Device) -> Result<Owned<Queue>> {
    // A new context takes a card a long time.
    let context = crate::queues::context_with(device).map_or_else(|| Context::new(device), Ok)?;
    Queue::new(&context, device)
}

/// The driver's own wait could last into its exit handlers.
fn wait_until_exit(queue: &Queue, marker: &Event) -> Result {
    queue.flush()?;
    let start = Instant::now();
    while marker.is_pending() {
        require(!is_exiting(), CL_OUT_OF_RESOURCES)?;
        if start.elapsed() > COMPARISON_TIMEOUT {
            thread::sleep(POLL);
        }
    }
    marker.wait()
}

/// A marker is queued during its call, so the host's times around the call bound the offset.
fn compare(queue: &Queue, wait: impl Fn(&Event) -> Result) -> Result<i64> {
    let (mut least, mut most) = (i64::MIN, i64::MAX);
    for _ in 0..SAMPLES {
        let (before, marker, after) = (host_time(), queue.marker(&[])?, host_time());
        wait(&marker)?;
        let queued = marker.profiling_info(CL_PROFILING_COMMAND_QUEUED)?.number();
        require(queued != 0, CL_INVALID_OPERATION)?;
        least = least.max(queued.wrapping_sub(after) as i64);
        most = most.min(queued.wrapping_sub(before) as i64);
    }
    // A CPU's driver reads the host's own clock.
    Ok(if (least..=most).contains(&0) { 0 } else { least.midpoint(most) })
}
