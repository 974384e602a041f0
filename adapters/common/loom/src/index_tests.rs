//! The pool's index, on loom's atomics.

use crate::{index, table};
use index::{Index, Key};
use loom::thread;
use std::sync::Arc;

fn check(model: fn(Arc<Index>)) {
    crate::check(move || model(Arc::default()));
}

fn lend(index: &Index, base: usize, device: usize) -> u32 {
    let id = index.insert(base, Key { capacity: 64, device, ..Key::default() }, 0, |_| Ok(())).unwrap();
    index.block(id).lend(64, 0);
    id
}

fn describe(index: &Index, address: usize) -> Option<(usize, usize)> {
    index.find(address, |_, block| (block.base(), block.key().device))
}

/// What a free does before it owns a block.
fn take(index: &Index, base: usize) -> Option<u32> {
    let (id, block) = index.find(base, |id, block| (id, block))?;
    block.take_back(base).then_some(id)
}

/// The start of a block whose cell has the same home in its table as that of `base`.
fn rival_of(base: usize) -> usize {
    let home = |base: usize| table::hash(base as u64 / 64) % 4;
    (base + 64..).step_by(64).find(|other| home(*other) == home(base)).unwrap()
}

#[test]
fn a_block_is_found_while_its_entry_moves_up() {
    check(|index| {
        let (first, base) = (lend(&index, 0x1000, 1), rival_of(0x1000));
        lend(&index, base, 2);
        let reader = index.clone();
        let reader = thread::spawn(move || describe(&reader, base + 1));
        index.remove(first);
        assert_eq!(reader.join().unwrap(), Some((base, 2)));
    });
}

#[test]
fn a_reader_never_sees_half_of_a_record_that_is_used_again() {
    check(|index| {
        let old = lend(&index, 0x1000, 1);
        let writer = index.clone();
        let writer = thread::spawn(move || {
            writer.remove(old);
            lend(&writer, 0x1010, 2);
        });
        let found = describe(&index, 0x1020);
        assert!(matches!(found, None | Some((0x1000, 1) | (0x1010, 2))), "{found:x?}");
        writer.join().unwrap();
    });
}

#[test]
fn of_two_frees_one_gets_the_block_and_neither_gets_its_successor() {
    check(|index| {
        lend(&index, 0x1000, 1);
        let other = index.clone();
        let other = thread::spawn(move || {
            let taken = take(&other, 0x1000);
            taken.inspect(|id| other.remove(*id)).inspect(|_| _ = lend(&other, 0x2000, 2)).is_some()
        });
        let is_ours = take(&index, 0x1000).is_some();
        assert_ne!(is_ours, other.join().unwrap());
        assert_eq!(take(&index, 0x2000).is_some(), !is_ours);
    });
}
