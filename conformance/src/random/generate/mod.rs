//! Makes a random program that has no race: each step is ordered after all that it conflicts with.

mod commands;
mod memory;
mod ordering;

use super::Feature;
use super::model::Model;
use super::order::Order;
use super::program::*;
use std::collections::BTreeMap;
use ur_api::sys::QueueFlags;

struct Generator<'a> {
    random: fastrand::Rng,
    without: &'a [Feature],
    steps: Vec<Step>,
    order: Order,
    model: Model,
    /// The thread that takes the next step, and the steps of other threads that it follows.
    thread: usize,
    follows: Vec<Id>,
    /// For each object, the steps that its release must follow.
    users: BTreeMap<Id, Vec<Id>>,
    queues: Vec<Id>,
    /// The allocations and sub-buffers that commands may use.
    memory: Vec<Id>,
    /// Copies of memory that the host has yet to check.
    snapshots: Vec<Id>,
    graphs: Vec<Id>,
    pools: Vec<Id>,
    /// Few, so that a new allocation often fits a freed block.
    sizes: [usize; 2],
    /// Native code changes a context for good, so most of its programs go without.
    takes_native_handles: bool,
}

pub fn program(seed: u64, steps: usize, without: &[Feature]) -> Program {
    let mut random = fastrand::Rng::with_seed(seed);
    let is_threaded = random.bool() && !without.contains(&Feature::Threads);
    let threads = if is_threaded { random.usize(2..=4) } else { 1 };
    let mut generator = Generator {
        sizes: [(); 2].map(|()| memory::SIZES[random.usize(..memory::SIZES.len())]),
        takes_native_handles: random.u32(..8) == 0 && !without.contains(&Feature::Native),
        random,
        without,
        steps: Vec::new(),
        order: Order::new(threads),
        model: Model::default(),
        thread: 0,
        follows: Vec::new(),
        users: BTreeMap::new(),
        queues: Vec::new(),
        memory: Vec::new(),
        snapshots: Vec::new(),
        graphs: Vec::new(),
        pools: Vec::new(),
    };
    for thread in 0..threads {
        generator.thread = thread;
        generator.new_queue();
    }
    while generator.steps.len() < steps {
        generator.thread = generator.random.usize(..threads);
        generator.make_a_move();
    }
    generator.clean_up(threads);
    Program { threads, steps: generator.steps }
}

impl Generator<'_> {
    fn make_a_move(&mut self) {
        match self.random.u32(..100) {
            _ if self.memory.len() < 3 => self.allocate(None),
            0..50 => self.work(),
            50..56 => _ = self.idle_command(None, None),
            56..60 if self.memory.len() < 10 => self.allocate(None),
            56..68 => self.replace_memory(),
            68..72 => self.snapshot_any(),
            72..75 => self.check_any(),
            75..77 => self.map(),
            77..80 => self.sub_buffer(),
            80..83 => self.record(),
            83..89 => self.run_graph(),
            89..92 if self.queues.len() < 5 => self.new_queue(),
            89..94 => self.release_queue(),
            94..96 => self.new_or_released_pool(),
            _ => self.call_on_a_queue(),
        }
    }

    fn clean_up(&mut self, threads: usize) {
        while let Some(&memory) = self.memory.first() {
            self.thread = self.random.usize(..threads);
            self.retire(memory);
        }
        for object in [&mut self.queues, &mut self.graphs, &mut self.pools].map(std::mem::take) {
            object.into_iter().for_each(|it| self.release(it));
        }
        while let Some(snapshot) = self.snapshots.pop() {
            self.check(snapshot);
        }
        // The heap memory and the host tasks' data end with the program.
        (0..self.steps.len()).rev().for_each(|step| self.follow(step));
        self.push(Action::WaitForDevice, &[]);
    }

    fn new_queue(&mut self) {
        let mut flags = QueueFlags::empty();
        if self.has(Feature::OutOfOrder, 55) {
            flags |= QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE;
            self.order.reorder(self.steps.len());
        }
        flags.set(QueueFlags::PROFILING_ENABLE, self.chance(25));
        let queue = self.push(Action::NewQueue(flags), &[]);
        self.queues.push(queue);
    }

    fn release_queue(&mut self) {
        if self.queues.len() > 1 && self.has(Feature::QueueReleases, 100) {
            let queue = self.queue();
            self.queues.retain(|it| *it != queue);
            self.release(queue);
        }
    }

    fn call_on_a_queue(&mut self) {
        let queue = self.queue();
        let action = match self.random.u32(..4) {
            0 if self.takes_native_handles => Action::TakeNativeContext,
            1 | 2 if self.takes_native_handles => Action::TakeNativeQueue(queue),
            _ => Action::Flush(queue),
        };
        self.push(action, &[queue]);
    }

    fn release(&mut self, object: Id) {
        self.follow_users(object);
        self.push(Action::Release(object), &[object]);
    }

    /// Adds a step that needs the `objects` of earlier ones.
    fn push(&mut self, action: Action, objects: &[Id]) -> Id {
        let id = self.steps.len();
        for &object in objects.iter().chain(action.events()) {
            self.follow(object);
            self.users.entry(object).or_default().push(id);
        }
        let submission = if let Action::Submit(it) = &action { Some(it) } else { None };
        self.order.add(self.thread, submission);
        let follows = std::mem::take(&mut self.follows);
        self.steps.push(Step { thread: self.thread, follows, action });
        id
    }

    /// The same thread must take the next step.
    fn follow(&mut self, step: Id) {
        if !self.order.is_issued(self.thread, step) {
            self.order.follow(self.thread, step);
            self.follows.push(step);
        }
    }

    fn follow_users(&mut self, object: Id) {
        let users = self.users.get(&object).cloned().unwrap_or_default();
        users.into_iter().rev().for_each(|step| self.follow(step));
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.random.u32(..100) < percent
    }

    fn has(&mut self, feature: Feature, percent: u32) -> bool {
        self.chance(percent) && !self.without.contains(&feature)
    }

    /// Mostly one that this thread has made, so that threads seldom wait for each other.
    fn choose(&mut self, objects: Vec<Id>) -> Option<Id> {
        let is_own = |object: &Id| self.steps[*object].thread == self.thread;
        let own: Vec<_> = objects.iter().copied().filter(is_own).collect();
        let among = if !own.is_empty() && self.chance(75) { own } else { objects };
        self.random.choice(among)
    }

    fn queue(&mut self) -> Id {
        self.choose(self.queues.clone()).expect("one queue always stays")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_always_gives_the_same_program_and_the_next_another() {
        let [first, again, next] = [7, 7, 8].map(|seed| program(seed, 120, &[]).to_string());
        assert!(first == again && first != next);
    }

    #[test]
    fn a_hundred_programs_have_every_kind_of_step() {
        let text: String = (0..100).map(|seed| program(seed, 120, &[]).to_string()).collect();
        let kinds = "SetArgs WithArgs IndirectKernel HostTask Copy Fill every Map Unmap Allocate \
                     Free Run Marker Barrier Timestamp EmptyLaunch EmptyTask EmptyNativeCall \
                     Prefetch Advise NewPool SubBuffer CommandBuffer CaptureWithBarriers Release \
                     TakeNativeContext TakeNativeQueue Flush Finish Poll Write blocking after";
        for kind in kinds.split(' ') {
            assert!(text.contains(kind), "no program has {kind}");
        }
    }
}
