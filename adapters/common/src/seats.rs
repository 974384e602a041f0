//! Lets several threads launch one kernel without waiting for each other.
//!
//! Drivers keep the arguments in the kernel, so a launch holds a seat, which is a driver's kernel,
//! from its first argument until the driver has taken them all. A launch that brings all arguments
//! and meets another such launch takes a spare seat. It counts as the earlier of the two, so the
//! other one's arguments are those that stay.

use crate::lock;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, OnceLock, TryLockError};

/// With more threads than these in one kernel's launches at one moment, the others wait.
const SPARES: usize = 15;

/// Apart, so that their threads share no cache line.
#[repr(align(128))]
struct Spare<T>(Mutex<Option<T>>);

pub struct Seats<T> {
    main: Mutex<T>,
    /// The launch on the main seat is replacing every argument.
    is_replacing: AtomicBool,
    spares: OnceLock<Box<[Spare<T>]>>,
}

pub struct Seat<'a, T>(Held<'a, T>);

enum Held<'a, T> {
    Main(MutexGuard<'a, T>, &'a AtomicBool),
    Spare(MutexGuard<'a, Option<T>>),
}

#[inline]
fn try_lock<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    match mutex.try_lock() {
        Ok(guard) => Some(guard),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}

impl<T> Seats<T> {
    pub fn new(main: T) -> Self {
        Self { main: Mutex::new(main), is_replacing: false.into(), spares: OnceLock::new() }
    }

    /// The kernel whose arguments stay from one call to the next.
    #[inline]
    pub fn main(&self) -> MutexGuard<'_, T> {
        lock(&self.main)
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
        let main = match try_lock(&self.main) {
            Some(main) => main,
            None => {
                std::hint::cold_path();
                if is_whole
                    && self.is_replacing.load(Relaxed)
                    && may_move()
                    && let Some(spare) = self.spare(make)
                {
                    return Seat(Held::Spare(spare));
                }
                self.main()
            }
        };
        self.is_replacing.store(is_whole, Relaxed);
        Seat(Held::Main(main, &self.is_replacing))
    }

    #[inline(never)]
    fn spare(&self, make: impl FnOnce() -> Option<T>) -> Option<MutexGuard<'_, Option<T>>> {
        let mut spare = self.spares().iter().find_map(|spare| try_lock(&spare.0))?;
        if spare.is_none() {
            *spare = Some(make()?);
        }
        Some(spare)
    }

    fn spares(&self) -> &[Spare<T>] {
        self.spares.get_or_init(|| (0..SPARES).map(|_| Spare(Mutex::new(None))).collect())
    }

    /// Takes the spares away, after a change to what `make` reads. That must be under a lock of its
    /// own, so that a spare which is being made either sees the change or is found here.
    pub fn withdraw_spares(&self) -> Vec<T> {
        let spares = self.spares.get().into_iter().flatten();
        spares.filter_map(|spare| lock(&spare.0).take()).collect()
    }
}

impl<T> Deref for Seat<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        match &self.0 {
            Held::Main(main, _) => main,
            Held::Spare(spare) => spare.as_ref().expect("a spare is made before it is taken"),
        }
    }
}

impl<T> DerefMut for Seat<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        match &mut self.0 {
            Held::Main(main, _) => main,
            Held::Spare(spare) => spare.as_mut().expect("a spare is made before it is taken"),
        }
    }
}

impl<T> Drop for Seat<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if let Held::Main(_, is_replacing) = self.0 {
            is_replacing.store(false, Relaxed);
        }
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
