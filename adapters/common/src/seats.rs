//! Lets several threads launch one kernel without waiting for each other.
//!
//! Drivers keep the arguments in the kernel, so a launch holds a seat, which is a driver's kernel,
//! from its first argument until the driver has taken them all. A launch that brings all arguments
//! and meets another such launch takes a spare seat. It counts as the earlier of the two, so the
//! other one's arguments are those that stay.

use crate::quick_lock::{Guard, QuickLock};
use std::ops::{Deref, DerefMut};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// With more threads than these in one kernel's launches at one moment, the others wait.
const SPARES: usize = 15;

struct Place<T> {
    kernel: QuickLock<Option<T>>,
    /// The launch that holds it is replacing every argument.
    is_replacing: AtomicBool,
}

/// Apart, so that their threads share no cache line.
#[repr(align(128))]
struct Spare<T>(Place<T>);

pub struct Seats<T> {
    main: Place<T>,
    spares: OnceLock<Box<[Spare<T>]>>,
}

pub struct Seat<'a, T> {
    /// Never `None` outside this module.
    kernel: Guard<'a, Option<T>>,
    is_replacing: &'a AtomicBool,
}

impl<T> Place<T> {
    fn new(kernel: Option<T>) -> Self {
        Self { kernel: QuickLock::new(kernel), is_replacing: false.into() }
    }

    #[inline(always)]
    fn try_take(&self) -> Option<Seat<'_, T>> {
        Some(Seat { kernel: self.kernel.try_lock()?, is_replacing: &self.is_replacing })
    }
}

impl<T> Seats<T> {
    pub fn new(main: T) -> Self {
        Self { main: Place::new(Some(main)), spares: OnceLock::new() }
    }

    /// The kernel whose arguments stay from one call to the next.
    #[inline]
    pub fn main(&self) -> Seat<'_, T> {
        Seat { kernel: self.main.kernel.lock(), is_replacing: &self.main.is_replacing }
    }

    /// The main seat, if it is free.
    #[inline(always)]
    pub fn try_main(&self) -> Option<Seat<'_, T>> {
        self.main.try_take()
    }

    /// A seat for a launch. `is_whole` says that it brings every argument, and `may_move` that it
    /// may run on a spare. `make` gives a new spare, if the kernel can have one.
    #[inline(always)]
    pub fn take(
        &self,
        is_whole: bool,
        may_move: impl FnOnce() -> bool,
        make: impl FnOnce() -> Option<T>,
    ) -> Seat<'_, T> {
        let seat = match self.main.try_take() {
            Some(seat) => seat,
            None => {
                std::hint::cold_path();
                let may_move = is_whole && self.main.is_replacing.load(Relaxed) && may_move();
                may_move.then(|| self.spare(make)).flatten().unwrap_or_else(|| self.main())
            }
        };
        seat.is_replacing.store(is_whole, Relaxed);
        seat
    }

    #[inline(never)]
    fn spare(&self, make: impl FnOnce() -> Option<T>) -> Option<Seat<'_, T>> {
        let vacant = || (0..SPARES).map(|_| Spare(Place::new(None))).collect();
        let mut seat = self.spares.get_or_init(vacant).iter().find_map(|it| it.0.try_take())?;
        if seat.kernel.is_none() {
            *seat.kernel = Some(make()?);
        }
        Some(seat)
    }

    /// Takes the spares away, after a change to what `make` reads. That must be under a lock of its
    /// own, so that a spare which is being made either sees the change or is found here.
    pub fn withdraw_spares(&self) -> Vec<T> {
        let spares = self.spares.get().into_iter().flatten();
        spares.filter_map(|spare| spare.0.kernel.lock().take()).collect()
    }
}

impl<T> Seat<'_, T> {
    /// Says that the holder's launch brings every argument.
    #[inline(always)]
    pub fn replace_all(&self) {
        self.is_replacing.store(true, Relaxed);
    }
}

impl<T> Deref for Seat<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the main kernel is never taken away, and `spare` gives out no vacant seat.
        unsafe { self.kernel.as_ref().unwrap_unchecked() }
    }
}

impl<T> DerefMut for Seat<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as in `deref`.
        unsafe { self.kernel.as_mut().unwrap_unchecked() }
    }
}

impl<T> Drop for Seat<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.is_replacing.store(false, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_launches_that_meet_get_a_seat_each_and_use_the_spares_again() {
        let seats = Seats::new(0);
        let take = |number| seats.take(true, || true, || Some(number));
        let held = [take(9), take(1), take(2)];
        assert_eq!(held.each_ref().map(|seat| **seat), [0, 1, 2]);
        drop(held);
        assert_eq!([*take(9), *take(9), *take(9)], [0, 1, 2]);
        assert_eq!(seats.withdraw_spares(), [1, 2]);
        assert_eq!([*take(9), *take(3)], [0, 3]);
    }

    #[test]
    fn a_launch_waits_for_the_main_seat_if_its_arguments_or_the_holders_must_stay() {
        for (holder_is_whole, is_whole) in [(false, true), (true, false)] {
            let seats = Seats::new(0);
            let held = seats.take(holder_is_whole, || true, || None);
            std::thread::scope(|scope| {
                let other = scope.spawn(|| *seats.take(is_whole, || true, || Some(1)));
                std::thread::sleep(std::time::Duration::from_millis(20));
                drop(held);
                assert_eq!(other.join().unwrap(), 0);
            });
        }
    }
}
