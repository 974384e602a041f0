//! Level Zero calls nobody back, so a thread polls the events that have callbacks.

use crate::Context;
use crate::driver::is_closing;
use crate::signal::Signal;
use rur_adapter_common::callbacks::Deferred;
use rur_adapter_common::lock;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use ur_api::{Ref, Result, error};

/// The pause between two polls doubles from the first of these to the second.
const PAUSES: (Duration, Duration) = (Duration::from_micros(20), Duration::from_millis(1));

/// An event must be dropped before its context.
type Watched = (Arc<Signal>, Ref<Context>);
type Watch = (Watched, Deferred);

/// Hands `callback` on once the event has ended or failed.
pub fn watch(event: Watched, callback: Deferred) -> Result<()> {
    static THREAD: Mutex<Option<Sender<Watch>>> = Mutex::new(None);
    let mut slot = lock(&THREAD);
    let thread = match &mut *slot {
        Some(thread) => thread,
        None => {
            let (sender, receiver) = channel();
            let thread = std::thread::Builder::new().name("rur-ze-events".into());
            thread.spawn(move || serve(&receiver)).map_err(|cause| {
                error!(OUT_OF_RESOURCES, "cannot start the event thread: {cause}")
            })?;
            slot.insert(sender)
        }
    };
    // The thread ends only with the process.
    let _ = thread.send((event, callback));
    Ok(())
}

fn serve(requests: &Receiver<Watch>) {
    let (mut watched, mut pause) = (Vec::<Watch>::new(), PAUSES.0);
    loop {
        let request = match watched.is_empty() {
            true => requests.recv().ok(),
            false => requests.recv_timeout(pause).ok(),
        };
        pause = if request.is_some() { PAUSES.0 } else { PAUSES.1.min(pause * 2) };
        watched.extend(request.into_iter().chain(requests.try_iter()));
        if is_closing() {
            return std::mem::forget(watched);
        }
        for (event, callback) in watched.extract_if(.., |((signal, _), _)| signal.is_over()) {
            drop(event);
            callback.run();
            pause = PAUSES.0;
        }
    }
}
