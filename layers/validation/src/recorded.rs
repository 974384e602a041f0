//! What each command buffer or graph holds: its memory must be there at every submission.

#![deny(unsafe_code)]

use crate::arguments::Argument;
use crate::call::{Call, Outcome};
use crate::finding::Id;
use crate::hazards::{self, Access, History};
use crate::kernels::Launch;
use crate::record::{Life, Record};
use crate::site::Site;
use dashmap::DashMap;
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex};
use ur_api::sys::Code;

static BUFFERS: LazyLock<DashMap<usize, Arc<Mutex<Buffer>>>> = LazyLock::new(DashMap::new);

/// How many earlier commands a transfer is compared with.
const WINDOW: u32 = u64::BITS;

#[derive(Default)]
pub struct Buffer {
    is_in_order: bool,
    /// The device of a command buffer that cannot be updated.
    pub fixed_for: Option<usize>,
    /// By sync point, which counts the commands.
    pub commands: BTreeMap<u32, Command>,
    /// The sync point of each command's handle.
    pub handles: BTreeMap<usize, u32>,
    /// What a graph's present capture has touched, by the address of the memory's own history.
    pub captured: BTreeMap<usize, History>,
    /// A graph that was made for a capture which has not ended.
    pub is_of_capture: bool,
}

#[derive(Clone, Default)]
pub struct Command {
    pub site: Option<&'static Site>,
    pub reads: Option<Access>,
    pub writes: Option<Access>,
    /// The USM of a transfer or a hint, by parameter.
    pub memory: Vec<(&'static str, Argument)>,
    /// A launch's kernel, and the USM among its arguments.
    pub kernel: usize,
    pub arguments: BTreeMap<u32, Argument>,
    /// Present if the kernel's twin is recorded in its place.
    pub checked: Option<Arc<Launch>>,
    pub waits: Vec<Life>,
    pub signal: Option<Life>,
    /// Bit `i` says that it comes after the command `i + 1` before it.
    pub ancestors: u64,
}

pub fn add(buffer: &Record, is_in_order: bool) {
    buffer.past.clear();
    let state = Buffer { is_in_order, ..Buffer::default() };
    BUFFERS.insert(buffer.address(), Arc::new(Mutex::new(state)));
}

pub fn remove(buffer: &Record) -> Option<Arc<Mutex<Buffer>>> {
    BUFFERS.remove(&buffer.address()).map(|(_, state)| state)
}

pub fn find(buffer: usize) -> Option<Arc<Mutex<Buffer>>> {
    BUFFERS.get(&buffer).as_deref().cloned()
}

impl Command {
    pub fn accesses(&self) -> impl Iterator<Item = (&Access, bool)> {
        self.writes.iter().map(|it| (it, true)).chain(self.reads.iter().map(|it| (it, false)))
    }

    pub fn set_argument(&mut self, index: u32, argument: Argument) {
        match argument {
            Argument::Usm { .. } => self.arguments.insert(index, argument),
            // The buffer keeps objects alive.
            _ => self.arguments.remove(&index),
        };
    }
}

impl Buffer {
    /// Notes a new command, and reports a hazard with an earlier one.
    pub fn push(&mut self, call: &Call, point: u32, after: &[u32], mut command: Command) {
        for earlier in after.iter().filter(|earlier| **earlier < point) {
            let theirs = self.commands.get(earlier).map_or(u64::MAX, |it| it.ancestors);
            command.ancestors |= (theirs << 1 | 1).unbounded_shl(point - earlier - 1);
        }
        // An event may stand for anything, also for a command of this buffer.
        if self.is_in_order || !command.waits.is_empty() {
            command.ancestors = u64::MAX;
        }
        let window = self.commands.range(point.saturating_sub(WINDOW)..point);
        let mut unordered =
            window.filter(|(at, _)| command.ancestors >> (point - **at - 1) & 1 == 0);
        let hazard = unordered.find_map(|(_, other)| {
            let mut pairs =
                command.accesses().flat_map(|ours| other.accesses().map(move |it| (ours, it)));
            pairs.find_map(|(ours, theirs)| hazards::between(ours, theirs, other.site))
        });
        hazard.inspect(|finding| _ = call.report(finding));
        self.commands.insert(point, command);
    }

    /// Refuses a submission if memory was freed after it was recorded, and notes that the call's
    /// queue uses the rest.
    pub fn check_memory(&self, call: &Call) -> Outcome {
        for (point, command) in &self.commands {
            let refuse = |argument: &Argument, what: String, id, code| {
                let (_, mut finding) = argument.fault(format!("{what} of command {point}"));
                finding.id = id;
                call.refuse(code, finding.after("the command recorded", command.site))
            };
            for (name, memory) in command.memory.iter().filter(|it| !it.1.is_sound()) {
                refuse(memory, (*name).into(), Id::UsmFreed, Code::INVALID_MEM_OBJECT)?;
            }
            for (index, it) in command.arguments.iter().filter(|it| !it.1.is_sound()) {
                refuse(it, format!("argument {index}"), Id::ArgFreed, Code::INVALID_KERNEL_ARGS)?;
            }
        }
        Ok(())
    }
}
