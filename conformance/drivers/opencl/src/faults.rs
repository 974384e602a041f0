//! Failures, crashes and hangs on demand.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use opencl_sys::cl_int;

use crate::entry::Result;
use crate::functions::Function;

#[derive(Clone, Copy)]
pub enum Effect {
    Fail(cl_int),
    Crash,
    Hang,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    Load,
    Every(Function),
    /// After this many more calls of one function, or of any.
    Countdown(Option<Function>, u64),
}

#[derive(Clone, Copy)]
pub struct Fault {
    pub moment: Moment,
    pub effect: Effect,
}

/// Keeps calls away from the lock while there is no fault.
static ARMED: AtomicBool = AtomicBool::new(false);
static PENDING: Mutex<Vec<Fault>> = Mutex::new(Vec::new());
static LAST_FAILED: Mutex<Option<Function>> = Mutex::new(None);

pub fn arm(faults: Vec<Fault>) {
    let mut pending = PENDING.lock().unwrap();
    ARMED.store(!faults.is_empty(), Relaxed);
    *pending = faults;
    *LAST_FAILED.lock().unwrap() = None;
}

pub fn last_failed() -> Option<Function> {
    *LAST_FAILED.lock().unwrap()
}

pub fn strike_at_load() {
    let due = PENDING.lock().unwrap().iter().copied().find(|fault| fault.moment == Moment::Load);
    if let Some(fault) = due {
        fault.effect.happen();
    }
}

#[inline]
pub fn strike(function: Function) -> Result {
    if !ARMED.load(Relaxed) {
        return Ok(());
    }
    let Some(effect) = due(function) else { return Ok(()) };
    let code = effect.happen();
    *LAST_FAILED.lock().unwrap() = Some(function);
    Err(code.into())
}

fn due(function: Function) -> Option<Effect> {
    let mut due = None;
    for fault in PENDING.lock().unwrap().iter_mut() {
        let is_due = match &mut fault.moment {
            Moment::Every(named) => *named == function,
            Moment::Countdown(named, left @ 1..) if named.is_none_or(|f| f == function) => {
                *left -= 1;
                *left == 0
            }
            _ => false,
        };
        due = due.or(is_due.then_some(fault.effect));
    }
    due
}

impl Effect {
    fn happen(self) -> cl_int {
        match self {
            Self::Fail(code) => code,
            Self::Hang => loop {
                std::thread::sleep(std::time::Duration::from_secs(3600));
            },
            Self::Crash => {
                // A handler could return from a raised signal, unlike from a true fault, so none
                // is left in place. Nor should a planned crash leave a core file.
                // SAFETY: the only pointer is to a valid limit.
                unsafe {
                    libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
                    libc::signal(libc::SIGSEGV, libc::SIG_DFL);
                    libc::raise(libc::SIGSEGV);
                }
                std::process::abort()
            }
        }
    }
}
