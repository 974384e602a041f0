//! What a driver's kernel holds for each argument, so that only changes are passed on.
//!
//! Pointers and values of 8 bytes are set again once after a driver has allocated, freed, mapped or
//! unmapped memory, since the address may mean other memory now. A block that the pool hands out
//! again is the same memory to the driver. Once the process has exchanged a native handle, they are
//! set at every launch, since native code allocates unseen. A kernel that native code has gets all
//! of its arguments each time.

use crate::recording::Kept;
use smallvec::SmallVec;
use ur_api::adapter::Adapter;
use ur_api::addresses::{self, Generation};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Value<'a> {
    Bytes(&'a [u8]),
    Pointer(usize),
    /// Bytes of local memory.
    Local(usize),
    /// Names a buffer, an image or a sampler. If the name may have passed to another object, the
    /// caller must [forget](Given::forget) the argument first.
    Object(usize),
}

/// The owned form of a [`Value`].
#[derive(Default)]
enum Stored {
    /// Never set, or refused.
    #[default]
    Nothing,
    Bytes(SmallVec<[u8; 16]>),
    Pointer(usize),
    Local(usize),
    Object(usize),
}

impl Stored {
    #[inline]
    fn value(&self) -> Option<Value<'_>> {
        Some(match self {
            Self::Nothing => return None,
            Self::Bytes(bytes) => Value::Bytes(bytes),
            Self::Pointer(address) => Value::Pointer(*address),
            Self::Local(size) => Value::Local(*size),
            Self::Object(name) => Value::Object(*name),
        })
    }

    /// A driver may take any eight bytes for an address or a handle.
    fn may_be_address(&self) -> bool {
        matches!(self.value(), Some(Value::Pointer(_) | Value::Bytes([_, _, _, _, _, _, _, _])))
    }
}

#[derive(Default)]
struct Argument {
    latest: Stored,
    /// The driver has `latest`, and it still means what it did.
    is_current: bool,
}

pub struct Given {
    arguments: Box<[Argument]>,
    /// When the addresses among them were given.
    generation: Option<Generation>,
}

impl Given {
    pub fn new(count: usize) -> Self {
        Self { arguments: (0..count).map(|_| Argument::default()).collect(), generation: None }
    }

    /// Forgets what may have changed behind our back. Call it before [`Self::set`] whenever the
    /// kernel has been locked, and when `is_shared` becomes true: native code has the kernel too.
    #[inline]
    pub fn review(&mut self, is_shared: bool) {
        if is_shared || !addresses::is_current(self.generation) {
            self.generation = addresses::generation().filter(|_| !is_shared);
            for argument in &mut self.arguments {
                argument.is_current &= !is_shared && !argument.latest.may_be_address();
            }
        }
    }

    pub fn forget(&mut self, index: u32) {
        if let Some(argument) = self.arguments.get_mut(index as usize) {
            argument.is_current = false;
        }
    }

    /// The latest value of an argument, even if it has been forgotten since.
    pub fn latest(&self, index: u32) -> Option<Value<'_>> {
        self.arguments.get(index as usize)?.latest.value()
    }

    /// The same as an owned value, unless it is an object.
    pub fn kept<A: Adapter>(&self, index: u32) -> Option<Kept<A>> {
        match self.latest(index)? {
            Value::Bytes(bytes) => Some(Kept::Value(bytes.into())),
            Value::Pointer(address) => Some(Kept::Pointer(address)),
            Value::Local(size) => Some(Kept::Local(size)),
            Value::Object(_) => None,
        }
    }

    /// The addresses of the pointer arguments that are not null.
    pub fn pointers(&self) -> impl Iterator<Item = usize> {
        self.arguments.iter().filter_map(|argument| match argument.latest {
            Stored::Pointer(address @ 1..) => Some(address),
            _ => None,
        })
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
        let Some(argument) = self.arguments.get_mut(index as usize) else {
            return give().map(|()| true);
        };
        if argument.is_current && argument.latest.value() == Some(value) {
            return Ok(false);
        }
        // A call that fails may have spoilt what the driver had.
        *argument = Argument::default();
        give()?;
        let latest = match value {
            Value::Bytes(bytes) => Stored::Bytes(SmallVec::from_slice(bytes)),
            Value::Pointer(address) => Stored::Pointer(address),
            Value::Local(size) => Stored::Local(size),
            Value::Object(name) => Stored::Object(name),
        };
        *argument = Argument { latest, is_current: true };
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
    fn the_pointers_are_the_latest_that_are_not_null_even_when_forgotten() {
        let mut given = Given::new(4);
        let values = [8, 0, 16, 24].map(Value::Pointer);
        for (index, value) in (0..).zip(values).chain([(2, Value::Object(32))]) {
            given.set(index, value, || Ok::<_, ()>(())).unwrap();
        }
        given.review(true);
        assert_eq!(Vec::from_iter(given.pointers()), [8, 24]);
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
