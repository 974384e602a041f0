//! The thread that gives back what a resting program no longer needs. It only polls: what may go is
//! decided by the timelines. It rests while the heap is full.

use super::exit;
use crate::{heap, lock};
use std::sync::{Arc, Condvar, Mutex, Once, PoisonError};
use std::time::Duration;

pub const TICK: Duration = Duration::from_millis(250);
/// A driver may run a kernel on a thread that releases an object.
const STACK: usize = 8 << 20;

pub trait Chore: Send + Sync {
    /// Runs once a [`TICK`], and must not wait for a device.
    fn run(&self);
    fn is_done(&self) -> bool;
}

struct Chores {
    all: Vec<Arc<dyn Chore>>,
    has_thread: bool,
}

static CHORES: Mutex<Chores> = Mutex::new(Chores { all: Vec::new(), has_thread: false });
static HAS_CHORE: Condvar = Condvar::new();

/// Has a chore run until it is done. Call it after each change that may have made it undone.
pub fn add(chore: Arc<dyn Chore>) {
    let mut chores = lock(&CHORES);
    if !chores.all.iter().any(|known| Arc::ptr_eq(known, &chore)) {
        chores.all.push(chore);
        HAS_CHORE.notify_one();
    }
    // If no thread starts, the next call tries again.
    if !chores.has_thread && !exit::has_begun() {
        let thread = std::thread::Builder::new().name("rur-reaper".into()).stack_size(STACK);
        chores.has_thread = thread.spawn(serve).is_ok();
    }
}

fn serve() {
    static AFTER_WORK: Once = Once::new();
    while !exit::has_begun() {
        let waited = HAS_CHORE.wait_while(lock(&CHORES), |chores| chores.all.is_empty());
        drop(waited.unwrap_or_else(PoisonError::into_inner));
        std::thread::sleep(TICK);
        // Drivers add handlers at their first build and launch.
        AFTER_WORK.call_once(exit::go_before_present_handlers);
        exit::awaits(run_all);
    }
}

fn run_all() {
    let count = lock(&CHORES).all.len();
    for at in (0..count).rev().take_while(|_| !exit::has_begun() && heap::make_room()) {
        let chore = lock(&CHORES).all[at].clone();
        chore.run();
        let mut chores = lock(&CHORES);
        if chore.is_done() {
            chores.all.swap_remove(at);
        }
    }
}
