//! What a kernel's arguments have been set to.

#![deny(unsafe_code)]

use crate::finding::{Finding, Id};
use crate::record::{Life, Record};
use crate::types::Type;
use crate::usm::{self, LiveRange, Pointee};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use ur_api::lock;
use ur_api::sys::Code;

#[derive(Clone, Copy)]
pub enum Argument {
    Unset,
    /// A value, memory that is not USM, or anything that came with a launch and was checked there.
    Set,
    /// These were set ahead. By the time of a launch they may be gone, and their address another's.
    Usm {
        pointer: usize,
        live: &'static LiveRange,
        generation: usize,
    },
    Object(&'static Type, Life),
    /// It was freed when it was given.
    Freed(usize),
}

#[derive(Default)]
pub struct Arguments {
    /// All are [`Argument::Set`], so a launch has nothing to check and nothing to note.
    are_settled: AtomicBool,
    list: Mutex<Vec<Argument>>,
}

impl Arguments {
    pub fn reset(&self, count: u32) {
        *lock(&self.list) = vec![Argument::Unset; count as usize];
        self.are_settled.store(false, Relaxed);
    }

    #[inline]
    pub fn are_settled(&self) -> bool {
        self.are_settled.load(Relaxed)
    }

    pub fn all(&self) -> Vec<Argument> {
        lock(&self.list).clone()
    }

    pub fn set(&self, index: u32, argument: Argument) {
        let mut list = lock(&self.list);
        if let Some(place) = list.get_mut(index as usize) {
            *place = argument;
            self.are_settled.store(false, Relaxed);
        }
    }

    /// Those that a launch does not bring and that are not sound. The kernel keeps the others,
    /// unless the launch is only recorded.
    pub fn launch(
        &self,
        given: impl Iterator<Item = u32>,
        is_recorded: bool,
    ) -> Vec<(u32, Argument)> {
        let mut kept = lock(&self.list);
        let mut copy = is_recorded.then(|| kept.clone());
        let list = copy.as_mut().unwrap_or(&mut kept);
        for index in given {
            list.get_mut(index as usize).into_iter().for_each(|place| *place = Argument::Set);
        }
        if !is_recorded {
            self.are_settled.store(list.iter().all(|it| matches!(it, Argument::Set)), Relaxed);
        }
        (0..).zip(list.iter().copied()).filter(|(_, it)| !it.is_sound()).collect()
    }
}

/// The end of a live allocation is a good pointer, whatever follows it.
#[cold]
fn is_an_end(pointer: usize) -> bool {
    matches!(usm::pointee(pointer - 1), Pointee::Live(live) if live.end() == pointer)
}

impl Argument {
    #[inline(always)]
    pub fn pointer(pointer: usize) -> Self {
        match usm::pointee(pointer) {
            Pointee::Live(live) => Self::Usm { pointer, live, generation: live.generation() },
            Pointee::Freed if !is_an_end(pointer) => Self::Freed(pointer),
            _ => Self::Set,
        }
    }

    #[inline(always)]
    pub fn is_sound(self) -> bool {
        match self {
            Self::Set => true,
            Self::Usm { pointer, live, generation } => {
                live.generation() == generation || is_an_end(pointer)
            }
            Self::Object(_, life) => life.current().is_some_and(Record::is_usable),
            Self::Unset | Self::Freed(_) => false,
        }
    }

    /// It points into memory that is still known as freed, so a checked kernel of `context` finds any
    /// access.
    pub fn is_dangling(self, context: &Record) -> bool {
        let (Self::Usm { pointer, .. } | Self::Freed(pointer)) = self else { return false };
        usm::around(pointer, context).is_ok_and(|it| it.freed.is_some())
    }

    /// What is wrong with one that is not sound. `name` is as in `argument 1 of scale`.
    pub fn fault(self, name: String) -> (Code, Finding) {
        let finding = |id, text: &str| Finding::new(id, name.clone(), format!("{name} {text}"));
        match self {
            Self::Usm { pointer, .. } | Self::Freed(pointer) => {
                let finding = match usm::find(pointer) {
                    Some(it) if it.freed.is_some() => it.explain(finding(
                        Id::ArgFreed,
                        &format!("({}) was freed", it.locate(pointer)),
                    )),
                    newer => {
                        let text = format!("({pointer:#x}) was freed after it was set");
                        let reuse = newer.map(|it| it.created);
                        finding(Id::ArgFreed, &text).after("its address taken again", reuse)
                    }
                };
                (Code::INVALID_KERNEL_ARGS, finding)
            }
            Self::Object(ty, life) => {
                let address = life.record.address();
                let text = format!("({address:#x}) is stale: the {} was released", ty.name);
                let finding = finding(Id::HandleReleased, &text);
                (ty.code, life.current().into_iter().fold(finding, Finding::about))
            }
            Self::Unset | Self::Set => {
                (Code::INVALID_KERNEL_ARGS, finding(Id::ArgUnset, "has not been set"))
            }
        }
    }
}
