//! Which of the latest transfers are sure to be complete before an event, a command, or now.
//!
//! Transfers (copies and fills) are numbered. The set that comes before something fits one word,
//! so every command can pass it on for the price of a few instructions.

use crate::call::Call;
use crate::registry;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use ur_api::sys::EventHandle;

/// How many of the latest transfers a set can hold.
pub const WINDOW: u32 = u32::BITS;

/// Bit `i` stands for the transfer with the number `latest - i`. Numbers wrap.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Past {
    latest: u32,
    bits: u32,
}

impl Past {
    pub const NONE: Self = Self { latest: 0, bits: 0 };

    pub fn only(number: u32) -> Self {
        Self { latest: number, bits: 1 }
    }

    pub fn all_up_to(number: u32) -> Self {
        Self { latest: number, bits: u32::MAX }
    }

    /// The bits as they would be with another `latest`, which is not older.
    #[inline]
    pub fn seen_from(self, latest: u32) -> u32 {
        self.bits.unbounded_shl(latest.wrapping_sub(self.latest))
    }

    #[inline]
    pub fn with(self, other: Self) -> Self {
        if other.bits == 0 {
            return self;
        }
        let is_newer = self.bits == 0 || other.latest.wrapping_sub(self.latest).cast_signed() > 0;
        let latest = if is_newer { other.latest } else { self.latest };
        Self { latest, bits: self.seen_from(latest) | other.seen_from(latest) }
    }

    #[inline]
    fn pack(self) -> u64 {
        u64::from(self.latest) << 32 | u64::from(self.bits)
    }

    #[inline]
    fn unpack(word: u64) -> Self {
        Self { latest: (word >> 32) as u32, bits: word as u32 }
    }
}

#[derive(Default)]
pub struct SharedPast(AtomicU64);

impl SharedPast {
    #[inline]
    pub fn get(&self) -> Past {
        Past::unpack(self.0.load(Relaxed))
    }

    #[inline]
    pub fn set(&self, past: Past) {
        self.0.store(past.pack(), Relaxed);
    }

    /// Writes only if that changes it.
    #[inline]
    pub fn add(&self, past: Past) {
        let merge = |word| Some(Past::unpack(word).with(past).pack()).filter(|new| *new != word);
        _ = self.0.fetch_update(Relaxed, Relaxed, merge);
    }
}

/// What some thread has waited for. Which thread is not asked: they may have told each other.
static SEEN_BY_HOST: SharedPast = SharedPast(AtomicU64::new(0));

#[inline]
pub fn host_has_seen(past: Past) {
    SEEN_BY_HOST.add(past);
}

pub fn seen_by_host() -> Past {
    SEEN_BY_HOST.get()
}

/// Gives a command's past to its queue and its event. It may be called again if that has grown.
#[inline]
pub fn submitted(call: &mut Call, event: Option<EventHandle>) {
    let Some(queue) = call.first else { return };
    call.past = call.past.with(queue.floor.get());
    if call.past == Past::NONE {
        return;
    }
    queue.past.add(call.past);
    if queue.is_in_order.load(Relaxed) {
        queue.floor.add(call.past);
    }
    if let Some(event) = event.and_then(|event| registry::find(event.0.addr())) {
        event.past.set(call.past);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sets_merge_across_the_wrap_of_numbers_and_forget_what_is_old() {
        let (before, after) = (Past::only(u32::MAX - 1), Past::only(1));
        assert_eq!(before.with(after), Past { latest: 1, bits: 0b1001 });
        assert_eq!(after.with(before), before.with(after));
        assert_eq!(Past::NONE.with(before), before);
        assert_eq!(after.with(Past::only(1 + WINDOW)), Past::only(1 + WINDOW));
    }
}
