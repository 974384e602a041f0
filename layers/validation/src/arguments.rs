//! What a kernel's arguments have been set to.

use crate::finding::{Finding, Id};
use crate::objects::{Type, type_of};
use crate::record::Record;
use crate::sync::lock;
use crate::usm;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use ur_api::sys::Code;

#[derive(Clone, Copy)]
pub enum Argument {
    Unset,
    /// A value, or anything that came with a launch and was checked there.
    Set,
    /// These were set ahead, and may be gone by the time of a launch.
    Pointer(usize),
    Object(&'static Record),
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

    pub fn set(&self, index: u32, argument: Argument) {
        let mut list = lock(&self.list);
        if let Some(place) = list.get_mut(index as usize) {
            *place = argument;
            self.are_settled.store(false, Relaxed);
        }
    }

    /// Checks those that a launch does not bring, and notes those that it does.
    #[inline]
    pub fn launch(&self, given: impl Iterator<Item = u32>) -> Option<(Code, Finding)> {
        if self.are_settled.load(Relaxed) {
            return None;
        }
        let mut list = lock(&self.list);
        for index in given {
            list.get_mut(index as usize).into_iter().for_each(|place| *place = Argument::Set);
        }
        self.are_settled.store(list.iter().all(|it| matches!(it, Argument::Set)), Relaxed);
        (0..).zip(&*list).find_map(|(index, argument)| argument.fault(index))
    }
}

impl Argument {
    #[inline]
    pub fn fault(self, index: u32) -> Option<(Code, Finding)> {
        match self {
            Self::Set => None,
            Self::Pointer(pointer) => usm::find_freed(pointer).map(|freed| {
                let text = format!("argument {index} ({}) was freed", freed.locate(pointer));
                (Code::INVALID_KERNEL_ARGS, freed.explain(Finding::new(Id::ArgFreed, "", text)))
            }),
            Self::Object(record) => (!record.is_usable()).then(|| {
                let (address, Type { name, code, .. }) = (record.address(), type_of(record));
                let text =
                    format!("argument {index} ({address:#x}) is stale: the {name} was released");
                (*code, Finding::new(Id::HandleReleased, "", text).about(record))
            }),
            Self::Unset => {
                let text = format!("argument {index} has not been set");
                Some((Code::INVALID_KERNEL_ARGS, Finding::new(Id::ArgUnset, "", text)))
            }
        }
    }
}
