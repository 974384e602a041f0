//! Orders a step after earlier work, by one randomly chosen means and no more.

use super::*;
use ur_api::sys::UsmType;

impl Generator<'_> {
    /// Submits `command` after all that it conflicts with, and applies it to the model.
    pub(super) fn submit(&mut self, command: Command) -> Id {
        let conflicts = self.model.conflicts(&self.model.accesses(&command));
        self.submit_after(command, conflicts)
    }

    pub(super) fn submit_after(&mut self, command: Command, conflicts: Vec<Id>) -> Id {
        // On the queue of the latest conflict, a barrier or the queue's order may be enough.
        let latest = conflicts.first().and_then(|step| self.live_queue_of(*step));
        let queue = latest.filter(|_| self.random.bool()).unwrap_or_else(|| self.queue());
        let blocks = self.can_block(&command) && self.chance(8);
        let mut submission = Submission { queue, command, waits: self.decoy(20), blocks };
        for earlier in conflicts {
            self.follow(earlier);
            if self.order.before(self.thread, &submission).contains(earlier) {
                continue;
            }
            match self.random.u32(..100) {
                0..50 if self.order.queue_of(earlier) == Some(queue) => self.barrier(queue, vec![]),
                0..15 | 50..60 => {
                    let relay = self.relay(earlier);
                    self.barrier(queue, vec![relay]);
                }
                60..66 => self.wait_on_host(earlier),
                _ => submission.waits.push(self.relay(earlier)),
            }
            assert!(self.order.before(self.thread, &submission).contains(earlier));
        }
        self.add(submission)
    }

    /// Makes the thread wait for `earlier`, unless it knows that this has ended.
    pub(super) fn wait_on_host(&mut self, earlier: Id) {
        self.follow(earlier);
        if self.order.has_ended(self.thread, earlier) {
            return;
        }
        let relay = self.relay(earlier);
        self.follow(relay);
        let issued = self.order.commands(self.thread).collect::<Vec<_>>().into_iter();
        let (action, objects, ended) = match (self.random.u32(..20), self.live_queue_of(relay)) {
            (0, _) => (Action::WaitForDevice, vec![], issued.collect()),
            (1..7, Some(queue)) => {
                let ended = issued.filter(|step| self.order.queue_of(*step) == Some(queue));
                (Action::Finish(queue), vec![queue], ended.collect())
            }
            (7..10, _) => (Action::Poll(relay), vec![], vec![relay]),
            _ => (Action::Wait(relay), vec![], vec![relay]),
        };
        ended.into_iter().for_each(|step| self.order.saw_end(self.thread, step));
        self.push(action, &objects);
        assert!(self.order.has_ended(self.thread, earlier));
    }

    /// A command that ends after `earlier`, often only by way of others.
    fn relay(&mut self, earlier: Id) -> Id {
        match (self.random.u32(..100), self.live_queue_of(earlier)) {
            (0..35, Some(queue)) => {
                if self.order.reorders(queue) {
                    let waits = if self.chance(30) { vec![earlier] } else { vec![] };
                    self.barrier(queue, waits);
                }
                self.idle_command(Some(queue), None)
            }
            (35..42, Some(queue)) => {
                let is_timed = self.has(Feature::Timestamps, 30);
                let command = if is_timed { Command::Timestamp } else { Command::Marker };
                self.add(Submission { queue, command, waits: vec![], blocks: false })
            }
            (42..55, _) if !self.queues.is_empty() => self.idle_command(None, Some(earlier)),
            (55..75, _) => {
                let commands = self.order.commands(self.thread);
                let later: Vec<_> =
                    commands.filter(|it| self.order.ends_after(*it, earlier)).collect();
                self.random.choice(later).unwrap_or(earlier)
            }
            _ => earlier,
        }
    }

    /// A command that changes no memory. A runtime is apt to lose the order that goes through one.
    pub(super) fn idle_command(&mut self, queue: Option<Id>, after: Option<Id>) -> Id {
        let queue = queue.unwrap_or_else(|| self.queue());
        // A hint for memory that is allocated in queue order would have to wait for that.
        let is_plain = |memory: &Id| matches!(self.steps[*memory].action, Action::Allocate { .. });
        let shared = self.memory_where(|it| it.storage == Storage::Usm(UsmType::SHARED));
        let shared = shared.into_iter().filter(is_plain).collect();
        let hinted = self.choose(shared).filter(|_| self.has(Feature::Hints, 100));
        let command = match (self.random.u32(..9), hinted) {
            (0, _) => Command::Barrier,
            (1, _) => Command::EmptyLaunch,
            (2, _) if self.has(Feature::Timestamps, 100) => Command::Timestamp,
            (3, _) if self.has(Feature::HostTasks, 100) => Command::EmptyTask,
            (4, _) if self.takes_native_handles => Command::EmptyNativeCall,
            (5, Some(memory)) => Command::Prefetch(memory),
            (6, Some(memory)) if after.is_none() => Command::Advise(memory),
            _ => Command::Marker,
        };
        // Advice has no wait list.
        let mut waits = self.decoy(if matches!(command, Command::Advise(_)) { 0 } else { 60 });
        waits.extend(after);
        let blocks = self.can_block(&command) && self.chance(8);
        self.add(Submission { queue, command, waits, blocks })
    }

    /// Sometimes a wait list that is not needed. It must not lift the order that the queue gives.
    fn decoy(&mut self, percent: u32) -> Vec<Id> {
        let commands: Vec<_> = self.order.commands(self.thread).collect();
        Vec::from_iter(self.random.choice(commands).filter(|_| self.chance(percent)))
    }

    fn barrier(&mut self, queue: Id, waits: Vec<Id>) {
        self.add(Submission { queue, command: Command::Barrier, waits, blocks: false });
    }

    fn add(&mut self, submission: Submission) -> Id {
        let mut objects = self.objects_of(&submission.command);
        objects.push(submission.queue);
        self.model.record(self.steps.len(), self.model.accesses(&submission.command));
        self.model.apply(&submission.command);
        self.push(Action::Submit(submission), &objects)
    }

    fn live_queue_of(&self, step: Id) -> Option<Id> {
        self.order.queue_of(step).filter(|queue| self.queues.contains(queue))
    }

    fn can_block(&self, command: &Command) -> bool {
        let is_buffer = |span: &Span| self.model.view(span.memory).storage == Storage::Buffer;
        match command {
            Command::Copy { to, from, .. } => !(is_buffer(to) && is_buffer(from)),
            Command::Map { .. } | Command::Timestamp => true,
            _ => false,
        }
    }
}
