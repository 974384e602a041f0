//! Chooses the commands that change memory, alone or in a graph.

use super::*;
use crate::harness::STYLES;
use crate::random::model::View;

impl Generator<'_> {
    pub(super) fn work(&mut self) {
        if let Some(command) = self.command() {
            self.submit(command);
        }
    }

    pub(super) fn record(&mut self) {
        use Recorder::*;
        let recorder = match self.random.bool() {
            true => CommandBuffer,
            false if self.has(Feature::OutOfOrder, 50) => CaptureWithBarriers,
            false => Capture,
        };
        let mut commands: Vec<_> = (0..4).filter_map(|_| self.command()).collect();
        commands.retain(|command| recorder != CommandBuffer || self.can_append(command));
        if commands.is_empty() || !self.has(Feature::Graphs, 100) {
            return;
        }
        let objects: Vec<_> = commands.iter().flat_map(|it| self.objects_of(it)).collect();
        let graph = self.push(Action::Record(recorder, commands.clone()), &objects);
        self.model.graphs.insert(graph, commands);
        self.graphs.push(graph);
        self.submit(Command::Run(graph));
    }

    pub(super) fn run_graph(&mut self) {
        let Some(graph) = self.choose(self.graphs.clone()) else { return };
        let objects = self.objects_of(&Command::Run(graph));
        if objects.iter().all(|it| *it == graph || self.memory.contains(it)) {
            self.submit(Command::Run(graph));
        } else {
            self.graphs.retain(|it| *it != graph);
            self.release(graph);
        }
    }

    /// What must exist when `command` is submitted.
    pub(super) fn objects_of(&self, command: &Command) -> Vec<Id> {
        match *command {
            Command::Mix { to, from, .. } | Command::Copy { to, from, .. } => {
                vec![to.memory, from.memory]
            }
            Command::Fill { to: span, .. } | Command::Map { span, .. } => vec![span.memory],
            Command::Unmap { buffer, map } => vec![buffer, map],
            Command::Allocate { pool, .. } => Vec::from_iter(pool),
            Command::Free(it) | Command::Prefetch(it) | Command::Advise(it) => vec![it],
            Command::Run(graph) => {
                let commands = self.model.graphs[&graph].iter();
                commands.flat_map(|it| self.objects_of(it)).chain([graph]).collect()
            }
            _ => Vec::new(),
        }
    }

    /// `None` if the memory that it needs is not there.
    fn command(&mut self) -> Option<Command> {
        match self.random.u32(..100) {
            0..15 if self.has(Feature::HostTasks, 100) => {
                self.mix(Mixer::HostTask, |it| it.storage.is_on_host())
            }
            15..30 if self.has(Feature::Indirect, 100) => {
                self.mix(Mixer::IndirectKernel, |it| it.storage.is_usm())
            }
            0..65 => {
                let style = self.random.choice(STYLES)?;
                self.mix(Mixer::Kernel(style), |_| true)
            }
            65..90 => self.copy(),
            _ => self.fill(),
        }
    }

    fn mix(&mut self, by: Mixer, fits: fn(View) -> bool) -> Option<Command> {
        let pair = self.pair(fits, |_, from| fits(from))?;
        let (words, rows) = self.extent(&pair, false);
        let [to, from] = pair.map(|memory| self.span(memory, words, rows));
        let delay = if self.chance(35) { self.random.u32(300..3000) } else { 0 };
        Some(Command::Mix { by, to, from, words, salt: self.random.u32(..), delay })
    }

    fn copy(&mut self) -> Option<Command> {
        // The other side of a buffer's read or write is the host's.
        let reaches = |buffer: View, other: View| {
            buffer.storage != Storage::Buffer
                || other.storage == Storage::Buffer
                || other.storage.is_on_host()
        };
        let pair = self.pair(|_| true, |to, from| reaches(to, from) && reaches(from, to))?;
        let (words, rows) = self.extent(&pair, true);
        let [to, from] = pair.map(|memory| self.span(memory, words, rows));
        Some(Command::Copy { to, from, words, rows })
    }

    fn fill(&mut self) -> Option<Command> {
        let memory = self.choose(self.memory.clone())?;
        let is_usm = self.model.view(memory).storage.is_usm();
        let (words, rows) = self.extent(&[memory], is_usm);
        // Drivers have no fill for a pattern of three words, so it takes several commands.
        let length = if is_usm && rows == 1 && words % 3 == 0 { 3 } else { 1 };
        let pattern = (0..length).map(|_| self.random.u32(..)).collect();
        Some(Command::Fill { to: self.span(memory, words, rows), words, rows, pattern })
    }

    fn can_append(&self, command: &Command) -> bool {
        let is_usm = |span: &Span| self.model.view(span.memory).storage.is_usm();
        match command {
            Command::Mix { by, .. } => !matches!(by, Mixer::HostTask),
            Command::Copy { to, from, rows: 1, .. } => is_usm(to) && is_usm(from),
            Command::Fill { to, rows: 1, pattern, .. } => is_usm(to) && pattern.len() == 1,
            _ => false,
        }
    }

    /// A target and a source in different allocations.
    fn pair(
        &mut self,
        is_target: impl Fn(View) -> bool,
        is_source: impl Fn(View, View) -> bool,
    ) -> Option<[Id; 2]> {
        let to = self.choose(self.memory_where(is_target))?;
        let target = self.model.view(to);
        let fits = |it: View| it.allocation != target.allocation && is_source(target, it);
        Some([to, self.choose(self.memory_where(fits))?])
    }

    /// The words of a row, and the rows, of work that fits into each of `memory`.
    fn extent(&mut self, memory: &[Id], may_have_rows: bool) -> (usize, usize) {
        let room = memory.iter().map(|it| self.model.view(*it).words).min().unwrap_or_default();
        match self.random.u32(..3) {
            0 if may_have_rows => {
                let rows = self.random.usize(2..=5);
                (self.random.usize(1..=room / (rows + 1)), rows)
            }
            1 => (room, 1),
            _ => (self.random.usize(1..=room), 1),
        }
    }

    fn span(&mut self, memory: Id, words: usize, rows: usize) -> Span {
        let room = self.model.view(memory).words;
        if rows == 1 {
            return Span { memory, start: self.random.usize(..=room - words), pitch: 0 };
        }
        let pitch = self.random.usize(words..=room / (rows + 1));
        Span { memory, start: self.random.usize(..=pitch - words), pitch }
    }
}
