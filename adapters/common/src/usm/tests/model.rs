//! Any order of calls and of the queues' progress, against a plain list of what must hold.

use super::fake::{Driver, Fake, want};
use super::{KIB, MIB, in_pool};
use crate::sync::Status;
use crate::sync::tests::Queue;
use crate::usm::{Allocation, Want};
use proptest::prelude::*;
use proptest::sample::Index as Pick;
use std::ops::Range;
use ur_api::sys::{Code, UsmType};

const QUEUES: usize = 3;
const PAGE: usize = 4096;

#[derive(Clone, Debug)]
enum Step {
    Allocate {
        size: usize,
        device: usize,
        pool: usize,
    },
    Free(Pick),
    /// A command that may reach any memory, and names one allocation or none.
    Submit(usize, Option<Pick>),
    /// A queue's work ends, and the application sees that or not.
    End(usize, bool),
}

fn step() -> impl Strategy<Value = Step> {
    let size = prop_oneof![
        3 => prop::sample::select(vec![64, 4 * KIB, MIB]),
        1 => (0..23, any::<usize>()).prop_map(|(bits, any)| 1usize + any % (1usize << bits)),
    ];
    let pool = prop_oneof![3 => Just(0), 1 => 1..3usize];
    prop_oneof![
        4 => (size, 0..2usize, pool).prop_map(|(size, device, pool)| Step::Allocate { size, device, pool }),
        4 => any::<Pick>().prop_map(Step::Free),
        2 => (0..QUEUES, any::<Option<Pick>>()).prop_map(|(queue, named)| Step::Submit(queue, named)),
        2 => (0..QUEUES, any::<bool>()).prop_map(|(queue, is_seen)| Step::End(queue, is_seen)),
    ]
}

fn bytes(allocation: &Allocation) -> Range<usize> {
    allocation.base..allocation.base + allocation.size
}

fn overlap(one: &Range<usize>, other: &Range<usize>) -> bool {
    one.start < other.end && other.start < one.end
}

fn check_new(fake: &Fake, new: &Allocation, live: &[Allocation]) {
    assert!(fake.driver.covers(new.base, new.size));
    let pages = |it: &Allocation| it.base / PAGE..(it.base + it.size).div_ceil(PAGE);
    for other in live {
        assert!(!overlap(&bytes(new), &bytes(other)));
        assert!(other.pool == new.pool || !overlap(&pages(new), &pages(other)));
    }
}

fn check_free(fake: &Fake, freed: &Allocation) {
    let refuses = |address| fake.free(address).unwrap_err().code() == Code::INVALID_MEM_OBJECT;
    assert!(freed.size == 1 || refuses(freed.base + freed.size / 2));
    fake.free(freed.base).unwrap();
    assert!(refuses(freed.base));
    assert_eq!(fake.find(freed.base), Allocation::NONE);
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(128))]

    #[test]
    fn memory_has_one_user_and_the_pool_stays_within_its_limit(
        limit in prop::sample::select(vec![0, 64 * KIB, 4 * MIB, 64 * MIB]),
        steps in prop::collection::vec(step(), 1..300),
    ) {
        let driver = Driver::new(usize::MAX);
        let fake = driver.context(limit);
        let queues = [true, true, false].map(|in_order| Queue::new(&fake.pool.tracker, in_order));
        // The commands that have not ended: their queue, their index, and the block that they name.
        let mut running = Vec::<(usize, u64, Option<usize>)>::new();
        let mut live = Vec::<Allocation>::new();
        // Freed memory, with the commands that may still use it.
        let mut used = Vec::<(Range<usize>, Vec<_>)>::new();
        for step in steps {
            let mut new = None;
            match step {
                Step::Allocate { size, device, pool } => {
                    let plain = if pool == 0 { want(size) } else { in_pool(pool, size, 64 * KIB) };
                    let calls = driver.calls();
                    let base = fake.allocate(Want { device, ..plain });
                    let made = Allocation { kind: UsmType::HOST, base, size, device, pool };
                    check_new(&fake, &made, &live);
                    new = (driver.calls() == calls).then(|| bytes(&made));
                    live.push(made);
                }
                Step::Free(_) if live.is_empty() => {}
                Step::Free(pick) => {
                    let freed = live.swap_remove(pick.index(live.len()));
                    check_free(&fake, &freed);
                    let is_user = |it: &&(usize, u64, _)| it.2 == Some(freed.base);
                    assert!(running.iter().filter(is_user).all(|it| queues[it.0].has_ended(it.1)));
                    used.push((bytes(&freed), running.clone()));
                }
                Step::Submit(queue, named) => {
                    let named = named.filter(|_| !live.is_empty()).map(|it| *it.get(&live));
                    let index = queues[queue].submit(named.map(|it| it.base + it.size / 2).as_slice());
                    running.push((queue, index, named.map(|it| it.base)));
                }
                Step::End(queue, is_seen) => {
                    if let Some(&(_, index, _)) = running.iter().filter(|it| it.0 == queue).take(2).last() {
                        queues[queue].end(index);
                        queues[queue].timeline.note(index, if is_seen { Status::Complete } else { Status::Pending });
                    }
                }
            }
            running.retain(|it| !queues[it.0].has_ended(it.1));
            used.retain(|(_, users)| users.iter().any(|user| running.contains(user)));
            for range in driver.take_freed().into_iter().map(|(at, size)| at..at + size).chain(new) {
                assert!(!used.iter().any(|(used, _)| overlap(used, &range)), "work uses {range:x?}");
            }
            assert!(driver.budget.kept() <= limit);
            for it in &live {
                assert_eq!([0, it.size / 3, it.size - 1].map(|at| fake.find(it.base + at)), [*it; 3]);
                assert_ne!(fake.find(it.base + it.size).base, it.base);
            }
        }
        drop(fake);
        assert_eq!((driver.allocations(), driver.budget.kept()), (0, 0));
    }
}
