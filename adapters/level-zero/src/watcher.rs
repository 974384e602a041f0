//! Level Zero calls nobody back, so a thread polls the events that callbacks and host tasks
//! wait for, and those that held commands do.

use crate::Context;
use crate::command_list::feed_all;
use crate::driver::is_closing;
use crate::signal::Signal;
use rur_adapter_common::lock;
use rur_adapter_common::sync::exit;
use std::collections::{BTreeMap, VecDeque};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use ur_api::adapter::Callback;
use ur_api::{Ref, Result, error};

/// The pause between two polls doubles from the first of these to the second.
const PAUSES: (Duration, Duration) = (Duration::from_micros(20), Duration::from_millis(1));

/// An event must be dropped before its context.
type Watched = (Arc<Signal>, Ref<Context>);
type Watch = (Watched, Callback);

/// Calls `hand_on`, which must not block, once the event has ended or failed.
pub fn watch(event: Watched, hand_on: Callback) -> Result<()> {
    send(Some((event, hand_on)))
}

/// Has the thread look for lists with a backlog.
pub fn wake() -> Result<()> {
    send(None)
}

fn send(request: Option<Watch>) -> Result<()> {
    static THREAD: Mutex<Option<Sender<Option<Watch>>>> = Mutex::new(None);
    let mut started = lock(&THREAD);
    let thread = match &mut *started {
        Some(thread) => thread,
        None => {
            let (sender, receiver) = channel();
            let thread = std::thread::Builder::new().name("rur-ze-events".into());
            thread.spawn(move || serve(&receiver)).map_err(|cause| {
                error!(OUT_OF_RESOURCES, "cannot start the event thread: {cause}")
            })?;
            started.insert(sender)
        }
    };
    // The thread ends only with the process.
    let _ = thread.send(request);
    Ok(())
}

fn serve(requests: &Receiver<Option<Watch>>) {
    // By list, in the order in which they end. So a poll asks the driver once for each list.
    let (mut watched, mut pause) = (BTreeMap::<usize, VecDeque<Watch>>::new(), PAUSES.0);
    let mut has_backlogs = false;
    loop {
        let request = match watched.is_empty() && !has_backlogs {
            true => requests.recv().ok(),
            false => requests.recv_timeout(pause).ok(),
        };
        pause = if request.is_some() { PAUSES.0 } else { PAUSES.1.min(pause * 2) };
        for watch in request.into_iter().chain(requests.try_iter()).flatten() {
            let position = |((signal, _), _): &Watch| signal.position();
            let list = watched.entry(position(&watch).0).or_default();
            list.insert(list.partition_point(|it| position(it) <= position(&watch)), watch);
        }
        let hand_on_ended = |_: &usize, list: &mut VecDeque<Watch>| {
            while let Some((event, hand_on)) =
                list.pop_front_if(|((signal, _), _)| signal.is_over())
            {
                drop(event);
                hand_on();
                pause = PAUSES.0;
            }
            !list.is_empty()
        };
        let poll = || {
            has_backlogs = feed_all();
            watched.retain(hand_on_ended);
        };
        // The driver may have closed while this thread rested.
        if exit::awaits(|| (!is_closing()).then(poll)).is_none() {
            return std::mem::forget(watched);
        }
    }
}
