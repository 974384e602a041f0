//! What a driver's kernel holds for each argument, so that only changes are passed on.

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

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Kind {
    #[default]
    Unknown,
    Int,
    /// Eight bytes, which a driver may take for an address or a handle.
    Word,
    Bytes,
    Pointer,
    Local,
    Object,
}

#[derive(Clone, Default)]
struct Slot {
    kind: Kind,
    number: u64,
    bytes: Vec<u8>,
}

pub struct Given {
    slots: Box<[Slot]>,
    /// When the addresses among them were given.
    generation: Option<Generation>,
}

impl Given {
    pub fn new(count: usize) -> Self {
        Self { slots: vec![Slot::default(); count].into(), generation: None }
    }

    /// Forgets what may have changed behind our back. Call it whenever the kernel has been locked.
    /// `is_shared` says that native code has the kernel too.
    #[inline(always)]
    pub fn review(&mut self, is_shared: bool) {
        if is_shared || !self.generation.is_some_and(addresses::is_current) {
            self.forget_stale(is_shared);
        }
    }

    fn forget_stale(&mut self, is_shared: bool) {
        self.generation = addresses::generation();
        for slot in &mut self.slots {
            if is_shared || matches!(slot.kind, Kind::Word | Kind::Pointer) {
                slot.kind = Kind::Unknown;
            }
        }
    }

    pub fn forget(&mut self, index: u32) {
        if let Some(slot) = self.slots.get_mut(index as usize) {
            slot.kind = Kind::Unknown;
        }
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
        (slot.kind, slot.number) = (kind, number);
        // A call that fails may have spoilt what the driver had.
        give().inspect_err(|_| slot.kind = Kind::Unknown).map(|()| true)
    }
}

impl Slot {
    #[inline]
    fn set_bytes<E>(
        &mut self,
        bytes: &[u8],
        give: impl FnOnce() -> Result<(), E>,
    ) -> Result<bool, E> {
        if self.kind == Kind::Bytes && self.bytes == bytes {
            return Ok(false);
        }
        self.kind = Kind::Unknown;
        give()?;
        bytes.clone_into(&mut self.bytes);
        self.kind = Kind::Bytes;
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
