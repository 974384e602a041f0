//! The work of queues that native code has made. Only a wait for the whole device tells that it has
//! ended. That wait has no timeout, so a thread does it, and its return is the native timeline's fence.
//!
//! That wait also covers other contexts' work on the card. Drivers before API 1.14 lack it. There,
//! and in a context that native code has made, freed USM and buffers are kept until rur's own
//! queues are idle, and then go through the driver's blocking free, if it has one.

use crate::driver::{ZeDevice, is_closing, is_lost};
use rur_adapter_common::lock;
use rur_adapter_common::sync::{DriverQueue, Fence, Status, exit};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, OnceLock};
use ur_api::{Result, error};

type Request = (Vec<ZeDevice>, Arc<DeviceWait>);

#[derive(Default)]
pub struct NativeWork {
    cards: Mutex<Vec<ZeDevice>>,
    /// The thread ends when this is dropped.
    thread: Mutex<Option<Sender<Request>>>,
    is_left_to_frees: AtomicBool,
}

impl NativeWork {
    pub fn add_card(&self, card: ZeDevice) {
        let mut cards = lock(&self.cards);
        if !cards.contains(&card) {
            cards.push(card);
        }
    }

    /// From now on the driver's blocking free does the waiting.
    pub fn stop_watching(&self) {
        self.is_left_to_frees.store(true, Relaxed);
    }
}

impl DriverQueue for NativeWork {
    fn marker(&self) -> Result<Arc<dyn Fence>> {
        if self.is_left_to_frees.load(Relaxed) {
            return Ok(Arc::new(DeviceWait(Ok(()).into())));
        }
        let (mut thread, wait) = (lock(&self.thread), Arc::new(DeviceWait::default()));
        let thread = match &mut *thread {
            Some(thread) => thread,
            vacant => vacant.insert(start()?),
        };
        _ = thread.send((lock(&self.cards).clone(), wait.clone()));
        Ok(wait)
    }
}

fn start() -> Result<Sender<Request>> {
    let (sender, requests) = channel::<Request>();
    let serve = move || {
        for (cards, wait) in requests {
            let for_all = || cards.into_iter().try_for_each(synchronize);
            let waited = exit::briefly_awaits(|| (!exit::has_begun()).then(for_all));
            _ = wait.0.set(waited.unwrap_or(Err(error!(UNINITIALIZED, "the process is exiting"))));
        }
    };
    let thread = std::thread::Builder::new().name("rur-ze-native".into()).spawn(serve);
    thread
        .map(|_| sender)
        .map_err(|cause| error!(OUT_OF_RESOURCES, "cannot start a thread: {cause}"))
}

/// The work of a lost device has ended.
fn synchronize(card: ZeDevice) -> Result<()> {
    match (!is_closing()).then(|| card.synchronize()) {
        Some(Err(error)) if !is_lost(&error) => Err(error),
        _ => Ok(()),
    }
}

#[derive(Default)]
struct DeviceWait(OnceLock<Result<()>>);

impl Fence for DeviceWait {
    /// One that has failed tells nothing, and the timeline then asks for another.
    fn poll(&self) -> Status {
        match self.0.get() {
            None => Status::Pending,
            Some(Ok(())) => Status::Complete,
            Some(Err(_)) => Status::Unknown,
        }
    }

    fn wait(&self) -> Result<()> {
        self.0.wait().clone()
    }
}
