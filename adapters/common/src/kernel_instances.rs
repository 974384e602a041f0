//! Lets several threads launch one kernel without waiting for each other.
//!
//! Drivers keep the arguments in the kernel, so a launch locks an instance of the driver's kernel
//! from its first argument until the driver has taken them all. A launch that brings all arguments
//! and meets another such launch runs on a copy. It counts as the earlier of the two, so the other
//! one's arguments are those that stay.
//!
//! Launches do wait for each other if one relies on arguments that were set before, if native code
//! has the kernel, or on OpenCL if the kernel has a list of indirect pointers.

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use std::ops::{Deref, DerefMut};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// With more threads than these in one kernel's launches at one moment, the others wait.
const MOST_COPIES: usize = 15;

pub struct KernelInstances<T> {
    main: Mutex<T>,
    /// The launch that holds the main instance is replacing every argument.
    is_replacing: AtomicBool,
    copies: OnceLock<Box<[Mutex<Option<T>>]>>,
}

pub struct InstanceGuard<'a, T> {
    instance: MappedMutexGuard<'a, T>,
    /// Only the main instance has the flag.
    is_replacing: Option<&'a AtomicBool>,
}

impl<T> KernelInstances<T> {
    pub fn new(main: T) -> Self {
        Self { main: Mutex::new(main), is_replacing: false.into(), copies: OnceLock::new() }
    }

    /// The instance whose arguments stay from one call to the next.
    pub fn main(&self) -> MutexGuard<'_, T> {
        self.main.lock()
    }

    /// An instance for a launch. `is_whole` says that the launch brings every argument, and `make`
    /// gives a new copy, if the kernel can have one.
    #[inline]
    pub fn for_launch(
        &self,
        is_whole: bool,
        make: impl FnOnce() -> Option<T>,
    ) -> InstanceGuard<'_, T> {
        let free = self.main.try_lock();
        if free.is_none()
            && is_whole
            && self.is_replacing.load(Relaxed)
            && let Some(instance) = self.free_copy(make)
        {
            return InstanceGuard { instance, is_replacing: None };
        }
        let instance = MutexGuard::map(free.unwrap_or_else(|| self.main()), |it| it);
        self.is_replacing.store(is_whole, Relaxed);
        InstanceGuard { instance, is_replacing: Some(&self.is_replacing) }
    }

    fn free_copy(&self, make: impl FnOnce() -> Option<T>) -> Option<MappedMutexGuard<'_, T>> {
        let vacant = || (0..MOST_COPIES).map(|_| Mutex::new(None)).collect();
        let mut copy = self.copies.get_or_init(vacant).iter().find_map(Mutex::try_lock)?;
        if copy.is_none() {
            *copy = make();
        }
        MutexGuard::try_map(copy, Option::as_mut).ok()
    }

    /// Takes the copies away, after a change to what `make` reads. That must be under a lock of its
    /// own, so that a copy which is being made either sees the change or is found here.
    pub fn take_copies(&self) -> Vec<T> {
        self.copies.get().into_iter().flatten().filter_map(|copy| copy.lock().take()).collect()
    }
}

impl<T> Deref for InstanceGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.instance
    }
}

impl<T> DerefMut for InstanceGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.instance
    }
}

impl<T> Drop for InstanceGuard<'_, T> {
    fn drop(&mut self) {
        if let Some(is_replacing) = self.is_replacing {
            is_replacing.store(false, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_launches_that_meet_get_an_instance_each_and_use_the_copies_again() {
        let instances = KernelInstances::new(0);
        let take = |number| instances.for_launch(true, || Some(number));
        let held = [take(9), take(1), take(2)];
        assert_eq!(held.each_ref().map(|instance| **instance), [0, 1, 2]);
        drop(held);
        assert_eq!([*take(9), *take(9), *take(9)], [0, 1, 2]);
        assert_eq!(instances.take_copies(), [1, 2]);
        assert_eq!([*take(9), *take(3)], [0, 3]);
    }

    #[test]
    fn a_launch_waits_for_the_main_instance_if_its_arguments_or_the_holders_must_stay() {
        for (holder_is_whole, is_whole) in [(false, true), (true, false)] {
            let instances = KernelInstances::new(0);
            let held = instances.for_launch(holder_is_whole, || None);
            std::thread::scope(|scope| {
                let other = scope.spawn(|| *instances.for_launch(is_whole, || Some(1)));
                std::thread::sleep(std::time::Duration::from_millis(20));
                drop(held);
                assert_eq!(other.join().unwrap(), 0);
            });
        }
    }
}
