//! What UR promises about the order of a program's steps: its happens-before relation.

use super::program::{Command, Id, Submission};
use fixedbitset::FixedBitSet as Set;

/// What a thread can be sure of.
#[derive(Clone, Default)]
struct Knowledge {
    /// The steps whose calls have returned.
    issued: Set,
    /// The steps whose work has ended.
    ended: Set,
}

struct Node {
    /// The queue of a command.
    queue: Option<Id>,
    /// Later commands of that queue wait for it.
    holds_back: bool,
    /// The step itself, and all that has ended when it has.
    past: Set,
    /// That of its thread, after the call.
    knowledge: Knowledge,
}

#[derive(Default)]
pub struct Order {
    nodes: Vec<Node>,
    threads: Vec<Knowledge>,
    out_of_order_queues: Set,
}

impl Order {
    pub fn new(threads: usize) -> Self {
        Self { threads: vec![Knowledge::default(); threads], ..Self::default() }
    }

    pub fn reorder(&mut self, queue: Id) {
        self.out_of_order_queues.grow_and_insert(queue);
    }

    pub fn reorders(&self, queue: Id) -> bool {
        self.out_of_order_queues.contains(queue)
    }

    pub fn queue_of(&self, step: Id) -> Option<Id> {
        self.nodes[step].queue
    }

    pub fn is_issued(&self, thread: usize, step: Id) -> bool {
        self.threads[thread].issued.contains(step)
    }

    pub fn has_ended(&self, thread: usize, step: Id) -> bool {
        self.threads[thread].ended.contains(step)
    }

    pub fn ends_after(&self, step: Id, earlier: Id) -> bool {
        self.nodes[step].past.contains(earlier)
    }

    /// The commands whose calls have returned, as far as `thread` knows.
    pub fn commands(&self, thread: usize) -> impl Iterator<Item = Id> {
        self.threads[thread].issued.ones().filter(|step| self.nodes[*step].queue.is_some())
    }

    /// `thread` waits until another has made the call of `step`.
    pub fn follow(&mut self, thread: usize, step: Id) {
        let (ours, theirs) = (&mut self.threads[thread], &self.nodes[step].knowledge);
        ours.issued.union_with(&theirs.issued);
        ours.ended.union_with(&theirs.ended);
    }

    /// `thread` has waited for the command of `step`.
    pub fn saw_end(&mut self, thread: usize, step: Id) {
        self.threads[thread].ended.union_with(&self.nodes[step].past);
    }

    /// What has ended when a command starts that `thread` submits now.
    pub fn before(&self, thread: usize, submission: &Submission) -> Set {
        let Submission { queue, command, waits, .. } = submission;
        let waits_for_all = waits.is_empty()
            && matches!(command, Command::Marker | Command::Barrier | Command::Timestamp);
        let earlier = self.commands(thread).filter(|step| {
            let node = &self.nodes[*step];
            node.queue == Some(*queue) && (node.holds_back || waits_for_all)
        });
        let mut before = self.threads[thread].ended.clone();
        earlier.chain(waits.iter().copied()).for_each(|it| before.union_with(&self.nodes[it].past));
        before
    }

    /// Adds the next step, which ends with its call unless it is a `submission`.
    pub fn add(&mut self, thread: usize, submission: Option<&Submission>) {
        let id = self.nodes.len();
        let mut past = match submission {
            Some(submission) => self.before(thread, submission),
            None => self.threads[thread].ended.clone(),
        };
        past.grow_and_insert(id);
        let holds_back = submission
            .is_some_and(|it| !self.reorders(it.queue) || matches!(it.command, Command::Barrier));
        let knowledge = &mut self.threads[thread];
        knowledge.issued.grow_and_insert(id);
        if submission.is_none_or(|it| it.blocks) {
            knowledge.ended.union_with(&past);
        }
        let (queue, knowledge) = (submission.map(|it| it.queue), knowledge.clone());
        self.nodes.push(Node { queue, holds_back, past, knowledge });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUEUE: Id = 99;

    fn submit(order: &mut Order, thread: usize, command: Command, waits: &[Id]) -> Vec<Id> {
        let submission = Submission { queue: QUEUE, command, waits: waits.into(), blocks: false };
        let before = order.before(thread, &submission).ones().collect();
        order.add(thread, Some(&submission));
        before
    }

    #[test]
    fn out_of_order_only_wait_lists_and_barriers_order_commands() {
        let order = &mut Order::new(1);
        order.reorder(QUEUE);
        submit(order, 0, Command::EmptyTask, &[]);
        assert!(submit(order, 0, Command::EmptyTask, &[]).is_empty());
        assert_eq!(submit(order, 0, Command::Barrier, &[1]), [1]);
        assert_eq!(submit(order, 0, Command::Marker, &[]), [0, 1, 2]);
        assert_eq!(submit(order, 0, Command::EmptyTask, &[]), [1, 2]);
    }

    #[test]
    fn a_queue_orders_the_commands_of_two_threads_only_once_one_has_followed_the_other() {
        let order = &mut Order::new(2);
        submit(order, 0, Command::EmptyTask, &[]);
        assert!(submit(order, 1, Command::EmptyTask, &[]).is_empty());
        order.follow(1, 0);
        assert_eq!(submit(order, 1, Command::EmptyTask, &[]), [0, 1]);
    }
}
