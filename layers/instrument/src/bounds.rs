//! The bounds of a root as values in the kernel, and the frame that holds them all.

use crate::module::Id;
use crate::writer::Writer;
use spirv::{Op, StorageClass};

#[derive(Clone, Copy)]
pub struct Bounds {
    pub start: Id,
    pub length: Id,
    /// The address of their footprint, or zero.
    pub footprint: Id,
}

impl Bounds {
    pub const WORDS: usize = 3;

    pub fn from_fn(word: impl FnMut(usize) -> Id) -> Self {
        let [start, length, footprint] = std::array::from_fn(word);
        Self { start, length, footprint }
    }

    pub fn words(self) -> [Id; Self::WORDS] {
        [self.start, self.length, self.footprint]
    }

    pub fn constant(w: &Writer, length: u64) -> Self {
        Self { start: w.long(0), length: w.long(length), footprint: w.long(0) }
    }

    pub fn select(w: &Writer, condition: Id, then: Self, otherwise: Self) -> Self {
        Self::from_fn(|word| w.select(condition, then.words()[word], otherwise.words()[word]))
    }
}

/// A pointer to an array of words in private memory. Only a kernel that looks pointers up, or whose
/// callees check, has one: it is slower than registers.
#[derive(Clone, Copy)]
pub struct Frame(pub Id);

impl Frame {
    /// The address of the launch's report.
    pub const REPORT: usize = 0;
    pub const ITEM: usize = 1;
    /// The bounds that the latest call has given.
    pub const RETURNED: usize = 2;

    /// Where the bounds of the host's roots are, and then those of the local variables.
    pub fn known(index: usize) -> usize {
        Self::RETURNED + Bounds::WORDS * (1 + index)
    }

    pub fn ty(w: &Writer) -> Id {
        w.pointer(StorageClass::Function, w.int(64))
    }

    pub fn word(self, w: &Writer, index: usize) -> Id {
        w.value(Op::PtrAccessChain, Self::ty(w), &[self.0, w.long(index as u64)])
    }

    pub fn load(self, w: &Writer, place: usize) -> Bounds {
        Bounds::from_fn(|word| w.load(self.word(w, place + word)))
    }

    pub fn store(self, w: &Writer, place: usize, bounds: Bounds) {
        (place..).zip(bounds.words()).for_each(|(at, word)| w.store(self.word(w, at), word));
    }
}

/// A pointer's address, as a generic pointer would have it: on a GPU, local memory counts from zero.
pub fn flat_address(w: &Writer, pointer: Id) -> Id {
    w.address(match w.module.pointer(pointer) {
        Some((StorageClass::Workgroup, pointee)) => {
            w.value(Op::PtrCastToGeneric, w.pointer(StorageClass::Generic, pointee), &[pointer])
        }
        _ => pointer,
    })
}
