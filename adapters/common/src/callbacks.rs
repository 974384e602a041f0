//! Runs the application's callbacks outside the driver.
//!
//! A driver calls back on a thread that its work depends on, often with its own locks held. A
//! callback that waits or frees memory there deadlocks, so the driver's thread only hands it on.

use crate::lock;
use crate::sync::exit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::mpsc::{Sender, channel};
use ur_api::adapter::Callback;
use ur_api::{Result, error};

/// A callback that is ready to be handed to the callback thread.
pub struct Deferred {
    callback: Callback,
    thread: Sender<Callback>,
}

impl Deferred {
    /// Starts the thread if need be, so that [`Self::run`] cannot fail.
    pub fn new(callback: Callback) -> Result<Self> {
        static THREAD: Mutex<Option<Sender<Callback>>> = Mutex::new(None);
        let mut slot = lock(&THREAD);
        let thread = match &*slot {
            Some(thread) => thread.clone(),
            None => slot.insert(start()?).clone(),
        };
        Ok(Self { callback, thread })
    }

    /// Never blocks. Callbacks run one at a time, in the order of these calls.
    pub fn run(self) {
        // The thread never ends, so the send cannot fail.
        let _ = self.thread.send(self.callback);
    }
}

fn start() -> Result<Sender<Callback>> {
    let (sender, receiver) = channel::<Callback>();
    let serve = move || {
        for callback in receiver {
            let _ = exit::briefly_awaits(|| catch_unwind(AssertUnwindSafe(callback)));
        }
    };
    match std::thread::Builder::new().name("rur-callbacks".into()).spawn(serve) {
        Ok(_) => Ok(sender),
        Err(cause) => Err(error!(OUT_OF_RESOURCES, "cannot start the callback thread: {cause}")),
    }
}
