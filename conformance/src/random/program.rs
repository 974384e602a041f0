//! A program as plain data. All sizes and offsets count 32-bit words.

use crate::harness::Style;
use std::fmt;
use ur_api::sys::{QueueFlags, UsmType};

/// A step's number. It also names the object that the step makes, and a command's event.
pub type Id = usize;

pub struct Program {
    pub threads: usize,
    pub steps: Vec<Step>,
}

pub struct Step {
    pub thread: usize,
    /// Steps of other threads whose calls must have returned first.
    pub follows: Vec<Id>,
    pub action: Action,
}

#[derive(Debug)]
pub enum Action {
    Submit(Submission),
    NewQueue(QueueFlags),
    NewPool {
        is_ordered: bool,
    },
    Allocate {
        storage: Storage,
        words: usize,
        pool: Option<Id>,
    },
    SubBuffer {
        of: Id,
        start: usize,
        words: usize,
    },
    /// A graph that runs these commands one after the other.
    Record(Recorder, Vec<Command>),
    /// For USM, this is `urUSMFree`.
    Release(Id),
    TakeNativeContext,
    TakeNativeQueue(Id),
    Flush(Id),
    Finish(Id),
    Wait(Id),
    /// Asks for the event's status until it is complete.
    Poll(Id),
    WaitForDevice,
    /// The host writes these words.
    Write(Id, Words),
    /// The host must find these words.
    Check(Id, Words),
}

#[derive(Debug)]
pub struct Submission {
    pub queue: Id,
    pub command: Command,
    pub waits: Vec<Id>,
    pub blocks: bool,
}

#[derive(Clone, Debug)]
pub enum Command {
    /// Changes each word of `to` by [`mixed`], after a delay in microseconds.
    Mix {
        by: Mixer,
        to: Span,
        from: Span,
        words: usize,
        salt: u32,
        delay: u32,
    },
    Copy {
        to: Span,
        from: Span,
        words: usize,
        rows: usize,
    },
    Fill {
        to: Span,
        words: usize,
        rows: usize,
        pattern: Vec<u32>,
    },
    Map {
        span: Span,
        words: usize,
    },
    Unmap {
        buffer: Id,
        map: Id,
    },
    Allocate {
        kind: UsmType,
        words: usize,
        pool: Option<Id>,
    },
    Free(Id),
    Run(Id),
    Marker,
    Barrier,
    Timestamp,
    EmptyLaunch,
    EmptyTask,
    EmptyNativeCall,
    Prefetch(Id),
    Advise(Id),
}

#[derive(Clone, Copy, Debug)]
pub enum Mixer {
    Kernel(Style),
    IndirectKernel,
    HostTask,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Recorder {
    CommandBuffer,
    Capture,
    /// On a queue that is out of order, with barriers between the commands.
    CaptureWithBarriers,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Storage {
    /// The program's own memory, or a buffer's mapping.
    Heap,
    Usm(UsmType),
    Buffer,
}

impl Storage {
    pub fn is_usm(self) -> bool {
        matches!(self, Self::Usm(_))
    }

    pub fn is_on_host(self) -> bool {
        self != Self::Buffer && self != Self::Usm(UsmType::DEVICE)
    }
}

/// Where a command's rows lie.
#[derive(Clone, Copy)]
pub struct Span {
    pub memory: Id,
    pub start: usize,
    /// From one row to the next. It is 0 for a single row.
    pub pitch: usize,
}

impl Span {
    pub fn whole(memory: Id) -> Self {
        Self { memory, start: 0, pitch: 0 }
    }
}

/// Prints as its length.
pub struct Words(pub Vec<u32>);

/// What the kernels of `mix.cl` compute. No wrong `to` or `from` gives the right result.
pub fn mixed(to: u32, from: u32, salt: u32) -> u32 {
    to.wrapping_mul(5).wrapping_add(from.wrapping_mul(3)).wrapping_add(salt)
}

impl Action {
    /// The events that it needs.
    pub fn events(&self) -> &[Id] {
        match self {
            Self::Submit(submission) => &submission.waits,
            Self::Wait(event) | Self::Poll(event) => std::slice::from_ref(event),
            _ => &[],
        }
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "#{}[{}..]", self.memory, self.start)?;
        if self.pitch == 0 { Ok(()) } else { write!(out, " every {}", self.pitch) }
    }
}

impl fmt::Debug for Words {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} words", self.0.len())
    }
}

impl fmt::Display for Program {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (id, Step { thread, follows, action }) in self.steps.iter().enumerate() {
            write!(out, "{id:5}  thread {thread}  ")?;
            if !follows.is_empty() {
                write!(out, "after steps {follows:?}: ")?;
            }
            let Action::Submit(Submission { queue, command, waits, blocks }) = action else {
                writeln!(out, "{action:?}")?;
                continue;
            };
            write!(out, "queue {queue}: {command:?}")?;
            if !waits.is_empty() {
                write!(out, " waits for {waits:?}")?;
            }
            writeln!(out, "{}", if *blocks { ", blocking" } else { "" })?;
        }
        Ok(())
    }
}
