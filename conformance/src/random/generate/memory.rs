//! Allocates, frees and checks memory.

use super::*;
use crate::harness::USM_KINDS;
use crate::random::model::View;
use ur_api::sys::UsmType;

/// They lie on both sides of the sizes at which pools, fills and copies change their ways.
pub const SIZES: [usize; 7] = [16, 64, 250, 1024, 1024, 5000, 70_000];
/// No device asks more of a sub-buffer's start.
const SUB_BUFFER_ALIGNMENT: usize = 256;

impl Generator<'_> {
    pub(super) fn memory_where(&self, fits: impl Fn(View) -> bool) -> Vec<Id> {
        self.memory.iter().copied().filter(|it| fits(self.model.view(*it))).collect()
    }

    /// Allocates memory `like` an earlier one, or any, and writes all of it.
    pub(super) fn allocate(&mut self, like: Option<View>) {
        let (storage, words) = like.map(|it| (it.storage, it.words)).unwrap_or_else(|| {
            let usm = Storage::Usm(USM_KINDS[self.random.usize(..USM_KINDS.len())]);
            let storage = if self.has(Feature::Buffers, 25) { Storage::Buffer } else { usm };
            (storage, self.sizes[self.random.usize(..self.sizes.len())])
        });
        let memory = match storage {
            Storage::Usm(kind) if self.has(Feature::OrderedMemory, 35) => {
                let pool = self.pool(true).filter(|_| kind == UsmType::DEVICE);
                // A block that is freed in queue order goes to an allocation that waits for that.
                let is_free = |step: &Step| {
                    matches!(
                        step.action,
                        Action::Submit(Submission { command: Command::Free(_), .. })
                    )
                };
                let freed = self.steps.iter().rposition(is_free).filter(|_| self.random.bool());
                self.submit_after(Command::Allocate { kind, words, pool }, Vec::from_iter(freed))
            }
            _ => {
                let pool = self.pool(false).filter(|_| storage.is_usm());
                self.push(Action::Allocate { storage, words, pool }, pool.as_slice())
            }
        };
        self.model.allocate(memory, storage, words);
        let to = Span::whole(memory);
        if storage.is_on_host() && self.order.has_ended(self.thread, memory) && self.chance(70) {
            self.write(memory);
        } else if self.random.bool() {
            let pattern = vec![self.random.u32(..)];
            self.submit(Command::Fill { to, words, rows: 1, pattern });
        } else {
            let from = self.heap(words);
            self.write(from);
            self.submit(Command::Copy { to, from: Span::whole(from), words, rows: 1 });
        }
        self.memory.push(memory);
    }

    /// Frees memory, and at once asks for the like: a block that is reused too early shows.
    pub(super) fn replace_memory(&mut self) {
        let Some(memory) = self.choose(self.memory.clone()) else { return };
        let view = self.model.view(memory);
        self.retire(memory);
        if view.allocation == memory && self.chance(85) {
            self.allocate(Some(view));
        }
    }

    /// Frees an allocation or releases a sub-buffer, whatever work is queued for it.
    pub(super) fn retire(&mut self, memory: Id) {
        // A snapshot makes a free wait for all that writes, which would hide an early reuse.
        let snapshot = self.chance(60).then(|| self.snapshot(memory));
        let View { storage, allocation, .. } = self.model.view(memory);
        let mut ending = self.memory_where(|it| it.allocation == memory);
        ending.retain(|it| *it != memory);
        ending.insert(self.random.usize(..=ending.len()), memory);
        self.memory.retain(|it| !ending.contains(it));
        ending.iter().for_each(|it| self.follow_users(*it));
        let history = self.model.history(allocation);
        if storage.is_usm() && self.has(Feature::OrderedMemory, 35) {
            self.submit_after(Command::Free(memory), history.iter().map(|it| it.0).collect());
            return;
        }
        for (step, access) in history {
            self.follow(step);
            if !self.has(Feature::EarlyFrees, 100) {
                self.wait_on_host(step);
            } else if storage.is_usm() && access.is_named && self.has(Feature::WaitingFrees, 100) {
                self.order.saw_end(self.thread, step);
            }
        }
        ending.into_iter().for_each(|it| self.release(it));
        // Here the free's wait is all that orders the host after the copy.
        if let Some(snapshot) = snapshot.filter(|_| storage.is_usm()) {
            self.snapshots.retain(|it| *it != snapshot);
            self.check(snapshot);
        }
    }

    pub(super) fn sub_buffer(&mut self) {
        let is_large = |it: View| it.storage == Storage::Buffer && it.words >= 1024;
        let mut buffers = self.memory_where(is_large);
        buffers.retain(|it| self.model.view(*it).allocation == *it);
        let Some(of) = self.choose(buffers).filter(|_| self.has(Feature::SubBuffers, 100)) else {
            return;
        };
        let start = self.random.usize(..3) * SUB_BUFFER_ALIGNMENT;
        let words = self.random.usize(16..=self.model.view(of).words - start);
        let part = self.push(Action::SubBuffer { of, start, words }, &[of]);
        self.model.add_view(part, Storage::Buffer, Span { start, ..Span::whole(of) }, words);
        self.memory.push(part);
    }

    pub(super) fn map(&mut self) {
        let buffers = self.memory_where(|it| it.storage == Storage::Buffer);
        let Some(buffer) = self.choose(buffers) else { return };
        let room = self.model.view(buffer).words;
        let start = self.random.usize(..room);
        let (span, words) =
            (Span { start, ..Span::whole(buffer) }, self.random.usize(1..=room - start));
        let map = self.submit(Command::Map { span, words });
        self.model.add_view(map, Storage::Heap, span, words);
        self.check(map);
        self.write(map);
        self.submit(Command::Unmap { buffer, map });
    }

    pub(super) fn new_or_released_pool(&mut self) {
        if self.pools.len() == 2 {
            let pool = self.pools.remove(0);
            self.release(pool);
        } else if self.has(Feature::Pools, 100) {
            let is_ordered = self.has(Feature::OrderedMemory, 50);
            let pool = self.push(Action::NewPool { is_ordered }, &[]);
            self.pools.push(pool);
        }
    }

    fn pool(&mut self, ordered: bool) -> Option<Id> {
        let pool = self.choose(self.pools.clone())?;
        matches!(self.steps[pool].action, Action::NewPool { is_ordered } if is_ordered == ordered)
            .then_some(pool)
    }

    pub(super) fn snapshot_any(&mut self) {
        if let Some(memory) = self.choose(self.memory.clone()) {
            self.snapshot(memory);
        }
    }

    fn snapshot(&mut self, memory: Id) -> Id {
        let words = self.model.view(memory).words;
        let copy = self.heap(words);
        self.submit(Command::Copy {
            to: Span::whole(copy),
            from: Span::whole(memory),
            words,
            rows: 1,
        });
        *self.snapshots.push_mut(copy)
    }

    fn heap(&mut self, words: usize) -> Id {
        let memory = self.push(Action::Allocate { storage: Storage::Heap, words, pool: None }, &[]);
        self.model.allocate(memory, Storage::Heap, words);
        memory
    }

    pub(super) fn check_any(&mut self) {
        let on_host = self.memory_where(|it| it.storage.is_on_host());
        if let Some(memory) = self.choose([on_host, self.snapshots.clone()].concat()) {
            self.snapshots.retain(|it| *it != memory);
            self.check(memory);
        }
    }

    pub(super) fn check(&mut self, memory: Id) {
        let expected = Words(self.on_host(memory, false).to_vec());
        self.push(Action::Check(memory, expected), &[memory]);
    }

    fn write(&mut self, memory: Id) {
        let first = self.random.u32(..);
        let words = self.on_host(memory, true);
        words.iter_mut().zip(0..).for_each(|(word, at)| *word = first.wrapping_add(at));
        let words = Words(words.to_vec());
        self.push(Action::Write(memory, words), &[memory]);
    }

    /// Waits until the thread's next step may touch all of `memory`.
    fn on_host(&mut self, memory: Id, writes: bool) -> &mut [u32] {
        let (span, words) = (Span::whole(memory), self.model.view(memory).words);
        let access = [self.model.access(span, words, 1, writes)];
        self.model.conflicts(&access).into_iter().for_each(|step| self.wait_on_host(step));
        self.model.record(self.steps.len(), access);
        self.model.row(span, 0, words)
    }
}
