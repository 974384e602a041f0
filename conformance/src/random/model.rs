//! The memory of a program that runs one step at a time, and which steps have touched it.

use super::program::{Command, Id, Mixer, Span, Storage, mixed};
use std::collections::BTreeMap;
use std::ops::Range;

/// An allocation, or a part of one: a sub-buffer or a mapping.
#[derive(Clone, Copy)]
pub struct View {
    pub storage: Storage,
    pub allocation: Id,
    pub start: usize,
    pub words: usize,
}

#[derive(Clone)]
pub struct Access {
    allocation: Id,
    words: Range<usize>,
    writes: bool,
    /// The call has a pointer into the allocation, so a free waits for it.
    pub is_named: bool,
}

#[derive(Default)]
pub struct Model {
    views: BTreeMap<Id, View>,
    contents: BTreeMap<Id, Vec<u32>>,
    history: Vec<(Id, Access)>,
    pub graphs: BTreeMap<Id, Vec<Command>>,
}

impl Model {
    pub fn allocate(&mut self, id: Id, storage: Storage, words: usize) {
        self.views.insert(id, View { storage, allocation: id, start: 0, words });
        self.contents.insert(id, vec![0; words]);
        self.record(id, [self.access(Span::whole(id), words, 1, true)]);
    }

    pub fn add_view(&mut self, id: Id, storage: Storage, of: Span, words: usize) {
        let whole = self.view(of.memory);
        self.views.insert(id, View { storage, start: whole.start + of.start, words, ..whole });
    }

    pub fn view(&self, memory: Id) -> View {
        self.views[&memory]
    }

    pub fn row(&mut self, span: Span, row: usize, words: usize) -> &mut [u32] {
        let view = self.view(span.memory);
        let contents = self.contents.get_mut(&view.allocation).expect("it is allocated");
        &mut contents[view.start + span.start + row * span.pitch..][..words]
    }

    pub fn apply(&mut self, command: &Command) {
        match *command {
            Command::Mix { to, from, words, salt, .. } => {
                let from = self.row(from, 0, words).to_vec();
                for (to, from) in self.row(to, 0, words).iter_mut().zip(from) {
                    *to = mixed(*to, from, salt);
                }
            }
            Command::Copy { to, from, words, rows } => (0..rows).for_each(|row| {
                let from = self.row(from, row, words).to_vec();
                self.row(to, row, words).copy_from_slice(&from);
            }),
            Command::Fill { to, words, rows, ref pattern } => (0..rows).for_each(|row| {
                self.row(to, row, words).copy_from_slice(&pattern.repeat(words / pattern.len()));
            }),
            Command::Run(graph) => self.graphs[&graph].clone().iter().for_each(|it| self.apply(it)),
            _ => {}
        }
    }

    pub fn access(&self, span: Span, words: usize, rows: usize, writes: bool) -> Access {
        let View { allocation, start, .. } = self.view(span.memory);
        let first = start + span.start;
        // A runtime may move a buffer as a whole, so its parts are not independent.
        let words = match self.view(allocation).storage {
            Storage::Buffer => 0..usize::MAX,
            _ => first..first + (rows - 1) * span.pitch + words,
        };
        Access { allocation, words, writes, is_named: false }
    }

    pub fn accesses(&self, command: &Command) -> Vec<Access> {
        let access = |span, words, rows, writes, is_named| Access {
            is_named,
            ..self.access(span, words, rows, writes)
        };
        match *command {
            Command::Mix { by, to, from, words, .. } => {
                let is_named = matches!(by, Mixer::Kernel(_));
                vec![access(to, words, 1, true, is_named), access(from, words, 1, false, is_named)]
            }
            Command::Copy { to, from, words, rows } => {
                vec![access(to, words, rows, true, true), access(from, words, rows, false, true)]
            }
            Command::Fill { to, words, rows, .. } => vec![access(to, words, rows, true, true)],
            Command::Map { span: Span { memory, .. }, .. }
            | Command::Unmap { buffer: memory, .. }
            | Command::Free(memory) => {
                vec![access(Span::whole(memory), self.view(memory).words, 1, true, false)]
            }
            Command::Prefetch(memory) | Command::Advise(memory) => {
                vec![access(Span::whole(memory), 0, 1, false, false)]
            }
            Command::Run(graph) => {
                let (last, others) = self.graphs[&graph].split_last().expect("it has a command");
                // Only a wait for the last command is a wait for the whole run.
                let others = others.iter().flat_map(|it| self.accesses(it));
                others
                    .map(|it| Access { is_named: false, ..it })
                    .chain(self.accesses(last))
                    .collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn record(&mut self, step: Id, accesses: impl IntoIterator<Item = Access>) {
        self.history.extend(accesses.into_iter().map(|access| (step, access)));
    }

    /// The steps that must end before these accesses begin, the latest first.
    pub fn conflicts(&self, accesses: &[Access]) -> Vec<Id> {
        let races = |old: &Access, new: &Access| {
            old.allocation == new.allocation
                && (old.writes || new.writes)
                && old.words.start.max(new.words.start) < old.words.end.min(new.words.end)
        };
        let history = self.history.iter().rev();
        history
            .filter(|(_, old)| accesses.iter().any(|new| races(old, new)))
            .map(|it| it.0)
            .collect()
    }

    /// Every access to an allocation, the latest first.
    pub fn history(&self, allocation: Id) -> Vec<(Id, Access)> {
        self.history.iter().rev().filter(|it| it.1.allocation == allocation).cloned().collect()
    }
}
