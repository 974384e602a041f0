//! What a driver's kernel holds for each argument, so that only changes are passed on.

use crate::recording::Kept;
use std::hint::cold_path;
use ur_api::adapter::{Adapter, Args, PointerLabel, Unread, ValueLabel};
use ur_api::addresses::{self, Generation};

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Bytes(&'a [u8]),
    Pointer(usize),
    /// Bytes of local memory.
    Local(usize),
    /// Names a buffer, an image or a sampler. If the name may have passed to another object, the
    /// caller must [forget](Given::forget) the argument first.
    Object(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Unknown,
    Int,
    /// Eight bytes, which a driver may take for an address or a handle.
    Word,
    Bytes,
    Pointer,
    Local,
    Object,
}

#[derive(Default)]
struct Structure(Vec<u8>);

/// As large as an argument of the ABI, so that one counter steps through both lists.
struct Slot {
    /// At most one is not `NONE`. They say what `kind` and `index` do, in the caller's own terms.
    pointer: PointerLabel,
    int: ValueLabel,
    word: ValueLabel,
    index: u32,
    kind: Kind,
    /// What `kind` was before it was forgotten. A refused value has none.
    given_as: Kind,
    number: u64,
    bytes: Option<Box<Structure>>,
}

pub struct Given {
    slots: Box<[Slot]>,
    /// When the addresses among them were given.
    generation: Option<Generation>,
}

impl Given {
    pub fn new(count: usize) -> Self {
        Self { slots: (0..count as u32).map(Slot::new).collect(), generation: None }
    }

    /// Forgets what may have changed behind our back. Call it before [`Self::set`] whenever the
    /// kernel has been locked, and when `is_shared` becomes true: native code has the kernel too.
    #[inline(always)]
    pub fn review(&mut self, is_shared: bool) {
        if is_shared || !addresses::is_current(self.generation) {
            self.forget_stale(is_shared);
        }
    }

    fn forget_stale(&mut self, is_shared: bool) {
        self.generation = addresses::generation().filter(|_| !is_shared);
        for slot in &mut self.slots {
            if is_shared || matches!(slot.kind, Kind::Word | Kind::Pointer) {
                slot.mark(Kind::Unknown);
            }
        }
    }

    pub fn forget(&mut self, index: u32) {
        if let Some(slot) = self.slots.get_mut(index as usize) {
            slot.mark(Kind::Unknown);
        }
    }

    /// The latest value of an argument that is no object, even if it has been forgotten since.
    pub fn kept<A: Adapter>(&self, index: u32) -> Option<Kept<A>> {
        let Slot { given_as, number, bytes, .. } = self.slots.get(index as usize)?;
        Some(match given_as {
            Kind::Unknown | Kind::Object => return None,
            Kind::Int => Kept::Value((*number as u32).to_ne_bytes().into()),
            Kind::Word => Kept::Value(number.to_ne_bytes().into()),
            Kind::Bytes => Kept::Value(bytes.as_ref()?.0[..].into()),
            Kind::Pointer => Kept::Pointer(*number as usize),
            Kind::Local => Kept::Local(*number as usize),
        })
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.slots.len()
    }

    /// The short way for a launch like the last: all arguments in order, each of the kind that it
    /// was, and no object among them. `give` gets the pointers and numbers that have changed, and
    /// says whether the driver took them. After `false`, all must go the long way, by [`Self::set`].
    #[inline(always)]
    pub fn update<A: Adapter>(&mut self, args: Args<A>, give: impl Fn(u32, Value) -> bool) -> bool {
        let slots = &mut *self.slots;
        if args.count() != slots.len() || !addresses::is_current(self.generation) {
            cold_path();
            return false;
        }
        for (slot, arg) in slots.iter_mut().zip(args.unread()) {
            let is_given = if let Some(pointer) = arg.pointer(slot.pointer) {
                !slot.changes_to(pointer as u64)
                    || give(arg.index(), Value::Pointer(pointer as usize))
            } else if let Some(int) = arg.value(slot.int) {
                !slot.changes_to(u32::from_ne_bytes(*int).into())
                    || give(arg.index(), Value::Bytes(int))
            } else if let Some(word) = arg.value(slot.word) {
                !slot.changes_to(u64::from_ne_bytes(*word)) || give(arg.index(), Value::Bytes(word))
            } else if slot.holds(arg) {
                true
            } else {
                return false;
            };
            if !is_given {
                cold_path();
                slot.mark(Kind::Unknown);
                return false;
            }
        }
        true
    }

    /// Calls `give` unless the driver has `value` already, and returns whether it did.
    #[inline(always)]
    pub fn set<E>(
        &mut self,
        index: u32,
        value: Value,
        give: impl FnOnce() -> Result<(), E>,
    ) -> Result<bool, E> {
        // The driver has the last word on an index that is out of range.
        let Some(slot) = self.slots.get_mut(index as usize) else { return give().map(|()| true) };
        let (kind, number) = match value {
            Value::Pointer(address) => (Kind::Pointer, address as u64),
            Value::Local(size) => (Kind::Local, size as u64),
            Value::Object(name) => (Kind::Object, name as u64),
            Value::Bytes(bytes) => match (bytes.try_into(), bytes.try_into()) {
                (Ok(word), _) => (Kind::Word, u64::from_ne_bytes(word)),
                (_, Ok(int)) => (Kind::Int, u32::from_ne_bytes(int).into()),
                _ => return slot.set_bytes(bytes, give),
            },
        };
        if slot.kind == kind && slot.number == number {
            return Ok(false);
        }
        slot.number = number;
        if slot.kind != kind {
            slot.mark(kind);
        }
        // A call that fails may have spoilt what the driver had.
        give().inspect_err(|_| slot.spoil()).map(|()| true)
    }
}

impl Slot {
    fn new(index: u32) -> Self {
        let (pointer, int, word) = (PointerLabel::NONE, ValueLabel::NONE, ValueLabel::NONE);
        let (kind, given_as) = (Kind::Unknown, Kind::Unknown);
        Self { pointer, int, word, index, kind, given_as, number: 0, bytes: None }
    }

    #[inline]
    fn spoil(&mut self) {
        self.mark(Kind::Unknown);
        self.given_as = Kind::Unknown;
    }

    #[inline]
    fn mark(&mut self, kind: Kind) {
        (self.pointer, self.int, self.word) =
            (PointerLabel::NONE, ValueLabel::NONE, ValueLabel::NONE);
        self.kind = kind;
        if kind != Kind::Unknown {
            self.given_as = kind;
        }
        match kind {
            Kind::Pointer => self.pointer = PointerLabel::at(self.index),
            Kind::Int => self.int = ValueLabel::at(self.index),
            Kind::Word => self.word = ValueLabel::at(self.index),
            _ => {}
        }
    }

    #[inline(always)]
    fn changes_to(&mut self, number: u64) -> bool {
        let differs = self.number != number;
        if differs {
            self.number = number;
        }
        differs
    }

    /// Whether `arg` is a structure or local memory that the driver has.
    #[inline(never)]
    extern "C" fn holds(&self, arg: Unread) -> bool {
        arg.index() == self.index
            && match self.kind {
                Kind::Local => arg.local_size() == Some(self.number as usize),
                _ => arg.bytes().is_some_and(|bytes| self.has_bytes(bytes)),
            }
    }

    #[inline]
    fn has_bytes(&self, bytes: &[u8]) -> bool {
        self.kind == Kind::Bytes && self.bytes.as_ref().is_some_and(|it| it.0 == bytes)
    }

    #[inline]
    fn set_bytes<E>(
        &mut self,
        bytes: &[u8],
        give: impl FnOnce() -> Result<(), E>,
    ) -> Result<bool, E> {
        if self.has_bytes(bytes) {
            return Ok(false);
        }
        self.spoil();
        give()?;
        bytes.clone_into(&mut self.bytes.get_or_insert_default().0);
        self.mark(Kind::Bytes);
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_passed_on(given: &mut Given, value: Value) -> bool {
        given.set(0, value, || Ok::<_, ()>(())).unwrap()
    }

    #[test]
    fn a_value_is_passed_on_when_its_kind_its_size_or_a_byte_differs() {
        let mut given = Given::new(1);
        let values = [
            Value::Bytes(&[8, 0, 0, 0]),
            Value::Bytes(&[8, 0, 0, 0, 0, 0, 0, 0]),
            Value::Pointer(8),
            Value::Local(8),
            Value::Object(8),
            Value::Object(9),
            Value::Bytes(&[8]),
            Value::Bytes(&[8, 0]),
            Value::Bytes(&[8, 1]),
            Value::Bytes(&[]),
        ];
        for value in values.into_iter().chain(values) {
            assert!(is_passed_on(&mut given, value));
            assert!(!is_passed_on(&mut given, value));
        }
    }

    #[test]
    fn after_a_failure_neither_the_old_value_nor_the_new_one_counts_as_given() {
        let (short, long) = ([1; 4], [2; 20]);
        for [old, new] in [[&short[..], &long], [&long, &short]] {
            for next in [old, new] {
                let mut given = Given::new(1);
                assert!(is_passed_on(&mut given, Value::Bytes(old)));
                assert!(given.set(0, Value::Bytes(new), || Err(())).is_err());
                assert!(is_passed_on(&mut given, Value::Bytes(next)));
            }
        }
    }

    #[test]
    fn a_free_voids_what_may_be_an_address_and_native_code_voids_all() {
        let values = [Value::Pointer(8), Value::Bytes(&[8; 8]), Value::Bytes(&[8; 4])];
        for (is_shared, expected) in [(false, [true, true, false]), (true, [true; 3])] {
            let again = values.map(|value| {
                let mut given = Given::new(1);
                given.review(false);
                is_passed_on(&mut given, value);
                addresses::changed();
                given.review(is_shared);
                is_passed_on(&mut given, value)
            });
            assert_eq!(again, expected);
        }
    }
}
